// What the model does in the pages' cases.
import assert from "node:assert/strict";
import { bash, call } from "../compat/support.mjs";

export const FILES = {
  "src/retry.js": `// Waits longer after each failure.
export async function retry(work, attempts = 3) {
  for (let attempt = 0; ; attempt += 1) {
    try {
      return await work();
    } catch (error) {
      if (attempt > attempts) throw error;
      await sleep(100 * 2 ** attempt);
    }
  }
}
`,
  "README.md": "Call `retry(work)`.\n",
};

export const ANSWER = `## The cause

The check came **one attempt late**, so \`retry\` ran its work five times where three were asked for.

\`\`\`js
const page = await retry(() => fetch("/health"), 3); // at most three calls
\`\`\`

| Attempts | Calls before | Calls now |
| --- | --: | --: |
| 1 | 3 | 1 |
| 3 | 5 | 3 |

- The pause still doubles.
- See [the background](https://example.com/backoff).`;

const edit = { filePath: "src/retry.js", oldString: "attempt > attempts", newString: "attempt + 1 >= attempts" };

const SCRIPTS = {
  fix: [
    {
      reasoning: "The loop counts from zero, so the bound is the first thing to check.",
      text: "I will read the loop first.",
      tools: [
        { name: "read", input: { filePath: "src/retry.js" } },
        { name: "grep", input: { pattern: "retry" } },
      ],
    },
    { text: "The bound is off.", ...call("edit", edit) },
    bash("grep -n attempts src/retry.js"),
    { text: ANSWER },
  ],
  note: [call("write", { filePath: "NOTES.md", content: "# Notes\n\nRetries are bounded.\n" }), { text: "Noted." }],
  delegate: [
    call("task", { subagent_type: "general", description: "Count the callers", prompt: "Count them. script:count" }),
    { text: "The subagent has counted." },
  ],
  count: [bash("grep -c retry README.md"), { text: "There is one caller." }],
};

export const STORY = { files: FILES, scripts: SCRIPTS, aside: { text: "Bound the retries" } };

const PAYLOAD = `<img src=x onerror="alert(1)"><script>alert(2)</script></pre></template>"'><b id="planted">`;

/** Markup in every place that a page shows. */
export const HOSTILE = {
  title: PAYLOAD,
  prompt: `${PAYLOAD} script:hostile`,
  steps: [
    {
      reasoning: PAYLOAD,
      text: [
        PAYLOAD,
        "[one](javascript:alert(3)) [two]( JaVaScRiPt:alert(4)) [three](data:text/html,x) <javascript:alert(5)>",
        "[four](//pictures.invalid/) ![five](http://pictures.invalid/pixel.png)",
        `\`\`\`"><b\n${PAYLOAD}\n\`\`\``,
      ].join("\n\n"),
      tools: [
        { name: "write", input: { filePath: `"><b id="planted">.html`, content: PAYLOAD } },
        { name: "bash", input: { command: "cat *.html", description: PAYLOAD } },
        { name: "todowrite", input: { todos: [{ content: PAYLOAD, status: "pending", priority: "high" }] } },
        { name: "read", input: { filePath: PAYLOAD } },
      ],
    },
    { text: "All is said." },
  ],
};

/** @param {import("playwright-core").Page} page */
export async function assertInert(page) {
  const conversation = page.locator('[data-region="conversation"]');
  assert.ok((await conversation.locator(".prose").getByText(PAYLOAD).count()) >= 2);
  assert.equal(await page.locator("h1").textContent(), PAYLOAD);
  assert.equal(await page.locator("#planted, img, [onerror], #app script").count(), 0);
  const links = await conversation.locator("a").evaluateAll((links) => links.map((link) => link.getAttribute("href")));
  assert.deepEqual(links, ["http://pictures.invalid/pixel.png"]);
}
