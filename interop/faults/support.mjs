// Support for the fault suite: black-box cases that assert what a reliable agent
// does when things go wrong.
//
// Every case has its own project and scripted model. The cases of one file share
// a server, through `?directory=`, unless they start their own or FRESH=1 is set.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inline, startModel, textOf } from "../model.mjs";
import { makeWorld } from "../world.mjs";

export { assert, inline, sleep, textOf };
export const AGENT = process.env.AGENT ?? assert.fail("set AGENT to the program under test");
const PATIENCE_MS = 90_000;

let shared;
after(() => shared?.remove());

async function sharedServer() {
  if (!shared) {
    const model = await startModel();
    const world = makeWorld({ modelUrl: model.url });
    shared = { server: world.serve(AGENT), remove: () => (world.remove(), model.close()) };
  }
  const server = await shared.server;
  if (server.child.exitCode === null && server.child.signalCode === null) return server;
  shared.remove();
  shared = undefined;
  return sharedServer();
}

/** Declares a case. `options` are those of `makeWorld` and `startModel`. */
export function fault(name, options, body) {
  test(name, { timeout: 400_000 }, async (t) => {
    const scripts = {};
    const model = await startModel({ ...options, scripts });
    const world = makeWorld({ ...options, modelUrl: model.url });
    const clients = [];
    const attach = (server) => clients[clients.push(client(server, world.project)) - 1];
    const path = (name) => join(world.project, name);
    const bytes = (name) => (existsSync(path(name)) ? readFileSync(path(name)) : null);
    const pidFile = (name) => join(world.root, `${name}.pid`);
    const pid = (name) => Number(existsSync(pidFile(name)) && readFileSync(pidFile(name), "utf8"));

    t.after(async () => {
      // A command that may outlive its case writes its process id to a `pidFile`.
      const pids = readdirSync(world.root)
        .filter((name) => name.endsWith(".pid"))
        .map((name) => pid(name.slice(0, -4)));
      for (const id of pids) if (id > 1 && alive(id)) spawnSync("sh", ["-c", `kill -KILL ${id}`]);
      for (const api of clients) await api.close();
      model.close();
      world.remove();
    });

    await body({
      world,
      scripts,
      path,
      bytes,
      pidFile,
      pid,
      text: (name) => bytes(name)?.toString() ?? null,
      /** The requests that offered tools, which leaves out titles and summaries. */
      requests: () => model.requests.filter((request) => !request.aside),
      run: (...args) => world.run(AGENT, args, { timeoutMs: 240_000 }),
      connect: async () => attach(await (process.env.FRESH ? world.serve(AGENT) : sharedServer())),
      ownServer: async () => attach(await world.serve(AGENT)),
      // Steps for scripts.
      read: (name) => call("read", { filePath: path(name) }),
      write: (name, content) => call("write", { filePath: path(name), content }),
      edit: (name, oldString, newString) => call("edit", { filePath: path(name), oldString, newString }),
    });
  });
}

export const call = (name, input) => ({ tools: [{ name, input }] });
export const bash = (command, more) => call("bash", { command, description: "A command", ...more });

