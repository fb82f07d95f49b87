// Shared pages, exports and their slider in Chromium.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ANSWER, HOSTILE, STORY, assertInert } from "./story.mjs";
import { button, lacks, look, region, say, shows, visit, webCase } from "./support.mjs";

/** The ways to a page with a slider. Each opens it for a session. */
const PAGES = {
  async share({ t, client }, sessionID) {
    return visit(t, (await client.session.share({ sessionID })).share.url);
  },
  async export({ t, cli, world }, id) {
    const file = join(world.root, "session.html");
    writeFileSync(file, await cli(["export", id, "--format", "html"]));
    return visit(t, pathToFileURL(file).href);
  },
  async web({ t, web }, id) {
    const page = await visit(t, web.link);
    await page.goto(`${web.origin}/web/session/${id}`);
    await button(page, "More").click();
    await page.getByRole("link", { name: "Replay" }).click();
    await page.getByRole("slider").waitFor();
    return page;
  },
};

/** Moves by key, an event at a time, until the caption says `words`. */
async function stepTo(page, key, words) {
  const slider = page.getByRole("slider");
  do {
    const before = await slider.inputValue();
    await slider.press(key);
    assert.notEqual(await slider.inputValue(), before, `no event says "${words}"`);
    await shows(page, "caption", `Event ${await slider.inputValue()} of`);
  } while (!(await region(page, "caption").textContent()).includes(words));
}

for (const [name, open] of Object.entries(PAGES)) {
  webCase(`${name}: the slider shows conversation, tree and changes at each point`, STORY, async (given) => {
    const { id } = await given.client.session.create();
    await say(given.client, id, "Why does it retry too often? script:fix");
    await say(given.client, id, "Write it down script:note");
    const page = await open(given, id);
    await shows(page, "conversation", "Noted.");
    await shows(page, "tree", "write NOTES.md");
    await look(page, `${name}-end`);

    await stepTo(page, "ArrowLeft", "Called edit");
    await shows(page, "conversation", "The bound is off.");
    await lacks(page, "conversation", "The pause still doubles.");
    await shows(page, "tree", /edit src\/retry\.js\s*waiting/);
    await lacks(page, "tree", "NOTES.md");
    await button(page, "Changes").click();
    await shows(page, "changes", "No files have changed.");

    await stepTo(page, "ArrowRight", "Tool finished");
    await shows(page, "changes", "attempt + 1 >= attempts");
    await lacks(page, "changes", "NOTES.md");
    await look(page, `${name}-point`);

    await page.getByRole("slider").press("Home");
    await lacks(page, "conversation", "Why does it retry");
    await button(page, "Latest").click();
    await shows(page, "conversation", "Noted.");
    await shows(page, "changes", "Retries are bounded.");
  });

  webCase(`${name}: a replay reaches subagents`, STORY, async (given) => {
    const { id } = await given.client.session.create();
    await say(given.client, id, "script:delegate");
    const page = await open(given, id);
    await shows(page, "tree", "grep -c retry README.md");
    await page.getByRole("link", { name: "Open the subagent" }).click();
    await shows(page, "conversation", "grep -c retry README.md");
  });

  webCase(`${name}: hostile text stays inert in a replay`, { scripts: { hostile: HOSTILE.steps } }, async (given) => {
    const { id } = await given.client.session.create({ title: HOSTILE.title });
    await say(given.client, id, HOSTILE.prompt);
    const page = await open(given, id);
    await assertInert(page);
    await button(page, "Changes").click();
    await shows(page, "changes", "planted");
    await stepTo(page, "ArrowLeft", "Called read");
    await assertInert(page);
  });
}

webCase("share: a page follows its session, and is a 404 once it is unshared", STORY, async ({ t, web, client }) => {
  const { id } = await client.session.create();
  await say(client, id, "Mend it script:fix");
  const owner = await visit(t, web.link);
  await owner.goto(`${web.origin}/web/session/${id}`);
  await button(owner, "More").click();
  await button(owner, "Share").click();
  const url = await owner.getByRole("link", { name: "Shared" }).getAttribute("href");
  await look(owner, "sharing");

  const page = await visit(t, url);
  await page.getByText("Reasoning").click();
  await say(client, id, "Write it down script:note");
  await shows(page, "conversation", "Noted.");
  assert.ok(await page.getByText("The loop counts from zero").isVisible(), "what the reader opened stays open");
  assert.equal((await page.request.get(`${web.origin}/web/session/${id}`)).status(), 401);

  const reloaded = page.waitForResponse(url);
  await button(owner, "More").click();
  await button(owner, "Unshare").click();
  assert.equal((await reloaded).status(), 404);
  await page.getByText("This session is not shared").waitFor();
  assert.equal((await page.request.get(`${url}/log.jsonl`)).status(), 404);
  await look(page, "gone");
});

/** An export of `turns` prompts, each answered with a command, an edit and Markdown with code. */
function longSession(directory, turns) {
  const [sessionID, time] = ["ses_long", { created: 1_700_000_000_000, completed: 1_700_000_001_000 }];
  const message = (id, info, parts) => ({
    info: { id, sessionID, time, agent: "build", ...info },
    parts: parts.map((part, index) => ({ id: `prt_${id}_${index}`, sessionID, messageID: id, ...part })),
  });
  const tool = (tool, input, output, metadata) => ({
    type: "tool",
    tool,
    callID: tool,
    state: { status: "completed", input, output, title: "", metadata, time: { start: 1, end: 2 } },
  });
  const messages = Array.from({ length: turns }, (_, turn) => {
    const diff = `--- a.js\n+++ a.js\n@@ -1 +1 @@\n-const limit = ${turn};\n+const limit = ${turn + 1};\n`;
    const answer = { role: "assistant", parentID: `msg_u${turn}`, providerID: "rig", modelID: "m", finish: "stop" };
    return [
      message(`msg_u${turn}`, { role: "user" }, [{ type: "text", text: `Prompt number ${turn}.` }]),
      message(`msg_a${turn}`, answer, [
        tool("bash", { command: "npm test" }, `ok ${turn} - a case passed\n`.repeat(20), {}),
        tool("edit", { filePath: "a.js" }, "Edited.", { diff }),
        { type: "text", text: `${ANSWER.replace("/health", `/${turn}`)}\n\nAnswer number ${turn}.` },
      ]),
    ];
  });
  const info = { id: sessionID, slug: "long", projectID: "p", directory, title: "A long session", version: "1" };
  return JSON.stringify({ info: { ...info, time: { ...time, updated: time.completed } }, messages: messages.flat() });
}

webCase("share: a session of 2,000 messages opens with its last 40", {}, async ({ t, cli, world, client }) => {
  await cli(["import", "-"], { input: longSession(world.project, 1000) });
  const page = await visit(t, (await client.session.share({ sessionID: "ses_long" })).share.url);
  await shows(page, "conversation", "Answer number 999.");
  assert.equal(await page.locator(".prompt").count(), 20);
  await button(page, "Show earlier messages").click();
  await shows(page, "conversation", "Prompt number 960.");
  assert.equal(await page.locator(".prompt").count(), 40);
  await page.getByRole("slider").fill("10");
  await shows(page, "conversation", "Prompt number 0.");
});
