use super::*;

#[test]
fn a_merge_keeps_the_projects_edits_and_can_be_undone_and_talked_about() {
    let (model, world) = world_with(&[("f", &numbered(20)), ("gone", "x\n"), (".gitignore", "*.log\n")]);
    let world = world.with_git();
    let work = format!("{}; rm gone; mkdir new; echo n > new/n; echo l > run.log", replace("f", "line 2", "agent 2"));
    let id = world.turn(&["--worktree"], &[&work]);
    let edited = numbered(20).replace("line 18", "user 18");
    world.write("f", &edited);

    let preview = world.json(&["merge", &id, "--dry-run"]);
    assert_eq!((&preview["files"], &preview["leftOut"]), (&json!(["f", "gone", "new/n"]), &json!(["run.log"])));
    assert_eq!(world.read("f"), edited);
    world.cairn(&["merge", &id]).success().says("Merged 3 files");
    let merged = edited.replace("line 2\n", "agent 2\n");
    assert_eq!(
        (world.read("f"), world.read("new/n"), world.path("gone").exists()),
        (merged.clone(), "n\n".into(), false)
    );

    let summary = &world.cairn(&["export"]).json()["info"]["summary"];
    assert_eq!(summary, &json!({ "additions": 2, "deletions": 2, "files": 3 }), "the user's edit does not count");

    world.cairn(&["undo"]).success();
    assert_eq!((world.read("f"), world.read("gone"), world.path("new").exists()), (edited, "x\n".into(), false));
    world.cairn(&["redo"]).success();
    world.turn(&["-c"], &["echo more >> new/n"]);
    assert_eq!((world.read("f"), world.read("new/n")), (merged, "n\nmore\n".into()));
    let request = model.requests().pop().unwrap();
    assert!(request.mentions("rm gone") && request.mentions("Merged the worktree"));
}

#[test]
fn what_a_worktree_took_from_the_project_through_git_is_not_merged_back() {
    let (_model, world) =
        world_with(&[("reverted", "1\n"), ("changed", "1\n"), ("removed", "1\n"), ("both", &numbered(20))]);
    let world = world.with_git();
    let commit = |files: &[(&str, &str)]| {
        files.iter().for_each(|(name, content)| world.write(name, content));
        world.git(&["add", "-A"]);
        world.git(&["commit", "-qm", "Work"]);
    };
    let id = world.turn(&["--worktree=w"], &[]);
    let both = numbered(20).replace("line 2\n", "user 2\n");
    std::fs::remove_file(world.path("removed")).unwrap();
    commit(&[("reverted", "2\n"), ("changed", "2\n"), ("added", "2\n"), ("unwanted", "2\n"), ("both", &both)]);
    let catch_up = format!("git merge -q {}", world.git(&["rev-parse", "HEAD"]).trim());
    world.turn(&["-s", &id], &[&catch_up, &replace("both", "line 18", "agent 18"), "rm unwanted"]);
    let both = both.replace("user 2\n", "user again\n");
    commit(&[("reverted", "1\n"), ("changed", "3\n"), ("added", "3\n"), ("removed", "1\n"), ("both", &both)]);

    assert_eq!(world.json(&["merge", "w"])["files"], json!(["both", "unwanted"]));
    assert_eq!((world.read("both"), world.path("unwanted").exists()), (both.replace("line 18", "agent 18"), false));
}

#[test]
fn a_later_merge_leaves_out_what_git_brought_since_the_one_before() {
    let (_model, world) = world_with(&[("f", &numbered(20))]);
    let world = world.with_git();
    let commit = |content: &str| {
        world.write("f", content);
        world.git(&["add", "-A"]);
        world.git(&["commit", "-qm", "Work"]);
    };
    let id = world.turn(&["--worktree=w"], &[&replace("f", "line 2", "agent 2"), "git branch -m renamed"]);
    world.cairn(&["merge", "w"]).success();
    let merged = world.read("f");
    std::os::unix::fs::symlink("f", world.path("link")).unwrap();
    commit(&format!("{merged}debug\n"));
    let catch_up = format!("git reset -q --hard {}", world.git(&["rev-parse", "HEAD"]).trim());
    world.turn(&["-s", &id], &[&catch_up, &replace("f", "line 9", "agent 9")]);
    std::fs::remove_file(world.path("link")).unwrap();
    commit(&merged);

    assert_eq!(world.json(&["merge", "w"])["files"], json!(["f"]));
    assert_eq!(world.read("f"), merged.replace("line 9", "agent 9"));
    assert_eq!(world.json(&["merge", "w"])["files"], json!([]));
}

