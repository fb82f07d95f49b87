import assert from "node:assert/strict";
import {
  MODEL,
  bash,
  connect,
  ids,
  like,
  newWorld,
  partsOf,
  refused,
  roles,
  says,
  serverCase,
  textIn,
  until,
} from "./support.mjs";

serverCase(
  "session: create, get, rename, list and delete with the root client",
  {},
  async ({ rootClient: { session }, world, events, sessionID }) => {
    const made = await session.create({ body: { title: "First name" } });
    like(made, { id: /^ses_/, title: "First name", directory: world.project, parentID: undefined });
    assert.ok(Math.abs(made.time.created - Date.now()) < 600_000, "times are milliseconds since the epoch");
    assert.ok(made.id < sessionID, "a newer session has a smaller id");
    const path = { id: made.id };
    like(await session.update({ path, body: { title: "Second name" } }), { id: made.id, title: "Second name" });
    like(await session.get({ path }), { title: "Second name" });
    assert.deepEqual(ids(await session.list()), [made.id, sessionID]);
    assert.equal(await session.delete({ path }), true);
    assert.deepEqual(ids(await session.list()), [sessionID]);
    for (const type of ["session.created", "session.updated", "session.deleted"])
      await events.first(type, (event) => event.info.id === made.id);
  },
);

serverCase(
  "session: an unknown id is a 404 and a malformed prompt a 400",
  {},
  async ({ client, sessionID, history }) => {
    like(await refused(404, client.session.get({ sessionID: "ses_unknown" })), {
      name: "NotFoundError",
      data: { message: /./ },
    });
    await refused(400, client.session.prompt({ sessionID, parts: [{ type: "no-such-part" }] }));
    assert.deepEqual(await history(), []);
  },
);

serverCase(
  "session: prompt returns the finished answer and both messages are stored",
  {},
  async ({ rootClient, client, sessionID, history, prompt, sent }) => {
    const parts = says("Question one", [{ text: "Answer one", usage: { input: 120, output: 7 } }]);
    const answer = await rootClient.session.prompt({ path: { id: sessionID }, body: { model: MODEL, parts } });
    like(answer.info, {
      role: "assistant",
      sessionID,
      ...MODEL,
      finish: "stop",
      error: undefined,
      tokens: { input: 120, output: 7 },
    });
    assert.ok(answer.info.time.completed >= answer.info.time.created);
    assert.deepEqual(
      answer.parts.map((part) => part.type),
      ["step-start", "text", "step-finish"],
    );
    assert.equal(textIn(await client.session.message({ sessionID, messageID: answer.info.id })), "Answer one");

    await prompt("Question two", [{ text: "Answer two" }]);
    assert.match(sent("user", "assistant"), /Question one[^]*Answer one[^]*Question two/);
    const messages = await history();
    assert.deepEqual(roles(messages), ["user", "assistant", "user", "assistant"]);
    assert.equal(answer.info.parentID, messages[0].info.id);
    for (const list of [messages, ...messages.map((message) => message.parts)])
      assert.deepEqual(ids(list), ids(list).sort(), "ids sort in order of creation");
  },
);

serverCase(
  "session: prompt_async returns at once and the status goes from busy to idle",
  {},
  async ({ client, sessionID, idle, history, events, world }) => {
    const steps = [bash("for i in $(seq 600); do [ -e gate ] && break; sleep 0.1; done"), { text: "Late answer" }];
    const { response } = await client.session.promptAsync(
      { sessionID, parts: says("Go", steps) },
      { responseStyle: "fields" },
    );
    assert.equal(response.status, 204);
    await events.first("message.part.updated", ({ part }) => part.state?.status === "running");
    like(await client.session.status(), { [sessionID]: { type: "busy" } });
    world.write("gate", "open");
    await idle();
    assert.equal((await client.session.status())[sessionID]?.type ?? "idle", "idle");
    assert.equal(textIn((await history()).at(-1)), "Late answer");
  },
);

