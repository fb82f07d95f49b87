// The system's Chromium, with none of its own traffic.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const START_MS = 180_000;
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export function launch() {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = candidates.find((path) => existsSync(path));
  assert.ok(executablePath, "install chromium");
  return chromium.launch({ executablePath, args: FLAGS, timeout: START_MS });
}
