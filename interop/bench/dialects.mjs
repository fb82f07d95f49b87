// How each agent is set up to use the scripted model, with updates and telemetry off, and how it is given work.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/**
 * @import { Model, ScriptedCall } from "../model.mjs"
 * @import { World } from "../world.mjs"
 * @typedef {object} Dialect
 * @property {boolean} [serves] Whether it has opencode's server, tools and terminal interface.
 * @property {boolean} [isFloor] Whether it is a minimal program, which counts as no peer and does only some of the work.
 * @property {(world: World, model: Model) => void} prepare
 * @property {(prompt: string) => string[]} run
 * @property {(prompt: string) => string[]} [resume]
 * @property {(command: string) => ScriptedCall} shell
 */

/** Large enough that no agent compacts. */
const CONTEXT = 10_000_000;

/** @type {(world: World, path: string, text: string) => void} */
function writeInHome(world, path, text) {
  mkdirSync(dirname(join(world.home, path)), { recursive: true });
  writeFileSync(join(world.home, path), text);
}

/** @type {(isGuarded: boolean) => Dialect} */
function minimalAgent(isGuarded) {
  return {
    isFloor: true,
    serves: true,
    prepare(world, model) {
      Object.assign(world.env, { MODEL_ADDRESS: new URL(model.url).host, GUARDED: isGuarded ? "1" : "0" });
    },
    run: (prompt) => ["run", prompt],
    resume: (prompt) => ["continue", prompt],
    shell: (command) => ({ name: "bash", input: { command } }),
  };
}

/** @type {Record<string, Dialect>} */
export const dialects = {
  floor: minimalAgent(false),
  guardedFloor: minimalAgent(true),
  opencode: {
    serves: true,
    prepare() {},
    run: (prompt) => ["run", "--title", "bench", prompt],
    resume: (prompt) => ["run", "--continue", prompt],
    shell: (command) => ({ name: "bash", input: { command, description: "Run a command" } }),
  },
  opencode2: {
    prepare() {},
    run: (prompt) => ["run", "--standalone", "--auto", "--title", "bench", prompt],
    shell: (command) => ({ name: "shell", input: { command } }),
  },
  codex: {
    prepare(world, model) {
      const config = `
        model = "m"
        model_provider = "rig"
        check_for_update_on_startup = false
        model_context_window = ${CONTEXT}
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
        analytics.enabled = false
        model_providers.rig = { name = "rig", base_url = "${model.url}", wire_api = "responses" }`;
      writeInHome(world, ".codex/config.toml", config);
    },
    run: (prompt) => ["exec", prompt],
    resume: (prompt) => ["exec", "resume", "--last", prompt],
    shell: (cmd) => ({ name: "exec_command", input: { cmd, login: false } }),
  },
  jcode: {
    prepare(world, model) {
      const config = `
        provider.default_provider = "rig"
        [providers.rig]
        type = "openai-compatible"
        base_url = "${model.url}"
        auth = "none"
        requires_api_key = false
        default_model = "m"
        models = [{ id = "m", context_window = ${CONTEXT} }]`;
      writeInHome(world, ".jcode/config.toml", config);
      Object.assign(world.env, { JCODE_NO_TELEMETRY: "1" });
    },
    run: (prompt) => ["--no-update", "--quiet", "--provider-profile", "rig", "run", prompt],
    shell: (command) => ({ name: "bash", input: { command, intent: "Run a command" } }),
  },
  goose: {
    prepare(world, model) {
      Object.assign(world.env, {
        GOOSE_PROVIDER: "openai",
        GOOSE_MODEL: "m",
        GOOSE_CONTEXT_LIMIT: `${CONTEXT}`,
        GOOSE_DISABLE_KEYRING: "1",
        GOOSE_MODE: "auto",
        GOOSE_TELEMETRY_OFF: "1",
        OPENAI_HOST: new URL(model.url).origin,
        OPENAI_API_KEY: "rig-key",
      });
    },
    run: (prompt) => ["run", "-q", "-t", prompt],
    shell: (command) => ({ name: "shell", input: { command } }),
  },
};
