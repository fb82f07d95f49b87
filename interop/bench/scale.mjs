// Does the same work at one size and at ten or more times that, and holds the growth to a bound.
// Started by `cargo xtask bench --scale`; the exit status says whether every bound held.
import assert from "node:assert/strict";
import { appendFileSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { textOf } from "../model.mjs";
import { dialects } from "./dialects.mjs";
import { inWorld } from "./harness.mjs";
import { cpuMs, kilobytesIn, median, post, privateMb, say, sourceFiles, sources } from "./measure.mjs";
import { works } from "./works.mjs";

/**
 * @import { Agent, Figures } from "./harness.mjs"
 * @typedef {(figure: string, small: Figures, large: Figures) => number | undefined} Bound
 * @typedef {{ sizes: string, measure: (agent: Agent) => Promise<Figures[]>, bound: Bound }} Trial
 */

/** A delay shorter than this is not noticed. */
const UNSEEN_MS = 100;
/** How far two runs of the same work differ. */
const NOISE = 1.1;
const START_NOISE_MS = 5;
const AT_ONCE = 10;

/**
 * Calls `work` for each number from `from` up to `to`, several at a time.
 * @param {number} from
 * @param {number} to
 * @param {(index: number) => Promise<void>} work
 */
async function forEach(from, to, work) {
  let next = from;
  const worker = async () => {
    while (next < to) await work(next++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}

/**
 * The CPU time of a turn that adds one line, after `turns` turns that each changed all of `count` files.
 * @type {(agent: Agent, count: number, turns: number) => Promise<Figures>}
 */
function lineAfterReformatting(agent, count, turns) {
  const files = Object.fromEntries(
    Array.from({ length: count }, (_, i) => [`src/f${i}.py`, `# ${i}\n${sources[i % sources.length].slice(0, 8000)}`]),
  );
  const scripts = {
    reformat: [{ tools: [agent.shell("sed -i 's/    /\\t/g; 1s/$/./' src/*.py")] }],
    line: [{ tools: [agent.shell("echo line >> notes.txt")] }],
  };
  return inWorld(agent, { files, scripts }, async ({ world }) => {
    const { url, child } = await world.serve(agent.program);
    const { id } = await post(`${url}/session`, { title: "bench" });
    for (let i = 0; i < turns; i++) await turn(url, id, "script:reformat");
    const before = cpuMs(Number(child.pid));
    for (let i = 0; i < 20; i++) await turn(url, id, "script:line");
    return { "cpu ms": (cpuMs(Number(child.pid)) - before) / 20 };
  });
}

/** @type {(measure: () => Promise<number>) => Promise<number>} */
async function medianOfFive(measure) {
  const figures = [];
  for (let i = 0; i < 5; i++) figures.push(await measure());
  return median(figures);
}

/** @type {(url: string, id: string, text: string) => Promise<void>} */
async function turn(url, id, text) {
  const answer = await post(`${url}/session/${id}/message`, say(text));
  assert.equal(answer.info.finish, "stop");
}

/** @type {Record<string, Trial>} */
const trials = {
  steps: {
    sizes: "200 and 2,000 steps",
    measure: async (agent) => [
      await works.session(agent, { steps: 200, files: 0 }),
      await works.session(agent, { steps: 2000, files: 0 }),
    ],
    bound(figure, small, large) {
      // Sending a longer request takes a little longer for any program.
      if (figure === "last steps ms") return small[figure] * 1.5;
      if (!["disk KB", "private MB", "resume ms"].includes(figure)) return undefined;
      return (small[figure] * large["transcript KB"] * NOISE) / small["transcript KB"];
    },
  },

  files: {
    sizes: "50,000 and 500,000 files",
    async measure(agent) {
      const figures = [];
      for (const count of [50_000, 500_000]) {
        const names = Array.from({ length: count }, (_, i) => [`p${i % 50}/d${i % (count / 20)}/f${i}.py`, "pass\n"]);
        figures.push(
          await inWorld(agent, { files: Object.fromEntries(names) }, async ({ timed }) => ({
            "first request ms": await medianOfFive(async () => (await timed(agent.run("hello"))).firstRequestMs),
            "wall ms": await medianOfFive(async () => (await timed(agent.run("hello"))).ms),
          })),
        );
      }
      return figures;
    },
    bound: (figure, small) => small[figure] + (figure === "wall ms" ? UNSEEN_MS : START_NOISE_MS),
  },

  sessions: {
    sizes: "10 and 10,000 sessions",
    async measure(agent) {
      /** @type {Figures[]} */
      const figures = [];
      await inWorld(agent, {}, async ({ world, timed }) => {
        /** @type {(expected: RegExp, ...args: string[]) => Promise<number>} */
        const command = async (expected, ...args) => {
          const end = await world.run(agent.program, ["session", ...args]);
          assert.match(end.stdout, expected, end.stderr);
          return end.ms;
        };
        for (const [from, to] of [
          [0, 10],
          [10, 10_000],
        ]) {
          const server = await world.serve(agent.program);
          await forEach(from, to, async (i) => {
            const { id } = await post(`${server.url}/session`, { title: `Task ${i}` });
            await turn(server.url, id, `Why does the parser fail on ticket${i}x since the last release?`);
          });
          server.child.kill("SIGTERM");
          await server.done;
          const search = () => command(/Task 7\b/, "search", "ticket7x");
          figures.push({
            "list ms": await medianOfFive(() => command(/Task/, "list")),
            "first search ms": await search(),
            "search ms": await medianOfFive(search),
            "common search ms": await medianOfFive(() => command(/Task/, "search", "parser")),
            "first request ms": await medianOfFive(async () => (await timed(agent.run("hello"))).firstRequestMs),
          });
        }
        return {};
      });
      return figures;
    },
    // The first search indexes all that was said since the last one.
    bound: (figure, small) => (figure === "first search ms" ? undefined : small[figure] + UNSEEN_MS),
  },

  reformat: {
    sizes: "a one-line turn, after a turn that reformatted 50 and 500 files",
    measure: async (agent) => [await lineAfterReformatting(agent, 50, 1), await lineAfterReformatting(agent, 500, 1)],
    bound: (figure, small) => small[figure] * NOISE + START_NOISE_MS,
  },

  history: {
    sizes: "a one-line turn, after 2 and 20 turns that each reformatted 500 files",
    measure: async (agent) => [await lineAfterReformatting(agent, 500, 2), await lineAfterReformatting(agent, 500, 20)],
    bound: (figure, small) => small[figure] * NOISE + START_NOISE_MS,
  },

  edits: {
    sizes: "50 edits in a file of 3 MB and of 30 MB",
    async measure(agent) {
      const figures = [];
      for (const size of [3e6, 30e6]) {
        const lines = sources.join("").split("\n");
        let text = "# mark 0\n";
        for (let i = 0; text.length < size; i++) text += `${lines[i % lines.length]} # ${i}\n`;
        const edits = Array.from({ length: 50 }, (_, i) => ({
          tools: [
            {
              name: "edit",
              input: { filePath: "large.py", oldString: `# mark ${i}\n`, newString: `# mark ${i + 1}\n` },
            },
          ],
        }));
        const work = inWorld(agent, { files: { "large.py": text }, scripts: { edits } }, async ({ world, timed }) => {
          const before = kilobytesIn(world.home);
          const { peakMb } = await timed(agent.run("script:edits"));
          assert.ok(readFileSync(join(world.project, "large.py"), "utf8").startsWith("# mark 50\n"));
          return { "disk KB": kilobytesIn(world.home) - before, "peak MB": peakMb };
        });
        figures.push(await work);
      }
      return figures;
    },
    bound: (figure, small) => small[figure] * 10 * NOISE,
  },

  inputs: {
    sizes: "an edit without and with a match in 3 and 30 MB, a .gitignore of 0.2 and 2 GB, and an import of 90 and 900 MB of junk",
    async measure(agent) {
      const figures = [];
      for (const times of [1, 10]) {
        let result = "";
        /** @type {(name: string, input: object) => import("../model.mjs").Scripts[string]} */
        const callOnce = (name, input) => (step, request) => {
          if (!step) return { tools: [{ name, input }] };
          result = textOf(request.body.messages.at(-1).content);
          return { text: "finished" };
        };
        const scripts = {
          edit: callOnce("edit", { filePath: "lines.txt", oldString: "not\nthere", newString: "here" }),
          change: callOnce("edit", { filePath: "lines.txt", oldString: "end", newString: "END" }),
          glob: callOnce("glob", { pattern: "*.txt" }),
        };
        const work = inWorld(agent, { scripts, keepBodies: true }, async ({ world, timed }) => {
          /** @type {(name: string, line: string, megabytes: number) => void} */
          const fill = (name, line, megabytes) => {
            const megabyte = line.repeat(1e6 / line.length);
            for (let i = 0; i < megabytes * times; i++) appendFileSync(join(world.project, name), megabyte);
          };
          fill("lines.txt", "a\n", 3);
          const edit = await timed(agent.run("script:edit"));
          assert.match(result, /oldString has none/);
          appendFileSync(join(world.project, "lines.txt"), "end\n");
          const change = await timed(agent.run("script:change"));
          assert.ok(readFileSync(join(world.project, "lines.txt"), "utf8").endsWith("END\n"));
          fill("junk.json", "junk ", 90);
          const refusal = await world.run("/usr/bin/time", ["-f", "%M", agent.program, "import", "junk.json"]);
          assert.equal(refusal.code, 1);
          fill(".gitignore", "generated\n", 200);
          const glob = await timed(agent.run("script:glob"));
          assert.match(result, /lines\.txt/);
          const importMb = Number(refusal.stderr.trim().split("\n").at(-1)) / 1024;
          return {
            "failed edit peak MB": edit.peakMb,
            "edit peak MB": change.peakMb,
            "glob peak MB": glob.peakMb,
            "import peak MB": importMb,
          };
        });
        figures.push(await work);
      }
      return figures;
    },
    // An edit holds the file in memory. The other two inputs are not read to their end.
    bound: (figure, small) => small[figure] * (figure.endsWith("edit peak MB") ? 10 : NOISE),
  },

  turns: {
    sizes: "500 and 5,000 turns",
    async measure(agent) {
      const turnsInSession = 10;
      /** @type {Figures[]} */
      const figures = [];
      let project = "";
      /** @type {(step: number) => import("../model.mjs").Step} */
      const look = (step) =>
        step
          ? { text: "finished" }
          : { tools: [{ name: "read", input: { filePath: join(project, "src/m0.py"), limit: 60 } }] };
      await inWorld(agent, { scripts: { look }, files: sourceFiles() }, async ({ world, model }) => {
        project = world.project;
        const { url, child } = await world.serve(agent.program);
        for (const [from, to] of [
          [0, 500],
          [500, 5000],
        ]) {
          await forEach(from / turnsInSession, to / turnsInSession, async () => {
            const { id } = await post(`${url}/session`, { title: "bench" });
            for (let i = 0; i < turnsInSession; i++) await turn(url, id, `turn ${i} script:look`);
            model.requests.length = 0;
          });
          figures.push({ "private MB": privateMb(child.pid) });
        }
        return {};
      });
      return figures;
    },
    bound: (figure, small) => small[figure] * NOISE,
  },
};

const { values: flags, positionals } = parseArgs({ allowPositionals: true, options: { only: { type: "string" } } });
const cairn = { name: "cairn", program: resolve(positionals[0]), ...dialects.opencode };
/** @type {(value: number) => number} */
const rounded = (value) => Number(value.toPrecision(3));
for (const name of flags.only?.split(",") ?? Object.keys(trials)) {
  const trial = trials[name];
  assert.ok(trial, `--only takes ${Object.keys(trials).join(", ")}`);
  const [small, large] = await trial.measure(cairn);
  /** @type {Record<string, Figures>} */
  const table = {};
  const missed = [];
  for (const figure of Object.keys(small)) {
    const bound = trial.bound(figure, small, large);
    table[figure] = { small: rounded(small[figure]), large: rounded(large[figure]) };
    if (bound === undefined) continue;
    table[figure].bound = rounded(bound);
    if (!(large[figure] <= bound)) missed.push(figure);
  }
  console.log(trial.sizes);
  console.table(table);
  if (missed.length) {
    console.log(`missed: ${missed.join("; ")}`);
    process.exitCode = 1;
  }
}
