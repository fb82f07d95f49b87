// Calls that go wrong, take long, or change what a server offers.
import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { call, like, partsOf, serverCase, until } from "../compat/support.mjs";

const script = fileURLToPath(new URL("awkward-server.mjs", import.meta.url));

function awkwardCase(name, { extra = 0, timeout, permission }, body) {
  const mcp = { s: { type: "local", command: [process.execPath, script, String(extra)], timeout } };
  serverCase(`mcp: ${name}`, { config: { mcp, permission } }, async (given) => {
    await until("the server", async () => (await given.client.mcp.status()).s.status === "connected");
    await body({ ...given, states: async () => partsOf(await given.history(), "tool").map((part) => part.state) });
  });
}

awkwardCase(
  "every kind of answer is one result, and a long name is routed back",
  {},
  async ({ prompt, offered, states }) => {
    await prompt("Look", []);
    const long = offered().find((name) => name.startsWith("s_xxx"));
    assert.equal(long.length, 64);
    await prompt(
      "Go",
      ["s_three", "s_nothing", "s_structured", long, "s_die"].map((name) => call(name, {})),
    );
    like(await states(), [
      { output: "one\n\ntwo\n\n[Left out: 3 bytes of audio/wav.]" },
      { output: "(no output)" },
      { output: '{"answer":42}' },
      { output: "the long one" },
      { status: "error", error: /closed the connection/ },
    ]);
  },
);

awkwardCase("an abort cancels the call at the server", {}, async ({ client, sessionID, begin, idle, disk }) => {
  await begin("Go", [call("s_hang", {})]);
  await until("the call", () => disk("started") !== null);
  await client.session.abort({ sessionID });
  await idle();
  await until("the cancellation", () => disk("cancelled") !== null);
});

awkwardCase(
  "a silent call times out, and one that reports progress does not",
  { timeout: 10_000 },
  async ({ prompt, states, disk }) => {
    await prompt("Go", [call("s_hang", {}), call("s_plod", {})]);
    like(await states(), [{ status: "error", error: /no answer within 10s/ }, { output: "arrived" }]);
    assert.equal(disk("cancelled"), "");
  },
);

awkwardCase("a tool that the server adds is offered", {}, async ({ client, prompt, offered }) => {
  await prompt("Go", [call("s_grow", {})]);
  await until("the new tool", async () => (await client.tool.ids()).includes("s_grown"));
  await prompt("Again", []);
  assert.ok(offered().includes("s_grown"));
});

const RULES = { "s_extra-7": "deny", "s_extra-70": "ask" };
awkwardCase(
  "a search stands in for many tools, and their permissions still hold",
  { extra: 200, permission: RULES },
  async (given) => {
    const { client, begin, idle, events, offered, states } = given;
    await begin("Go", [
      call("mcp_search", { query: "s_extra-70" }),
      call("mcp_call", { name: "s_extra-7" }),
      call("mcp_call", { name: "s_extra-70", arguments: {} }),
    ]);
    const asked = await events.first("permission.asked");
    assert.equal(asked.permission, "s_extra-70");
    await client.permission.reply({ requestID: asked.id, reply: "once" });
    await idle();
    assert.deepEqual(
      offered().filter((name) => /^(s|mcp)_/.test(name)),
      ["mcp_call", "mcp_search"],
    );
    like(await states(), [{ output: /^{"name":"s_extra-70"/ }, { status: "error" }, { output: "ran 70" }]);
  },
);

awkwardCase("the plan agent asks before it calls a server's tool", {}, async ({ begin, events }) => {
  await begin("Go", [call("s_three", {})], { agent: "plan" });
  like(await events.first("permission.asked"), { permission: "s_three" });
});
