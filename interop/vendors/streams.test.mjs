// The scripted model stands in for the providers in every Rust test, so the providers' own SDKs must understand it.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as clients from "./clients.mjs";
import { strictModel } from "./support.mjs";

for (const [protocol, connect] of Object.entries(clients)) {
  const check = (name, body) =>
    test(`vendors: the ${protocol} SDK ${name}`, { timeout: 120_000 }, async (t) => {
      const { user, ask } = connect(await strictModel(t));
      await body((prompt) => ask([user(prompt)]), ask);
    });

  check("reads reasoning, text, parallel calls and usage, and its reply is accepted", async (say, ask) => {
    const { next, ...answer } = await say("go");
    assert.deepEqual(answer, {
      reasoning: "Two files matter.",
      text: "Reading both: naïve ☃ 🦀",
      calls: [
        ["read", { path: 'a "1".txt' }],
        ["read", { path: "b.txt" }],
      ],
      isCut: false,
      tokens: [3100, 3000, 27],
    });
    assert.equal((await ask(next)).text, "Done.");
    await assert.rejects(ask(next.slice(0, -1).concat(next[0])), (error) => statusOf(error) === 400);
  });

  check("sees an answer cut short, a rate limit and an overload in mid-stream", async (say) => {
    const { text, isCut } = await say("length");
    assert.deepEqual({ text, isCut }, { text: "Cut sho", isCut: true });
    await assert.rejects(say("busy"), (error) => statusOf(error) === 429 && /Slow down/.test(error.message));
    await assert.rejects(say("overloaded"), /Overloaded/);
  });
}

const statusOf = (error) => error.status ?? error.$metadata?.httpStatusCode;
