// A throw-away home and project, configured for the scripted model, and the
// means to run an opencode-compatible program inside it.
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/**
 * @typedef {{ code: number | null, signal: string | null, stdout: string, stderr: string, ms: number }} Ending
 * @typedef {{ input?: string, timeoutMs?: number, env?: Record<string, string>, cwd?: string }} StartOptions
 * @typedef {ReturnType<typeof makeWorld>} World
 */

/**
 * @param {{ modelUrl?: string, config?: object, files?: Record<string, string>, git?: boolean, context?: number }} setup
 */
export function makeWorld({ modelUrl, config = {}, files = {}, git = true, context = 10_000_000 }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "rig-")));
  const home = join(root, "home");
  const project = join(root, "project");
  mkdirSync(home);
  /** @type {(path: string, content: string | Uint8Array) => void} */
  const write = (path, content) => {
    mkdirSync(dirname(join(project, path)), { recursive: true });
    writeFileSync(join(project, path), content);
  };
  const provider = {
    npm: "@ai-sdk/openai-compatible",
    options: { baseURL: modelUrl, apiKey: "rig-key" },
    models: { m: { name: "Scripted", tool_call: true, limit: { context, output: 8000 } } },
  };
  const settings = {
    $schema: "https://opencode.ai/config.json",
    model: "rig/m",
    small_model: "rig/m",
    enabled_providers: ["rig"],
    provider: { rig: provider },
    ...config,
  };
  write("opencode.json", JSON.stringify(settings, null, 2));
  for (const [path, content] of Object.entries(files)) write(path, content);

  const env = {
    PATH: process.env.PATH,
    HOME: home,
    PWD: project,
    LANG: "C.UTF-8",
    TERM: "xterm-256color",
    SHELL: "/bin/bash",
    CAIRN_TRUST: "1", // The project holds the model's address.
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    AWS_EC2_METADATA_DISABLED: "true",
    npm_config_offline: "true",
  };
  /** @param {string[]} args */
  const runGit = (...args) =>
    execFileSync("git", ["-c", "user.name=rig", "-c", "user.email=rig@example.com", "-c", "gc.auto=0", ...args], {
      cwd: project,
      env,
      encoding: "utf8",
      maxBuffer: 1 << 28,
    });
  if (git)
    for (const args of [
      ["init", "-q", "-b", "main"],
      ["add", "-A"],
      ["commit", "-q", "-m", "start"],
    ])
      runGit(...args);

  /** @type {Set<import("node:child_process").ChildProcess>} */
  const children = new Set();
  /**
   * Starts a program in a process group of its own.
   * @param {string} program
   * @param {string[]} args
   * @param {StartOptions} options
   */
  function start(program, args, { input, timeoutMs = 120_000, env: extra, cwd = project } = {}) {
    const began = performance.now();
    const child = spawn(program, args, {
      cwd,
      env: { ...env, PWD: cwd, ...extra },
      detached: true,
      stdio: [input === undefined ? "ignore" : "pipe", "pipe", "pipe"],
    });
    children.add(child);
    child.stdin?.on("error", () => {}).end(input);
    const seen = { stdout: "", stderr: "" };
    child.stdout?.setEncoding("utf8").on("data", (text) => (seen.stdout += text));
    child.stderr?.setEncoding("utf8").on("data", (text) => (seen.stderr += text));
    const timer = setTimeout(() => killGroup(child), timeoutMs);
    /** @type {Promise<Ending>} */
    const done = new Promise((resolve, reject) => {
      const settle = () => (clearTimeout(timer), children.delete(child));
      child.on("error", (error) => (settle(), reject(error)));
      child.on(
        "close",
        (code, signal) => (settle(), resolve({ code, signal, ...seen, ms: performance.now() - began })),
      );
    });
    return { child, seen, done, began, kill: () => (killGroup(child), done) };
  }

  /**
   * Starts `serve` on a free port and resolves once it prints its address.
   * @param {string} program
   * @param {{ args?: string[], env?: Record<string, string> }} options
   */
  async function serve(program, { args = [], env } = {}) {
    const running = start(program, ["serve", "--hostname", "127.0.0.1", "--port", "0", ...args], {
      timeoutMs: 900_000,
      env,
    });
    /** @type {string} */
    const url = await new Promise((resolve, reject) => {
      running.child.stdout?.on("data", () => {
        const match = running.seen.stdout.match(/listening on (http:\/\/\S+)\s/);
        if (match) resolve(match[1]);
      });
      running.done.then((end) => reject(new Error(`serve ended: ${end.stderr}`)), reject);
    });
    return { ...running, url };
  }

  return {
    root,
    home,
    project,
    env,
    write,
    start,
    serve,
    git: runGit,
    /** @type {(program: string, args: string[], options?: StartOptions) => Promise<Ending>} */
    run: (program, args, options) => start(program, args, options).done,
    remove() {
      for (const child of children) killGroup(child);
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/** @param {import("node:child_process").ChildProcess} child */
function killGroup(child) {
  try {
    if (child.pid) process.kill(-child.pid, "SIGKILL");
  } catch {
    // It has already ended.
  }
}
