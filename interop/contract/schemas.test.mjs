// Works through the API, and holds each answer and event against the schemas of the real opencode.
import assert from "node:assert/strict";
import { test } from "node:test";
import { bash, call, markdown, MODEL, record, request, says, serverCase } from "../compat/support.mjs";
import { checksFor, operationsOf, realDocument, unavailable } from "./support.mjs";

const NAME = "contract: answers and events fit the schemas of opencode's own document";

/** Kinds of event that opencode has, though its document leaves them out, and those that Cairn adds. */
const isUndocumented = (type) => ["server.heartbeat", "server.reload"].includes(type) || /^(cairn|job)\./.test(type);

const SETUP = {
  config: { permission: { bash: { "*": "allow", "touch *": "ask" } } },
  files: {
    "a.txt": "one\n",
    "logo.png": Buffer.from([0x89, 0x50, 0]),
    ".opencode/command/greet.md": markdown({ description: "Greets" }, "Greet $ARGUMENTS"),
    ".opencode/skill/tidy/SKILL.md": markdown({ name: "tidy", description: "Tidies" }, "Tidy up."),
  },
};

/** Answers and failures, every kind of part, and both kinds of request to the user. */
async function turns({ send, events, ids }) {
  const prompt = (steps) => send("POST /session/{sessionID}/message", { parts: says("Work", steps) });
  const todos = [{ content: "Edit", status: "pending", priority: "high" }];
  const edit = { filePath: "a.txt", oldString: "one", newString: "two" };
  const first = await prompt([
    { reasoning: "Thinking.", text: "Planning.", ...call("todowrite", { todos }) },
    call("read", { filePath: "a.txt" }),
    call("edit", edit),
    call("read", { filePath: "missing.txt" }),
    { text: "Edited." },
  ]);
  ids.messageID = first.info.parentID;
  await prompt([{ status: 400, body: { error: { message: "Refused." } } }]);

  const options = [{ label: "Yes", description: "Go on" }];
  const question = call("question", { questions: [{ question: "Go on?", header: "Next", options }] });
  const asking = prompt([bash("touch b.txt"), question, question]);
  ids.requestID = (await events.first("permission.asked")).id;
  await send("GET /permission");
  await send("GET /session/status");
  await send("POST /session/{sessionID}/shell", { agent: "build", command: "true" }, { status: 409 });
  await send("POST /permission/{requestID}/reply", { reply: "once" });
  await send("POST /permission/{requestID}/reply", { reply: "once" }, { status: 404 });
  ids.requestID = (await events.first("question.asked")).id;
  await send("GET /question");
  await send("POST /question/{requestID}/reply", { answers: [["Yes"]] });
  ids.requestID = (await events.nth(2, "question.asked")).id;
  await send("POST /question/{requestID}/reject");
  await asking;

  const parts = says("Hang", [{ text: "Half of it", end: "hang" }]);
  await send("POST /session/{sessionID}/prompt_async", { parts }, { status: 204 });
  await events.first("message.part.delta", ({ delta }) => delta.includes("Half"));
  await send("POST /session/{sessionID}/abort");
  await send("POST /session/{sessionID}/shell", { agent: "build", command: "echo hi" });
  await send("POST /session/{sessionID}/summarize", MODEL);
}

async function edits({ send, ids, world }) {
  await send("POST /session", { title: "Child", parentID: ids.sessionID });
  await send("PATCH /session/{sessionID}", { title: "Renamed" });
  await send("POST /session/{sessionID}/fork", {});
  await send("PATCH /project/{projectID}", { name: "Named" });
  await send("PATCH /global/config", { username: "ada" });
  await send("POST /log", { service: "test", level: "info", message: "A line" });
  await send("POST /vcs/apply", { patch: "nonsense" }, { status: 400 });
  world.git("switch", "-q", "-c", "feature");

  await send("POST /tui/show-toast", { message: "Hello", variant: "info" });
  await send("POST /tui/append-prompt", { text: "Hello" });
  await send("POST /tui/select-session", { sessionID: ids.sessionID });
  await send("POST /tui/open-help");
  await send("POST /pty", { command: "true" });
  ids.ptyID = (await send("POST /pty", { command: "cat" })).id;
  await send("PUT /pty/{ptyID}", { title: "Mine" });
  await send("POST /pty/{ptyID}/connect-token");
}

