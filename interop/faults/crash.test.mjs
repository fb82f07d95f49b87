import { answerOf, assert, bash, fault, flawsOf, historyOf, partsOf, sleep, until, within } from "./support.mjs";

fault(
  "crash: text streamed more than 2 s before SIGKILL is still in the session",
  {},
  async ({ ownServer, scripts }) => {
    scripts.flowing = [{ text: `FLOWING-WORDS   ${"and so on again ".repeat(300)}`, delayMs: 100, end: "hang" }];
    scripts.stalled = [{ text: "STALLED-WORDS", end: "hang" }];
    const api = await ownServer();
    const events = await api.events();
    const [flowing, stalled] = [await api.session(), await api.session()];
    await api.begin(flowing, "script:flowing");
    await api.begin(stalled, "script:stalled");
    await until(
      "a client has seen both answers begin",
      () => events.text.includes("FLOWING-WORDS") && events.text.includes("STALLED-WORDS"),
    );
    await sleep(3000);
    await api.server.kill();

    const again = await ownServer();
    const kept = {
      flowing: answerOf(await again.messages(flowing)).includes("FLOWING-WORDS"),
      stalled: answerOf(await again.messages(stalled)).includes("STALLED-WORDS"),
    };
    assert.deepEqual(kept, { flowing: true, stalled: true });
  },
);

fault(
  "crash: SIGKILL during a bash tool leaves a settled session that can go on",
  {},
  async ({ ownServer, requests, text, pid, pidFile }) => {
    const api = await ownServer();
    const id = await api.session();
    await api.begin(id, [bash(`echo ran >> runs.txt; echo $$ > ${pidFile("command")}; exec sleep 300`)]);
    await until("the command runs", () => pid("command"));
    await until(
      "the call is shown as running",
      async () => partsOf(await api.messages(id), "tool")[0]?.state.status === "running",
    );
    await api.server.kill();

    const again = await ownServer();
    const tools = async () => partsOf(await again.messages(id), "tool");
    const settled = await within(10_000, async () =>
      (await tools()).every((part) => !["pending", "running"].includes(part.state.status)),
    );
    const busy = await again.busy(id);
    const next = await again.turn([{ text: "Going on" }], { id });
    assert.deepEqual(
      {
        settled,
        busy,
        answer: next.answer,
        calls: next.tools.length,
        flaws: flawsOf(requests().at(-1)),
        runs: text("runs.txt"),
      },
      { settled: true, busy: false, answer: "Going on", calls: 1, flaws: [], runs: "ran\n" },
    );
    assert.match(historyOf(requests().at(-1)), /runs\.txt/, "the model must learn that the command was started");
  },
);

fault(
  "crash: of two processes prompting one session, one waits or is refused",
  {},
  async ({ ownServer, scripts, requests, world, pid, pidFile }) => {
    scripts.first = [
      bash(`echo $$ > ${pidFile("gate")}; for i in $(seq 1500); do [ -e open ] && break; sleep 0.2; done`),
      { text: "First done" },
    ];
    scripts.second = [{ text: "Second done" }];
    const one = await ownServer();
    const id = await one.session();
    const two = await ownServer();
    await Promise.all([one.turn("warm up"), two.turn("warm up")]);

    await one.begin(id, "script:first");
    await until("the first turn is inside its command", () => pid("gate"));
    const before = requests().length;
    const second = two.send("POST", `/session/${id}/message`, { parts: [{ type: "text", text: "script:second" }] });
    const overlapped = await within(10_000, () => requests().length > before);
    world.write("open", "");
    const reply = await second;
    const refused = !reply.ok || Boolean((await reply.json()).info.error);
    await until("both are idle", async () => !(await one.busy(id)) && !(await two.busy(id)));

    const messages = await one.messages(id);
    assert.equal(
      overlapped,
      false,
      "the second process called the model while the first was in the middle of its turn",
    );
    assert.equal(partsOf(messages, "tool")[0].state.status, "completed");
    assert.match(answerOf(messages), refused ? /First done$/ : /Second done$/);
    assert.deepEqual(requests().flatMap(flawsOf), []);
  },
);