serverCase(
  "session: a client's own message id is kept, and noReply only stores",
  {},
  async ({ prompt, history, turns, sent }) => {
    const messageID = `msg_${(BigInt(Date.now()) << 12n).toString(16).slice(-12)}ClientChosen00`;
    like(await prompt("Background note", [], { messageID, noReply: true }), { info: { id: messageID, role: "user" } });
    assert.equal(turns().length, 0);
    await prompt("Now answer", [{ text: "Answered" }]);
    assert.match(sent("user"), /Background note[^]*Now answer/);
    const messages = await history();
    assert.deepEqual(roles(messages), ["user", "user", "assistant"]);
    assert.equal(ids(messages).sort()[0], messageID, "the server's later ids sort after the client's");
  },
);

serverCase(
  "session: abort ends the turn, keeps the partial text and leaves the session usable",
  {},
  async ({ client, sessionID, events, begin, prompt, idle, history }) => {
    await begin("Go", [{ text: "Half an answer", end: "hang" }]);
    await until(
      "the partial text",
      () =>
        events
          .of("message.part.delta")
          .map((event) => event.delta)
          .join("") === "Half an answer",
    );
    assert.equal(await client.session.abort({ sessionID }), true);
    await idle();
    await events.first("message.updated", ({ info }) => info.error && info.time.completed);
    const stopped = (await history()).at(-1);
    like(stopped.info, { role: "assistant", error: { name: "MessageAbortedError" } });
    assert.equal(textIn(stopped), "Half an answer");
    assert.equal(textIn(await prompt("Again", [{ text: "Whole answer" }])), "Whole answer");
  },
);

serverCase(
  "session: a fork copies the history under new ids and has no parentID",
  {},
  async ({ client, sessionID, prompt, history }) => {
    await prompt("Question", [{ text: "Answer" }]);
    const fork = await client.session.fork({ sessionID });
    assert.equal(fork.parentID, undefined);
    const [original, copy] = [await history(), await history(fork.id)];
    assert.equal(textIn(copy), textIn(original));
    assert.equal(new Set(ids([...original, ...copy])).size, 4);
    like(copy[1], { info: { sessionID: fork.id, parentID: copy[0].info.id } });
    like(partsOf(copy[1], "text"), [{ sessionID: fork.id, messageID: copy[1].info.id }]);
  },
);

serverCase(
  "session: children are listed, left out of roots and deleted with the parent",
  {},
  async ({ client, sessionID }) => {
    const child = await client.session.create({ parentID: sessionID });
    like(await client.session.children({ sessionID }), [{ id: child.id, parentID: sessionID }]);
    assert.deepEqual(ids(await client.session.list({ roots: true })), [sessionID]);
    await client.session.delete({ sessionID });
    await refused(404, client.session.get({ sessionID: child.id }));
  },
);

serverCase(
  "session: shell runs a command without the model, which sees the output later",
  {},
  async ({ client, sessionID, disk, turns, prompt, sent }) => {
    const command = "echo $((6 * 7))-from-shell | tee out.txt";
    const result = await client.session.shell({ sessionID, agent: "build", command });
    like(partsOf(result, "tool"), [
      { tool: "bash", state: { status: "completed", input: { command }, output: /42-from-shell/ } },
    ]);
    assert.equal(disk("out.txt"), "42-from-shell\n");
    assert.equal(turns().length, 0);
    await prompt("What happened?");
    assert.match(sent(), /42-from-shell/);
  },
);

serverCase(
  "session: one server keeps two directories apart",
  {},
  async ({ t, url, model, world, client, sessionID, events }) => {
    const other = newWorld({ modelUrl: model.url, files: { "süb dir/note.txt": "x" } }, t);
    const directory = `${other.project}/süb dir`;
    const there = connect(url, directory).client;
    const made = await there.session.create();
    assert.equal(made.directory, directory);
    like(await there.path.get(), { directory, worktree: other.project });
    like(await client.project.current(), { worktree: world.project, vcs: "git" });
    assert.deepEqual(ids(await there.session.list()), [made.id]);
    assert.deepEqual(ids(await client.session.list()), [sessionID]);
    await client.session.delete({ sessionID });
    await events.first("session.deleted");
    assert.deepEqual(ids(events.of("session.created")), [sessionID]);
  },
);
