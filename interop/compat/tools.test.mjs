// The model's tools, and the routes with which a client looks at the same files.
import assert from "node:assert/strict";
import { inline } from "../model.mjs";
import { bash, call, like, partsOf, serverCase, textIn } from "./support.mjs";

const FILES = { files: { "a.txt": "alpha\nbeta\n", "src/haystack.js": "// first\nlet needle = 1;\n" } };

serverCase(
  "tools: read, edit, write, glob, grep and bash act on the project and report back",
  FILES,
  async ({ prompt, history, path, disk, sent, events }) => {
    await prompt("Go", [
      call("read", { filePath: path("a.txt") }),
      call("edit", { filePath: path("a.txt"), oldString: "beta", newString: "gamma" }),
      call("write", { filePath: path("new/b.txt"), content: "fresh\n" }),
      call("glob", { pattern: "**/*.js" }),
      call("grep", { pattern: "need.e" }),
      bash("cat new/b.txt; exit 3"),
    ]);
    assert.deepEqual([disk("a.txt"), disk("new/b.txt")], ["alpha\ngamma\n", "fresh\n"]);
    const done = (tool, state) => ({ tool, callID: /./, state: { status: "completed", ...state } });
    like(partsOf(await history(), "tool"), [
      done("read", { input: { filePath: path("a.txt") }, output: /alpha[^]*beta/ }),
      done("edit", { metadata: { diff: /^-beta\n\+gamma$/m } }),
      done("write"),
      done("glob", { output: /haystack\.js/ }),
      done("grep", { output: /let needle = 1/ }),
      done("bash", { output: /fresh/, metadata: { exit: 3 } }),
    ]);
    assert.match(sent("tool"), /alpha[^]*haystack\.js[^]*let needle = 1[^]*fresh/);
    await events.first("file.edited", (event) => event.file === path("a.txt"));
  },
);

serverCase(
  "tools: todowrite replaces the session's list and announces it",
  {},
  async ({ client, sessionID, prompt, events }) => {
    const before = [
      { content: "Plan", status: "in_progress", priority: "high" },
      { content: "Build", status: "pending", priority: "low" },
    ];
    const later = [{ content: "Build", status: "completed", priority: "low" }];
    await prompt("Go", [call("todowrite", { todos: before }), call("todowrite", { todos: later })]);
    like(await events.nth(1, "todo.updated"), { sessionID, todos: before });
    like(await client.session.todo({ sessionID }), later);
  },
);

serverCase(
  "tools: question waits for the client and hands the answer to the model",
  {},
  async ({ client, sessionID, begin, idle, events, history, sent }) => {
    const options = [
      { label: "Crimson", description: "A red" },
      { label: "Teal", description: "A green" },
    ];
    const questions = [{ question: "Which colour?", header: "Colour", options }];
    await begin("Go", [call("question", { questions }), { text: "Thanks" }]);
    const asked = await events.first("question.asked");
    like(asked, { id: /^que_/, sessionID, questions });
    like(await client.question.list(), [{ id: asked.id }]);
    await client.question.reply({ requestID: asked.id, answers: [["Teal"]] });
    like(await events.first("question.replied"), { requestID: asked.id, answers: [["Teal"]] });
    await idle();
    like(partsOf(await history(), "tool"), [{ state: { status: "completed", metadata: { answers: [["Teal"]] } } }]);
    assert.match(sent("tool"), /Teal/);
  },
);

serverCase(
  "tools: task runs a subagent in a child session and returns its last words",
  {},
  async ({ client, sessionID, prompt, history, disk, sent, turns }) => {
    const errand = inline([bash("touch by-child"), { text: "Report of the child" }]);
    await prompt("Parent only", [
      call("task", { description: "An errand", subagent_type: "general", prompt: errand }),
      { text: "Finished" },
    ]);
    const children = await client.session.children({ sessionID });
    like(children, [{ parentID: sessionID }]);
    like(partsOf(await history(), "tool"), [
      { tool: "task", state: { status: "completed", metadata: { sessionId: children[0].id } } },
    ]);
    const last = (await history(children[0].id)).at(-1);
    assert.deepEqual([last.info.agent, textIn(last), disk("by-child")], ["general", "Report of the child", ""]);
    assert.match(sent("tool"), /Report of the child/);
    assert.doesNotMatch(JSON.stringify(turns()[1]), /Parent only/, "the child starts with an empty history");
  },
);

serverCase("tools: the find and file routes search, list and read", FILES, async ({ client, path }) => {
  like(await client.find.text({ pattern: "need.e" }), [
    {
      path: { text: "src/haystack.js" },
      line_number: 2,
      submatches: [{ match: { text: "needle" }, start: 4, end: 10 }],
    },
  ]);
  assert.equal((await client.find.files({ query: "haystack" }))[0], "src/haystack.js");
  like(await client.file.list({ path: "src" }), [
    { name: "haystack.js", path: "src/haystack.js", absolute: path("src/haystack.js"), type: "file", ignored: false },
  ]);
  like(await client.file.read({ path: "a.txt" }), { type: "text", content: /^alpha\nbeta\n?$/ });
});

serverCase("tools: the vcs routes give the branch and the uncommitted changes", FILES, async ({ client, world }) => {
  world.write("a.txt", "alpha\ngamma\ndelta\n");
  world.write("b.txt", "new\n");
  const sorted = (changes) => changes.toSorted((a, b) => a.file.localeCompare(b.file));
  like(await client.vcs.get(), { branch: "main" });
  like(sorted(await client.vcs.status()), [
    { file: "a.txt", status: "modified", additions: 2, deletions: 1 },
    { file: "b.txt", status: "added", additions: 1 },
  ]);
  like(sorted(await client.vcs.diff({ mode: "git" })), [
    { file: "a.txt", patch: /^-beta\n\+gamma$/m },
    { file: "b.txt", patch: /^\+new$/m },
  ]);
});
