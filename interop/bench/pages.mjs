// How soon Chromium shows the first screen of a long shared session:
//
//   ./offline node bench/pages.mjs PROGRAM [MESSAGES]
//
// The session is really run, five messages to a turn. Each round starts the server anew, so that its first visitor
// waits for the whole log to be read. The exit status says whether every visit was within the target.
import assert from "node:assert/strict";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startModel } from "../model.mjs";
import { launch } from "../web/chromium.mjs";
import { makeWorld } from "../world.mjs";
import { get, median, post, say, source } from "./measure.mjs";

const TARGET_MS = 1000;
const ROUNDS = 3;
const program = resolve(process.argv[2]);
const turns = Number(process.argv[3] ?? 2000) / 5;

let turn = 0;
/** @type {(name: string, input: object) => import("../model.mjs").Step} */
const call = (name, input) => ({ text: `Now I ${name} the module.`, tools: [{ name, input }] });
const excerpt = () => source(turn).split("\n").slice(100, 112).join("\n");
const steps = () => [
  call("read", { filePath: "module.py", limit: 20 }),
  call("edit", { filePath: "module.py", oldString: `mark = ${turn}\n`, newString: `mark = ${turn + 1}\n` }),
  call("bash", { command: "head -n 10 module.py", description: "Checks the edit" }),
  { text: `## Done\n\nThe **mark** has moved.\n\n\`\`\`python\n${excerpt()}\n\`\`\`\n\nThat was turn ${turn + 1}.` },
];
const model = await startModel({ scripts: { work: (index) => steps()[index] }, onRequest: (it) => delete it.body });
// Compaction keeps the requests small, and so the set-up short. The log and the page keep every message.
const world = makeWorld({ modelUrl: model.url, files: { "module.py": `mark = 0\n${source(0)}` }, context: 60_000 });
const token = { CAIRN_HUB_TOKEN: "the-token-of-the-benchmark" };

/** @param {"serve" | "hub"} command */
async function start(command) {
  if (command === "serve") return world.serve(program);
  const hub = world.start(program, ["hub", "--port", "0"], { env: token });
  for (; hub.child.exitCode === null && !hub.child.signalCode; await sleep(10)) {
    const url = hub.seen.stdout.match(/listening on (\S+)\n/)?.[1];
    if (url) return { ...hub, url };
  }
  return assert.fail(hub.seen.stderr);
}

async function runSession() {
  const server = await start("serve");
  const session = `${server.url}/session/${(await post(`${server.url}/session`, { title: "A long session" })).id}`;
  for (; turn < turns; turn++) await post(`${session}/message`, say("Move the mark. script:work"));
  const messages = (await get(`${session}/message`)).length;
  assert.ok(messages >= turns * 5, `there are only ${messages} messages`);
  await server.kill();
  return messages;
}

/** Gives the page's path. @param {"serve" | "hub"} command */
async function share(command) {
  const server = await start(command);
  const enterprise = command === "hub" ? { url: server.url } : {};
  const env = { ...token, CAIRN_CONFIG_CONTENT: JSON.stringify({ enterprise }) };
  const { stdout, stderr } = await world.run(program, ["session", "share"], { env });
  assert.doesNotMatch(stderr, /not up to date/);
  const path = new URL(stdout).pathname;
  const log = await (await fetch(`${server.url}${path}/log.jsonl`)).text();
  console.log(`${command}: a log of ${log.split("\n").length - 1} lines and ${(log.length / 1e6).toFixed(1)} MB`);
  await server.kill();
  return path;
}

/**
 * From the start of the navigation until the frame after the page's script has run, with the last answer in view.
 * @param {import("playwright-core").Browser} browser
 * @param {string} url
 */
async function firstScreen(browser, url) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.addInitScript(`window.shown = new Promise((resolve) => addEventListener("DOMContentLoaded", () =>
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))))`);
  await page.goto(url);
  const ms = Number(await page.evaluate("shown"));
  const box = await page.locator("#scroller").getByText(`That was turn ${turns}.`).boundingBox();
  assert.ok(box && box.y > 0 && box.y < 800, "the last answer is in view");
  await page.close();
  return Math.round(ms);
}

const browser = await launch();
try {
  console.log(`${await runSession()} messages`);
  /** @type {Record<string, object>} */
  const table = {};
  for (const command of /** @type {const} */ (["serve", "hub"])) {
    const path = await share(command);
    /** @type {Record<string, number[]>} */
    const visits = { first: [], next: [] };
    for (let round = 0; round < ROUNDS; round++) {
      const server = await start(command);
      for (const times of Object.values(visits)) times.push(await firstScreen(browser, server.url + path));
      await server.kill();
    }
    for (const [visitor, times] of Object.entries(visits)) {
      table[`${command}: ${visitor} visitor`] = { "median ms": median(times), "slowest ms": Math.max(...times) };
      if (Math.max(...times) > TARGET_MS) process.exitCode = 1;
    }
  }
  console.table(table);
} finally {
  await browser.close();
  world.remove();
  model.close();
}
