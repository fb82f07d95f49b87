// Taking part in a turn from the browser: steering, side questions and plans.
import assert from "node:assert/strict";
import { bash, call, until } from "../compat/support.mjs";
import { inline, textOf } from "../model.mjs";
import {
  PHONE,
  assertTouchable,
  box,
  button,
  holds,
  idle,
  lacks,
  queue,
  region,
  release,
  send,
  shows,
  visit,
  waitFor,
  webCase,
} from "./support.mjs";

const SLOW = {
  scripts: {
    slow: [{ text: "Waiting.", ...bash(waitFor("go")) }, { text: "Released." }],
    now: [{ text: "Changed course." }],
    later: [{ text: "Tidied up." }],
  },
};

async function busy(t, web, options) {
  const page = await visit(t, web.link, options);
  await send(page, "script:slow");
  await button(page, "Send to the background").waitFor();
  return page;
}

webCase("web: a prompt steers the turn, ahead of one that was queued before it", SLOW, async ({ t, web, world }) => {
  const page = await busy(t, web, PHONE);
  const order = async () =>
    (await region(page, "conversation").textContent()).match(
      /script:(slow|now|later)|next step|queued|Released|Changed|Tidied/g,
    );
  await queue(page, "script:later");
  await send(page, "Wrong words");
  await shows(page, "conversation", /Wrong words\s*next step/);
  await button(page, "Withdraw").first().tap();
  await holds(page, "Wrong words");
  await send(page, "script:now");
  await shows(page, "conversation", /script:now\s*next step/);
  const waiting = ["script:slow", "script:now", "next step", "script:later", "queued"];
  assert.deepEqual(await order(), waiting);
  await page.reload();
  await button(page, "Queue").waitFor();
  assert.deepEqual(await order(), waiting);
  await assertTouchable(page, "steering");

  release(world, "go");
  await shows(page, "conversation", "Tidied up.");
  await idle(page);
  const delivered = ["script:slow", "script:now", "Changed", "script:later", "Tidied"];
  assert.deepEqual(await order(), delivered);
  await page.reload();
  await shows(page, "conversation", "Tidied up.");
  assert.deepEqual(await order(), delivered);
});

webCase("web: Enter steers, and Alt+Enter queues", SLOW, async ({ t, web }) => {
  const page = await busy(t, web);
  await box(page).fill("Afterwards");
  await box(page).press("Alt+Enter");
  await box(page).fill("At once");
  await box(page).press("Enter");
  await shows(page, "conversation", /At once\s*next step[^]*Afterwards\s*queued/);
});

const isSideQuestion = (request) => textOf(request.body.messages.at(-1).content).includes("on the side");
const SIDE_ANSWERS = {
  hangs: { text: "Well", end: "hang" },
  fails: { status: 400, body: { error: { message: "Not now." } } },
  answers: { text: "It is **waiting** for <b>a file</b>." },
};
const sideAnswers = Object.fromEntries(Object.entries(SIDE_ANSWERS).map(([name, step]) => [name, [step]]));

webCase(
  "web: /btw is answered during a turn, holds up nothing, and leaves nothing",
  { scripts: { ...SLOW.scripts, ...sideAnswers } },
  async ({ t, web, world, model, sent }) => {
    const page = await busy(t, web, PHONE);
    const panel = page.getByRole("region", { name: "Side question" });
    await box(page).fill("/bt");
    await page.getByText("Ask a question about this session").tap();
    await holds(page, "/btw ");

    await send(page, "/btw script:hangs");
    await until("the question", () => model.requests.some(isSideQuestion));
    await panel.getByText("Asking").waitFor();
    await queue(page, "script:later");
    await shows(page, "conversation", /script:later\s*queued/);

    await send(page, "/btw what is it doing? script:answers");
    await panel.locator("strong", { hasText: "waiting" }).waitFor();
    assert.equal(await panel.getByRole("status").innerText(), "It is waiting for <b>a file</b>.");
    await assertTouchable(page, "side-question");
    await panel.getByRole("button", { name: "Close" }).tap();
    await panel.waitFor({ state: "hidden" });

    await send(page, "/btw script:fails");
    await page.locator("#toasts .failure", { hasText: "Not now." }).waitFor();
    await holds(page, "/btw script:fails");

    release(world, "go");
    await shows(page, "conversation", "Tidied up.");
    await lacks(page, "conversation", /btw|a file/);
    assert.doesNotMatch(sent("user", "assistant"), /what is it doing|<b>a file/);
  },
);

webCase("web: the suggested commands stay listed when the server draws them again", {}, async ({ t, web }) => {
  const page = await visit(t, web.link);
  let connect;
  const typed = new Promise((resolve) => (connect = resolve));
  await page.route("**/web/live*", (route) => typed.then(() => route.continue()));
  await page.reload();
  await box(page).fill("/bt");
  const suggestion = page.locator('[data-command="btw"]');
  await suggestion.evaluate((element) => element.setAttribute("data-before-update", ""));
  connect();
  await page.locator("[data-before-update]").waitFor({ state: "detached" });
  assert.ok(await suggestion.isVisible());
});

const PLAN = "1. Write `made.txt`.\n2. Stop.";
const WORK = [call("write", { filePath: "made.txt", content: "x" }), { text: "Built." }];
const agent = (page) => page.getByRole("combobox", { name: "Agent" });

async function planned(t, web) {
  const page = await visit(t, web.link, PHONE);
  await agent(page).selectOption("plan");
  await send(page, "script:plan");
  await shows(page, "dock", "The plan is ready.");
  return page;
}

webCase(
  "web: approving a plan starts the work, and the lists follow the agent and the model that do it",
  {
    config: { agent: { plan: { model: "rig/planner" } } },
    files: { ".opencode/opencode.json": '{"provider":{"rig":{"models":{"planner":{"tool_call":true}}}}}' },
    scripts: { plan: [{ text: PLAN }, ...WORK] },
  },
  async ({ t, web, disk, turns }) => {
    const page = await planned(t, web);
    const lists = () =>
      Promise.all([agent(page), page.getByRole("combobox", { name: "Model" })].map((it) => it.inputValue()));
    await assertTouchable(page, "plan");
    await button(page, "Discuss").tap();
    assert.ok(await box(page).evaluate((field) => field === document.activeElement));
    await page.keyboard.type("Half a thought");
    await agent(page).selectOption("build");
    await agent(page).selectOption("plan");
    assert.deepEqual(await lists(), ["plan", "rig/planner"]);

    await button(page, "Approve").tap();
    await shows(page, "conversation", "Built.");
    await lacks(page, "dock", "The plan is ready.");
    await until("the lists", async () => String(await lists()) === "build,rig/m");
    assert.deepEqual([disk("made.txt"), turns().map((body) => body.model)], ["x", ["planner", "m", "m"]]);
    await holds(page, "Half a thought");
  },
);

webCase(
  "web: a plan is edited in the box, with what was typed there",
  { scripts: { plan: [{ text: PLAN }] } },
  async ({ t, web, sent, disk }) => {
    const page = await planned(t, web);
    const addition = `3. Be quick. ${inline(WORK)}`;
    await box(page).fill(addition);
    await button(page, "Edit").tap();
    await holds(page, `/approve ${PLAN}\n\n${addition}`);
    await button(page, "Send").tap();
    await shows(page, "conversation", "Built.");
    assert.match(sent("user"), /The plan is approved[^]*2\. Stop\.\n\n3\. Be quick\./);
    assert.deepEqual([disk("made.txt"), await agent(page).inputValue()], ["x", "build"]);
  },
);
