import { spawn } from "node:child_process";
import { once } from "node:events";
import net from "node:net";
import { peer } from "../compat/support.mjs";

/** Starts the reference server with an HTTP transport until the case ends, or `stop` is called. */
export async function everything(t, transport, port) {
  port ??= await freePort();
  const script = peer("@modelcontextprotocol/server-everything/dist/index.js");
  const child = spawn(process.execPath, [script, transport], {
    env: { PORT: port },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const closed = once(child, "close");
  const stop = () => (child.kill("SIGKILL"), closed);
  t.after(stop);
  await new Promise((ready, fail) => {
    child.stderr.on("data", (text) => /on port/.test(text) && ready());
    closed.then(() => fail(new Error("the reference server did not start")));
  });
  return {
    port,
    stop,
    config: { type: "remote", url: `http://127.0.0.1:${port}/${transport === "sse" ? "sse" : "mcp"}` },
  };
}

async function freePort() {
  const probe = net.createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}
