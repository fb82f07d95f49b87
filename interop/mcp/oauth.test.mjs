import assert from "node:assert/strict";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AGENT, call, cliCase, like, refused, request, serverCase, until } from "../compat/support.mjs";
import { inline } from "../model.mjs";
import { oauthServer } from "./oauth-server.mjs";

/** Where the sign-in page sends the browser. */
const redirect = async (url) => (await request(url, { redirect: "manual" })).headers.get("location");

cliCase("mcp oauth: a sign-in by the browser is kept, renewed and deleted", {}, async ({ t, world, cli, sent }) => {
  const { provider, config } = await oauthServer(t);
  await cli(["mcp", "add", "guarded", "--url", config.url]);
  assert.match(await cli(["mcp", "list"]), /guarded +needs sign-in/);

  const BROWSER = join(world.root, "browser");
  writeFileSync(BROWSER, `#!/bin/sh\nexec '${process.execPath}' -e 'fetch(process.argv[1])' "$1"\n`, { mode: 0o755 });
  await cli(["mcp", "auth"], { env: { BROWSER } });
  const folder = join(world.home, ".local/share/cairn/mcp-auth");
  assert.deepEqual(
    readdirSync(folder).map((name) => statSync(join(folder, name)).mode & 0o777),
    [0o600],
  );

  for (let round = 0; round < 2; round++) {
    provider.tokens.clear();
    assert.match(await cli(["mcp", "debug", "guarded"]), /connected[^]*Sign-in: saved/);
  }
  await cli(["run", inline([call("guarded_scopes", {})])]);
  assert.match(sent("tool"), /granted mcp:tools/);

  await cli(["mcp", "logout"]);
  assert.deepEqual(readdirSync(folder), []);
  like(await world.run(AGENT, ["mcp", "debug", "guarded"]), { code: 1, stderr: /cairn mcp auth guarded/ });
});

serverCase(
  "mcp oauth: a wrong state is ignored, a pasted address works, and a revoked grant asks again",
  {},
  async (given) => {
    const { t, client, prompt, sent } = given;
    const { provider, config } = await oauthServer(t);
    const name = "guarded";
    like(await client.mcp.add({ name, config }), { guarded: { status: "needs_auth" } });
    const { authorizationUrl, oauthState } = await client.mcp.auth.start({ name });
    const back = await redirect(authorizationUrl);
    assert.equal((await request(back.replace(oauthState, "other"))).status, 400);
    await refused(400, client.mcp.auth.callback({ name, code: back.replace(oauthState, "other") }));
    like(await client.mcp.auth.callback({ name, code: back }), { status: "connected" });

    provider.tokens.clear();
    provider.grants.clear();
    await prompt("Go", [call("guarded_scopes", {})]);
    assert.match(sent("tool"), /wants you to sign in/);
    await until("the status", async () => (await client.mcp.status()).guarded.status === "needs_auth");
  },
);

serverCase("mcp oauth: a server that registers no clients takes one from the config", {}, async ({ t, client }) => {
  const known = { client_id: "ours", client_secret: "secret", redirect_uris: [] };
  const { provider, config } = await oauthServer(t, known);
  const name = "guarded";
  await client.mcp.add({ name, config });
  like(await refused(400, client.mcp.auth.start({ name })), { message: /oauth\.clientId/ });
  like(await client.mcp.status(), { guarded: { status: "needs_client_registration" } });

  await client.mcp.add({
    name,
    config: { ...config, oauth: { clientId: "ours", clientSecret: "secret", callbackPort: 0 } },
  });
  const { authorizationUrl } = await client.mcp.auth.start({ name });
  known.redirect_uris.push(new URL(authorizationUrl).searchParams.get("redirect_uri"));
  const code = new URL(await redirect(authorizationUrl)).searchParams.get("code");
  like(await client.mcp.auth.callback({ name, code }), { status: "connected" });
  provider.tokens.clear();
  assert.equal(await client.mcp.connect({ name }), true);
});
