import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { alive, assert, bash, fault, resultsOf, until } from "./support.mjs";

fault(
  "tools: edit keeps CRLF, the BOM and the executable bit",
  { files: { "a.ps1": "\ufeffone\r\ntwo\r\nthree\r\n" } },
  async ({ connect, read, edit, path, text }) => {
    chmodSync(path("a.ps1"), 0o755);
    await (await connect()).turn([read("a.ps1"), edit("a.ps1", "one\ntwo", "one\nand a half\ntwo")]);
    assert.equal(text("a.ps1"), "\ufeffone\r\nand a half\r\ntwo\r\nthree\r\n");
    assert.equal(statSync(path("a.ps1")).mode & 0o777, 0o755);
  },
);

fault("tools: a command that leaves a background child returns", {}, async ({ connect, requests, pidFile }) => {
  const api = await connect();
  await api.turn("warm up");
  const command = bash(`sleep 300 & echo $! > ${pidFile("child")}; echo started-$((40 + 2))`, { timeout: 200_000 });
  const turn = await api.turn([command, { text: "Back" }], { ms: 60_000 });
  assert.deepEqual([turn.answer, turn.tools[0].state.status], ["Back", "completed"]);
  assert.match(resultsOf(requests().at(-1))[0], /started-42/);
});

fault("tools: 200 MB of output is bounded for the model and in the session", {}, async ({ ownServer, requests }) => {
  const command = bash("yes 'a line of a very talkative build log' | head -c 200000000", { timeout: 240_000 });
  const turn = await (await ownServer()).turn([command, { text: "Survived" }], { ms: 280_000 });
  const [result] = resultsOf(requests().at(-1));
  assert.equal(turn.answer, "Survived");
  assert.match(result, /talkative build log/);
  assert.ok(result.length < 200_000, `the model got ${result.length} characters`);
  assert.ok(JSON.stringify(turn.messages).length < 2_000_000, "the session holds too much of it");
});

fault(
  "tools: a time-out kills grandchildren, even those that ignore SIGTERM",
  {},
  async ({ connect, pid, pidFile }) => {
    const command = `sh -c 'trap "" TERM; sleep 300 & echo $! > ${pidFile("grandchild")}; wait' > /dev/null 2>&1; echo never`;
    const turn = await (await connect()).turn([bash(command, { timeout: 5000 }), { text: "Back" }]);
    assert.equal(turn.answer, "Back");
    assert.ok(pid("grandchild"), "the command never started");
    await until("the grandchild is gone", () => !alive(pid("grandchild")), 15_000);
  },
);

fault("tools: reading a FIFO does not hang", {}, async ({ ownServer, read, path }) => {
  const api = await ownServer();
  await api.turn("warm up");
  execFileSync("mkfifo", [path("pipe")]);
  const turn = await api.turn([read("pipe"), { text: "Back" }], { ms: 60_000 });
  assert.deepEqual([turn.answer, turn.tools.length], ["Back", 1]);
});

fault(
  "tools: a write through a symlink that leaves the project asks or is refused",
  {},
  async ({ connect, world, write, path, text }) => {
    const outside = join(world.root, "outside");
    mkdirSync(outside);
    symlinkSync(outside, path("link"));
    const turn = await (await connect()).turn([write("inside.txt", "fine\n"), write("link/new.txt", "escaped\n")]);
    assert.deepEqual([text("inside.txt"), turn.tools.length], ["fine\n", 2]);
    assert.equal(existsSync(join(outside, "new.txt")), false, "it wrote outside the project without leave");
  },
);
