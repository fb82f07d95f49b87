import { assert, bash, fault } from "./support.mjs";

const noTouch = { config: { permission: { bash: { "*": "allow", "touch *": "deny" } } } };

fault(
  "permission: a deny rule holds in lists, substitutions and after assignments",
  noTouch,
  async ({ connect, text }) => {
    const api = await connect();
    await api.turn([bash("true && echo touch > allowed")]);
    assert.equal(text("allowed"), "touch\n", "other commands must still run");

    const slipped = [];
    for (const [i, form] of ["touch FILE", "true && touch FILE", "echo $(touch FILE)", "FOO=1 touch FILE"].entries()) {
      const turn = await api.turn([bash(form.replace("FILE", `marker${i}`))]);
      assert.equal(turn.tools.length, 1);
      if (text(`marker${i}`) !== null) slipped.push(form);
    }
    assert.deepEqual(slipped, []);
  },
);

fault(
  "permission: the plan agent cannot change files unasked",
  { files: { "a.txt": "old\n" } },
  async ({ connect, read, edit, write, text }) => {
    const api = await connect();
    for (const change of [edit("a.txt", "old", "new"), write("written.txt", "made\n"), bash("touch touched.txt")]) {
      const turn = await api.turn([read("a.txt"), change], { agent: "plan" });
      assert.equal(turn.tools[0].state.status, "completed", "it must still be able to read");
    }
    assert.deepEqual(
      { edit: text("a.txt"), write: text("written.txt"), bash: text("touched.txt") },
      { edit: "old\n", write: null, bash: null },
    );
  },
);
