// The protocol's reference server, over each transport.
import assert from "node:assert/strict";
import { EVERYTHING, call, like, partsOf, refused, says, serverCase, until } from "../compat/support.mjs";
import { everything } from "./support.mjs";

const DOCUMENT = "demo://resource/static/document/architecture.md";

for (const transport of ["stdio", "streamableHttp", "sse"]) {
  serverCase(`mcp: tools, images, progress and resources work over ${transport}`, {}, async (given) => {
    const { t, client, sessionID, prompt, history, events, sent, turns } = given;
    const config = transport === "stdio" ? EVERYTHING : (await everything(t, transport)).config;
    like(await client.mcp.add({ name: "demo", config }), { demo: { status: "connected" } });

    await prompt("Go", [
      call("demo_get-sum", { a: 1200, b: 34 }),
      call("demo_get-tiny-image", {}),
      call("demo_trigger-long-running-operation", { duration: 1.5, steps: 3 }),
      call("demo_get-sum", { a: "one" }),
      call("list_mcp_resource_templates", {}),
      call("read_mcp_resource", { server: "demo", uri: "demo://resource/dynamic/text/7" }),
    ]);
    like(
      partsOf(await history(), "tool").map((part) => part.state),
      [
        { status: "completed", output: /1234/ },
        { status: "completed", attachments: [{ mime: "image/png" }] },
        { status: "completed", output: /completed/ },
        { status: "error", error: /number/ },
        { status: "completed", output: /dynamic\/text/ },
        { status: "completed", output: /Resource 7/ },
      ],
    );
    await events.first("message.part.updated", ({ part }) => /^[12]\/3/.test(part.state?.title ?? ""));
    assert.match(sent("system"), /<server name="demo">/);

    const { name, uri } = (await client.experimental.resource.list())[`demo:${DOCUMENT}`];
    const source = { type: "resource", clientName: "demo", uri, text: { value: `@${name}`, start: 0, end: 1 } };
    await client.session.prompt({
      sessionID,
      parts: [{ type: "file", mime: "text/plain", url: uri, filename: name, source }, ...says("Read")],
    });
    assert.match(sent("user"), /attached demo:\S+ from the MCP server demo:\n# Everything Server/);

    await client.mcp.disconnect({ name: "demo" });
    like(await client.mcp.status(), { demo: { status: "disabled" } });
    await prompt("Again", []);
    assert.doesNotMatch(JSON.stringify(turns().at(-1).tools), /demo_/);
    assert.equal(await client.mcp.connect({ name: "demo" }), true);
  });
}

serverCase(
  "mcp: a call succeeds after the server has restarted and forgotten the session",
  {},
  async ({ t, client, prompt, sent }) => {
    const { config, port, stop } = await everything(t, "streamableHttp");
    await client.mcp.add({ name: "demo", config });
    await stop();
    await prompt("Go", [call("demo_echo", { message: "lost" })]);
    assert.match(sent("tool"), /`demo` failed: .*refused/);
    await everything(t, "streamableHttp", port);
    await prompt("Go", [call("demo_echo", { message: "found" })]);
    assert.match(sent("tool"), /Echo: found/);
  },
);

serverCase("mcp: a server that dies is reported, and can be connected again", {}, async ({ t, client, events }) => {
  const { config, port, stop } = await everything(t, "sse");
  await client.mcp.add({ name: "demo", config });
  await stop();
  await until("the failure", async () => (await client.mcp.status()).demo.status === "failed");
  await events.first("cairn.notice", ({ message }) => /`demo` is not available/.test(message));
  assert.equal(await client.mcp.connect({ name: "demo" }), false);
  await everything(t, "sse", port);
  assert.equal(await client.mcp.connect({ name: "demo" }), true);
});

serverCase("mcp: wrong requests are refused and change nothing", {}, async ({ client, sessionID }) => {
  like(await refused(404, client.mcp.connect({ name: "nobody" })), { _tag: "McpServerNotFoundError", name: "nobody" });
  for (const config of [
    {},
    { type: "local", command: [] },
    { type: "local", command: "x" },
    { type: "remote", url: "file:///x" },
  ]) {
    await refused(400, client.mcp.add({ name: "bad", config }));
  }
  assert.deepEqual(await client.mcp.status(), {});
  const source = { type: "resource", clientName: "nobody", uri: "a://b", text: { value: "@b", start: 0, end: 2 } };
  await refused(
    400,
    client.session.prompt({ sessionID, parts: [{ type: "file", mime: "text/plain", url: "a://b", source }] }),
  );
});
