// What a user sets up: commands, skills, MCP servers, agents and the server itself.
import assert from "node:assert/strict";
import {
  EVERYTHING,
  call,
  cliCase,
  connect,
  like,
  markdown,
  partsOf,
  refused,
  request,
  serve,
  serverCase,
} from "./support.mjs";

const commands = async (client) =>
  Object.fromEntries((await client.command.list()).map((command) => [command.name, command]));
const skill = (name, body) => ({
  [`.opencode/skills/${name}/SKILL.md`]: markdown({ name, description: `About ${name}` }, body),
});

const GREET = {
  config: { command: { greet: { template: "Say hello to $ARGUMENTS today", description: "Greets", agent: "plan" } } },
};
serverCase(
  "command: one from the config fills in $ARGUMENTS and picks its agent",
  GREET,
  async ({ client, sessionID, sent, events }) => {
    like(await commands(client), {
      greet: { description: "Greets", source: "command", agent: "plan", hints: ["$ARGUMENTS"] },
    });
    const answer = await client.session.command({ sessionID, command: "greet", arguments: "the whole team" });
    like(answer.info, { role: "assistant", agent: "plan", finish: "stop" });
    assert.match(sent("user"), /Say hello to the whole team today/);
    like(await events.first("command.executed"), { name: "greet", sessionID, arguments: "the whole team" });
  },
);

const MOVE = { files: { ".opencode/commands/files/move.md": markdown({ description: "Moves" }, "Move <$1> to <$2>") } };
serverCase(
  "command: one from Markdown is named by its path and takes positional arguments",
  MOVE,
  async ({ client, sessionID, sent }) => {
    like(await commands(client), { "files/move": { description: "Moves", hints: ["$1", "$2"] } });
    await client.session.command({ sessionID, command: "files/move", arguments: '"two words" all the rest' });
    assert.match(sent("user"), /Move <two words> to <all the rest>/);
  },
);

const SKILLS = {
  config: { command: { taken: { template: "From the config" } } },
  files: {
    ...skill("free", "Body of the free skill"),
    ...skill("taken", "Shadowed body"),
    ...skill("init", "Shadowed body"),
  },
};
serverCase(
  "command: a skill becomes a command only where the name is free",
  SKILLS,
  async ({ client, sessionID, sent }) => {
    like(await commands(client), {
      free: { source: "skill", description: "About free" },
      taken: { source: "command" },
      init: { source: "command" },
    });
    for (const command of ["free", "taken", "init"])
      await client.session.command({ sessionID, command, arguments: "" });
    assert.match(sent("user"), /Body of the free skill[^]*From the config/);
    assert.doesNotMatch(sent("user"), /Shadowed body/);
  },
);

const RIVALS = {
  config: {
    mcp: { demo: EVERYTHING },
    command: { init: { template: "My own init" }, "demo:args-prompt": { template: "Shadowed template" } },
  },
};
serverCase(
  "command: an MCP prompt beats the config, which beats a built-in",
  RIVALS,
  async ({ client, sessionID, sent }) => {
    like(await commands(client), {
      "demo:args-prompt": { source: "mcp", hints: ["$1", "$2"] },
      init: { template: "My own init" },
      review: { source: "command" },
    });
    await client.session.command({ sessionID, command: "demo:args-prompt", arguments: "Austin Texas" });
    await client.session.command({ sessionID, command: "init", arguments: "" });
    assert.match(sent("user"), /weather in Austin, Texas[^]*My own init/);
    assert.doesNotMatch(sent("user"), /Shadowed template/);
  },
);

const SERVERS = { config: { mcp: { demo: EVERYTHING, off: { ...EVERYTHING, enabled: false } } } };
serverCase(
  "mcp: a local server's tools are offered under its name and can be called",
  SERVERS,
  async ({ client, prompt, history, offered, sent }) => {
    like(await client.mcp.status(), { demo: { status: "connected" }, off: { status: "disabled" } });
    await prompt("Go", [call("demo_get-sum", { a: 1200, b: 34 })]);
    assert.deepEqual(
      offered().filter((name) => name.endsWith("_echo")),
      ["demo_echo"],
    );
    like(partsOf(await history(), "tool"), [{ tool: "demo_get-sum", state: { status: "completed", output: /1234/ } }]);
    assert.match(sent("tool"), /1234/);
  },
);

const AGENTS = {
  config: {
    instructions: ["docs/*.md"],
    agent: { critic: { mode: "primary", prompt: "You are the critic.", permission: { bash: "deny" } } },
  },
  files: {
    "AGENTS.md": "House rule one.",
    "docs/style.md": "House rule two.",
    ".opencode/agents/scout.md": markdown({ description: "Scouts", mode: "subagent" }, "You scout."),
  },
};
serverCase(
  "config: agents, models and instruction files reach the client and the model",
  AGENTS,
  async ({ client, prompt, sent, offered, model }) => {
    const agents = Object.fromEntries((await client.app.agents()).map((agent) => [agent.name, agent]));
    like(agents, {
      build: { mode: "primary" },
      plan: { mode: "primary" },
      critic: { mode: "primary" },
      scout: { mode: "subagent", description: "Scouts" },
    });
    like(await client.config.providers(), {
      default: { rig: "m" },
      providers: [{ id: "rig", models: { m: { name: "Scripted", limit: { output: 8000 } } } }],
    });
    like(await prompt("Go", [], { agent: "critic" }), { info: { agent: "critic" } });
    for (const words of [/You are the critic\./, /House rule one\./, /House rule two\./])
      assert.match(sent("system", "developer"), words);
    assert.ok(offered().includes("read") && !offered().includes("bash"));
    assert.equal(model.requests.at(-1).headers.authorization, "Bearer rig-key");
  },
);

cliCase("config: a server password turns on basic auth, and CORS admits only known origins", {}, async ({ world }) => {
  const { url } = await serve(world, {
    args: ["--cors", "https://listed.example"],
    env: { OPENCODE_SERVER_USERNAME: "user", OPENCODE_SERVER_PASSWORD: "secret" },
  });
  const health = (login) =>
    connect(url, world.project, { headers: login && { authorization: `Basic ${btoa(login)}` } }).client.global.health();
  await refused(401, health());
  await refused(401, health("user:wrong"));
  like(await health("user:secret"), { healthy: true, version: /./ });
  for (const [origin, admitted] of [
    ["http://localhost:3000", true],
    ["https://listed.example", true],
    ["https://other.example", false],
  ]) {
    const { headers } = await request(`${url}/session`, {
      method: "OPTIONS",
      headers: { origin, "access-control-request-method": "POST" },
    });
    assert.equal(headers.get("access-control-allow-origin"), admitted ? origin : null);
  }
});
