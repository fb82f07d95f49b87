// opencode's own terminal interface, in tmux, as a client of the program under test.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { bash, cliCase, serve, until } from "../compat/support.mjs";
import { OPENCODE, unavailable } from "./support.mjs";

const NAME = "contract: opencode attach completes a file, prompts, grants a permission and lists the session";

const SETUP = {
  config: { permission: { bash: "ask" } },
  files: { "src/lighthouse.txt": "The lamp is lit.\n" },
  scripts: { work: [bash("echo granted > proof.txt"), { text: "The work is finished." }] },
  aside: { text: "Scripted title" },
};

async function body({ world, disk, sent }) {
  const { url } = await serve(world);
  const options = { cwd: world.project, env: world.env, encoding: "utf8" };
  const tmux = (...args) => execFileSync("tmux", ["-S", join(world.root, "tmux"), ...args], options);
  const screen = () => tmux("capture-pane", "-p");
  const type = (text) => tmux("send-keys", "-l", text);
  const shown = (text) =>
    until(text, () => screen().includes(text), { everyMs: 250, ms: 120_000 }).catch(() =>
      assert.fail(`"${text}" is not on the screen:\n${screen()}`),
    );

  tmux("new-session", "-d", "-x", "120", "-y", "40", OPENCODE, "attach", url);
  try {
    await shown("Scripted");
    type("script:work @lighth");
    await shown("src/lighthouse.txt");
    tmux("send-keys", "Tab");
    await shown("@src/lighthouse.txt");
    tmux("send-keys", "Enter");

    await shown("Allow once");
    assert.equal(disk("proof.txt"), null);
    tmux("send-keys", "Enter");
    await shown("The work is finished.");
    assert.equal(disk("proof.txt"), "granted\n");
    assert.match(sent(), /The lamp is lit/);

    tmux("send-keys", "C-x", "l");
    await shown("Sessions");
    await shown("Today");
    assert.match(screen(), /Today[^]*Scripted title/);
  } finally {
    tmux("kill-server");
  }
}

if (unavailable) test(NAME, { skip: unavailable }, () => {});
else cliCase(NAME, SETUP, body);
