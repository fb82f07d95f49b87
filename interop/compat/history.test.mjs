// What rewrites a session's history: undo and compaction.
import assert from "node:assert/strict";
import { MODEL, bash, ids, like, partsOf, roles, serverCase, textIn, until } from "./support.mjs";

const FILES = { files: { "a.txt": "old\n" } };
const CHANGE = [bash("echo new > a.txt; echo added > b.txt"), { text: "Changed" }];

serverCase(
  "undo: revert restores the files and unrevert brings the changes back",
  FILES,
  async ({ client, sessionID, prompt, history, disk, events }) => {
    const messageID = (await prompt("Change", CHANGE)).info.parentID;
    const before = ids(await history());
    like(await client.session.revert({ sessionID, messageID }), {
      id: sessionID,
      revert: { messageID, diff: /a\.txt/ },
    });
    assert.deepEqual([disk("a.txt"), disk("b.txt")], ["old\n", null]);
    assert.deepEqual(ids(await history()), before, "reverted messages stay until the next prompt");
    await events.first("session.updated", ({ info }) => info.revert?.messageID === messageID);
    like(await client.session.unrevert({ sessionID }), { id: sessionID, revert: undefined });
    assert.deepEqual([disk("a.txt"), disk("b.txt")], ["new\n", "added\n"]);
  },
);

serverCase(
  "undo: a prompt after a revert drops the reverted messages for good",
  FILES,
  async ({ client, sessionID, prompt, history, disk, events, sent }) => {
    await prompt("Kept question", [{ text: "Kept answer" }]);
    const messageID = (await prompt("Dropped question", CHANGE)).info.parentID;
    const dropped = ids(await history()).slice(2);
    await client.session.revert({ sessionID, messageID });
    await prompt("New question");
    assert.match(sent(), /Kept answer[^]*New question/);
    assert.doesNotMatch(sent(), /Dropped question/);
    assert.deepEqual(roles(await history()), ["user", "assistant", "user", "assistant"]);
    for (const id of dropped) await events.first("message.removed", (event) => event.messageID === id);
    like(await client.session.get({ sessionID }), { revert: undefined });
    assert.equal(disk("a.txt"), "old\n");
  },
);

serverCase(
  "undo: diff gives the changes of one turn, and the user's git state is untouched",
  FILES,
  async ({ client, sessionID, prompt, history, path, world }) => {
    const messageID = (await prompt("Change", CHANGE)).info.parentID;
    const diff = await until("the turn's diff", async () => {
      const files = await client.session.diff({ sessionID, messageID });
      return files.length && files.toSorted((a, b) => a.file.localeCompare(b.file));
    });
    like(diff, [
      { file: "a.txt", status: "modified", additions: 1, deletions: 1, patch: /^-old\n\+new$/m },
      { file: "b.txt", status: "added", additions: 1, deletions: 0 },
    ]);
    assert.deepEqual(
      partsOf(await history(), "patch")
        .flatMap((part) => part.files)
        .sort(),
      [path("a.txt"), path("b.txt")],
    );
    assert.equal(world.git("status", "--porcelain"), " M a.txt\n?? b.txt\n");
    assert.equal(world.git("rev-list", "--all", "--count"), "1\n");
  },
);

const SUMMARY = { aside: { text: "The story so far" } };

serverCase(
  "compaction: summarize puts a summary in place of the history the model sees",
  SUMMARY,
  async ({ client, sessionID, prompt, history, events, sent, model }) => {
    await prompt("Early question", [{ text: "Early answer" }]);
    assert.equal(await client.session.summarize({ sessionID, ...MODEL }), true);
    like(await events.first("session.compacted"), { sessionID });
    assert.ok(
      model.requests.some(({ aside, body }) => aside && JSON.stringify(body).includes("Early answer")),
      "the summary is made from the history",
    );
    const messages = await history();
    assert.deepEqual(roles(messages), ["user", "assistant", "user", "assistant"]);
    like(messages[2].parts, [{ type: "compaction", auto: false }]);
    assert.deepEqual([messages[3].info.summary, textIn(messages[3])], [true, "The story so far"]);
    await prompt("Late question");
    assert.match(sent(), /The story so far[^]*Late question/);
    assert.doesNotMatch(sent(), /Early answer/);
  },
);

// The context is full once only, wherever the prompt stands after the summary.
const full = [{ ...bash("true"), usage: { input: 99_000 } }];
const FULL = { ...SUMMARY, context: 100_000, scripts: { full: () => full.shift() } };

serverCase(
  "compaction: a full context is compacted mid-turn and the turn goes on",
  FULL,
  async ({ client, sessionID, history, events, sent }) => {
    const answer = await client.session.prompt({ sessionID, parts: [{ type: "text", text: "Go script:full" }] });
    await events.first("session.compacted");
    like(answer.info, { finish: "stop", error: undefined, summary: undefined });
    const messages = await history();
    like(partsOf(messages, "compaction"), [{ auto: true }]);
    assert.equal(textIn(messages.filter(({ info }) => info.summary === true)), "The story so far");
    assert.match(sent(), /The story so far/);
  },
);
