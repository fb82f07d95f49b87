import { chmodSync, statSync } from "node:fs";
import { assert, bash, fault } from "./support.mjs";

fault(
  "undo: works outside a git repository",
  { git: false, files: { "a.txt": "old\n" } },
  async ({ connect, read, edit, write, text }) => {
    const api = await connect();
    const turn = await api.turn([read("a.txt"), edit("a.txt", "old", "new"), write("b.txt", "made\n")]);
    assert.deepEqual([text("a.txt"), text("b.txt")], ["new\n", "made\n"]);
    await api.undo(turn);
    assert.deepEqual([text("a.txt"), text("b.txt")], ["old\n", null]);
  },
);

fault(
  "undo: spares files the user changed by hand after the turn",
  { files: { "a.txt": "old\n", "mine.txt": "draft\n" } },
  async ({ connect, world, read, edit, text }) => {
    const api = await connect();
    const turn = await api.turn([read("a.txt"), edit("a.txt", "old", "new")]);
    assert.equal(text("a.txt"), "new\n");
    world.write("mine.txt", "an hour of work\n");
    world.write("notes.txt", "more work\n");
    await api.undo(turn);
    assert.deepEqual(
      [text("a.txt"), text("mine.txt"), text("notes.txt")],
      ["old\n", "an hour of work\n", "more work\n"],
    );
  },
);

fault(
  "undo: restores a git-ignored file that the edit tool changed",
  { files: { ".gitignore": "local.ini\n", "local.ini": "port=1\n" } },
  async ({ connect, read, edit, text }) => {
    const api = await connect();
    const turn = await api.turn([read("local.ini"), edit("local.ini", "port=1", "port=2")]);
    assert.equal(text("local.ini"), "port=2\n");
    await api.undo(turn);
    assert.equal(text("local.ini"), "port=1\n");
  },
);

fault(
  "undo: restores what bash changed, deleted, made or chmod-ed",
  { files: { "changed.txt": "one\n", "dir/deleted.txt": "two\n", "run.sh": "true\n" } },
  async ({ connect, path, text }) => {
    chmodSync(path("run.sh"), 0o755);
    const state = () => [
      text("changed.txt"),
      text("dir/deleted.txt"),
      text("made.txt"),
      Boolean(statSync(path("run.sh")).mode & 0o100),
    ];
    const api = await connect();
    const turn = await api.turn([bash("echo more >> changed.txt; rm -r dir; echo three > made.txt; chmod -x run.sh")]);
    assert.deepEqual(state(), ["one\nmore\n", null, "three\n", false]);
    await api.undo(turn);
    assert.deepEqual(state(), ["one\n", "two\n", null, true]);
  },
);

fault(
  "undo: gives back the same line endings under core.autocrlf and .gitattributes",
  {},
  async ({ connect, world, text }) => {
    const files = { "crlf.txt": "one\r\ntwo\r\n", "mixed.txt": "one\r\ntwo\n", "lf.bat": "one\ntwo\n" };
    world.git("config", "core.autocrlf", "true");
    world.write(".gitattributes", "* text=auto\n*.bat text eol=crlf\n");
    for (const [name, content] of Object.entries(files)) world.write(name, content);
    const state = () => Object.fromEntries(Object.keys(files).map((name) => [name, text(name)]));
    const api = await connect();
    const turn = await api.turn([bash("for f in crlf.txt mixed.txt lf.bat; do echo gone > $f; done")]);
    assert.deepEqual(Object.values(state()), ["gone\n", "gone\n", "gone\n"]);
    await api.undo(turn);
    assert.deepEqual(state(), files);
  },
);

fault(
  "undo: leaves the user's index, stash and refs alone",
  { files: { "a.txt": "committed\n" } },
  async ({ connect, world, read, edit, write, text }) => {
    world.write("a.txt", "stashed\n");
    world.git("stash", "-q");
    world.write("a.txt", "staged\n");
    world.git("add", "a.txt");
    world.write("a.txt", "unstaged\n");
    const state = () => [world.git("ls-files", "--stage"), world.git("stash", "list"), world.git("show-ref", "--head")];
    const before = state();
    const api = await connect();
    const turn = await api.turn([read("a.txt"), edit("a.txt", "unstaged", "edited"), write("b.txt", "made\n")]);
    assert.deepEqual([text("a.txt"), text("b.txt"), state()], ["edited\n", "made\n", before]);
    await api.undo(turn);
    assert.deepEqual([text("a.txt"), text("b.txt"), state()], ["unstaged\n", null, before]);
  },
);
