// The terminal interface inside tmux.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { AGENT, cliCase, until } from "../compat/support.mjs";

const SETUP = { scripts: { greet: [{ text: "Words worth copying" }] } };

cliCase("terminal: a copy reaches tmux's buffer with passthrough and the clipboard off", SETUP, async ({ world }) => {
  // On a Mac, this keeps the case away from the real clipboard.
  const options = { cwd: world.project, env: { ...world.env, SSH_CONNECTION: "yes" }, encoding: "utf8" };
  const tmux = (...args) => execFileSync("tmux", ["-S", join(world.root, "tmux"), ...args], options);
  const shown = (text) => until(text, () => tmux("capture-pane", "-p").includes(text));
  // As the user's own config, it raises no question of trust.
  mkdirSync(join(world.home, ".config/opencode"), { recursive: true });
  renameSync(join(world.project, "opencode.json"), join(world.home, ".config/opencode/opencode.json"));

  tmux("new-session", "-d", "-x", "120", "-y", "40", AGENT, "--prompt", "script:greet");
  try {
    tmux("set-option", "-s", "set-clipboard", "off");
    await shown("◆ build");
    tmux("send-keys", "C-x", "y");
    await shown("tmux's buffer");
    assert.equal(tmux("show-buffer"), "Words worth copying");
  } finally {
    tmux("kill-server");
  }
});
