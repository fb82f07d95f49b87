// The real opencode, and checks against the schemas that it publishes.
import { existsSync } from "node:fs";
import { networkInterfaces } from "node:os";
import Ajv from "ajv/dist/2020.js";
import { newWorld, peer, request, serve } from "../compat/support.mjs";

export const OPENCODE = process.env.OPENCODE_BIN ?? peer("opencode-linux-x64/bin/opencode");

const addresses = Object.values(networkInterfaces()).flat();

/** Why opencode cannot be started here, if it cannot. */
export const unavailable =
  (!existsSync(OPENCODE) && "set OPENCODE_BIN to opencode's program") ||
  (addresses.some((address) => !address.internal) && "opencode would call its vendor, since the network is in reach");

/** Asks a running opencode for its OpenAPI document. */
export async function realDocument(t) {
  const server = await serve(newWorld({ git: false }, t), {}, OPENCODE);
  const document = await (await request(`${server.url}/doc`)).json();
  await server.kill();
  return document;
}

/** Every `METHOD /path` of a document. */
export const operationsOf = (document) =>
  Object.entries(document.paths).flatMap(([path, item]) =>
    Object.keys(item).map((method) => `${method.toUpperCase()} ${path}`),
  );

/** Each check gives a list of problems. */
export function checksFor(document) {
  // Where opencode forbids further fields, these are the ones that Cairn adds on purpose.
  Object.assign(document.components.schemas.Session.properties, { forkedFrom: {}, interrupted: {} });
  const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, inlineRefs: false });
  ajv.addSchema({ components: document.components, paths: document.paths }, "doc");

  function check(label, place, value) {
    const pointer = place.map((step) => encodeURIComponent(String(step).replaceAll("/", "~1"))).join("/");
    const validate = ajv.getSchema(`doc#/${pointer}`);
    if (validate(value)) return [];
    const causes = validate.errors.map((it) => `${it.instancePath} ${it.message} ${JSON.stringify(it.params)}`);
    return [`${label}: ${[...new Set(causes)].slice(0, 12).join("; ")}\n  in ${JSON.stringify(value).slice(0, 900)}`];
  }

  const eventNames = document.components.schemas.Event.anyOf.map(({ $ref }) => $ref.split("/").at(-1));
  const events = new Map(eventNames.map((name) => [document.components.schemas[name].properties.type.enum[0], name]));

  return {
    response(method, path, status, body) {
      const label = `${method} ${path} ${status}`;
      const described = document.paths[path]?.[method.toLowerCase()]?.responses[status];
      if (!described) return [`${label} is not in opencode's document: ${JSON.stringify(body)}`];
      if (!described.content?.["application/json"]) return [];
      const operation = ["paths", path, method.toLowerCase()];
      return check(label, [...operation, "responses", status, "content", "application/json", "schema"], body);
    },
    knowsEvent: (type) => events.has(type),
    event: (event) => check(event.type, ["components", "schemas", events.get(event.type)], event),
    globalEvent: (event) => check(`global ${event.payload.type}`, ["components", "schemas", "GlobalEvent"], event),
  };
}
