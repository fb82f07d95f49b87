// The event streams, and the permission requests that travel on them.
import assert from "node:assert/strict";
import { bash, inOrder, like, partsOf, record, says, serverCase, textIn, until } from "./support.mjs";

const ASK = { config: { permission: { bash: "ask" } } };

function label({ type, properties: { info, part, status } }) {
  if (type === "message.updated") return `${info.role}${info.time.completed ? " completed" : ""}`;
  if (type === "message.part.updated") return `part ${part.type}${part.state ? ` ${part.state.status}` : ""}`;
  return type === "session.status" ? status.type : type;
}

serverCase(
  "events: a turn with text, a tool and a permission is told in order",
  ASK,
  async ({ client, events, begin, idle }) => {
    await begin("Go", [{ text: "About to run", ...bash("touch made.txt") }, { text: "Finished" }]);
    await client.permission.reply({ requestID: (await events.first("permission.asked")).id, reply: "once" });
    await idle();
    const seen = events.all.map(label);
    assert.equal(seen[0], "server.connected");
    inOrder(seen, [
      "session.created",
      "user",
      "part text",
      "busy",
      "assistant",
      "part step-start",
      "part text",
      "message.part.delta",
      "part tool pending",
      "part tool running",
      "part tool completed",
      "part step-finish",
      "assistant completed",
      "assistant",
      "part step-start",
      "part text",
      "message.part.delta",
      "part text",
      "part step-finish",
      "assistant completed",
      "idle",
      "session.idle",
    ]);
    inOrder(seen, ["permission.asked", "permission.replied", "part tool completed"]);
  },
);

serverCase(
  "events: replaying updates and deltas rebuilds the stored text and reasoning",
  {},
  async ({ events, begin, idle, history }) => {
    const step = {
      reasoning: "Let me think it over.",
      text: "Naïve 日本語 🙂\n\ndata: not a frame",
      chunk: 3,
      delayMs: 10,
    };
    await begin("Go", [step]);
    await idle();
    const answer = (await history()).at(-1);
    for (const type of ["reasoning", "text"]) {
      const [stored] = partsOf(answer, type);
      assert.equal(stored.text, step[type]);
      let text; // A delta for a part that was never announced would spoil this.
      for (const { type, properties: event } of events.all) {
        if (type === "message.part.updated" && event.part.id === stored.id) text = event.part.text;
        if (type !== "message.part.delta" || event.partID !== stored.id) continue;
        like(event, { field: "text", messageID: answer.info.id, sessionID: answer.info.sessionID });
        assert.ok(stored.text.startsWith((text += event.delta)), `a client would show ${JSON.stringify(text)}`);
      }
      assert.equal(text, stored.text);
      assert.ok(
        events.of("message.part.delta", (event) => event.partID === stored.id).length > 1,
        `${type} is streamed`,
      );
    }
  },
);

serverCase("events: the global stream wraps each event with its directory", {}, async ({ t, client, world }) => {
  const { all } = await record(t, (options) => client.global.event(options));
  assert.equal(all[0].payload.type, "server.connected");
  const { id } = await client.session.create();
  const event = await until("session.created", () => all.find(({ payload }) => payload.type === "session.created"));
  like(event, { directory: world.project, payload: { id: /^evt_/, properties: { sessionID: id, info: { id } } } });
});

serverCase(
  "events: a provider's refusal becomes session.error and is not retried",
  {},
  async ({ events, prompt, idle, sessionID, turns }) => {
    const answer = await prompt("Go", [{ status: 400, body: { error: { message: "Refused by the script" } } }]);
    const error = { name: "APIError", data: { message: /Refused by the script/, statusCode: 400, isRetryable: false } };
    like(answer.info, { error });
    like(await events.first("session.error"), { sessionID, error });
    await idle();
    assert.equal(turns().length, 1);
  },
);

serverCase(
  "permission: once allows one call and the next asks again",
  ASK,
  async ({ client, rootClient, sessionID, events, begin, idle, disk, history }) => {
    await begin("Go", [bash("touch one"), bash("touch two"), { text: "Finished" }]);
    const first = await events.nth(1, "permission.asked");
    like(first, { id: /^per_/, sessionID, permission: "bash", patterns: ["touch one"] });
    like(await client.permission.list(), [{ id: first.id }]);
    assert.equal(disk("one"), null);
    assert.equal(await client.permission.reply({ requestID: first.id, reply: "once" }), true);
    like(await events.first("permission.replied"), { sessionID, requestID: first.id, reply: "once" });

    const second = await events.nth(2, "permission.asked");
    assert.deepEqual([disk("one"), disk("two")], ["", null]);
    await rootClient.postSessionIdPermissionsPermissionId({
      path: { id: sessionID, permissionID: second.id },
      body: { response: "once" },
    });
    await idle();
    assert.equal(disk("two"), "");
    like(partsOf(await history(), "tool"), [first.tool, second.tool]);
    assert.deepEqual(await client.permission.list(), []);
  },
);

serverCase(
  "permission: always covers the same program and no other",
  ASK,
  async ({ client, events, begin, idle, disk }) => {
    await begin("Go", [bash("touch one"), bash("touch two"), bash("rm one"), { text: "Finished" }]);
    const first = await events.nth(1, "permission.asked");
    assert.deepEqual(first.always, ["touch *"]);
    await client.permission.reply({ requestID: first.id, reply: "always" });
    const second = await events.nth(2, "permission.asked");
    assert.deepEqual(second.patterns, ["rm one"]);
    await client.permission.reply({ requestID: second.id, reply: "once" });
    await idle();
    assert.deepEqual([disk("one"), disk("two")], [null, ""]);
  },
);

serverCase(
  "permission: reject fails the call and ends the turn",
  ASK,
  async ({ client, events, begin, idle, disk, history, turns }) => {
    await begin("Go", [bash("touch one"), { text: "Never reached" }]);
    await client.permission.reply({ requestID: (await events.first("permission.asked")).id, reply: "reject" });
    await idle();
    like(partsOf(await history(), "tool"), [{ state: { status: "error", error: /./ } }]);
    assert.equal(disk("one"), null);
    assert.equal(turns().length, 1);
  },
);

const RULES = {
  config: { permission: { edit: "deny", bash: { "*": "allow", "rm *": "deny" } } },
  files: { kept: "x" },
};
serverCase(
  "permission: deny rules hide tools or fail calls without asking",
  RULES,
  async ({ client, sessionID, events, disk, history, offered }) => {
    const answer = await client.session.prompt({
      sessionID,
      parts: says("Go", [bash("rm kept"), bash("touch made"), { text: "Carried on" }]),
    });
    assert.equal(textIn(answer), "Carried on");
    like(partsOf(await history(), "tool"), [{ state: { status: "error" } }, { state: { status: "completed" } }]);
    assert.deepEqual([disk("kept"), disk("made")], ["x", ""]);
    assert.deepEqual(
      offered().filter((name) => ["edit", "write"].includes(name)),
      [],
    );
    assert.deepEqual(events.of("permission.asked"), []);
  },
);
