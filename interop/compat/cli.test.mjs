import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inline } from "../model.mjs";
import {
  AGENT,
  bash,
  cliCase,
  ids,
  inOrder,
  jsonLines,
  like,
  newWorld,
  roles,
  serverCase,
  textIn,
} from "./support.mjs";

const runJson = async (cli, ...args) => jsonLines(await cli(["run", "--format", "json", ...args]));

cliCase("cli: run prints the answer, and session list shows it under its --title", {}, async ({ cli, world }) => {
  assert.equal(
    (await cli(["run", "--title", "My title", inline([{ text: "The plain answer" }])])).trim(),
    "The plain answer",
  );
  like(JSON.parse(await cli(["session", "list", "--format", "json"])), [
    { id: /^ses_/, title: "My title", directory: world.project },
  ]);
});

cliCase("cli: run --format json prints one event a line", {}, async ({ cli }) => {
  const lines = await runJson(cli, inline([bash("echo from-tool"), { text: "Finished" }]));
  inOrder(
    lines.map((line) => line.type),
    ["step_start", "tool_use", "step_finish", "step_start", "text", "step_finish"],
  );
  for (const line of lines) assert.ok(line.sessionID === line.part.sessionID && Number.isInteger(line.timestamp));
  like(
    lines.filter((line) => line.type === "tool_use"),
    [{ part: { tool: "bash", state: { status: "completed", output: /from-tool/ } } }],
  );
  like(
    lines.filter((line) => line.type === "text"),
    [{ part: { text: "Finished" } }],
  );
});

cliCase(
  "cli: run --continue takes the latest session, --session a named one, --fork a copy",
  {},
  async ({ cli, sent }) => {
    const run = async (...args) => ({
      id: (await runJson(cli, ...args))[0].sessionID,
      words: sent("user")
        .match(/word-\w+/g)
        .join(" "),
    });
    const [first, second] = [await run("word-a"), await run("word-b")];
    assert.deepEqual(await run("--continue", "word-c"), { id: second.id, words: "word-b word-c" });
    const fork = await run("--session", first.id, "--fork", "word-d");
    assert.equal(fork.words, "word-a word-d");
    assert.equal(new Set(ids([first, second, fork])).size, 3);
    assert.deepEqual(await run("--session", first.id, "word-e"), { id: first.id, words: "word-a word-e" });
  },
);

serverCase("cli: run --attach does its work on a running server", {}, async ({ cli, url, world, history, events }) => {
  const [{ sessionID }] = await runJson(
    cli,
    "--attach",
    url,
    "--dir",
    world.project,
    inline([{ text: "Remote answer", chunk: 2, delayMs: 50 }]),
  );
  await events.first("session.idle", (event) => event.sessionID === sessionID);
  assert.equal(textIn((await history(sessionID)).at(-1)), "Remote answer");
});

cliCase("cli: a session survives export, and import in another home", {}, async ({ t, cli, model, sent }) => {
  const [{ sessionID }] = await runJson(
    cli,
    "--title",
    "Traveller",
    inline([bash("echo from-tool"), { text: "Packed" }]),
  );
  const exported = JSON.parse(await cli(["export", sessionID]));
  like(exported.info, { id: sessionID, title: "Traveller" });
  assert.deepEqual(roles(exported.messages), ["user", "assistant", "assistant"]);

  const other = newWorld({ modelUrl: model.url, files: { "session.json": JSON.stringify(exported) } }, t);
  const there = { cwd: other.project, env: { HOME: other.home } };
  await cli(["import", "session.json"], there);
  const again = JSON.parse(await cli(["export", sessionID], there));
  like(again.info, { id: sessionID, title: "Traveller", directory: other.project });
  assert.deepEqual(again.messages, exported.messages);
  await cli(["run", "--session", sessionID, "Go on"], there);
  assert.match(sent(), /from-tool[^]*Packed[^]*Go on/);
});

cliCase(
  "cli: the SDK's createOpencode starts the program and its config wins",
  { config: { username: "from-file" } },
  async ({ world }) => {
    // The SDK looks for this name on the PATH.
    const bin = join(world.root, "bin");
    mkdirSync(bin);
    if (AGENT.includes("/")) symlinkSync(AGENT, join(bin, "opencode"));
    else
      writeFileSync(join(bin, "opencode"), `#!/bin/sh\nPATH='${world.env.PATH}' exec ${AGENT} "$@"\n`, { mode: 0o755 });
    const script = `
    const { createOpencode } = await import(${JSON.stringify(import.meta.resolve("@opencode-ai/sdk"))});
    const { client, server } = await createOpencode({ port: 0, timeout: 60000, config: { username: "from-sdk", logLevel: "ERROR" } });
    console.log(JSON.stringify((await client.config.get()).data));
    server.close();`;
    const { code, stdout, stderr } = await world.run(process.execPath, ["--input-type=module", "-e", script], {
      env: { PATH: `${bin}:${world.env.PATH}` },
    });
    assert.equal(code, 0, stderr);
    like(JSON.parse(stdout), { username: "from-sdk", model: "rig/m" });
  },
);
