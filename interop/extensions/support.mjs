// What the suites on extensions share.
import { mkdirSync, symlinkSync } from "node:fs";
import { AGENT, cliCase, connect, partsOf, peer, record, says, serve } from "../compat/support.mjs";

/** What each call gave the model. */
export const outputs = (messages) => partsOf(messages, "tool").map(({ state }) => state.output ?? state.error);

/** Installs the pinned packages in the project's config folder. */
export function withPackages({ path }) {
  mkdirSync(path(".opencode"), { recursive: true });
  symlinkSync(peer(""), path(".opencode/node_modules"));
}

/** Like `serverCase`, on a server of its own with the variables `env`, and with the packages in place before it starts. */
export function pluginCase(name, { env, ...setup }, body) {
  cliCase(name, setup, async (given) => {
    withPackages(given);
    const server = await serve(given.world, { env }, AGENT);
    const { client } = connect(server.url, given.world.project);
    const events = await record(given.t, (options) => client.event.subscribe({}, options));
    const { id: sessionID } = await client.session.create();
    await body({
      ...given,
      server,
      client,
      events,
      sessionID,
      prompt: (text, steps) => client.session.prompt({ sessionID, parts: says(text, steps) }),
      begin: (text, steps) => client.session.promptAsync({ sessionID, parts: says(text, steps) }),
      idle: () => events.first("session.idle"),
      history: () => client.session.messages({ sessionID }),
      notice: (pattern) => events.first("cairn.notice", ({ message }) => pattern.test(message)),
    });
  });
}
