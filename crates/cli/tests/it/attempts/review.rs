use super::*;
use crate::support::eventually;

fn hunks(world: &World, field: &str) -> Vec<Value> {
    let review = world.json(&["review"]);
    let files = review["files"].as_array().unwrap().iter();
    files.flat_map(|file| file["hunks"].as_array().unwrap()).map(|hunk| hunk[field].clone()).collect()
}

#[test]
fn files_whose_copies_have_expired_are_named_and_what_was_made_from_them_stays() {
    for command in ["mv a b; echo more >> b", "mv a b; perl -pi -e s/1/one/ b", "gzip < a > b; rm a"] {
        let (_model, world) = world_with(&[("a", &numbered(9))]);
        world.turn(&[], &[command, "echo new > c"]);
        world.cairn(&["gc", "--snapshot-cap", "0", "--now"]).success();

        let review = world.cairn(&["review"]).success().stdout;
        assert!(review.contains("a has changes that cannot be shown: its saved content has expired"), "{review}");
        assert!(review.contains("b has changes that cannot be shown") && review.contains("+new"), "{review}");
        world.cairn(&["undo", "--force"]).success();
        assert_eq!(["a", "b", "c"].map(|name| world.path(name).exists()), [false, true, false], "{command}");
    }
}

#[test]
fn a_review_quotes_no_file_that_the_agent_may_not_read() {
    let (model, world) = world_with(&[("prod.env", "A=hunter2\n"), ("plain", "harmless\n")]);
    world.turn(&[], &["echo B=2 | tee -a prod.env >> plain"]);
    world.cairn(&["review", "--comment", "prod.env:1:Needed?"]).success();
    eventually("the answer", || model.requests().len() == 3);
    let take_back = ["review", "--take-back", "prod.env", "--take-back", "plain"];
    eventually("the take-back", || world.cairn(&take_back).code == Some(0));
    world.turn(&["-c"], &[]);
    let last = model.requests().pop().unwrap();
    assert!(last.mentions("the changes to prod.env") && last.mentions("harmless") && !last.mentions("hunter2"));
}

#[test]
fn one_hunk_is_taken_back_byte_for_byte_and_the_model_is_told() {
    let original = [b"\xe9\r\n", numbered(40).replace('\n', "\r\n").trim_end().as_bytes()].concat();
    let (model, world) = world_with(&[]);
    world.write("f", &original);
    let with = |edits: &[(&str, &str)]| {
        let text = edits
            .iter()
            .fold(String::from_utf8_lossy(&original[1..]).into_owned(), |text, (old, new)| text.replace(old, new));
        [b"\xe9", text.as_bytes()].concat()
    };
    world.turn(
        &[],
        &["perl -pi -e 's/line 5/agent 5/; s/line 20/agent 20/; s/line 40/agent 40/' f", "mkdir d; echo n > d/new"],
    );
    let (five, twenty, last, user) =
        (("line 5", "agent 5"), ("line 20", "agent 20"), ("line 40", "agent 40"), ("line 12", "user\r\n12"));
    world.write("f", with(&[five, twenty, last, user]));
    let ids: Vec<_> = hunks(&world, "id").iter().map(text).collect();
    assert_eq!(ids.len(), 4, "the user's own edit is no hunk");

    world.cairn(&["review", "--keep", &ids[1], "--take-back", &ids[2], "--take-back", "d/new"]).success();
    assert_eq!((std::fs::read(world.path("f")).unwrap(), world.path("d").exists()), (with(&[five, last, user]), false));
    assert_eq!(
        (hunks(&world, "id"), hunks(&world, "kept")),
        (vec![json!(ids[1]), json!(ids[3])], vec![json!(true), json!(false)])
    );
    world.cairn(&["review", "--take-back", &ids[2]]).exits(1).says("no hunk");
    assert_eq!(
        world.json(&["why", "f:22"])["lines"][0],
        json!({ "number": 22, "text": "line 20", "step": null, "uncertain": false })
    );

    world.cairn(&["undo"]).success();
    assert_eq!(
        (std::fs::read(world.path("f")).unwrap(), world.read("d/new")),
        (with(&[five, twenty, last, user]), "n\n".into())
    );
    world.cairn(&["redo"]).success();
    world.turn(&["-c"], &[]);
    let request = model.requests().pop().unwrap();
    assert!(
        request.mentions("has reversed the following changes")
            && request.mentions("+agent 20")
            && !request.mentions("+agent 5")
    );
}

#[test]
fn hunks_after_the_last_passing_check_are_marked_and_comments_go_as_one_prompt() {
    let (model, world) = world_with(&[("f", &numbered(40))]);
    world.turn(&[], &[&replace("f", "line 3", "early")]);
    assert_eq!(hunks(&world, "unchecked"), [false]);
    world.turn(&["-c", "--until", "true"], &[&replace("f", "line 20", "checked")]);
    world.turn(&["-c"], &[&replace("f", "line 4", "late"), "echo late > g"]);
    assert_eq!(hunks(&world, "unchecked"), [true, false, true]);

    let asked = model.requests().len();
    world.cairn(&["review", "--comment", "f:20:Why: this?", "--comment", "g:1:Rename it"]).success();
    assert!(model.request(asked).prompt().ends_with("f:20\n> checked\nWhy: this?\n\ng:1\n> late\nRename it"));
    eventually("the turn", || world.sessions()[0]["status"] == "done");
}

#[test]
fn an_edit_of_the_agents_line_does_not_make_the_users_other_edits_the_agents() {
    let (_model, world) = world_with(&[("sub/f", &numbered(40))]);
    let world = world.with_git();
    let id = world.turn(&[], &[]);
    world.turn(&["-c"], &[&replace("sub/f", "line 5", "agent")]);
    let own = numbered(40).replace("line 30", "user");
    world.write("sub/f", own.replace("line 5\n", "agent, retouched\n"));

    let fork = world.json(&["session", "fork", &id, "--after", "1", "--worktree"]);
    assert_eq!(world.read(PathBuf::from(text(&fork["directory"])).join("sub/f")), own);
    assert!(text(&fork["notice"]).contains("sub/f"));
    let found = world.cairn(&["bisect", "--format", "json", "--", "! grep -q user sub/f"]).success().json();
    assert_eq!((&found["outcome"], hunks(&world, "id").len()), (&json!("failedFromStart"), 1));
    let mut in_subfolder = world.program(&["review", &id, "--take-back", "f"]);
    crate::support::Running::start(in_subfolder.current_dir(world.path("sub"))).wait().success();
    assert_eq!(world.read("sub/f"), own);
}