#[test]
fn catching_up_through_git_keeps_what_was_merged_but_not_committed_and_the_worktrees_own_changes() {
    let (_model, world) = world_with(&[("taken-back", &numbered(20)), ("discarded", &numbered(20)), ("dos", "1\n")]);
    let world = world.with_git();
    let id = world.turn(&["--worktree=w"], &[&replace("taken-back discarded", "line 2", "agent 2")]);
    world.cairn(&["merge", "w"]).success();
    let committed = numbered(20).replace("line 18", "user 18");
    for (name, content) in [("taken-back", &*committed), ("discarded", &committed), ("dos", "2\n"), ("script", "")] {
        world.write(name, content);
    }
    world.git(&["add", "-A"]);
    world.git(&["commit", "-qm", "Work"]);
    world.write("taken-back", committed.replace("line 2\n", "agent 2\n"));
    let catch_up = format!("git reset -q --hard {}", world.git(&["rev-parse", "HEAD"]).trim());
    let own = [&catch_up, &replace("discarded", "line 2", "agent 2"), "chmod +x script", r"printf '2\r\n' > dos"];
    world.turn(&["-s", &id], &own);

    assert_eq!(world.json(&["merge", "w"])["files"], json!(["dos", "script", "taken-back"]));
    assert_eq!([world.read("taken-back"), world.read("discarded")], [committed.clone(), committed]);
}

#[test]
fn catching_up_works_for_lines_that_were_uncommitted_or_reworked_and_for_converted_line_ends() {
    let attributes = (".gitattributes", "*.bat eol=crlf\n");
    let (_model, world) = world_with(&[("dirty", &numbered(20)), ("reworked", "old\n"), attributes]);
    let world = world.with_git();
    let dirty = numbered(20).replace("line 10", "user 10");
    world.write("dirty", &dirty);
    let id = world.turn(&["--worktree=w"], &["echo agent > reworked"]);
    world.cairn(&["merge", "w"]).success();
    let dirty = dirty.replace("line 2\n", "user 2\n");
    for (name, content) in [("dirty", &*dirty), ("reworked", "user\n"), ("new.bat", "echo\r\n")] {
        world.write(name, content);
    }
    world.git(&["add", "-A"]);
    world.git(&["commit", "-qm", "Work"]);
    let catch_up = format!("git reset -q --hard {}", world.git(&["rev-parse", "HEAD"]).trim());
    world.turn(&["-s", &id], &[&catch_up, &replace("dirty", "line 19", "agent 19"), "echo agent > reworked"]);
    std::fs::remove_file(world.path("new.bat")).unwrap();

    assert_eq!(world.json(&["merge", "w"])["files"], json!(["dirty", "reworked"]));
    assert_eq!([world.read("dirty"), world.read("reworked")], [dirty.replace("line 19", "agent 19"), "agent\n".into()]);
}

