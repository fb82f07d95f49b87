// Sessions pass between Cairn and the real opencode.
import assert from "node:assert/strict";
import { test } from "node:test";
import { bash, call, cliCase, jsonLines, like, newWorld } from "../compat/support.mjs";
import { inline } from "../model.mjs";
import { OPENCODE, unavailable } from "./support.mjs";

const TODOS = [{ content: "Pack", status: "pending", priority: "high" }];
const WORK = inline([
  { reasoning: "Hmm", ...call("todowrite", { todos: TODOS }) },
  bash("echo from-tool > note; cat note"),
  call("task", { description: "Look", subagent_type: "explore", prompt: inline([{ text: "Child's report" }]) }),
  { text: "Packed 日本語" },
]);

/** A `cliCase` that also has `opencode`, which runs as `cli` does. */
function pairCase(name, body) {
  if (unavailable) return test(name, { skip: unavailable }, () => {});
  cliCase(name, {}, (given) => {
    const opencode = async (args, options) => {
      const { code, stdout, stderr } = await given.world.run(OPENCODE, args, options);
      assert.equal(code, 0, `opencode ${args[0]} ended with ${code}: ${stderr}`);
      return stdout;
    };
    return body({ ...given, opencode });
  });
}

const work = async (program) => jsonLines(await program(["run", "--format", "json", WORK]))[0].sessionID;
const exported = async (program, id, options) => JSON.parse(await program(["export", id], options));

pairCase("transfer: opencode imports our export, plain or sanitized, and goes on", async (given) => {
  const { t, cli, opencode, world, sent } = given;
  const id = await work(cli);
  const ours = await exported(cli, id);
  like(ours, { todos: TODOS, children: [{ info: { parentID: id } }] });
  world.write("plain.json", JSON.stringify(ours));
  world.write("sanitized.json", await cli(["export", id, "--sanitize"]));

  assert.match(await opencode(["import", "plain.json"]), new RegExp(id));
  assert.deepEqual((await exported(opencode, id)).messages, ours.messages);
  await opencode(["run", "--session", id, "Go on"]);
  assert.match(sent(), /from-tool[^]*Packed[^]*Go on/);
  const elsewhere = { env: { HOME: newWorld({ git: false }, t).home } };
  assert.match(await opencode(["import", "sanitized.json"], elsewhere), new RegExp(id));
});

pairCase("transfer: opencode's database and export import whole, and go on", async (given) => {
  const { t, cli, opencode, world, sent } = given;
  const id = await work(opencode);
  assert.match(await cli(["import", "--opencode-db"]), /2 imported/);
  await opencode(["run", "--session", id, `More ${inline([{ text: "Grown" }])}`]);
  assert.match(await cli(["import", "--opencode-db"]), /0 imported, 1 updated, 1 unchanged/);

  const [theirs, ours] = [await exported(opencode, id), await exported(cli, id)];
  assert.deepEqual(ours.messages, theirs.messages);
  const { title, projectID, directory, time, permission } = theirs.info;
  like(ours, { info: { title, projectID, directory, time, permission }, todos: TODOS });
  assert.deepEqual(ours.children[0].messages, (await exported(opencode, ours.children[0].info.id)).messages);
  await cli(["run", "--continue", "Go on"]);
  assert.match(sent(), /from-tool[^]*Child's report[^]*Packed[^]*Grown[^]*Go on/);

  const elsewhere = { env: { HOME: newWorld({ git: false }, t).home } };
  world.write("theirs.json", JSON.stringify(theirs));
  await cli(["import", "theirs.json"], elsewhere);
  like(await exported(cli, id, elsewhere), { messages: theirs.messages, todos: TODOS });
  await cli(["run", "--continue", "Once more"], elsewhere);
  assert.match(sent(), /Packed[^]*Grown[^]*Once more/);
});
