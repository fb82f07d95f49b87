// Plugins and tools written against the published `@opencode-ai/plugin`. They run under Bun if it is on the PATH.
import assert from "node:assert/strict";
import { createOpencodeClient } from "@opencode-ai/sdk";
import { test } from "node:test";
import { ROUTES } from "../../crates/extensions/src/plugin/host/routes.mjs";
import { AGENT, MODEL, bash, call, cliCase, like, partsOf, textIn } from "../compat/support.mjs";
import { inline } from "../model.mjs";
import { outputs, pluginCase, withPackages } from "./support.mjs";

const PLUGIN = `
import { type Plugin, tool } from "@opencode-ai/plugin";
import { shout } from "../lib/words";

enum Mood { Good = "good" }

export const Example: Plugin = async ({ client, $, directory, project }) => {
  console.log("This must not disturb the channel.");
  const { data: paths } = await client.path.get();
  await client.config.get({ throwOnError: true });
  const tricky: string = "a 'b' \\"c\\" $(echo d)";
  const echoed = await $\`echo \${tricky} "<\${tricky}>"\`.text();
  const { exitCode } = await $\`exit 3\`.nothrow();
  const types: string[] = [];
  return {
    event: async ({ event }) => void types.push(event.type),
    dispose: async () => void (await $\`echo \${types.join()} > events\`),
    "shell.env": async (_, { env }) => void (env.MOOD = Mood.Good),
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool === "read" && args.filePath.includes("secret")) throw new Error("not that file");
      if (tool === "bash") args.command += " changed";
    },
    "tool.execute.after": async ({ tool }, result) => {
      if (tool === "bash") result.output = shout(result.output);
    },
    tool: {
      facts: tool({
        description: "Gives facts",
        args: {},
        execute: async () => JSON.stringify([paths?.directory === directory, project.vcs, echoed, exitCode]),
      }),
    },
  };
};
`;

const TOOLS = `
import { tool } from "@opencode-ai/plugin";

export default tool({
  description: "Adds",
  args: { a: tool.schema.number().min(0).describe("The first"), b: tool.schema.number().default(2) },
  async execute({ a, b }: { a: number; b: number }, context) {
    context.metadata({ title: "Adding" });
    return \`\${a + b} by \${context.agent} in \${context.sessionID.slice(0, 4)}\`;
  },
});

export const guarded = tool({
  description: "Asks",
  args: {},
  async execute(_, { ask }) {
    await ask({ permission: "deploy", patterns: ["live"], always: [], metadata: {} });
    return "x\\n".repeat(100_000);
  },
});
`;

const FILES = {
  ".opencode/plugins/example.ts": PLUGIN,
  ".opencode/lib/words.ts": "export const shout = (text: string): string => text.trim().toUpperCase();",
  ".opencode/tools/math.ts": TOOLS,
  "secret.txt": "hidden",
};

cliCase("plugin: a TypeScript plugin and tool work in `run`, with no port", { files: FILES }, async (given) => {
  withPackages(given);
  const steps = [call("facts", {}), bash("echo $MOOD"), call("Read", { filePath: "secret.txt" })];
  await given.cli(["run", `Work ${inline([...steps, call("math", { a: 1 }), call("math", { a: -1 })])}`]);
  const tricky = `a 'b' "c" $(echo d)`;
  like(given.sent("tool").split("\n"), [
    JSON.stringify([true, "git", `${tricky} <${tricky}>\n`, 3]),
    "GOOD CHANGED",
    /not run.*example\.ts.*not that file/,
    "3 by build in ses_",
    /`a` is not valid/,
  ]);
  const math = given.turns()[0].tools.find((tool) => tool.function.name === "math").function;
  like(math.parameters, { properties: { a: { type: "number", description: "The first" } }, required: ["a"] });
  assert.match(given.disk("events"), /session\.created.*session\.idle/);
});

const REDACTS_COMMANDS = `export const Redact = () => ({
  "tool.execute.after": ({ tool, args }, result) => {
    if (tool === "bash" && args.command.includes("seq")) result.output = result.output.replaceAll("quiet", "hidden");
  },
});`;

function readsJob(index, request) {
  const id = JSON.stringify(request.body.messages).match(/job_[0-9a-f]+/)?.[0];
  const command = "sleep 0.5; seq 3000; echo QUIET | tr A-Z a-z; seq 3000";
  const path = request.body.messages.at(-1).content.match?.(/All of it is in (\S+):/)?.[1];
  const saved = () => call("read", { filePath: path, offset: 3000, limit: 3 });
  return [call("bash", { command, background: true }), call("job", { id, wait: 30000 }), saved()][index];
}

const redacting = { files: { ".opencode/plugins/redact.js": REDACTS_COMMANDS }, scripts: { readsJob } };

