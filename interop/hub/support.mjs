// Hubs, a publisher that speaks their protocol, and a real session to publish.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inline, startModel } from "../model.mjs";
import { makeWorld } from "../world.mjs";

/**
 * @typedef {import("../world.mjs").World} World
 * @typedef {import("node:test").TestContext} TestContext
 * @typedef {{ id: string, secret: string, url: string }} Share
 */

assert.ok(process.env.AGENT, "set AGENT to the program under test");
export const AGENT = resolve(process.env.AGENT);
export const TOKEN = "the-token-of-the-test-hub";
export const ANSWER = "The plans are in the blue folder.";
export const CASE = { timeout: 300_000 };
const WAIT_MS = 120_000;

/** @param {TestContext} t */
export function emptyWorld(t) {
  const world = makeWorld({ git: false });
  t.after(world.remove);
  return world;
}

/** A world whose model answers as its prompts say, and a prompt that asks for `ANSWER`.
 * @param {TestContext} t
 * @param {object} config
 */
export async function scriptedWorld(t, config = {}) {
  const model = await startModel();
  const world = makeWorld({ modelUrl: model.url, git: false, config });
  t.after(() => (world.remove(), model.close()));
  return { world, prompt: `Where are the plans? ${inline([{ text: ANSWER }])}` };
}

/**
 * The log of a session that was really run, a line to a chunk.
 * @param {TestContext} t
 */
export async function sessionChunks(t) {
  const { world, prompt } = await scriptedWorld(t);
  const ran = await world.run(AGENT, ["run", prompt]);
  assert.equal(ran.code, 0, ran.stderr);
  return (await world.run(AGENT, ["log", "--jsonl"])).stdout.split(/(?<=\n)/);
}

/**
 * @param {string} what
 * @param {() => unknown} holds
 */
export async function until(what, holds) {
  for (const began = Date.now(); !(await holds()); await sleep(100))
    assert.ok(Date.now() - began < WAIT_MS, `gave up waiting for ${what}`);
}

/**
 * @param {import("node:http").RequestListener} answer
 */
export async function listen(answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { port, url: `http://127.0.0.1:${port}`, close: () => void server.close().closeAllConnections() };
}

/**
 * @param {World} world
 * @param {string[]} flags
 * @param {Record<string, string>} env
 */
export function launchHub(world, flags, env) {
  const options = { env: { CAIRN_HUB_TOKEN: TOKEN, ...env }, timeoutMs: CASE.timeout };
  const port = flags.includes("--port") ? [] : ["--port", "0"];
  return world.start(AGENT, ["hub", ...port, ...flags], options);
}

/**
 * As `launchHub`, once it listens.
 * @param {World} world
 * @param {string[]} flags
 * @param {Record<string, string>} env
 */
export async function startHub(world, flags, env) {
  const running = launchHub(world, flags, env);
  const address = () => running.seen.stdout.match(/listening on (\S+)\s/)?.[1];
  await until("the hub", () => (assert.equal(running.child.exitCode, null, running.seen.stderr), address()));
  return { ...running, ...clientOf(String(address())) };
}

/** @param {string} url */
export function clientOf(url) {
  const authorization = `Bearer ${TOKEN}`;
  /** @type {(method: string, share: Share, rest: string, body?: string) => Promise<number>} */
  const change = async (method, share, rest, body) => {
    const headers = { authorization, "x-cairn-share-secret": share.secret };
    const response = await fetch(`${url}/api/v1/share/${share.id}${rest}`, { method, headers, body });
    await response.arrayBuffer();
    return response.status;
  };
  const client = {
    url,
    /** @param {string[]} chunks */
    async publish(chunks) {
      const response = await fetch(`${url}/api/v1/share`, { method: "POST", headers: { authorization } });
      assert.equal(response.status, 201);
      const share = /** @type {Share} */ (await response.json());
      for (const [number, chunk] of chunks.entries()) assert.equal(await client.put(share, number, chunk), 204);
      return share;
    },
    /** @type {(share: Share, number: number, lines: string) => Promise<number>} */
    put: (share, number, lines) => change("PUT", share, `/chunks/${number}`, lines),
    /** @type {(share: Share) => Promise<number>} */
    remove: (share) => change("DELETE", share, ""),
    /** @type {(path: string, headers?: Record<string, string>) => Promise<{ status: number, text: string }>} */
    async get(path, headers) {
      const response = await fetch(url + path, { headers, redirect: "manual" });
      return { status: response.status, text: await response.text() };
    },
    /** @param {Share} share */
    log: (share) => client.get(`/s/${share.id}/log.jsonl`),
  };
  return client;
}