async function removals({ send, ids }) {
  await send("DELETE /pty/{ptyID}");
  await send("GET /pty/{ptyID}", undefined, { status: 404 });
  const [part] = (await send("GET /session/{sessionID}/message/{messageID}")).parts;
  ids.partID = part.id;
  await send("PATCH /session/{sessionID}/message/{messageID}/part/{partID}", { ...part, text: "Changed" });
  await send("DELETE /session/{sessionID}/message/{messageID}/part/{partID}");
  await send("DELETE /session/{sessionID}/message/{messageID}");
  await send("DELETE /session/{sessionID}");
  await send("GET /session/{sessionID}", undefined, { status: 404 });
  await send("POST /instance/dispose");
}

const QUERIES = {
  "/file": { path: "." },
  "/file/content": { path: "logo.png" },
  "/find": { pattern: "two" },
  "/find/file": { query: "a" },
  "/find/symbol": { query: "a" },
  "/api/fs/find": { query: "a" },
  "/vcs/diff": { mode: "git" },
  "/experimental/tool": { provider: MODEL.providerID, model: MODEL.modelID },
};
const ENDLESS = ["/event", "/global/event", "/tui/control/next", "/pty/{ptyID}/connect"];

async function body({ t, url, world, client, events, sessionID }) {
  const real = await realDocument(t);
  const checks = checksFor(real);
  const everywhere = await record(t, (options) => client.global.event(options));
  const ids = { sessionID, projectID: (await client.project.current()).id };
  const problems = [];

  async function send(operation, payload, { status = 200 } = {}) {
    const [method, path] = operation.split(" ");
    const query = new URLSearchParams({ directory: world.project, ...QUERIES[path] });
    const address = `${url}${path.replace(/\{(\w+)\}/g, (_, name) => ids[name])}?${query}`;
    const headers = { "content-type": "application/json" };
    const response = await request(address, { method, headers, body: JSON.stringify(payload) });
    const isJson = response.headers.get("content-type")?.includes("json");
    const answer = await (isJson ? response.json() : response.text());
    assert.equal(response.status, status, `${operation}: ${JSON.stringify(answer)}`);
    problems.push(...checks.response(method, path, status, answer));
    return answer;
  }

  const given = { send, events, ids, world };
  await turns(given);
  await edits(given);
  // Whatever both programs let a client read, so that a new route is checked without being listed here.
  const own = operationsOf(await (await request(`${url}/doc`)).json());
  const reads = operationsOf(real).filter((it) => own.includes(it) && it.startsWith("GET "));
  for (const operation of reads.filter((it) => !ENDLESS.includes(it.slice(4)))) await send(operation);
  // The branch is read once a second, and no longer after the instance is disposed of.
  await events.first("vcs.branch.updated");
  await removals(given);
  for (const type of ["pty.exited", "server.instance.disposed"]) await events.first(type);

  for (const event of events.all.filter(({ type }) => !isUndocumented(type))) {
    problems.push(...(checks.knowsEvent(event.type) ? checks.event(event) : [`${event.type} is unknown to opencode`]));
  }
  const wrapped = everywhere.all.filter(({ payload }) => payload.type !== "server.connected");
  for (const event of wrapped.filter(({ payload }) => checks.knowsEvent(payload.type))) {
    problems.push(...checks.globalEvent(event).map((problem) => problem.split(":")[0]));
  }
  t.diagnostic(`${reads.length} routes read, ${new Set(events.all.map(({ type }) => type)).size} kinds of event`);
  assert.ok(!problems.length, [...new Set(problems)].join("\n"));
  assert.equal(
    checks.response("GET", "/session", 200, [{ id: sessionID }]).length,
    1,
    "the check must be able to fail",
  );
}

if (unavailable) test(NAME, { skip: unavailable }, () => {});
else serverCase(NAME, SETUP, body);
