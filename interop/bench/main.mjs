// Puts several agents through the same scripted work and prints their figures side by side.
// `cargo xtask bench` installs the peers and starts it:
//
//   ./offline node bench/main.mjs [--only start,session] [--steps 200] [--files 50000] NAME=PROGRAM...
//
// The model answers at once, so every figure is the agent's own cost. A program
// named in dialects.mjs is driven in its own way, and runs only the work that it can do
// like for like; any other is driven through opencode's interface. Each piece
// of work checks that it was really done. A program named `cairn` is held
// against targets.json, and the exit status says whether it met them. Needs git,
// tmux, GNU time and python3 (whose standard library is the code being read and edited).
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { dialects } from "./dialects.mjs";
import { works } from "./works.mjs";

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: "string" },
    steps: { type: "string", default: "200" },
    files: { type: "string", default: "50000" },
  },
});
const sizes = { steps: Number(flags.steps), files: Number(flags.files) };

const FLOOR_WORKS = ["start", "session", "monorepo", "edits", "stream", "crowd", "tui"];

const agents = positionals
  .map((pair) => pair.split("="))
  .map(([name, program]) => ({ name, program: resolve(program), ...(dialects[name] ?? dialects.opencode) }));
/** @type {Record<string, Record<string, number | string>>} */
const table = {};
for (const name of flags.only?.split(",") ?? Object.keys(works)) {
  for (const agent of agents.filter(({ isFloor }) => !isFloor || FLOOR_WORKS.includes(name))) {
    try {
      for (const [figure, value] of Object.entries(await works[name](agent, sizes))) {
        (table[`${name}: ${figure}`] ??= {})[agent.name] = Number(value.toPrecision(3));
        console.error(`${agent.name}, ${name}: ${figure} ${Number(value.toPrecision(3))}`);
      }
    } catch (error) {
      console.error(`${name} failed on ${agent.name}: ${error}`);
      process.exitCode = 1;
    }
  }
}

const targets = JSON.parse(readFileSync(new URL("targets.json", import.meta.url), "utf8"));
const missed = [];
for (const [figure, row] of Object.entries(table)) {
  const target = targets[figure];
  if (!target || !("cairn" in row)) continue;
  const peers = Object.entries(row)
    .filter(([name]) => name !== "cairn" && !dialects[name]?.isFloor)
    .map(([, value]) => Number(value));
  const limit = target.atMost ?? (peers.length ? Math.min(...peers) / target.timesLessThanBest : NaN);
  row.target = Number.isNaN(limit) ? "needs a peer" : Number(limit.toPrecision(3));
  if (!(Number(row.cairn) <= limit)) missed.push(`${figure} ${row.cairn} (${row.target})`);
}
console.table(table);
if (missed.length) {
  console.log(`${missed.length} missed: ${missed.join("; ")}`);
  process.exitCode = 1;
}
