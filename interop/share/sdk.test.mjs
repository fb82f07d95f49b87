import assert from "node:assert/strict";
import { serverCase } from "../compat/support.mjs";

serverCase("share: both SDK clients share and unshare a session", {}, async (given) => {
  const { client, rootClient, events, sessionID, prompt, url } = given;
  await prompt("Hello", [{ text: "Shown to all." }]);
  const path = { id: sessionID };
  const ways = [
    [() => client.session.share({ sessionID }), () => client.session.unshare({ sessionID })],
    [() => rootClient.session.share({ path }), () => rootClient.session.unshare({ path })],
  ];
  for (const [share, unshare] of ways) {
    const link = (await share()).share.url;
    assert.match(link, new RegExp(`^${url}/s/[0-9a-f]{32}$`));
    await events.first("session.updated", (event) => event.info.share?.url === link);
    assert.match(await (await fetch(link)).text(), /Shown to all\./);
    assert.equal((await unshare()).share, undefined);
    assert.equal((await fetch(link)).status, 404);
  }
});
