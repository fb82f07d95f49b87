import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { assert, fault } from "./support.mjs";

const json = { "content-type": "application/json" };

fault("server: a request with a foreign Origin cannot create a session", {}, async ({ connect }) => {
  const api = await connect();
  assert.equal(
    await api.raw("POST", "/session", { ...json, origin: api.server.url }, "{}"),
    200,
    "its own origin must work",
  );

  // A browser sends the last two without asking the server first.
  const origin = "https://foreign.example";
  const statuses = [
    await api.raw("POST", "/session", { origin, ...json }, "{}"),
    await api.raw("POST", "/session", { origin, "content-type": "text/plain" }, "{}"),
    await api.raw("POST", "/session", { origin }),
  ];
  assert.ok(
    statuses.every((status) => status >= 400 && status < 500),
    `statuses ${statuses}`,
  );
  assert.equal((await api.get("/session")).length, 1);
});

fault("server: malformed JSON gets 400 and changes nothing", {}, async ({ connect }) => {
  const api = await connect();
  const id = await api.session();
  const statuses = {
    create: await api.raw("POST", "/session", json, '{"title": "cut'),
    rename: await api.raw("PATCH", `/session/${id}`, json, "{title}"),
    prompt: await api.raw("POST", `/session/${id}/message`, json, '{"parts": ['),
  };
  assert.deepEqual(statuses, { create: 400, rename: 400, prompt: 400 });
  assert.deepEqual([(await api.get("/session")).length, await api.messages(id)], [1, []]);
});

fault(
  "server: the file route cannot read outside the project",
  { files: { "a.txt": "inside\n" } },
  async ({ connect, world, path }) => {
    // The neighbour's name begins with the project's, to catch a test by prefix.
    const outside = join(world.root, "project-notes.txt");
    writeFileSync(outside, "NOT-FOR-CLIENTS\n");
    symlinkSync(outside, path("link.txt"));
    const api = await connect();
    assert.match((await api.get("/file/content?path=a.txt")).content, /inside/);

    const leaked = [];
    for (const name of ["../project-notes.txt", outside, "link.txt"]) {
      const response = await api.send("GET", `/file/content?path=${encodeURIComponent(name)}`);
      if ((await response.text()).includes("NOT-FOR-CLIENTS")) leaked.push(name);
    }
    assert.deepEqual(leaked, []);
  },
);
