// Plugins that throw, hang and die.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { bash, call, like, until } from "../compat/support.mjs";
import { outputs, pluginCase } from "./support.mjs";

const env = { CAIRN_PLUGIN_TIMEOUT_MS: "4000" };
const plugins = (sources) =>
  Object.fromEntries(Object.entries(sources).map(([name, source]) => [`.opencode/plugins/${name}.js`, source]));

const GUARD = `export default () => ({
  "tool.execute.before": async (_, { args: { command } }) => {
    if (command.includes("hang")) await new Promise(() => {});
    while (command.includes("spin"));
    if (command.includes("die")) process.kill(process.pid, "SIGKILL");
    if (command.includes("exit")) process.exit(1);
  },
});`;

pluginCase(
  "plugin: a guard that hangs, spins, dies or exits blocks its call, and the next call runs",
  { env, files: plugins({ guard: GUARD }) },
  async ({ prompt, history, disk }) => {
    const ways = ["hang", "spin", "die", "exit"];
    await prompt("Work", [...ways.map((way) => bash(`touch ${way}`)), bash("touch fine")]);
    const causes = [/no answer/, /no answer/, /status 137/, /process\.exit/];
    const blocked = causes.map((cause) => new RegExp(`not run.*guard\\.js.*${cause.source}`));
    like(outputs(await history()), [...blocked, "(no output)"]);
    like([...ways, "fine"].map(disk), [null, null, null, null, ""]);
  },
);

pluginCase(
  "plugin: a guard whose process stays down goes on blocking",
  { env, files: plugins({ guard: GUARD }) },
  async ({ prompt, history, disk }) => {
    await prompt("Work", [...[1, 2, 3, 4].map((n) => bash(`touch die${n}`)), bash("touch fine")]);
    assert.match(outputs(await history()).at(-1), /not run.*stays off/);
    assert.equal(disk("fine"), null);
  },
);

pluginCase(
  "plugin: each broken one is named, and the rest work",
  {
    env,
    files: plugins({
      a_syntax: "export default (",
      b_dies: `process.kill(process.pid, "SIGKILL");`,
      c_hangs: "export default () => new Promise(() => {});",
      d_throws: `export default () => ({
        "chat.params": () => { throw new Error("no params"); },
        "chat.headers": (_, output) => { output.headers = 5; },
        "chat.message": (_, { parts }) => parts.push({ type: "unheard of" }),
        event: () => { throw new Error("no events"); },
      });`,
      e_stray: `export default () => void setTimeout(() => { throw new Error("later"); });`,
      f_sound: `export default () => ({ tool: { hello: { description: "Greets", execute: () => "hello" } } });`,
    }),
  },
  async ({ prompt, history, notice }) => {
    await prompt("Work", [call("hello", {})]);
    like(outputs(await history()), ["hello"]);
    for (const pattern of [/a_syntax.*left out/, /b_dies.*137/, /c_hangs.*no answer/, /e_stray.*later/])
      await notice(pattern);
    for (const pattern of [/d_throws.*no params/, /d_throws.*malformed/, /d_throws.*no events/, /chat\.message/])
      await notice(pattern);
  },
);

const WAITER = `import { writeFileSync } from "node:fs";
export default {
  description: "Waits",
  execute: (_, { abort }) => new Promise(() => {
    abort.onabort = () => writeFileSync("aborted", "yes");
    writeFileSync("pid", String(process.pid));
  }),
};`;

pluginCase(
  "plugin: an abort reaches a custom tool, and the process does not outlive a killed Cairn",
  { files: { ".opencode/tools/wait.js": WAITER } },
  async ({ client, sessionID, begin, disk, server }) => {
    await begin("Work", [call("wait", {})]);
    const pid = await until("the tool to start", () => disk("pid"));
    await client.session.abort({ sessionID });
    await until("the abort", () => disk("aborted"));
    await server.kill();
    const state = () => spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).stdout.trim();
    await until("the process to end", () => /^(Z|$)/.test(state()));
  },
);