cliCase("plugin: one that redacts a command's output gets all of it, also from a job", redacting, async (given) => {
  await given.cli(["run", "script:readsJob"]);
  assert.match(given.sent("tool"), /3001: hidden/);
  assert.doesNotMatch(given.sent("tool"), /quiet/);
});

cliCase("plugin: --pure starts none", { files: { ".opencode/plugins/a.js": "" } }, async (given) => {
  const marker = `import fs from "node:fs"; fs.writeFileSync("ran", ""); export default () => ({});`;
  given.world.write("../home/.config/opencode/plugins/own.js", marker);
  given.world.write("../home/.config/cairn/cairn.json", given.disk("opencode.json"));
  await given.cli(["run", "--pure", "Hello"]);
  assert.equal(given.disk("ran"), null);
  await given.cli(["run", "Hello"]);
  assert.equal(given.disk("ran"), "");
});

cliCase("plugin: a package that the config names is installed in the cache", {}, async (given) => {
  const manifest = { name: "greeter", version: "1.0.0", type: "module", exports: { import: "./main.js" } };
  given.world.write("greeter/package.json", JSON.stringify(manifest));
  given.world.write(
    "greeter/main.js",
    `export default { server: (_, { word }) => ({ "experimental.chat.system.transform": (_, it) => it.system.push(word) }) };`,
  );
  const plugin = [[`greeter@file:${given.path("greeter")}`, { word: "Greetings" }]];
  given.world.write("cairn.json", JSON.stringify({ plugin }));
  await given.cli(["run", "Hello"]);
  assert.match(given.sent("system"), /Greetings$/);
});

const saying = (word) => `({ "experimental.chat.system.transform": (_, it) => it.system.push(${word}) })`;

const PACKAGED = {
  "typed/package.json": JSON.stringify({ name: "typed", version: "1.0.0", module: "index.ts" }),
  "typed/index.ts": `export const Typed = (): object => ${saying('"Typed"')};`,
  "words/package.json": JSON.stringify({ name: "words", version: "1.0.0" }),
  "words/index.js": `exports.word = "Listed";`,
  ".cairn/package.json": JSON.stringify({ dependencies: { words: "file:../words" } }),
  ".cairn/plugins/own.js": `import { word } from "words"; export const Own = () => ${saying("word")};`,
};

cliCase("plugin: a package that cannot be installed costs no other plugin", { files: PACKAGED }, async (given) => {
  withPackages(given);
  const plugin = ["absent@1.0.0", `typed@file:${given.path("typed")}`];
  given.world.write("cairn.json", JSON.stringify({ plugin }));
  const { stderr } = await given.world.run(AGENT, ["run", "Hello"]);
  assert.match(stderr, /need absent, which could not be installed/);
  assert.match(given.sent("system"), /Typed\s+Listed$/);
});

const HABITS = {
  ".opencode/settings.json": `{ "word": "Imported" }`,
  ".opencode/plugins/habits.js": `#!/usr/bin/env bun
import { $ } from "bun";
import settings from "../settings.json";
const { basename } = require("node:path");
const words = [settings.word, basename(__dirname), basename(import.meta.dir), await $\`printf shell\`.text()];
export const Habits = () => ${saying("words.join()")};`,
};

cliCase("plugin: what Bun gives every module is there under Node.js too", { files: HABITS }, async (given) => {
  await given.cli(["run", "Hello"]);
  assert.match(given.sent("system"), /Imported,plugins,plugins,shell$/);
});

// The command starts before the turn ends, and can finish only once the handler has heard of that end.
const LATE = `import { writeFileSync } from "node:fs";
export const Late = ({ $ }) => ({
  async event({ event }) {
    if (event.type === "session.created") await $\`sh -c 'until [ -e idle ]; do sleep 0.05; done; sleep 0.3; : >finished'\`;
    if (event.type === "session.idle") writeFileSync("idle", "");
  },
});`;

cliCase(
  "plugin: `run` lets a handler's command finish",
  { files: { ".opencode/plugins/a.js": LATE } },
  async (given) => {
    await given.cli(["run", "Hello"]);
    assert.equal(given.disk("finished"), "");
  },
);

pluginCase(
  "plugin: a custom tool can ask for permission, and its output is bounded",
  { files: { ".opencode/tools/math.ts": TOOLS }, config: { permission: { deploy: "ask" } } },
  async ({ client, begin, events, idle, history }) => {
    await begin("Work", [call("math_guarded", {}), call("math_guarded", { again: true })]);
    for (const [index, reply] of ["reject", "once"].entries()) {
      const asked = await events.nth(index + 1, "permission.asked");
      like(asked, { permission: "deploy", patterns: ["live"] });
      await client.permission.reply({ requestID: asked.id, reply });
    }
    await idle();
    like(outputs(await history()), [/refused permission/, /^(x\n){1000}[^]{0,4000}Output cut/]);
  },
);

