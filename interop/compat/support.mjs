// What every conformance case is given: a project and a scripted model of its own, and
// either the command line (`cliCase`) or SDK clients on a shared `serve` (`serverCase`).
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import * as sdkRoot from "@opencode-ai/sdk";
import * as sdkV2 from "@opencode-ai/sdk/v2";
import { inline, startModel, textOf } from "../model.mjs";
import { makeWorld } from "../world.mjs";

const WAIT_MS = 60_000;
const CASE_MS = 300_000;
const SERVER_MS = 900_000; // How long world.mjs lets a server live.

assert.ok(process.env.AGENT, "set AGENT to the program under test");
export const AGENT = process.env.AGENT.includes("/") ? resolve(process.env.AGENT) : process.env.AGENT;
export const MODEL = { providerID: "rig", modelID: "m" };

/** A path inside an installed package. */
export const peer = (path) => fileURLToPath(new URL(`../node_modules/${path}`, import.meta.url));

export const EVERYTHING = {
  type: "local",
  command: [process.execPath, peer("@modelcontextprotocol/server-everything/dist/index.js"), "stdio"],
  timeout: WAIT_MS,
};

// Writing scripts and reading results.
export const call = (name, input) => ({ tools: [{ name, input }] });
export const bash = (command) => call("bash", { command, description: "A scripted command" });
export const says = (text, steps = []) => [{ type: "text", text: `${text} ${inline(steps)}` }];
export const partsOf = (messages, type) =>
  [messages]
    .flat()
    .flatMap((message) => message.parts)
    .filter((part) => part.type === type);
export const textIn = (messages) =>
  partsOf(messages, "text")
    .map((part) => part.text)
    .join("\n");
export const ids = (list) => list.map((item) => (item.info ?? item).id);
export const roles = (messages) => messages.map((message) => message.info.role);
export const jsonLines = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
export const markdown = (fields, body) =>
  `---\n${Object.entries(fields)
    .map(([key, value]) => `${key}: ${value}\n`)
    .join("")}---\n${body}\n`;

/** Asserts that `actual` has at least the fields of `expected`. Arrays match in length; a RegExp matches a string. */
export function like(actual, expected, path = "value") {
  if (expected instanceof RegExp)
    return assert.match(actual, expected, `${path}: ${JSON.stringify(actual)} does not match ${expected}`);
  if (expected === null || typeof expected !== "object")
    return assert.equal(actual, expected, `${path}: ${JSON.stringify(actual)} is not ${JSON.stringify(expected)}`);
  assert.ok(actual && typeof actual === "object", `${path}: ${JSON.stringify(actual)} is not an object`);
  if (Array.isArray(expected))
    assert.equal(
      actual.length,
      expected.length,
      `${path}: ${JSON.stringify(actual)} does not have ${expected.length} items`,
    );
  for (const [key, value] of Object.entries(expected)) like(actual[key], value, `${path}.${key}`);
}

/** Asserts that `expected` occurs in `actual` in that order, with anything in between. */
export function inOrder(actual, expected) {
  let from = 0;
  for (const item of expected) {
    from = actual.indexOf(item, from) + 1;
    assert.ok(from, `"${item}" is missing or out of order in:\n${actual.join("\n")}`);
  }
}

/** Polls until `probe` gives something truthy, and returns that. */
export async function until(what, probe, { ms = WAIT_MS, everyMs = 25 } = {}) {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(everyMs)) {
    const value = await probe();
    if (value) return value;
  }
  assert.fail(`timed out waiting for ${what}`);
}

export const request = (input, init) => fetch(input, { signal: AbortSignal.timeout(WAIT_MS), ...init });

/** `world.serve` with a time-out. */
export function serve(world, options, program = AGENT) {
  const late = sleep(WAIT_MS, null, { ref: false }).then(() => assert.fail("serve did not print its address"));
  return Promise.race([world.serve(program, options), late]);
}

/** The SDK's two clients. Calls resolve to the body and throw on an error status. */
export function connect(baseUrl, directory, options) {
  const config = { baseUrl, directory, fetch: request, throwOnError: true, responseStyle: "data", ...options };
  return { client: sdkV2.createOpencodeClient({ ...config }), rootClient: sdkRoot.createOpencodeClient({ ...config }) };
}

