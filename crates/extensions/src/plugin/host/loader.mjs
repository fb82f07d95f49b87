// Lets Node.js import what Bun does: TypeScript, paths without their extension, and packages on NODE_PATH.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { PACKAGE_FOLDERS } from "./packages.mjs";

const TYPESCRIPT = /\.m?ts$/;
const ENDINGS = [".ts", ".js", "/index.ts", "/index.js"];
const CLASSIC = /^(?![^]*^\s*(import|export)\s)[^]*\b(module\.exports|exports\.\w+|require\()/m;

/** Stand-ins for a file beside each folder of packages. */
const fallbacks = PACKAGE_FOLDERS.map((packages) => pathToFileURL(join(packages, "../index.js")).href);

/** @type {import("node:module").ResolveHook} */
export async function resolve(specifier, context, next) {
  const { parentURL } = context;
  const isPath = /^(\.|\/|file:)/.test(specifier);
  const spellings = [specifier.replace(/\.(m?)js$/, ".$1ts"), ...ENDINGS.map((ending) => specifier + ending)];
  const others = isPath ? spellings.map((it) => [it, parentURL]) : fallbacks.map((parent) => [specifier, parent]);
  try {
    return await next(specifier, context);
  } catch (error) {
    for (const [name = "", parent] of others) {
      try {
        return await next(name, { ...context, parentURL: parent });
      } catch {
        // The first error is the one that names what was written.
      }
    }
    throw error;
  }
}

/** @type {import("node:module").LoadHook} */
export async function load(url, context, next) {
  const path = url.startsWith("file:") ? fileURLToPath(url) : "";
  if (TYPESCRIPT.test(path)) return { format: "module", source: withoutTypes(path), shortCircuit: true };
  // A config folder seldom has a package.json that says its scripts are modules.
  if (path.endsWith(".js") && !path.includes("/node_modules/") && context.format !== "module") {
    const source = readFileSync(path, "utf8");
    if (!CLASSIC.test(source)) return { format: "module", source, shortCircuit: true };
  }
  return next(url, context);
}

/** @param {string} path */
function withoutTypes(path) {
  const require = createRequire(path);
  let sucrase;
  try {
    sucrase = require("sucrase");
  } catch {
    throw new Error("TypeScript needs Bun, or the package sucrase");
  }
  const source = readFileSync(path, "utf8").replace(/^\uFEFF/, "");
  return sucrase.transform(source, { transforms: ["typescript"], disableESTransforms: true, filePath: path }).code;
}
