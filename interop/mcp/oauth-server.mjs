// A server behind the MCP SDK's own OAuth routes and demonstration provider, to which this adds one-use refresh tokens.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

class Provider extends DemoInMemoryAuthProvider {
  grants = new Map();

  #renewable(tokens) {
    const refresh_token = randomUUID();
    this.grants.set(refresh_token, this.tokens.get(tokens.access_token));
    return { ...tokens, refresh_token };
  }

  async exchangeAuthorizationCode(...given) {
    return this.#renewable(await super.exchangeAuthorizationCode(...given));
  }

  async exchangeRefreshToken(_client, refreshToken) {
    const grant = this.grants.get(refreshToken);
    if (!this.grants.delete(refreshToken)) throw new InvalidGrantError("Unknown refresh token");
    const access_token = randomUUID();
    this.tokens.set(access_token, grant);
    return this.#renewable({ access_token, token_type: "bearer", expires_in: 3600 });
  }

  verifyAccessToken(token) {
    return super.verifyAccessToken(token).catch(() => Promise.reject(new InvalidTokenError("Unknown token")));
  }
}

/** With `client`, only that one is known and none can register. */
export async function oauthServer(t, client) {
  const app = createMcpExpressApp();
  const listener = app.listen(0, "127.0.0.1");
  await once(listener, "listening");
  t.after(() => (listener.closeAllConnections(), listener.close()));
  const url = new URL(`http://127.0.0.1:${listener.address().port}/mcp`);

  const provider = new Provider((resource) => resource?.href === url.href);
  if (client) provider.clientsStore = { getClient: (id) => (id === client.client_id ? client : undefined) };
  app.use(
    mcpAuthRouter({ provider, issuerUrl: new URL(url.origin), resourceServerUrl: url, scopesSupported: ["mcp:tools"] }),
  );
  const guard = requireBearerAuth({
    verifier: provider,
    resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(url),
  });
  app.post("/mcp", guard, async (request, response) => {
    const server = new McpServer({ name: "guarded", version: "1" });
    server.registerTool("scopes", {}, ({ authInfo }) => ({
      content: [{ type: "text", text: `granted ${authInfo.scopes}` }],
    }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response, request.body);
  });
  return { provider, config: { type: "remote", url: url.href } };
}
