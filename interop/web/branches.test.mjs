// Forks with and without their files, merging a worktree, and the branches that an undo leaves.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { call, until } from "../compat/support.mjs";
import { PHONE, assertTouchable, button, idle, lacks, look, region, send, shows, visit, webCase } from "./support.mjs";

const write = (filePath, content) => call("write", { filePath, content });
const SETUP = {
  scripts: {
    both: [write("a.txt", "one\n"), write("b.txt", "one\n"), { text: "Wrote both." }],
    queue: [write("a.txt", "a queue\n"), { text: "Used a queue." }],
    stack: [write("a.txt", "a stack\n"), { text: "Used a stack." }],
    other: [write("c.txt", "from the fork\n"), { text: "Wrote another." }],
  },
};

async function turn(page, script, answer) {
  await send(page, `script:${script}`);
  await shows(page, "conversation", answer);
  await idle(page);
}

webCase(
  "fork: a turn in place, and a step in a worktree that is then merged",
  SETUP,
  async ({ t, web, disk, client }) => {
    const page = await visit(t, web.link, PHONE);
    await turn(page, "both", "Wrote both.");
    await turn(page, "queue", "Used a queue.");
    const origin = page.url();
    const fork = async (point, where) => {
      await page.goto(origin);
      await button(page, "Execution").tap();
      await button(page, `Fork after this ${point}`).first().tap();
      await button(page, where).waitFor();
      await assertTouchable(page, "fork");
      await button(page, where).tap();
      await page.waitForURL((url) => url.href !== origin);
      return (await client.session.get({ sessionID: page.url().split("/").at(-1) })).directory;
    };

    await fork("turn", "In place");
    await page.getByText("The files are newer than this fork").waitFor();
    await shows(page, "conversation", "Wrote both.");
    await lacks(page, "conversation", "Used a queue.");
    assert.equal(await button(page, "Merge into the project").count(), 0);

    const copy = await fork("step", "In a worktree");
    await shows(page, "heading", "in a worktree");
    await lacks(page, "conversation", "b.txt");
    assert.equal(readFileSync(join(copy, "a.txt"), "utf8"), "one\n");
    assert.throws(() => readFileSync(join(copy, "b.txt")), /ENOENT/);
    await turn(page, "other", "Wrote another.");
    assert.equal(disk("c.txt"), null);
    await button(page, "Changes").tap();
    await page.locator('[data-region="changes"] .row', { hasText: "from the fork" }).tap();
    await page.getByRole("textbox", { name: "Comment" }).fill("Reword it");
    await page.reload();
    await page.locator("#composer textarea").fill("Half a thought");
    await button(page, "Merge into the project").tap();
    await page.getByText("would merge c.txt").waitFor();
    await assertTouchable(page, "merge");
    await button(page, "Merge").tap();
    await page.getByText("Merged 1 file.").waitFor();
    assert.deepEqual(["a.txt", "b.txt", "c.txt"].map(disk), ["a queue\n", "one\n", "from the fork\n"]);
    assert.equal(await page.locator("#composer textarea").inputValue(), "Half a thought");
    await button(page, "Changes").tap();
    await page.locator(".comment", { hasText: "Reword it" }).waitFor();
  },
);

webCase("branches: one is viewed, compared and returned to, and is not shared", SETUP, async (given) => {
  const { t, web, disk, cli, client } = given;
  const page = await visit(t, web.link, PHONE);
  await turn(page, "both", "Wrote both.");
  await turn(page, "queue", "Used a queue.");
  await send(page, "/undo");
  await page.getByText("A new prompt keeps them as a branch.").waitFor();
  await turn(page, "stack", "Used a stack.");
  const sessionID = page.url().split("/").at(-1);

  await button(page, "1 other branch").tap();
  await shows(page, "branches", /Branch 1.*1 turn from turn 2.*script:queue/);
  await button(page, "Compare with now").tap();
  await region(page, "branches").locator("del", { hasText: "a queue" }).waitFor();
  await region(page, "branches").locator("ins", { hasText: "a stack" }).waitFor();
  await assertTouchable(page, "branches");
  await page.getByRole("link", { name: "View" }).tap();
  await shows(page, "conversation", "Used a queue.");
  await lacks(page, "conversation", "Used a stack.");
  await look(page, "branch-viewed");
  await page.setViewportSize(PHONE.viewport);

  const { share } = await client.session.share({ sessionID });
  const assertPublished = async (shown, hidden) => {
    const exported = await cli(["export", sessionID, "--format", "html"]);
    assert.ok(exported.includes(shown) && !exported.includes(hidden));
    const shared = await visit(t, share.url);
    await shows(shared, "conversation", shown);
    const events = Number(await shared.locator("#slider").getAttribute("max"));
    for (let at = 1; at <= events; at++) {
      const view = await (await fetch(`${share.url}/view?at=${at}&panel=changes`)).text();
      assert.ok(view.includes("regions") && !view.includes(hidden), `at ${at}`);
    }
  };
  await assertPublished("a stack", "a queue");

  await page.getByRole("link", { name: "Close" }).tap();
  await button(page, "More").tap();
  await button(page, "Branches").tap();
  await button(page, "Return to it").tap();
  await page.getByText(/Returned to branch 1\.\s*Restored a.txt/).waitFor();
  await shows(page, "branches", /Branch 2.*script:stack/);
  await button(page, "Close").tap();
  await shows(page, "conversation", "Used a queue.");
  await lacks(page, "conversation", "Used a stack.");
  assert.equal(disk("a.txt"), "a queue\n");
  await until("the share", async () => (await (await fetch(share.url)).text()).includes("Used a queue."));
  await assertPublished("a queue", "a stack");
});