#[test]
fn work_that_was_committed_after_the_worktree_was_made_survives_its_merge() {
    fn edited(rng: &mut fastrand::Rng, lines: &[String], edits: usize) -> Vec<String> {
        let mut lines = lines.to_vec();
        for _ in 0..edits {
            let at = rng.usize(..=lines.len());
            let end = lines.len().min(at + rng.usize(..2));
            let count = rng.usize(..4);
            let line = |_| match rng.usize(..9) {
                0 => "}\n".to_owned(),
                1 | 2 => "\n".to_owned(),
                _ => format!("line {}\n", rng.u32(..)),
            };
            lines.splice(at..end, Vec::from_iter((0..count).map(line)));
        }
        lines
    }
    // Each file's first commit, its uncommitted version, its second commit, and its version at the merge.
    let history = |seed| {
        let (mut rng, mut lines) = (fastrand::Rng::with_seed(seed), Vec::new());
        [8, 2, 2, seed as usize % 2].map(|edits| {
            lines = edited(&mut rng, &lines, edits);
            format!("title\nhead 1\nhead 2\n{}foot\n", lines.concat())
        })
    };
    let files: Vec<_> = (0..300).map(|seed| (format!("seed-{seed}"), history(seed))).collect();
    let write = |world: &World, stage: usize| files.iter().for_each(|(name, stages)| world.write(name, &stages[stage]));
    let (_model, world) = world_with(&[]);
    write(&world, 0);
    let world = world.with_git();
    write(&world, 1);
    let id = world.turn(&["--worktree=w"], &[]);
    write(&world, 2);
    world.git(&["commit", "-qam", "Work"]);
    write(&world, 3);
    let catch_up = format!("git reset -q --hard {}", world.git(&["rev-parse", "HEAD"]).trim());
    world.turn(&["-s", &id], &[&catch_up, &replace("seed-*", "title", "new title")]);

    world.cairn(&["merge", "w"]).success();
    let wrong = files.iter().filter(|(name, stages)| world.read(name) != format!("new {}", stages[3]));
    assert_eq!(Vec::from_iter(wrong.map(|(name, stages)| (stages, world.read(name)))), []);
}

#[test]
fn a_merge_that_was_undone_stays_undone_without_its_session() {
    for action in ["delete", "archive"] {
        let (_model, world) = world_with(&[("f", "old\n")]);
        world.turn(&["--worktree=w"], &["echo new > f"]);
        let merge = text(&world.json(&["merge", "w"])["session"]["id"]);
        world.cairn(&["undo", &merge]).success();
        world.cairn(&["session", action, &merge]).success();
        world.cairn(&["worktree", "remove", "w"]).exits(1).says("lacks");
        world.cairn(&["merge", "w"]).success();
        assert_eq!(world.read("f"), "new\n");
    }
}

#[test]
fn garbage_collection_keeps_the_versions_that_a_merge_starts_from() {
    let (_model, world) = world_with(&[("f", &numbered(20))]);
    let id = world.turn(&["--worktree=w"], &[&replace("f", "line 2", "agent 2")]);
    let edited = numbered(20).replace("line 18", "user 18");
    world.write("f", &edited);
    let gc = || world.cairn(&["gc", "--snapshot-cap", "0", "--now"]);
    gc().success();

    // A list that cannot be read for now may name any version. The link that points to itself makes it unreadable.
    let list = world.worktree("w").with_file_name(".base");
    let aside = list.with_extension("aside");
    std::fs::rename(&list, &aside).unwrap();
    std::os::unix::fs::symlink(&list, &list).unwrap();
    gc().exits(1).says(".base");
    std::fs::rename(&aside, &list).unwrap();
    world.cairn(&["merge", &id]).success();
    assert_eq!(world.read("f"), edited.replace("line 2\n", "agent 2\n"));
}

#[test]
fn a_worktree_whose_list_of_first_files_is_damaged_is_not_merged() {
    let (_model, world) = world_with(&[("gone.txt", "x\n")]);
    let id = world.turn(&["--worktree=w"], &["rm gone.txt"]);
    let list = world.worktree("w").with_file_name(".base");
    let whole = std::fs::read(&list).unwrap();
    let mut damaged = whole.clone();
    damaged[whole.windows(4).position(|bytes| bytes == b"gone").unwrap()] ^= 1;
    std::fs::write(&list, damaged).unwrap();
    world.cairn(&["merge", &id]).exits(1).says("damaged");

    // The first format had no checksum.
    std::fs::write(&list, [&[1], &whole[1..whole.len() - 4]].concat()).unwrap();
    world.cairn(&["merge", &id]).success();
    assert!(!world.path("gone.txt").exists());
}

