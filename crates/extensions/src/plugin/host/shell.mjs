// A stand-in for Bun's `$` under Node.js. The template is a script for the system's shell, and each value in it is
// passed as an argument, so that the shell never reads one as code.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";

const SHELL = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
const LARGEST_OUTPUT = 64 << 20;

/** @typedef {{ cwd?: string, env?: NodeJS.ProcessEnv, throws: boolean, quiet?: boolean }} Settings */

/**
 * The quote that is open at the end of `script`, if any.
 * @param {string} script
 */
function openQuote(script) {
  const closed = /\\[^]|'[^']*'|"(?:\\[^]|[^"\\])*"|(['"])[^]*/g;
  return [...script.matchAll(closed)].at(-1)?.[1];
}

/** @type {(strings: TemplateStringsArray, values: any[]) => string[]} */
function commandLine(strings, values) {
  /** @type {string[]} */
  const args = [];
  let script = strings.raw[0];
  values.forEach((value, at) => {
    const quote = openQuote(script);
    /** @param {any} word */
    const place = (word) => {
      if (typeof word?.raw === "string") return word.raw;
      const variable = `\${${args.push(String(word))}}`;
      return quote === '"' ? variable : quote === "'" ? `'"${variable}"'` : `"${variable}"`;
    };
    script += [value].flat(Infinity).map(place).join(" ") + strings.raw[at + 1];
  });
  return ["-c", script, SHELL, ...args];
}

/** @type {(stdout: Buffer, stderr: Buffer, exitCode: number) => Record<string, any>} */
const outputOf = (stdout, stderr, exitCode) => ({
  stdout,
  stderr,
  exitCode,
  text: (/** @type {BufferEncoding} */ encoding) => stdout.toString(encoding),
  json: () => JSON.parse(stdout.toString()),
  bytes: () => new Uint8Array(stdout),
  arrayBuffer: () => new Uint8Array(stdout).buffer,
  blob: () => new Blob([new Uint8Array(stdout)]),
});

/** @type {(args: string[], settings: Settings) => Promise<Record<string, any>>} */
const run = (args, { cwd, env, throws, quiet }) =>
  new Promise((resolve, reject) => {
    const child = spawn(SHELL, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
    let size = 0;
    const [stdout, stderr] = [child.stdout, child.stderr].map((stream) => {
      /** @type {Buffer[]} */
      const chunks = [];
      stream.on("data", (chunk) => {
        if ((size += chunk.length) > LARGEST_OUTPUT) {
          stream.destroy();
          child.kill("SIGKILL");
          return reject(new Error(`the command printed more than ${LARGEST_OUTPUT >> 20} MB`));
        }
        chunks.push(chunk);
        if (!quiet) process.stderr.write(chunk);
      });
      return chunks;
    });
    child.on("error", reject).on("close", (code) => {
      const output = outputOf(Buffer.concat(stdout), Buffer.concat(stderr), code ?? 1);
      if (code === 0 || !throws) resolve(output);
      else reject(Object.assign(new Error(`a command exited with status ${output.exitCode}`), output));
    });
  });

/**
 * Gives `target` the methods that change `settings`.
 * @template {object} T
 * @param {T} target
 * @param {Settings} settings
 */
function adjustable(target, settings) {
  const set = (/** @type {Partial<Settings>} */ change) => (Object.assign(settings, change), target);
  return Object.assign(target, {
    cwd: (/** @type {string} */ cwd) => set({ cwd }),
    env: (/** @type {NodeJS.ProcessEnv} */ env) => set({ env }),
    throws: (/** @type {boolean} */ throws) => set({ throws }),
    nothrow: () => set({ throws: false }),
    quiet: () => set({ quiet: true }),
  });
}

/**
 * A command starts when it is awaited.
 * @param {string[]} args
 * @param {Settings} settings
 */
function command(args, settings) {
  /** @type {Promise<any> | undefined} */
  let started;
  const start = () => (started ??= run(args, settings));
  const quietly = () => ((settings.quiet = true), start());
  /** @type {Record<string, any>} */
  const pending = {
    async *lines() {
      yield* (await quietly()).text().split("\n");
    },
  };
  for (const name of ["then", "catch", "finally"])
    pending[name] = (/** @type {unknown[]} */ ...handlers) => Reflect.get(start(), name).apply(started, handlers);
  for (const name of ["text", "json", "bytes", "arrayBuffer", "blob"])
    pending[name] = async (/** @type {unknown} */ option) => (await quietly())[name](option);
  return adjustable(pending, settings);
}

export function createShell() {
  /** @type {Settings} */
  const usual = { throws: true };
  /** @type {(strings: TemplateStringsArray, ...values: unknown[]) => object} */
  const shell = (strings, ...values) => command(commandLine(strings, values), { ...usual });
  const escape = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
  return Object.assign(adjustable(shell, usual), { escape });
}
