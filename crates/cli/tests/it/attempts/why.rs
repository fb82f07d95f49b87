use super::*;

/// Each line that has a step, with that step's call. A `?` marks an uncertain line.
fn authors(world: &World, file: &str) -> Vec<String> {
    let why = world.json(&["why", file]);
    let author = |line: &Value| {
        let (step, mark) =
            (&why["steps"][line["step"].as_u64()? as usize], if line["uncertain"] == true { "?" } else { "" });
        Some(format!("{} <-{mark} {}", text(&line["text"]), text(&step["call"]).trim_start_matches("bash ")))
    };
    why["lines"].as_array().unwrap().iter().filter_map(author).collect()
}

#[test]
fn a_line_is_traced_across_sessions_commits_moves_and_the_users_edits_and_after_gc() {
    let (_model, world) = world_with(&[("f", &numbered(9))]);
    let world = world.with_git();
    let first = world.turn(&[], &["echo one >> f", "echo two >> f"]);
    world.git(&["commit", "-qam", "Agent"]);
    world.write("f", format!("mine\n{}", world.read("f")));
    world.turn(&[], &["echo three >> f; echo four >> f"]);
    let moved = format!("two\n{}three\nfour, edited\none more\n", world.read("f").split("two\n").next().unwrap());
    world.write("f", format!("\u{feff}{}", moved.replace('\n', "\r\n")));
    let expected = ["two <-? echo two >> f", "one <- echo one >> f", "three <-? echo three >> f; echo four >> f"];
    assert_eq!(authors(&world, "f"), expected);

    let step = world.json(&["why", "f:1"])["steps"][0].clone();
    let known = ["sessionID", "turn", "prompt", "intent", "model"].map(|field| step[field].clone());
    assert_eq!(json!(known), json!([first, 1, "Do this\n$ echo one >> f\n$ echo two >> f", "Step 2", World::MODEL]));
    assert!(world.cairn(&["why", "f:1:4:"]).success().stdout.contains("Intent   Step 2"));
    assert!(world.cairn(&["why", "f:2"]).success().stdout.contains("did not write this line"));
    world.cairn(&["why", "f:99"]).exits(1).says("from 1 to 15");
    world.write("long", "\n".repeat(1_000_001));
    world.cairn(&["why", "long"]).exits(1).says("more than a million lines");
    world.cairn(&["why", "missing:1"]).exits(1).says("no file missing");

    for _ in 0..2 {
        world.cairn(&["gc", "--snapshot-cap", "0", "--now"]).success();
    }
    assert!(!world.cairn(&["diff", &first]).stdout.contains("+one"), "the contents are gone");
    assert_eq!(authors(&world, "f"), expected);

    for command in [&["session", "archive", &first][..], &["gc", "--now"], &["session", "restore", &first]] {
        world.cairn(command).success();
    }
    assert_eq!(authors(&world, "f"), expected);
}

#[test]
fn a_line_that_the_user_has_written_again_is_not_the_agents() {
    let (_model, world) = world_with(&[("f", "start\n"), ("g", "start\n"), ("h", "")]);
    world.turn(&[], &["echo same >> g", "echo start > g", "printf 'a\\n}\\n\\nb\\n' > h"]);
    world.turn(&["-c"], &["echo same >> f"]);
    world.cairn(&["undo"]).success();
    world.cairn(&["redo"]).success();
    assert_eq!(authors(&world, "f"), ["same <- echo same >> f"]);
    world.cairn(&["undo"]).success();
    for (file, content) in [("f", "start\nsame\n"), ("g", "start\nsame\n"), ("h", "x\n}\n\ny\n")] {
        world.write(file, content);
        assert_eq!(authors(&world, file), [""; 0], "{file}");
    }
}

#[test]
fn renames_merges_and_git_commands_do_not_change_a_lines_author() {
    let (_model, world) = world_with(&[("f", "user\n")]);
    let world = world.with_git();
    world.git(&["switch", "-qc", "other"]);
    world.write("f", "user\ncolleague\n");
    world.git(&["commit", "-qam", "Other"]);
    world.git(&["switch", "-q", "main"]);

    world.turn(&[], &["git merge -q other", "echo one >> f", "cp f ../kept; echo user > f", "cp ../kept f", "mv f g"]);
    let mut expected = vec!["colleague <-? git merge -q other", "one <- echo one >> f"];
    assert_eq!(authors(&world, "g"), expected);
    std::fs::rename(world.path("g"), world.path("h")).unwrap();
    assert_eq!(authors(&world, "h"), expected);

    let winner = world.turn(&["--worktree"], &["echo two >> h"]);
    world.turn(&["--worktree"], &["printf 'two\\n' >> h"]);
    world.write("h", format!("mine\n{}", world.read("h")));
    world.cairn(&["merge", &winner]).success();
    expected.push("two <- echo two >> h");
    assert_eq!(authors(&world, "h"), expected);
}

#[test]
fn a_subagents_line_leads_to_its_own_call() {
    let task = json!({ "description": "Write", "subagent_type": "general", "prompt": "Write the file" });
    let write = json!({ "filePath": "f", "content": "by the subagent\n" });
    let steps = [
        Step::calls("task", task),
        Step::says("Writing it").call("write", write),
        Step::says("Done"),
        Step::says("Done"),
    ];
    let (_model, world) = crate::support::scripted(steps);
    world.cairn(&["run", "Delegate"]).success();
    world.cairn(&["session", "fork"]).success();
    let step = world.json(&["why", "f:1"])["steps"][0].clone();
    assert_eq!(
        json!([step["prompt"], step["intent"], step["call"]]),
        json!(["Write the file", "Writing it", "write f"])
    );
}

#[test]
fn a_short_line_among_new_neighbours_is_uncertain_and_a_renamed_files_lines_stay_the_users() {
    let (_model, world) = world_with(&[("u", &numbered(4)), ("f", "top\n")]);
    let world = world.with_git();
    let (write, rename) =
        ("printf 'def g():\\n return 1\\n a_long_name = compute()\\n' >> f", "git mv u w; echo z >> w");
    world.turn(&[], &[write, rename]);
    world.write("f", "top\n a_long_name = compute()\ndef mine():\n return 1\n");
    assert_eq!(
        authors(&world, "f"),
        [format!(" a_long_name = compute() <- {write}"), format!(" return 1 <-? {write}")]
    );
    assert_eq!(authors(&world, "w"), [format!("z <- {rename}")]);
}

#[test]
fn a_line_that_the_user_merges_with_git_leads_to_its_worktree() {
    let (_model, world) = world_with(&[("f", "user\n")]);
    let world = world.with_git();
    world.turn(&["--worktree=w"], &["echo one >> f", "git -c user.name=T -c user.email=t@example.com commit -qam One"]);
    world.git(&["merge", "-q", "cairn/w"]);
    world.cairn(&["worktree", "remove", "w"]).success();
    assert_eq!(authors(&world, "f"), ["one <-? echo one >> f"]);
}
