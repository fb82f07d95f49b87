// Runs the suites and holds the outcome against waiting.txt. Started by `cargo xtask interop [FILTER]`.
import { existsSync, readFileSync } from "node:fs";
import { findSuites, runSuites } from "./suites.mjs";

const WAITING = "waiting.txt";

const listed = existsSync(WAITING) ? readFileSync(WAITING, "utf8").split("\n") : [];
const waiting = new Set(listed.map((line) => line.trim()).filter((line) => line && !line.startsWith("#")));

/** @param {import("./suites.mjs").Outcome} outcome */
function verdict({ name, failure, skipped }) {
  if (skipped) return "skipped";
  if (failure) return waiting.has(name) ? "waiting" : "FAILED";
  return "passed";
}

const filter = process.argv.at(2);
const all = findSuites(".");
const chosen = all.filter((suite) => suite.includes(filter ?? ""));
const counts = { passed: 0, waiting: 0, skipped: 0, FAILED: 0 };
/** @type {Set<string>} */
const seen = new Set();
/** @type {string[]} */
const problems = [];

await runSuites(chosen.length ? chosen : all, chosen.length ? undefined : filter, (outcome) => {
  const { name, suite, ms, failure, skipped } = outcome;
  const word = verdict(outcome);
  counts[word] += 1;
  seen.add(name);
  console.log(`${word.padEnd(8)}${name} (${skipped ?? `${(ms / 1000).toFixed(1)} s`})`);
  if (word === "FAILED") problems.push(`${suite}: ${name}\n${failure}`);
  if (word === "passed" && waiting.has(name)) problems.push(`This case passes, so take it out of ${WAITING}: ${name}`);
  // Whoever picks out a waiting case is working on it.
  if (word === "waiting" && filter) console.log(failure);
});

if (!seen.size) problems.push(`No suite or case matches "${filter}".`);
for (const name of filter ? [] : waiting) {
  if (!seen.has(name)) problems.push(`${WAITING} lists a case that does not exist: ${name}`);
}
for (const problem of problems) console.log(`\n${problem}`);
const totals = Object.entries(counts).map(([word, count]) => `${count} ${word.toLowerCase()}`);
console.log(`\n${totals.join(", ")}`);
process.exitCode = problems.length ? 1 : 0;
