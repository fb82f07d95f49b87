// The pieces of work. Each checks that it was really done, and returns its figures.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { textOf } from "../model.mjs";
import { race, why, worktree } from "./attempts.mjs";
import { inWorld } from "./harness.mjs";
import { live } from "./live.mjs";
import {
  cpuMs,
  gaps,
  get,
  kilobytesIn,
  largeTree,
  median,
  post,
  privateMb,
  say,
  sourceFiles,
  sources,
  statusMb,
} from "./measure.mjs";

/**
 * @import { Request, Step } from "../model.mjs"
 * @import { Agent, Figures } from "./harness.mjs"
 * @typedef {(index: number, request: Request) => Step} Script
 */

/** @type {Record<string, (agent: Agent, sizes: { steps: number, files: number }) => Figures | Promise<Figures>>} */
export const works = {
  // One prompt, one short answer.
  start(agent) {
    let [weigh, memory] = [() => NaN, NaN];
    /** @type {Script} */
    const weighed = () => ((memory = weigh()), { text: "ok" });
    return inWorld(agent, { scripts: { weighed }, files: sourceFiles() }, async ({ timed, ...given }) => {
      weigh = given.weigh;
      /** @type {import("./harness.mjs").Timing[]} */
      const runs = [];
      for (let i = 0; i < 5; i++) runs.push(await timed(agent.run("hello")));
      // Weighing takes time, so it has a run of its own.
      await timed(agent.run("script:weighed"));
      /** @type {(key: "firstRequestMs" | "ms" | "peakMb" | "firstRequestKb") => number} */
      const of = (key) => median(runs.map((run) => run[key]));
      return {
        "first request ms": of("firstRequestMs"),
        "wall ms": of("ms"),
        "peak MB": of("peakMb"),
        "private MB": memory,
        "request KB": of("firstRequestKb"),
      };
    });
  },

  // One long turn of shell steps: three read 60 lines of source, the fourth changes a file. Then the session is resumed.
  session(agent, { steps: count }) {
    /** @type {(i: number) => string} */
    const command = (i) =>
      i % 4 === 3
        ? `echo step ${i} >> notes.txt`
        : `sed -n ${1 + 60 * (Math.floor(i / sources.length) % 3)},+59p src/m${i % sources.length}.py`;
    let [weigh, memory] = [() => NaN, NaN];
    /** @type {Script} */
    const long = (i) =>
      i < count
        ? {
            text: `Step ${i}: reading on to see how this module fits with the others.`,
            tools: [agent.shell(command(i))],
          }
        : ((memory = weigh()), { text: "finished" });
    return inWorld(agent, { scripts: { long }, files: sourceFiles() }, async ({ world, model, timed, ...given }) => {
      weigh = given.weigh;
      const before = kilobytesIn(world.home);
      const run = await timed(agent.run("script:long"));
      assert.equal(readFileSync(join(world.project, "notes.txt"), "utf8").trim().split("\n").length, count >> 2);
      const steps = gaps(model);
      const lastBytes = model.requests[model.requests.length - 1].bytes;
      const disk = kilobytesIn(world.home) - before;
      const resumed = agent.resume && (await timed(agent.resume("script:W10")));
      if (resumed)
        assert.ok(resumed.firstRequestKb * 1e3 > lastBytes * 0.9, "the resumed request carries the whole history");
      const tenth = Math.ceil(count / 10);
      return {
        "step ms": median(steps),
        "last steps ms": median(steps.slice(-tenth)),
        "cpu ms": run.cpuMs,
        "private MB": memory,
        "transcript KB": lastBytes / 1e3 - run.firstRequestKb,
        "disk KB": disk,
        ...(resumed && { "resume ms": resumed.firstRequestMs }),
      };
    });
  },

  // Twenty steps in a large repository, with file snapshots on; every other step changes a file.
  monorepo(agent, sizes) {
    const files = largeTree(sizes.files);
    /** @type {Script} */
    const big = (i) =>
      i < 20
        ? { tools: [agent.shell(i % 2 ? `echo ${i} >> p1/d1/f1.py` : `head -3 p${i}/d${i}/f${i}.py`)] }
        : { text: "finished" };
    return inWorld(agent, { scripts: { big }, files }, async ({ world, model, timed, first }) => {
      const run = await timed(agent.run("script:big"));
      assert.match(readFileSync(join(world.project, "p1/d1/f1.py"), "utf8"), /17\n19\n$/);
      if (agent.serves && !agent.isFloor) {
        const { url } = await world.serve(agent.program);
        const [{ id }] = await get(`${url}/session`);
        const [prompt] = await get(`${url}/session/${id}/message`);
        await post(`${url}/session/${id}/revert`, { messageID: prompt.info.id });
        assert.equal(
          readFileSync(join(world.project, "p1/d1/f1.py"), "utf8"),
          files["p1/d1/f1.py"],
          "the turn can be undone",
        );
      }
      return {
        "first use ms": first.ms,
        "first request ms": run.firstRequestMs,
        "step ms": median(gaps(model)),
        "wall ms": run.ms,
        "peak MB": run.peakMb,
      };
    });
  },

  // Thirty turns of read-then-edit through the server, and whether each request extends the one before it unchanged.
  edits(agent) {
    if (!agent.serves) return {};
    let project = "";
    /** @type {Script} */
    const edit = (i, request) => {
      const turn = Number(
        textOf(request.body.messages.findLast((/** @type {{ role: string }} */ m) => m.role === "user").content).match(
          /turn (\d+)/,
        )?.[1],
      );
      const filePath = join(project, `src/m${turn % 5}.py`);
      const round = Math.floor(turn / 5);
      return [
        { tools: [{ name: "read", input: { filePath, limit: 80 } }] },
        {
          tools: [
            { name: "edit", input: { filePath, oldString: `# mark ${round}\n`, newString: `# mark ${round + 1}\n` } },
          ],
        },
      ][i];
    };
    return inWorld(agent, { scripts: { edit }, files: sourceFiles(), keepBodies: true }, async ({ world, model }) => {
      project = world.project;
      const before = kilobytesIn(world.home);
      const server = await world.serve(agent.program);
      const { id } = await post(`${server.url}/session`, { title: "bench" });
      model.requests.length = 0;
      const turns = [];
      for (let turn = 0; turn < 30; turn++) {
        const began = performance.now();
        await post(`${server.url}/session/${id}/message`, say(`turn ${turn} script:edit`));
        turns.push(performance.now() - began);
      }
      assert.match(readFileSync(join(project, "src/m4.py"), "utf8"), /^# mark 6\n/);
      const prefixes = model.requests
        .filter((r) => !r.aside)
        .map((r) => JSON.stringify([r.body.tools, ...r.body.messages]).slice(0, -1));
      const broken = prefixes.filter((prefix, i) => i && !prefix.startsWith(prefixes[i - 1])).length;
      const peak = statusMb(server.child.pid, "VmHWM");
      server.child.kill("SIGTERM");
      await server.done;
      return {
        "turn ms": median(turns),
        "cache prefix breaks": broken,
        "peak MB": peak,
        "disk KB": kilobytesIn(world.home) - before,
      };
    });
  },

  // One answer of 50,000 deltas.
  stream(agent) {
    const flood = [{ text: `${sources.join("").slice(0, 200_000)} the-end`, chunk: 4 }];
    return inWorld(agent, { scripts: { flood } }, async ({ timed }) => {
      const run = await timed(agent.run("script:flood"));
      assert.match(run.stdout, /the-end/);
      return { "ms after request": run.ms - run.firstRequestMs, "peak MB": run.peakMb };
    });
  },

  // Fifty sessions of ten reads at once on one server.
  crowd(agent) {
    if (!agent.serves) return {};
    let project = "";
    /** @type {Script} */
    const reads = (i) =>
      i < 10
        ? { tools: [{ name: "read", input: { filePath: join(project, `src/m${i}.py`), limit: 60 } }] }
        : { text: "finished" };
    return inWorld(agent, { scripts: { reads }, files: sourceFiles() }, async ({ world }) => {
      project = world.project;
      const server = await world.serve(agent.program);
      const sessions = await Promise.all(
        Array.from({ length: 50 }, () => post(`${server.url}/session`, { title: "bench" })),
      );
      const began = performance.now();
      const answers = await Promise.all(
        sessions.map(({ id }) => post(`${server.url}/session/${id}/message`, say("script:reads"))),
      );
      for (const answer of answers)
        assert.ok(answer.parts.some((/** @type {{ text?: string }} */ part) => part.text === "finished"));
      return { "wall ms": performance.now() - began, "peak MB": statusMb(server.child.pid, "VmHWM") };
    });
  },

  // The terminal interface: time until typed text shows, then ten idle seconds.
  tui(agent) {
    if (!agent.serves) return {};
    return inWorld(agent, { files: sourceFiles() }, async ({ world }) => {
      /** @type {(...args: string[]) => string} */
      const tmux = (...args) =>
        execFileSync("tmux", ["-S", join(world.root, "tmux"), ...args], {
          cwd: world.project,
          env: world.env,
          encoding: "utf8",
        });
      // As the user's own config, it raises no question of trust.
      mkdirSync(join(world.home, ".config/opencode"), { recursive: true });
      renameSync(join(world.project, "opencode.json"), join(world.home, ".config/opencode/opencode.json"));
      /** @type {(name: string) => Promise<{ pid: number, ms: number }>} */
      async function launch(name) {
        const began = performance.now();
        const pid = Number(
          tmux(
            "new-session",
            "-d",
            "-P",
            "-F",
            "#{pane_pid}",
            "-s",
            name,
            "-x",
            "140",
            "-y",
            "40",
            agent.program,
            world.project,
          ),
        );
        /** @type {(words: RegExp, ...first: string[]) => Promise<void>} */
        const until = async (words, ...first) => {
          while (!words.test(tmux(...first, "capture-pane", "-p", "-t", name))) {
            assert.ok(performance.now() - began < 60_000, "the interface came up");
            await sleep(2);
          }
        };
        await until(/Scripted/);
        await until(/§/, "send-keys", "-t", name, "-l", "§", ";");
        return { pid, ms: performance.now() - began };
      }
      tmux("new-session", "-d", "-s", "keep", "sleep 600");
      try {
        const launches = [];
        for (let i = 0; i < 5; i++) {
          if (i) process.kill(launches[i - 1].pid, "SIGKILL");
          launches.push(await launch(`tui${i}`));
        }
        const ready = median(launches.map(({ ms }) => ms));
        const { pid } = launches[launches.length - 1];
        await sleep(5000);
        const idleFrom = cpuMs(pid);
        await sleep(10_000);
        return { "ready ms": ready, "idle private MB": privateMb(pid), "idle cpu ms in 10 s": cpuMs(pid) - idleFrom };
      } finally {
        tmux("kill-server");
      }
    });
  },

  live,
  worktree,
  race,
  why,
};
