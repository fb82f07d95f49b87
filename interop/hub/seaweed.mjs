// SeaweedFS as an S3 server with one bucket, on loopback.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeWorld } from "../world.mjs";
import { listen, until } from "./support.mjs";

const WEED = process.env.WEED_BIN ?? "";
const KEYS = { accessKey: "hub-access-key", secretKey: "hub-secret-key" };
export const BUCKET = "cairn";

/** Why it cannot be started here, if it cannot. */
export const unavailable = !existsSync(WEED) && "SeaweedFS is missing: install micromamba, or set WEED_BIN";

export async function startSeaweed() {
  const world = makeWorld({ git: false });
  const identities = [{ name: "hub", credentials: [KEYS], actions: ["Read", "Write", "List"] }];
  writeFileSync(join(world.root, "s3.json"), JSON.stringify({ identities }));

  const names = ["master", "volume", "filer", "s3"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const free = await Promise.all(names.map(() => listen(() => {})));
  const ports = Object.fromEntries(names.map((name, index) => [name, free[index].port]));
  const flags = {
    ...ports,
    ip: "127.0.0.1",
    dir: world.home,
    "master.telemetry": false,
    "master.volumeSizeLimitMB": 64,
    "volume.max": 32,
    "volume.minFreeSpace": "10MiB",
    "filer.localSocket": join(world.root, "filer.sock"),
    s3: true,
    "s3.config": join(world.root, "s3.json"),
    "s3.localSocket": join(world.root, "s3.sock"),
    "s3.port.iceberg": 0,
  };
  for (const server of free) server.close();
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  const running = world.start(WEED, ["server", ...args], { timeoutMs: 900_000 });

  const [filer, s3] = [ports["filer.port"], ports["s3.port"]].map((port) => `http://127.0.0.1:${port}`);
  try {
    await until("SeaweedFS", async () => {
      assert.equal(running.child.exitCode, null, running.seen.stderr);
      return (await fetch(`${s3}/healthz`).catch(() => undefined))?.ok;
    });
    assert.ok((await fetch(`${filer}/buckets/${BUCKET}/`, { method: "POST" })).ok);
  } catch (error) {
    world.remove();
    throw error;
  }

  /**
   * The objects beneath `prefix`, as the filer behind the S3 server knows them.
   * @param {string} prefix
   * @returns {Promise<string[]>}
   */
  async function objects(prefix) {
    const headers = { accept: "application/json" };
    const response = await fetch(`${filer}/buckets/${BUCKET}/${prefix}/?limit=10000`, { headers });
    if (response.status === 404) return [];
    const { Entries } = /** @type {{ Entries?: { FullPath: string, Mode: number }[] }} */ (await response.json());
    const found = (Entries ?? []).map(({ FullPath, Mode }) => {
      const [path, isFolder] = [FullPath.slice(`/buckets/${BUCKET}/`.length), Mode >= 2 ** 31];
      return isFolder ? objects(path) : [path];
    });
    return (await Promise.all(found)).flat();
  }

  const env = {
    AWS_ENDPOINT: s3,
    AWS_ALLOW_HTTP: "true",
    AWS_ACCESS_KEY_ID: KEYS.accessKey,
    AWS_SECRET_ACCESS_KEY: KEYS.secretKey,
  };
  return { env, objects, kill: running.kill, remove: world.remove };
}
