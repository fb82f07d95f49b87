// Notes which functions everyday work runs, and writes the linker script that lays them side by side.
// Started by `cargo xtask order`, with a program that has its symbols and the file to write.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { dialects, inWorld } from "./harness.mjs";
import { sourceFiles } from "./measure.mjs";

const PATIENCE_MS = 120_000;
const PAST_A_HEARTBEAT_MS = 12_000;
/** The start of a name, without its hash, fits any build. Longer ones leave out little more. */
const LONGEST_START = 50;
const [program, script] = process.argv.slice(2).map((path) => resolve(path));

const task = [
  {
    reasoning: "Find it first.",
    tools: [
      { name: "glob", input: { pattern: "src/*.py" } },
      { name: "grep", input: { pattern: "mark 0" } },
    ],
  },
  { text: "Reading it.", tools: [{ name: "read", input: { filePath: "src/m0.py" } }] },
  { tools: [{ name: "edit", input: { filePath: "src/m0.py", oldString: "# mark 0", newString: "# mark 0\n# seen" } }] },
  { tools: [dialects.opencode.shell("git status --short | tee status.txt")] },
  { text: "I **changed** `m0.py`:\n\n- one line\n\nThat is the end." },
];

const agent = { name: "cairn", program, ...dialects.opencode };
const names = await inWorld(agent, { scripts: { task }, files: sourceFiles() }, async ({ world }) => {
  const profiles = join(world.root, "profiles");
  mkdirSync(profiles);
  const traced = ["--tool=callgrind", "--quiet", "--demangle=no", `--callgrind-out-file=${profiles}/%p`, program];
  for (const args of [["script:task"], ["--continue", "Thanks"]]) {
    const end = await world.run("valgrind", [...traced, "run", ...args]);
    assert.equal(end.code, 0, end.stderr);
  }

  /** @type {(...args: string[]) => string} */
  const tmux = (...args) =>
    execFileSync("tmux", ["-S", join(world.root, "tmux"), ...args], {
      cwd: world.project,
      env: world.env,
      encoding: "utf8",
    });
  /** @param {RegExp} words */
  async function until(words) {
    const began = performance.now();
    for (let screen; !words.test((screen = tmux("capture-pane", "-p")));) {
      assert.ok(performance.now() - began < PATIENCE_MS, `no ${words} in:\n${screen}`);
      await sleep(100);
    }
  }
  // As the user's own config, it raises no question of trust.
  mkdirSync(join(world.home, ".config/opencode"), { recursive: true });
  renameSync(join(world.project, "opencode.json"), join(world.home, ".config/opencode/opencode.json"));
  tmux(
    "new-session",
    "-d",
    "-x",
    "140",
    "-y",
    "40",
    "sh",
    "-c",
    '"$@"; echo ended; read _',
    "-",
    "valgrind",
    ...traced,
  );
  try {
    await until(/Scripted/);
    tmux("send-keys", "-l", "script:task");
    await until(/script:task/);
    tmux("send-keys", "Enter");
    await until(/That is the end/);
    // Idling is everyday work too. It also lets the turn end, until which quitting asks for a second key.
    await sleep(PAST_A_HEARTBEAT_MS);
    tmux("send-keys", "C-d");
    await until(/^ended/m);
  } finally {
    tmux("kill-server");
  }
  const texts = readdirSync(profiles).map((name) => readFileSync(join(profiles, name), "utf8"));
  return texts.flatMap((text) =>
    [...text.matchAll(/^c?fn=\(\d+\) (_ZN\S+?)17h[0-9a-f]{16}E/gm)].map(([, name]) => name),
  );
});

assert.ok(names.length, "the program has its symbols");
const starts = new Set(names.map((name) => `${name}17h`.slice(0, LONGEST_START)));
const lines = [...starts].sort().map((start) => `*(.text.${start}*)\n`);
const head = "/* Written by `cargo xtask order`. See build.rs. */\nSECTIONS { .text.everyday : {\n";
writeFileSync(script, `${head}${lines.join("")}} } INSERT BEFORE .text;\n`);