function client(server, directory) {
  const sessions = [];
  const address = (route) =>
    `${server.url}${route}${route.includes("?") ? "&" : "?"}directory=${encodeURIComponent(directory)}`;
  const send = (method, route, body, ms = PATIENCE_MS) =>
    fetch(address(route), {
      method,
      headers: { "content-type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(ms),
    });
  async function json(method, route, body, ms) {
    const response = await send(method, route, body, ms).catch((error) =>
      assert.fail(`${method} ${route} got no answer: ${error.message}`),
    );
    const text = await response.text();
    assert.ok(response.ok, `${method} ${route} gave ${response.status}: ${text.slice(0, 500)}`);
    return text ? JSON.parse(text) : undefined;
  }
  const message = (prompt, agent) => ({
    agent,
    parts: [{ type: "text", text: Array.isArray(prompt) ? inline(prompt) : prompt }],
  });

  const api = {
    server,
    address,
    send,
    get: (route) => json("GET", route),
    post: (route, body) => json("POST", route, body),
    session: async () => sessions[sessions.push((await api.post("/session", {})).id) - 1],
    messages: (id) => api.get(`/session/${id}/message`),
    busy: async (id) => ((await api.get("/session/status"))[id]?.type ?? "idle") !== "idle",

    /** Starts a turn and returns at once. A prompt is text or a list of steps. */
    begin: (id, prompt) => api.post(`/session/${id}/prompt_async`, message(prompt)),

    /** Runs a turn to its end, in a new session unless given one, and says no to whatever it asks. */
    async turn(prompt, { id, agent, ms } = {}) {
      id ??= await api.session();
      const ended = json("POST", `/session/${id}/message`, message(prompt, agent), ms).then(() => true);
      const asked = [];
      while (!(await Promise.race([ended, sleep(300)]))) {
        for (const question of await Promise.race([api.get("/permission"), ended.then(() => [])])) {
          asked.push(question);
          await send("POST", `/permission/${question.id}/reply`, { reply: "reject" });
        }
      }
      const messages = await api.messages(id);
      return {
        id,
        asked,
        messages,
        tools: partsOf(messages, "tool"),
        answer: answerOf(messages.slice(-1)),
        error: messages.at(-1).info.error,
      };
    },

    /** Takes back everything since the session's first prompt. */
    undo: (turn) => api.post(`/session/${turn.id}/revert`, { messageID: turn.messages[0].info.id }),

    /** Subscribes to events; `text` grows with what arrives. */
    async events() {
      const response = await fetch(address("/event"));
      assert.equal(response.status, 200);
      const seen = { text: "" };
      response.body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(new WritableStream({ write: (text) => void (seen.text += text) }))
        .catch(() => {});
      return seen;
    },

    /** Sends headers and a body exactly as given, which `fetch` will not; resolves to the status. */
    raw: (method, route, headers, body) =>
      new Promise((resolve, reject) => {
        const options = { method, headers, agent: false, signal: AbortSignal.timeout(PATIENCE_MS) };
        http
          .request(address(route), options, (response) => resolve(response.resume().statusCode))
          .on("error", reject)
          .end(body);
      }),

    async close() {
      for (const route of [...sessions.map((id) => `/session/${id}/abort`), "/instance/dispose"])
        await send("POST", route, undefined, 5000).catch(() => {});
    },
  };
  return api;
}

export const partsOf = (messages, type) =>
  messages.flatMap((message) => message.parts).filter((part) => part.type === type);
export const answerOf = (messages) =>
  partsOf(
    messages.filter((message) => message.info.role === "assistant"),
    "text",
  )
    .map((part) => part.text)
    .join("\n");
export const count = (text, piece) => text.split(piece).length - 1;
export const historyOf = (request) => JSON.stringify(request.body.messages);
export const resultsOf = (request) =>
  request.body.messages.filter((message) => message.role === "tool").map((message) => textOf(message.content));

/** What a strict provider would reject in a request's history. */
export function flawsOf({ body: { messages } }) {
  const flaws = [];
  let open = new Set();
  for (const message of [...messages, { role: "end" }]) {
    if (message.role === "tool") {
      if (!open.delete(message.tool_call_id)) flaws.push("a tool result without a call");
      continue;
    }
    if (open.size) flaws.push("a tool call without a result");
    const calls = message.tool_calls ?? [];
    open = new Set(calls.map((call) => call.id));
    if (message.role === "assistant" && !calls.length && !textOf(message.content).trim())
      flaws.push("an empty assistant message");
    for (const call of calls) {
      try {
        assert.equal(JSON.parse(call.function.arguments).constructor, Object);
      } catch {
        flaws.push("tool arguments that are not a JSON object");
      }
    }
  }
  return flaws;
}

/** Whether `check` comes true within `ms`. */
export async function within(ms, check) {
  for (const end = Date.now() + ms; Date.now() < end; await sleep(100)) if (await check()) return true;
  return Boolean(await check());
}

export const until = async (what, check, ms = PATIENCE_MS) =>
  assert.ok(await within(ms, check), `gave up waiting until ${what}`);

/** Whether a process is running. One that has ended but is not yet reaped is not. */
export const alive = (pid) =>
  /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout);