/** Asserts that an SDK call fails with `status`, and returns the error body. */
export async function refused(status, pending) {
  const error = await pending.then(
    () => assert.fail(`expected status ${status}, got success`),
    (error) => error,
  );
  assert.equal(error.cause?.status, status, `expected status ${status}: ${error.message}`);
  return error.cause.body;
}

/** Records an SDK event stream, such as `(options) => client.event.subscribe({}, options)`, until the case ends. */
export async function record(t, subscribe) {
  const stop = new AbortController();
  t.after(() => stop.abort());
  const { stream } = await subscribe({
    fetch: (input) => fetch(input, { signal: stop.signal }),
    sseMaxRetryAttempts: 1,
  });
  const all = [];
  (async () => {
    for await (const event of stream) all.push(event);
  })();
  await until("the first event", () => all.length);
  const of = (type, matches = () => true) =>
    all
      .filter((event) => event.type === type)
      .map((event) => event.properties)
      .filter(matches);
  /** The properties of the `n`th event of a type, waiting for it if need be. */
  const nth = (n, type, matches) => until(`event ${type} #${n}`, () => of(type, matches)[n - 1]);
  return { all, of, nth, first: (type, matches) => nth(1, type, matches) };
}

const worlds = new Set();
const removeWorld = (world) => worlds.delete(world) && world.remove();
export function newWorld(options, t) {
  const world = makeWorld(options);
  worlds.add(world);
  t?.after(() => removeWorld(world));
  return world;
}
after(() => worlds.forEach(removeWorld));
process.on("exit", () => worlds.forEach(removeWorld));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

// Started on first use, and again if it has died, so that a crash costs one case.
let shared;
async function sharedServer() {
  if (shared && performance.now() - shared.began > SERVER_MS - CASE_MS) await shared.kill();
  if (!shared || shared.child.exitCode !== null || shared.child.signalCode)
    shared = await serve(newWorld({ git: false }));
  return shared;
}

/** A case with a project and a model. `setup` takes `config`, `files` and `context` (see world.mjs) and `aside` and `scripts` (see model.mjs). */
export function cliCase(name, { aside, scripts, files, ...setup }, body) {
  test(name, { timeout: CASE_MS }, async (t) => {
    const model = await startModel({ aside, scripts });
    t.after(model.close);
    // A project is known by its first commit, so no two may have the same one.
    const world = newWorld({ modelUrl: model.url, files: { ".unique": randomUUID(), ...files }, ...setup }, t);
    const path = (name) => join(world.project, name);
    const turns = () => model.requests.filter((request) => !request.aside).map((request) => request.body);
    await body({
      t,
      model,
      world,
      path,
      turns,
      /** A file's content, or null if there is none. */
      disk: (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8") : null),
      /** The text the model was last sent, of all roles or of the ones named. */
      sent: (...only) =>
        turns()
          .at(-1)
          .messages.filter((m) => !only.length || only.includes(m.role))
          .map((m) => textOf(m.content))
          .join("\n"),
      /** The names of the tools the model was last offered. */
      offered: () =>
        turns()
          .at(-1)
          .tools.map((tool) => tool.function.name),
      /** Runs the program, which must succeed, and returns its standard output. */
      async cli(args, options) {
        const { code, stdout, stderr } = await world.run(AGENT, args, options);
        assert.equal(code, 0, `${args[0]} ended with ${code}: ${stderr}`);
        return stdout;
      },
    });
  });
}

/** A `cliCase` that also has clients for its project on the shared server, a new session, and the recorded events. */
export function serverCase(name, setup, body) {
  cliCase(name, setup, async (given) => {
    const { url } = await sharedServer();
    const { client, rootClient } = connect(url, given.world.project);
    const events = await record(given.t, (options) => client.event.subscribe({}, options));
    const { id: sessionID } = await client.session.create();
    try {
      await body({
        ...given,
        url,
        client,
        rootClient,
        events,
        sessionID,
        /** Sends a prompt that the model answers with `steps`; `prompt` waits for the turn to end, `begin` does not. */
        prompt: (text, steps, more) => client.session.prompt({ sessionID, parts: says(text, steps), ...more }),
        begin: (text, steps, more) => client.session.promptAsync({ sessionID, parts: says(text, steps), ...more }),
        idle: () => events.first("session.idle", (event) => event.sessionID === sessionID),
        history: (id = sessionID) => client.session.messages({ sessionID: id }),
      });
    } finally {
      await client.instance.dispose().catch(() => {}); // Only frees the project's watchers and MCP servers.
    }
  });
}