#[test]
fn a_conflict_is_named_and_nothing_is_merged() {
    let (_model, world) = world_with(&[("f", &numbered(5)), ("g", "g\n"), ("h", "h\n")]);
    let id =
        world.turn(&["--worktree"], &[&replace("f", "line 2", "agent"), "echo agent > g; rm h; echo agent > both"]);
    let sessions = world.sessions().len();
    for (name, content) in
        [("f", numbered(5).replace("line 2", "user")), ("h", "user\n".into()), ("both", "user\n".into())]
    {
        world.write(name, content);
    }
    let report = world.cairn(&["merge", &id, "--format", "json"]).exits(1).says("3 conflicts").json();
    let named: Vec<_> = report["conflicts"].as_array().unwrap().iter().map(|it| text(&it["file"])).collect();
    assert_eq!(named, ["both", "f", "h"]);
    assert_eq!((world.read("g"), world.sessions().len()), ("g\n".into(), sessions));
    world.cairn(&["merge", &world.turn(&[], &[])]).exits(1).says("does not work in a worktree");
}

#[test]
fn a_second_merge_brings_what_has_changed_since_the_first() {
    let (_model, world) = world_with(&[("f", &numbered(20)), ("g", "g\n")]);
    let id = world.turn(&["--worktree"], &[&replace("f", "line 2", "first"), "echo first > g; echo n > new"]);
    world.cairn(&["merge", &id]).success();
    world.write("f", world.read("f").replace("line 18", "user"));
    world.turn(&["-s", &id], &[&replace("f", "first", "second"), "echo g > g; rm new"]);
    world.cairn(&["merge", &id]).success();
    assert_eq!(world.read("f"), numbered(20).replace("line 2\n", "second\n").replace("line 18", "user"));
    assert_eq!((world.read("g"), world.path("new").exists()), ("g\n".into(), false));
    world.cairn(&["merge", &id]).success().says("nothing to merge");
}

#[test]
fn a_merge_that_was_undone_comes_again_and_what_was_taken_back_does_not() {
    let (_model, world) = world_with(&[("f", "f\n")]);
    let id = world.turn(&["--worktree=w"], &["echo n > new; echo changed > f; ln -s $PWD/f link"]);
    world.cairn(&["merge", &id]).success();
    world.cairn(&["undo"]).success();
    world.cairn(&["worktree", "remove", "w"]).exits(1);
    world.cairn(&["merge", &id]).success().says("Merged 3 files");
    assert_eq!(world.path("link").read_link().unwrap(), world.path("f"));
    world.cairn(&["review", "--take-back", "new"]).success();
    world.turn(&["-s", &id], &["echo o > other"]);
    assert_eq!(world.json(&["merge", &id])["files"], json!(["other"]));

    world.cairn(&["worktree", "remove", "w"]).success();
    world.turn(&["--worktree=w"], &["echo x > unrelated"]);
    world.cairn(&["merge", &id]).exits(1).says("has been removed");
}

#[test]
fn the_turns_from_before_the_worktree_stay_the_sessions_own_after_a_merge() {
    let (_model, world) = world_with(&[("v", "ok\n"), ("f", &numbered(40))]);
    let world = world.with_git();
    let first = world.turn(&[], &["echo bad > v"]);
    let fork = world.json(&["session", "fork", &first, "--worktree"]);
    world.turn(&["-s", &text(&fork["id"])], &["echo n > new"]);
    // The store has no base for a file that was edited by hand, but git has.
    world.write(PathBuf::from(text(&fork["directory"])).join("f"), numbered(40).replace("line 2\n", "there\n"));
    world.write("f", numbered(40).replace("line 39", "here"));
    world.cairn(&["merge", &text(&fork["id"])]).success();
    assert_eq!(world.read("f"), numbered(40).replace("line 2\n", "there\n").replace("line 39", "here"));

    let files = |diff: Value| Vec::from_iter(diff.as_array().unwrap().iter().map(|it| text(&it["file"])));
    assert_eq!(
        (files(world.json(&["diff"])), files(world.json(&["diff", "2"]))),
        (["f", "new", "v"].map(String::from).into(), vec!["new".into()])
    );
    let found = world.cairn(&["bisect", "--format", "json", "--", "grep -q ok v"]).success().json();
    assert_eq!(found["step"]["call"], "bash echo bad > v");
    world.cairn(&["undo", "1"]).success();
    assert_eq!((world.read("v"), world.path("new").exists()), ("ok\n".into(), false));
}
