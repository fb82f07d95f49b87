// Replicas of the hub on one real S3 server. The cases run in order, and the last ends that server.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { BUCKET, startSeaweed, unavailable } from "./seaweed.mjs";
import { ANSWER, CASE, TOKEN, emptyWorld, launchHub, listen, sessionChunks, startHub, until } from "./support.mjs";

/** @type {ReturnType<typeof startSeaweed> | undefined} */
let starting;
after(async () => (await starting)?.remove());

/** @param {unknown} text */
const line = (text) => `${JSON.stringify({ type: "note", text })}\n`;

/**
 * Gives a case a prefix of its own in the bucket, and checks that no hub looked for credentials elsewhere.
 * @param {import("node:test").TestContext} t
 * @param {string} prefix
 */
async function setUp(t, prefix) {
  const seaweed = await (starting ??= startSeaweed());
  let lookUps = 0;
  const metadata = await listen((_request, response) => ((lookUps += 1), response.writeHead(404).end()));
  t.after(() => (metadata.close(), assert.equal(lookUps, 0)));
  const env = { ...seaweed.env, AWS_METADATA_ENDPOINT: metadata.url };
  const storage = ["--storage", `s3://${BUCKET}/${prefix}`];
  return {
    seaweed,
    env,
    storage,
    /** Each has a home of its own. @param {string[]} flags */
    replica: (...flags) => startHub(emptyWorld(t), [...storage, ...flags], env),
    stored: async () => (await seaweed.objects(prefix)).filter((path) => path !== `${prefix}/hub.json`),
  };
}

const options = { ...CASE, skip: unavailable };

test(
  "hub on S3: a share written through one replica is read through another, also after a kill",
  options,
  async (t) => {
    const { replica, stored } = await setUp(t, "teams/first");
    const [chunks, first, second] = await Promise.all([sessionChunks(t), replica(), replica()]);
    const begun = chunks.slice(0, 3);
    const share = await first.publish(begun);
    assert.deepEqual(await second.log(share), { status: 200, text: begun.join("") });

    assert.equal((await first.kill()).signal, "SIGKILL");
    assert.deepEqual(await second.log(share), { status: 200, text: begun.join("") });
    assert.equal(await second.put(share, 4, chunks[4]), 409);
    for (const [number, chunk] of chunks.entries()) assert.equal(await second.put(share, number, chunk), 204);
    const third = await replica();
    assert.deepEqual(await third.log(share), { status: 200, text: chunks.join("") });
    assert.ok((await third.get(`/s/${share.id}`)).text.includes(ANSWER));
    assert.equal((await stored()).length, chunks.length + 1);

    assert.equal(await second.remove({ ...share, secret: "wrong" }), 403);
    assert.equal(await second.remove(share), 204);
    assert.equal((await third.log(share)).status, 404);
    assert.equal((await third.get(`/s/${share.id}`)).status, 404);
    assert.deepEqual(await stored(), []);
  },
);

test("hub on S3: a new revision removes the earlier chunks", options, async (t) => {
  const { replica, stored } = await setUp(t, "revised");
  const [first, second] = await Promise.all([replica(), replica()]);
  const share = await first.publish([line("one"), line("two")]);
  const headers = { authorization: `Bearer ${TOKEN}`, "x-cairn-share-secret": share.secret };
  const revision = `${first.url}/api/v1/share/${share.id}/revisions/1`;
  assert.equal((await fetch(revision, { method: "PUT", headers })).status, 204);
  assert.equal(await second.put(share, 0, line("late")), 409);
  assert.equal((await fetch(`${revision}/chunks/0`, { method: "PUT", headers, body: line("new") })).status, 204);
  assert.deepEqual(await second.log(share), { status: 200, text: line("new") });
  assert.equal((await stored()).length, 3, "the share, its revision and one chunk");
  assert.equal(await second.remove(share), 204);
  assert.deepEqual(await stored(), []);
});

test("hub on S3: replicas that race for a chunk agree on one", options, async (t) => {
  const { replica } = await setUp(t, "race");
  const hubs = await Promise.all([replica(), replica()]);
  const share = await hubs[0].publish([]);
  let soFar = "";
  for (let number = 0; number < 20; number++) {
    const rivals = [...hubs, ...hubs].map((hub, rival) => ({ hub, lines: line([number, rival]) }));
    const racing = rivals.map(async ({ hub, lines }) => {
      assert.equal(await hub.put(share, number, lines), 204);
      return (await hub.log(share)).text;
    });
    const [seen, ...others] = new Set(await Promise.all(racing));
    assert.deepEqual(others, []);
    assert.ok(rivals.some(({ lines }) => seen === soFar + lines));
    soFar = seen;
  }
});

test("hub on S3: a deletion that races with a writer leaves nothing", options, async (t) => {
  const { replica, stored } = await setUp(t, "deletion");
  const [writer, remover] = await Promise.all([replica(), replica()]);
  for (let round = 0; round < 10; round++) {
    const share = await writer.publish([line(0)]);
    const write = async () => {
      let status = 204;
      for (let number = 1; status === 204; number++) status = await writer.put(share, number, line(number));
      return status;
    };
    assert.deepEqual(await Promise.all([write(), remover.remove(share)]), [404, 204]);
    assert.equal((await writer.log(share)).status, 404);
  }
  assert.deepEqual(await stored(), []);
});

test("hub on S3: expired shares are swept, and others stay", options, async (t) => {
  const { replica, stored } = await setUp(t, "expiry");
  const [brief, lasting] = await Promise.all([replica("--expire", "2s"), replica()]);
  const kept = await lasting.publish([line("kept")]);
  const before = await stored();
  const share = await brief.publish([]);
  // On a loaded machine the share has expired by now.
  assert.ok([204, 404].includes(await brief.put(share, 0, line("brief"))));
  await until("the sweep", async () => (await stored()).join() === before.join());
  assert.equal((await lasting.log(share)).status, 404);
  assert.equal((await brief.log(kept)).text, line("kept"));
});

test("hub on S3: wrong keys or a missing bucket stop the start, with the cause", options, async (t) => {
  const { env, storage } = await setUp(t, "refused");
  const world = emptyWorld(t);
  const denied = await launchHub(world, storage, { ...env, AWS_SECRET_ACCESS_KEY: "not-the-secret" }).done;
  assert.match(denied.stderr, /SignatureDoesNotMatch.*\nHint: /s);
  const missing = await launchHub(world, ["--storage", "s3://missing"], env).done;
  assert.match(missing.stderr, /Check that the bucket exists/);
  assert.deepEqual([denied.code, missing.code], [1, 1]);
});

test("hub on S3: with the storage down, nothing is reported as done or gone", options, async (t) => {
  const { replica, seaweed } = await setUp(t, "down");
  const hub = await replica();
  const share = await hub.publish([line(0)]);
  assert.equal((await hub.get("/health")).status, 200);
  await seaweed.kill();
  const reads = [hub.get("/health"), hub.log(share)].map(async (answer) => (await answer).status);
  assert.deepEqual(await Promise.all([...reads, hub.put(share, 1, line(1)), hub.remove(share)]), [503, 503, 503, 503]);
  assert.match(hub.seen.stderr, /"level":"ERROR"/);
  assert.ok(!hub.seen.stderr.includes(share.id));
});
