// `acp` as the client of the protocol's own SDK sees it. Every message is also checked against the SDK's schema.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import Ajv from "ajv/dist/2020.js";
import { AGENT, EVERYTHING, bash, call, cliCase, jsonLines, like, peer, says } from "../compat/support.mjs";
import { everything } from "../mcp/support.mjs";

const schema = JSON.parse(readFileSync(peer("@agentclientprotocol/sdk/schema/v1/schema.json"), "utf8"));
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema({ $id: "acp", $defs: schema.$defs });
const CALLS = { "session/update": "SessionNotification", "session/request_permission": "RequestPermissionRequest" };
const RESULTS = {
  initialize: "InitializeResponse",
  "session/new": "NewSessionResponse",
  "session/load": "LoadSessionResponse",
  "session/list": "ListSessionsResponse",
  "session/prompt": "PromptResponse",
  "session/set_config_option": "SetSessionConfigOptionResponse",
};

function conforms(type, value) {
  assert.ok(ajv.validate(`acp#/$defs/${type}`, value), `${type}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

const choose = (kind) => (request) => ({
  outcome: { outcome: "selected", optionId: request.options.find((option) => option.kind === kind).optionId },
});

/** Starts the program, runs `body` as its editor, then closes its input and expects it to end by itself. */
async function withEditor({ t, world }, permit, body) {
  const child = spawn(AGENT, ["acp"], { cwd: world.home, env: world.env, stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => child.kill("SIGKILL"));
  const ended = once(child, "close");
  const printed = [];
  const input = Readable.toWeb(child.stdout);
  child.stdout.on("data", (bytes) => printed.push(bytes));
  const updates = [];
  const result = await acp
    .client({ name: "interop" })
    .onRequest("session/request_permission", ({ params }) => permit(params))
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), input), async (agent) => {
      const request = async (method, params) => {
        const answer = await agent.request(method, params);
        conforms(RESULTS[method], answer);
        return answer;
      };
      like(await request("initialize", { protocolVersion: acp.PROTOCOL_VERSION }), {
        protocolVersion: 1,
        agentCapabilities: { loadSession: true },
      });
      const of = (kind) => updates.filter((update) => update.sessionUpdate === kind);
      return body({
        agent,
        request,
        of,
        text: (kind) => of(kind).reduce((text, chunk) => text + chunk.content.text, ""),
        calls: () =>
          of("tool_call").map(({ toolCallId }) =>
            Object.assign({}, ...updates.filter((update) => update.toolCallId === toolCallId)),
          ),
        open: (mcpServers = []) => request("session/new", { cwd: world.project, mcpServers }),
        prompt: async (sessionId, steps) =>
          (await request("session/prompt", { sessionId, prompt: says("Go", steps) })).stopReason,
      });
    });
  child.stdin.end();
  assert.deepEqual(await ended, [0, null]);
  for (const { method, params } of jsonLines(Buffer.concat(printed).toString()))
    if (method in CALLS) conforms(CALLS[method], params);
  return result;
}

const ASKS = { config: { permission: { edit: "ask", bash: "ask" } }, files: { "a.txt": "one\n" } };

cliCase("acp: a turn streams, asks, shows its diff and plan, and is replayed by a new process", ASKS, async (given) => {
  const diff = { type: "diff", path: given.path("a.txt"), oldText: "one\n", newText: "two\n" };
  const shown = ({ text, calls, of }) => {
    assert.equal(text("agent_thought_chunk"), "It is a small change.");
    assert.equal(text("agent_message_chunk"), "The file now says two, and nothing else has changed.");
    like(calls(), [{ kind: "read" }, { kind: "edit", status: "completed", content: [diff] }, { kind: "think" }]);
    like(of("plan"), [{ entries: [{ content: "Edit", status: "completed" }] }]);
  };
  const asked = [];
  const permit = (request) => (asked.push(request.toolCall), choose("allow_once")(request));
  const sessionId = await withEditor(given, permit, async (editor) => {
    const { sessionId } = await editor.open();
    const steps = [
      { reasoning: "It is a small change.", ...call("read", { filePath: "a.txt" }) },
      call("edit", { filePath: "a.txt", oldString: "one", newString: "two" }),
      call("todowrite", { todos: [{ content: "Edit", status: "completed", priority: "low" }] }),
      { text: "The file now says two, and nothing else has changed." },
    ];
    assert.equal(await editor.prompt(sessionId, steps), "end_turn");
    shown(editor);
    return sessionId;
  });
  like(asked, [{ kind: "edit", content: [diff] }]);
  assert.equal(given.disk("a.txt"), "two\n");

  await withEditor(given, assert.fail, async (editor) => {
    const cwd = given.world.project;
    like(await editor.request("session/list", { cwd }), { sessions: [{ sessionId, cwd }] });
    await editor.request("session/load", { sessionId, cwd, mcpServers: [] });
    assert.match(editor.text("user_message_chunk"), /^Go/);
    shown(editor);
  });
});

cliCase("acp: cancel ends a turn that waits for a permission, and a rejection runs nothing", ASKS, async (given) => {
  let answer;
  await withEditor(
    given,
    (request) => answer(request),
    async ({ agent, open, prompt }) => {
      const { sessionId } = await open();
      answer = async () => (await agent.notify("session/cancel", { sessionId }), { outcome: { outcome: "cancelled" } });
      assert.equal(await prompt(sessionId, [bash("touch made")]), "cancelled");
      answer = choose("reject_once");
      assert.equal(await prompt(sessionId, [bash("touch made")]), "end_turn");
    },
  );
  assert.equal(given.disk("made"), null);
});

cliCase("acp: the plan mode changes no file unasked, and an error keeps its hint", {}, async (given) => {
  await withEditor(given, choose("reject_once"), async ({ request, open, prompt, of }) => {
    const { sessionId } = await open();
    await request("session/set_config_option", { sessionId, configId: "mode", value: "plan" });
    like(of("current_mode_update"), [{ currentModeId: "plan" }]);
    await prompt(sessionId, [call("write", { filePath: "made", content: "x" }), { text: "No." }]);
    const refusal = { status: 401, body: { error: { message: "That key is wrong" } } };
    await assert.rejects(prompt(sessionId, [refusal]), { message: /That key is wrong[^]*\nHint: / });
  });
  assert.equal(given.disk("made"), null);
});

cliCase("acp: the editor's MCP servers work over each transport, start once, and end with it", {}, async (given) => {
  const remote = async (type, transport) => {
    const { config } = await everything(given.t, transport);
    return { type, name: type, url: config.url, headers: [] };
  };
  const servers = [
    {
      name: "stdio",
      command: "/bin/sh",
      args: ["-c", 'echo $$ >> "$PIDS"; exec "$@"', "sh", ...EVERYTHING.command],
      env: [{ name: "PIDS", value: given.path("pids") }],
    },
    { name: "broken", command: given.path("missing"), args: [], env: [] },
    await remote("http", "streamableHttp"),
    await remote("sse", "sse"),
  ];
  await withEditor(given, assert.fail, async ({ open, prompt, calls }) => {
    await open(servers);
    const { sessionId } = await open(servers);
    const sums = ["stdio", "http", "sse"].map((name) => call(`${name}_get-sum`, { a: 2, b: 40 }));
    await prompt(sessionId, [...sums, { text: "Done." }]);
    like(calls(), Array(3).fill({ status: "completed", content: [{ content: { text: /42/ } }] }));
  });
  assert.match(given.disk("pids"), /^\d+\n$/);
  assert.throws(() => process.kill(Number(given.disk("pids")), 0), { code: "ESRCH" });
});
