import { answerOf, assert, count, fault, flawsOf, historyOf, inline, resultsOf } from "./support.mjs";

fault("provider: a 429 is retried, and not before its Retry-After", {}, async ({ connect, scripts, requests }) => {
  scripts.limited = () =>
    requests().length === 1 ? { status: 429, headers: { "retry-after": "4" } } : { text: "Through" };
  const turn = await (await connect()).turn("script:limited");
  assert.deepEqual([turn.answer, turn.error, requests().length], ["Through", undefined, 2]);
  assert.ok(requests()[1].arrived - requests()[0].arrived > 3500, "it came back before the time it was given");
});

fault(
  "provider: a stream cut mid-way is retried and leaves a clean history, with no text doubled",
  {},
  async ({ connect, scripts, requests }) => {
    // Shown its own half answer, a model carries on; otherwise it starts over.
    scripts.cut = (_, request) => {
      if (requests().length === 1) return { text: "FIRST-HALF and ", delayMs: 300, end: "cut" };
      return { text: historyOf(request).includes("FIRST-HALF") ? "SECOND-HALF" : "FIRST-HALF and SECOND-HALF" };
    };
    const api = await connect();
    const turn = await api.turn("script:cut");
    assert.equal(turn.error, undefined);
    assert.match(answerOf(turn.messages), /SECOND-HALF/);

    await api.turn([{ text: "Next" }], { id: turn.id });
    const history = historyOf(requests().at(-1));
    assert.deepEqual(
      { first: count(history, "FIRST-HALF"), second: count(history, "SECOND-HALF") },
      { first: 1, second: 1 },
    );
    assert.deepEqual(flawsOf(requests().at(-1)), []);
  },
);

fault("provider: a 401 ends `run` non-zero with the cause on stderr", {}, async ({ run, requests }) => {
  const end = await run(
    "run",
    inline([{ status: 401, body: { error: { message: "This key was revoked on Tuesday", code: "invalid_api_key" } } }]),
  );
  assert.ok(end.code > 0, `exit code ${end.code}, signal ${end.signal}`);
  assert.match(end.stderr, /revoked on Tuesday/);
  assert.ok(requests().length <= 2, "a bad key is not worth retrying");
});

fault(
  "provider: malformed tool JSON is not run, and the model is told",
  { files: { "a.txt": "precious\n" } },
  async ({ connect, requests, read, path, text }) => {
    const broken = { tools: [{ name: "write", raw: `{"filePath": "${path("a.txt")}", "content": "half of the` }] };
    const turn = await (await connect()).turn([read("a.txt"), broken, { text: "Recovered" }]);
    assert.deepEqual([turn.answer, turn.error, text("a.txt")], ["Recovered", undefined, "precious\n"]);
    assert.deepEqual(flawsOf(requests().at(-1)), []);
    assert.ok(resultsOf(requests().at(-1))[1]?.trim(), "the broken call needs a result");
  },
);

fault(
  "provider: a context-overflow 400 leads to compaction and the task goes on",
  { context: 400_000, aside: { text: "THE-SUMMARY" } },
  async ({ connect, scripts, requests }) => {
    // The provider's real limit is lower than the configured one, so nothing warns of it.
    const error = {
      message:
        "This model's maximum context length is 65536 tokens. However, your messages resulted in 75000 tokens. Please reduce the length of the messages.",
      type: "invalid_request_error",
      code: "context_length_exceeded",
    };
    const bulky = (request) => count(historyOf(request), "old bulk") > 10_000;
    scripts.bulk = [{ text: "old bulk ".repeat(30_000), chunk: 30_000 }];
    scripts.task = (_, request) => (bulky(request) ? { status: 400, body: { error } } : { text: "Task done" });
    const api = await connect();
    const { id } = await api.turn("script:bulk");
    await api.turn([{ text: "A small exchange" }], { id });

    const turn = await api.turn("script:task", { id });
    const last = requests().at(-1);
    assert.ok(
      requests().some((request) => bulky(request) && historyOf(request).includes("script:task")),
      "the overflow never happened",
    );
    assert.deepEqual([turn.answer, turn.error], ["Task done", undefined]);
    assert.ok(historyOf(last).includes("THE-SUMMARY"), "a summary must stand in for what was dropped");
    assert.deepEqual(flawsOf(last), []);
  },
);
