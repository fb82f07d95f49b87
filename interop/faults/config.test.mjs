import { stripVTControlCharacters } from "node:util";
import { assert, fault } from "./support.mjs";

fault("config: a BOM, CRLF, comments and trailing commas load", {}, async ({ connect, world, text }) => {
  const lines = [
    "\ufeff{",
    "  // A line comment",
    '  "username": "a // b /* c */ ,}", /* and a block',
    "  comment */",
    '  "instructions": ["notes.md",],',
    ...Object.entries(JSON.parse(text("opencode.json"))).map(([key, value]) => `  "${key}": ${JSON.stringify(value)},`),
    "}",
  ];
  world.write("opencode.json", lines.join("\r\n"));
  const api = await connect();
  const config = await api.get("/config");
  assert.deepEqual([config.username, config.instructions], ["a // b /* c */ ,}", ["notes.md"]]);
  assert.equal((await api.turn([{ text: "Loaded" }])).answer, "Loaded");
});

fault("config: a syntax error names the file and the line", {}, async ({ run, world, requests }) => {
  world.write("opencode.jsonc", `{\n${"  // filler\n".repeat(35)}  "username" "no colon"\n}\n`);
  const end = await run("run", "hello");
  const said = stripVTControlCharacters(end.stderr.replaceAll(world.root, ""));
  assert.ok(end.code > 0, `exit code ${end.code}, signal ${end.signal}`);
  assert.match(said, /opencode\.jsonc/);
  assert.match(said, /\b37\b/);
  assert.equal(requests().length, 0);
});

fault("config: an unknown model suggests the near one", {}, async ({ run, world, text, requests }) => {
  const config = JSON.parse(text("opencode.json"));
  const { models } = config.provider.rig;
  models["falcon-large"] = models.m;
  world.write("opencode.json", JSON.stringify(config));
  const end = await run("run", "--model", "rig/falcon-larg", "hello");
  assert.ok(end.code > 0, `exit code ${end.code}, signal ${end.signal}`);
  assert.match(end.stderr, /falcon-large/);
  assert.equal(requests().length, 0);
});