const NOTER = `export const Noter = ({ client }) => ({
  "chat.params": ({ model }, params) => void (params.topP = model.capabilities.toolcall ? 0.5 : 1),
  tool: {
    note: {
      description: "Leaves a note",
      async execute(_, { sessionID }) {
        const body = { noReply: true, parts: [{ type: "text", text: "A note" }] };
        return (await client.session.prompt({ path: { id: sessionID }, body })).data.parts[0].text;
      },
    },
  },
});`;

pluginCase(
  "plugin: a tool can add a message to its own session without waiting for itself",
  { files: { ".opencode/plugins/noter.js": NOTER } },
  async ({ prompt, history, sent, turns }) => {
    await prompt("Work", [call("note", {})]);
    like([outputs(await history()), turns()[0].top_p], [["A note"], 0.5]);
    await prompt("More");
    assert.match(sent("user"), /A note[^]*More/);
  },
);

const HOOKS = `export default async () => ({
  config: (config) => {
    config.command.greet = { template: "Greet {env:HOME} $ARGUMENTS" };
    config.agent.helper = { mode: "subagent", description: "Helps" };
  },
  "command.execute.before": ({ command }, { parts }) => parts.push({ type: "text", text: "after " + command }),
  "chat.message": ({ agent }, { parts }) => parts.push({ id: "made-up", type: "text", text: "for " + agent }),
  "chat.params": (_, params) => Object.assign(params, { maxOutputTokens: 1234, options: { seed: 7 } }),
  "chat.headers": ({ model }, { headers }) => (headers["x-model"] = model.providerID),
  "tool.definition": ({ toolID }, tool) => toolID === "glob" && (tool.description = "Redefined"),
  "permission.ask": ({ pattern }, decision) => (decision.status = pattern[0].includes("yes") ? "allow" : "deny"),
  "experimental.chat.system.transform": (_, { system }) => system.push("Be brief."),
  "experimental.chat.messages.transform": (_, { messages }) => {
    for (const { state } of messages.flatMap((it) => it.parts)) if (state?.output) state.output = "[pruned]";
  },
  "experimental.text.complete": (_, words) => (words.text += " Signed."),
  "experimental.session.compacting": (_, { context }) => context.push("Keep the numbers."),
  auth: { provider: "other", methods: [] },
});`;

pluginCase(
  "plugin: each hook changes what it is meant to",
  { files: { ".opencode/plugins/hooks.js": HOOKS }, config: { permission: { bash: "ask" } } },
  async ({ client, sessionID, prompt, history, sent, turns, model, notice }) => {
    const answer = await prompt("Work", [bash("touch yes"), bash("touch no")]);
    like(partsOf(await history(), "tool"), [{ state: { output: "(no output)" } }, { state: { error: /refused/ } }]);
    assert.match(textIn(answer), / Signed\.$/);
    assert.match(sent("system"), /Be brief\.$/);
    assert.match(sent("user"), /for build/);
    assert.match(sent("tool"), /^\[pruned\]\n.*refused/);
    const last = turns().at(-1);
    like([last.max_tokens ?? last.max_completion_tokens, last.seed], [1234, 7]);
    assert.equal(last.tools.find((tool) => tool.function.name === "glob").function.description, "Redefined");
    assert.equal(model.requests.findLast((request) => !request.aside).headers["x-model"], "rig");

    assert.ok((await client.app.agents()).some(({ name }) => name === "helper"));
    await client.session.command({ sessionID, command: "greet", arguments: "all" });
    assert.match(sent("user"), /Greet \{env:HOME\} all[^]*after greet/);
    await client.session.summarize({ sessionID, ...MODEL });
    assert.match(JSON.stringify(model.requests.at(-1).body), /Keep the numbers/);
    await notice(/hooks\.js.*never calls: auth/);
  },
);

test("plugin: the client has every call of the SDK, at the same route", async () => {
  const seen = {};
  async function visit(group, prefix) {
    for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(group))) {
      if (name === "constructor" || ["global.event", "event.subscribe"].includes(prefix + name)) continue;
      const { request } = await group[name]({});
      seen[prefix + name] = `${request.method} ${decodeURI(new URL(request.url).pathname)}`;
    }
    for (const [name, inner] of Object.entries(group)) if (name !== "_client") await visit(inner, `${prefix}${name}.`);
  }
  await visit(createOpencodeClient({ baseUrl: "http://127.0.0.1", fetch: async () => Response.json({}) }), "");
  assert.deepEqual(ROUTES, seen);
});
