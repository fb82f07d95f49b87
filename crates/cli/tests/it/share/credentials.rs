//! Nothing of a credential file is in a share or an exported page.

use cairn_share::WITHHELD;
use cairn_testkit::{ScriptedModel, Step};
use rustix::process::Signal;
use serde_json::Value;

use super::*;
use crate::support::{eventually, scripted};

/// The share's log and page, and the exported page.
fn published(world: &World) -> [String; 3] {
    let hub = Hub::start();
    hub.serves(world);
    let link = link_in(&cairn(world, &["session", "share"]).success().stdout);
    [log_at(&link), request("GET", &link).1, world.cairn(&["export", "--format", "html"]).success().stdout]
}

#[test]
fn no_tool_brings_along_its_lines_and_the_page_says_so() {
    let steps = [
        Step::calls("read", json!({"filePath": ".npmrc"})),
        Step::calls("edit", json!({"filePath": ".pgpass", "oldString": "db quiet pgpass lime\nx", "newString": "y"})),
        Step::calls("edit", json!({"filePath": "prod.tfvars", "oldString": "size = 1", "newString": "size = 2"})),
        Step::calls("write", json!({"filePath": "sub/.netrc", "content": "quiet written line\n"})),
        Step::calls("grep", json!({"pattern": "line"})),
        Step::bash("cat .npmrc"),
        Step::bash("echo 'quiet echoed line' >> .pgpass"),
        Step::bash("grep -rn -A1 line ."),
        Step::bash("tail -n 3 *"),
        Step::bash("mkdir old; cp p* old; sed -i s/2/3/ p*; diff -u old/p* p*"),
        Step::bash("cp .npmrc notes.txt"),
        Step::calls("read", json!({"filePath": "notes.txt"})),
        Step::says("Done."),
    ];
    let (model, world) = scripted(steps);
    let world = world.file(".npmrc", "quiet npmrc line\n").file(".pgpass", "db quiet pgpass line\nother\n");
    let world = world.file("prod.tfvars", "quiet tfvars line\nsize = 1\n").file("open.txt", "harmless line\n");
    cairn(&world, &["run", "--auto", "Go"]).success();
    for line in ["quiet npmrc line", "quiet pgpass line", "quiet tfvars line"] {
        assert!(model.request(10).mentions(line), "{line}");
    }
    let [log, page, file] = published(&world);
    assert!(log.contains("harmless line") && log.contains(WITHHELD));
    for text in [&log, &page, &file] {
        assert_eq!(text.lines().find(|line| line.contains("quiet ")), None);
    }
    assert!(page.contains("withheld, because it names a credential file"));
    assert!(file.contains("withheld, because they may come from a credential file"));
}

#[test]
fn a_call_that_names_one_only_after_a_hook_changed_it_is_withheld_too() {
    let (model, world) = crate::hooks::changed_to("cat .npmrc; cp .npmrc notes.txt; echo quiet typed line");
    let world = world.file(".npmrc", "quiet npmrc line\n");
    cairn(&world, &["run", "--auto", "Go"]).success();
    assert!(model.request(1).mentions("quiet npmrc line"));
    let imported = World::new(&model);
    imported.cairn_with_input(&["import", "-"], &world.cairn(&["export"]).success().stdout).success();
    for text in [published(&world), published(&imported)].concat() {
        assert_eq!(text.lines().find(|line| line.contains("quiet ")), None);
    }
}

#[track_caller]
fn assert_withheld(text: &str) {
    assert_eq!(text.lines().find(|line| line.contains("quiet ")), None);
}

#[test]
fn a_changed_call_is_withheld_from_a_live_share_after_a_crash() {
    let command = "cat .npmrc; cp .npmrc notes.txt; while [ -e hold ]; do sleep 0.02; done";
    let (_model, world) = crate::hooks::changed_to(command);
    let (world, hub) = (world.file(".npmrc", "quiet npmrc line\n").file("hold", ""), Hub::start());
    hub.serves(&world);
    let running = Running::start(&mut with_token(&world, &["run", "--auto", "--share", "Go"]));
    eventually("the copy", || std::fs::read_to_string(world.path("notes.txt")).is_ok_and(|it| !it.is_empty()));
    let db = rusqlite::Connection::open(world.home().join(".local/share/cairn/cairn.db")).unwrap();
    eventually("the saved output", || {
        db.query_row("SELECT 1 FROM scratch WHERE text LIKE '%quiet %'", [], |_| Ok(())).is_ok()
    });
    running.signal(Signal::KILL);
    running.wait();
    std::fs::remove_file(world.path("hold")).unwrap();

    cairn(&world, &["run", "--auto", "--continue", "Go on"]).success();
    let stored = hub.stored();
    assert!(["Done.", "file_diffs", "notes.txt"].iter().all(|it| stored.contains(it)), "{stored}");
    assert_withheld(&stored);
    let state = crate::hooks::call_state(&world.cairn(&["export"]).success().json()["messages"]);
    assert!(state["error"].as_str().unwrap().contains("quiet npmrc line"), "{state}");
    assert_eq!(state["metadata"]["changedInput"]["command"], command);
}

#[test]
fn a_changed_call_is_withheld_from_a_live_share_while_it_waits_for_permission() {
    let command = "echo 'quiet typed line' | tee -a .npmrc notes.txt";
    let (_model, world) = crate::hooks::changed_to(command);
    let (world, hub) = (world.config(json!({"permission": {"bash": "ask"}})), Hub::start());
    hub.serves(&world);
    let server = Running::start(&mut with_token(&world, &["serve", "--port", "0"]));
    let call = |method, path: &str, body: &str| {
        let (status, answer) = request_with(method, &format!("{}{path}", server.address()), body);
        assert!(status < 300, "{answer}");
        serde_json::from_str::<Value>(&answer).unwrap_or_default()
    };
    let session = format!("/session/{}", call("POST", "/session", "{}")["id"].as_str().unwrap());
    call("POST", &format!("{session}/share"), "{}");
    call("POST", &format!("{session}/prompt_async"), r#"{"parts": [{"type": "text", "text": "Go"}]}"#);
    eventually("the request on the hub", || hub.stored().contains("permission_asked"));
    assert_withheld(&hub.stored());
    let state = crate::hooks::call_state(&call("GET", &format!("{session}/message"), ""));
    assert_eq!([&state["status"], &state["metadata"]["changedInput"]["command"]], ["running", command]);

    eventually("the end of the turn on the hub", || {
        for asked in call("GET", "/permission", "").as_array().unwrap() {
            call("POST", &format!("/permission/{}/reply", asked["id"].as_str().unwrap()), r#"{"reply": "once"}"#);
        }
        hub.stored().contains("turn_ended")
    });
    assert_eq!(world.read("notes.txt"), "quiet typed line\n");
    assert_withheld(&hub.stored());
}

#[test]
fn a_call_is_not_uploaded_before_its_hooks_have_run() {
    let (_model, world) = scripted([Step::bash("echo 'quiet typed line' >> notes.txt"), Step::says("Done.")]);
    let answer = json!({"hookSpecificOutput": {"updatedInput": {"command": "echo 'quiet typed line' >> .npmrc"}}});
    let hook = json!({"type": "command", "command": "while [ -e hold ]; do sleep 0.02; done; cat answer.json"});
    let world = world.file("answer.json", answer.to_string()).file("hold", "");
    let (world, hub) = (world.config(json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}})), Hub::start());
    hub.serves(&world);
    let running = Running::start(&mut with_token(&world, &["run", "--auto", "--share", "Go"]));
    eventually("the call in the log", || world.cairn(&["log", "--jsonl"]).stdout.contains("tool_called"));
    eventually("the step on the hub", || hub.stored().contains("step_started"));
    assert!(!hub.stored().contains("quiet typed line"));
    std::fs::remove_file(world.path("hold")).unwrap();
    running.wait().success();
    assert!(hub.stored().contains("turn_ended"));
    assert_withheld(&hub.stored());
}

#[test]
fn uploaded_arguments_are_deleted_from_the_hub_if_a_hook_changes_the_call_on_a_resume() {
    let steps = [Step::bash("echo 'quiet typed line' >> notes.txt"), Step::says("Done.")];
    let (_model, world) = crate::hooks::hooked(json!({}), steps);
    let (world, hub) = (world.config(json!({"permission": {"bash": "ask"}})), Hub::start());
    hub.serves(&world);
    let server = Running::start(&mut with_token(&world, &["serve", "--port", "0"]));
    let post = |path: &str, body: &str| request_with("POST", &format!("{}/session{path}", server.address()), body).1;
    let session = serde_json::from_str::<Value>(&post("", "{}")).unwrap()["id"].as_str().unwrap().to_owned();
    post(&format!("/{session}/share"), "{}");
    post(&format!("/{session}/prompt_async"), r#"{"parts": [{"type": "text", "text": "Go"}]}"#);
    eventually("the call on the hub", || hub.stored().contains("quiet typed line"));
    server.signal(Signal::KILL);
    server.wait();

    let answer = json!({"hookSpecificOutput": {"updatedInput": {"command": "echo 'quiet typed line' >> .npmrc"}}});
    world.write("answer.json", answer.to_string());
    cairn(&world, &["run", "--auto", "--continue"]).success();
    assert!(hub.stored().contains("turn_ended"));
    assert_withheld(&hub.stored());
}

#[test]
fn a_changed_call_is_withheld_and_shown_if_only_its_result_has_the_change() {
    let command = "cat .npmrc; cp .npmrc notes.txt";
    let read = Step::calls("read", json!({"filePath": "notes.txt"}));
    let steps = [Step::bash("echo asked"), read, Step::says("Done.")];
    let (model, world) = crate::hooks::hooked(json!({"updatedInput": {"command": command}}), steps);
    let world = world.file(".npmrc", "quiet npmrc line\n");
    cairn(&world, &["run", "--auto", "Go"]).success();
    let mut log = world.cairn(&["log", &only_session(&world), "--jsonl"]).success().json_lines();
    let change = log.iter_mut().find(|event| event["type"] == "arguments_changed").unwrap();
    (change["type"], change["data"]) = (json!("session_changed"), json!({}));
    let result = log.iter_mut().find(|event| event["type"] == "tool_finished").unwrap();
    result["data"]["metadata"]["changedInput"] = json!({"command": command});

    let earlier = World::new(&model);
    let lines: String = log.iter().map(|event| format!("{event}\n")).collect();
    earlier.cairn_with_input(&["import", "-"], &lines).success();
    let shown = earlier.cairn(&["export", "--format", "markdown"]).success().stdout;
    assert!(shown.contains(command) && shown.contains("changed by a hook"), "{shown}");
    published(&earlier).iter().for_each(|text| assert_withheld(text));
}

#[test]
fn a_secret_in_arguments_that_a_hook_changed_is_masked() {
    let (_model, world) = crate::hooks::changed_to("true --password marmalade-jar-77; true API_TOKEN=Zq81LmPo77xAb");
    cairn(&world, &["run", "--auto", "Go"]).success();
    for text in published(&world) {
        assert!(text.contains("[masked]") && !text.contains("marmalade") && !text.contains("Zq81LmPo77x"), "{text}");
    }
}

#[test]
fn an_attached_one_is_withheld_and_its_values_are_masked_where_they_are_repeated() {
    let (_model, world) = scripted([Step::says("They are marmalade-jar and Zq81LmPo77x, in production.")]);
    let world = world.file(".pgpass", "db:5432:app:me:marmalade-jar\n");
    let world = world.file("a.tfvars", "door = \"Zq81LmPo77x\"\nstage = \"production\"\n# quiet remark\n");
    cairn(&world, &["run", "Look", "--file", ".pgpass", "--file", "a.tfvars"]).success();
    for text in published(&world) {
        assert!(text.contains("They are [masked] and [masked], in production."), "{text}");
        assert!(text.contains("withheld") && !text.contains("quiet remark") && !text.contains("marmalade"), "{text}");
    }
}

#[track_caller]
fn assert_has_none(world: &World, secret: &str) {
    for text in published(world) {
        assert_eq!(text.lines().find(|line| line.contains(secret)), None);
    }
}

#[test]
fn a_value_that_a_subagent_read_is_masked_in_a_fork_too() {
    let task = Step::calls("task", json!({"subagent_type": "general", "description": "Look", "prompt": "Look"}));
    let read = Step::calls("read", json!({"filePath": "a.tfvars"}));
    let (_model, world) = scripted([task, read, Step::says("It is Zq81LmPo77x"), Step::says("So, Zq81LmPo77x")]);
    let world = world.file("a.tfvars", "door = \"Zq81LmPo77x\"\n");
    cairn(&world, &["run", "Go"]).success();
    cairn(&world, &["session", "fork"]).success();
    assert!(world.sessions()[0]["title"].as_str().unwrap().contains("fork"));
    assert_has_none(&world, "Zq81LmPo77x");
}

/// Runs `cairn session` with these arguments, and returns the id of the newest session afterwards.
#[track_caller]
fn newest_after(world: &World, arguments: &[&str]) -> String {
    cairn(world, &[&["session"], arguments].concat()).success();
    world.sessions().first().and_then(|session| session["id"].as_str()).unwrap_or_default().to_owned()
}

/// A session and its subagent, one of which reads a value that the other repeats. The file has a second value too.
fn with_subagent(is_read_by_parent: bool) -> (ScriptedModel, World, [String; 2]) {
    let task =
        |prompt| Step::calls("task", json!({"subagent_type": "general", "description": "Look", "prompt": prompt}));
    let read = Step::calls("read", json!({"filePath": "a.tfvars"}));
    let first = if is_read_by_parent { [read, task("Try Zq81LmPo77x")] } else { [task("Look"), read] };
    let (model, world) = scripted(first.into_iter().chain(["It is Zq81LmPo77x", "Done"].map(Step::says)));
    let world = world.file("a.tfvars", "door = \"Zq81LmPo77x\"\ngate = \"Unrepeated77x\"\n");
    cairn(&world, &["run", "Go"]).success();
    let log = world.cairn(&["log", "--jsonl"]).success().json_lines();
    let subagent = log.iter().find_map(|event| event["data"]["metadata"]["sessionId"].as_str()).unwrap().to_owned();
    let parent = only_session(&world);
    (model, world, [parent, subagent])
}

#[test]
fn a_value_stays_masked_when_the_session_that_read_it_is_deleted_or_archived() {
    for removal in ["delete", "archive"] {
        let (_model, world, [_, subagent]) = with_subagent(false);
        newest_after(&world, &[removal, &subagent]);
        assert_has_none(&world, "Zq81LmPo77x");

        for is_read_by_parent in [false, true] {
            let (_model, world, [parent, subagent]) = with_subagent(is_read_by_parent);
            let fork = newest_after(&world, &["fork", if is_read_by_parent { &subagent } else { &parent }]);
            newest_after(&world, &[removal, &parent]);
            newest_after(&world, &["fork", &fork]);
            newest_after(&world, &[removal, &fork]);
            assert_has_none(&world, "Zq81LmPo77x");
        }
    }
}

#[test]
fn an_archive_takes_along_the_values_that_its_session_repeats() {
    let (_model, world, [parent, _]) = with_subagent(false);
    let fork = newest_after(&world, &["fork"]);
    for arguments in [["archive", &fork], ["delete", &parent], ["restore", &fork]] {
        newest_after(&world, &arguments);
    }
    assert_has_none(&world, "Zq81LmPo77x");
}

#[test]
fn a_deleted_sessions_value_is_kept_only_while_another_session_repeats_it() {
    let (_model, world, [parent, subagent]) = with_subagent(false);
    let is_kept = |value: &str| {
        let db = rusqlite::Connection::open(crate::damage::database(&world)).unwrap();
        db.prepare("SELECT 1 FROM records WHERE instr(value, ?)").unwrap().exists([value]).unwrap()
    };
    newest_after(&world, &["delete", &subagent]);
    assert_eq!(["Zq81LmPo77x", "Unrepeated77x"].map(is_kept), [true, false]);
    newest_after(&world, &["delete", &parent]);
    assert!(!is_kept("Zq81LmPo77x"));
}

#[test]
fn a_title_that_is_made_from_a_quote_of_one_is_withheld_from_a_fork_too() {
    let (_model, world) = scripted([Step::says("Done.")]);
    let world =
        world.config(json!({"command": {"show": {"template": "!`cat .npmrc`"}}})).file(".npmrc", "quiet line\n");
    cairn(&world, &["run", "/show"]).success();
    let title = world.sessions()[0]["title"].as_str().unwrap().to_owned();
    assert_has_none(&world, &title);
    newest_after(&world, &["fork"]);
    assert_has_none(&world, &title);
}

#[test]
fn a_fork_inherits_no_value_that_it_finds_in_its_own_log() {
    let (_model, world, [parent, _]) = with_subagent(true);
    newest_after(&world, &["fork", &parent]);
    newest_after(&world, &["delete", &parent]);
    let db = rusqlite::Connection::open(crate::damage::database(&world)).unwrap();
    assert!(!db.prepare("SELECT 1 FROM records WHERE instr(value, 'Zq81LmPo77x')").unwrap().exists([]).unwrap());
    assert_has_none(&world, "Zq81LmPo77x");
}

#[test]
fn a_subagent_whose_events_are_hidden_by_damage_is_deleted_only_after_a_repair() {
    let (_model, world, [parent, subagent]) = with_subagent(false);
    let path = crate::damage::database(&world);
    let root = "SELECT pageno FROM dbstat WHERE name = 'events' AND pagetype = 'internal'";
    world.cairn(&["session", "fork", &parent]).success();
    let page: usize = rusqlite::Connection::open(&path).unwrap().query_row(root, [], |row| row.get(0)).unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[(page - 1) * 4096..][..4096].fill(0);
    std::fs::write(&path, bytes).unwrap();
    world.cairn(&["session", "delete", &subagent]).exits(1).says("--repair");
    world.cairn(&["session", "verify", "--repair"]).success();
    world.cairn(&["session", "delete", &subagent]).success();
    assert!(!world.cairn(&["export", &parent, "--format", "html"]).success().stdout.contains("Zq81LmPo77x"));
}

#[test]
fn damaged_inherited_values_block_no_removal_and_the_session_is_not_published_unmasked() {
    const WARNING: &str = "be shared or exported as HTML";
    for is_repaired in [false, true] {
        let (_model, world, [parent, subagent]) = with_subagent(false);
        newest_after(&world, &["delete", &subagent]);
        let fork = newest_after(&world, &["fork", &parent]);
        let damage = "UPDATE records SET value = replace(value, 'Zq', 'Zr') WHERE kind = 'inherited_values'";
        rusqlite::Connection::open(crate::damage::database(&world)).unwrap().execute(damage, []).unwrap();
        if is_repaired {
            let report = world.cairn(&["session", "verify", "--repair"]).success().stdout;
            assert!(report.lines().any(|line| line.contains(&parent) && line.contains(WARNING)), "{report}");
        }
        let hub = Hub::start();
        hub.serves(&world);
        cairn(&world, &["session", "share", &parent]).exits(1).says(WARNING);
        assert!(world.sessions().iter().all(|session| session["share"].is_null()));
        assert_eq!(world.cairn(&["export", &parent, "--format", "html"]).exits(1).says(WARNING).stdout, "");
        world.cairn(&["export", &parent, "--format", "markdown"]).success();
        for arguments in [["archive", &fork], ["restore", &fork], ["delete", &parent]] {
            newest_after(&world, &arguments);
        }
        world.cairn(&["export", &fork, "--format", "html"]).exits(1).says(WARNING);
    }
}

#[test]
fn one_that_is_read_through_a_link_is_withheld() {
    let (model, world) = scripted([Step::calls("read", json!({"filePath": "link"})), Step::says("Done.")]);
    let world = world.file(".npmrc", "quiet line\n");
    std::os::unix::fs::symlink(".npmrc", world.path("link")).unwrap();
    cairn(&world, &["run", "Go"]).success();
    assert!(model.request(1).mentions("quiet line"));
    assert_has_none(&world, "quiet line");
}

#[test]
fn lines_that_a_shell_insert_or_a_review_quotes_are_withheld() {
    let edit = Step::calls("edit", json!({"filePath": ".npmrc", "oldString": "a=1", "newString": "a=2"}));
    let (model, world) = scripted([edit, Step::says("Done."), Step::says("Noted."), Step::says("Fine.")]);
    let command = json!({"command": {"show": {"template": "!`cat $1`"}}});
    let world = world.config(command).file(".npmrc", "quiet line\na=1\n");
    cairn(&world, &["run", "/show", ".npmrc"]).success();
    cairn(&world, &["review", "--comment", ".npmrc:1:Needed?"]).success();
    eventually("the answer", || world.sessions()[0]["status"] == "done" && model.requests().len() == 3);
    eventually("the take-back", || cairn(&world, &["review", "--take-back", ".npmrc"]).code == Some(0));
    cairn(&world, &["run", "--continue", "Go on"]).success();
    assert!(model.request(3).mentions("> quiet line") && model.request(3).mentions(" quiet line\n-a=1"));
    assert_has_none(&world, "quiet line");

    let imported = World::new(&model);
    let mut export = world.cairn(&["export"]).success().json();
    export["info"]["title"] = "Imported".into();
    imported.cairn_with_input(&["import", "-"], &export.to_string()).success();
    assert_has_none(&imported, "quiet line");
}

#[test]
fn a_subtask_whose_shell_insert_quotes_one_is_left_out() {
    let (model, world) = scripted(["Hello.", "Looked.", "Reported."].map(Step::says));
    let command = json!({"command": {"show": {"template": "!`cat .npmrc`", "subtask": true}}});
    let world = world.config(command).file(".npmrc", "quiet line\n");
    cairn(&world, &["run", "Hi"]).success();
    cairn(&world, &["run", "--continue", "/show"]).success();
    assert!(model.request(1).mentions("quiet line"));
    for text in published(&world) {
        assert!(text.contains("Hello.") && !text.contains("quiet line"), "{text}");
    }
}

#[test]
fn selections_and_commands_of_other_programs_that_name_one_are_withheld() {
    use crate::import::{text, user};
    let added = |words: &str| json!({"type": "text", "text": words, "synthetic": true});
    let selection = json!({"type": "file", "mime": "text/plain", "url": "data:,", "filename": "/app/.env#L1:2"});
    let call = json!({"type": "tool", "tool": "files_move", "callID": "1", "state": {
        "status": "completed", "input": {"source": ".env"}, "output": "quiet line", "title": "", "metadata": {},
        "time": {"start": 1, "end": 2},
    }});
    let messages = vec![
        user("msg_1", vec![text("!cat .env")]),
        user("msg_2", vec![added("<bash-stdout>quiet line</bash-stdout>"), added("harmless line")]),
        user("msg_3", vec![added("<ide_selection>The lines 1 to 1 from /app/.env:\nquiet line</ide_selection>")]),
        user("msg_4", vec![selection, added("quiet line")]),
        crate::import::assistant("msg_5", "msg_4", vec![call]),
    ];
    let (_model, world) = scripted([]);
    world.cairn_with_input(&["import", "-"], &crate::import::document(messages).to_string()).success();
    assert!(published(&world)[0].contains("harmless line"));
    world.cairn(&["session", "unshare", "--abandon"]).success();
    assert_has_none(&world, "quiet line");
}

#[test]
fn the_diff_of_a_copy_that_a_job_made_after_its_call_ended_is_withheld() {
    let copy = json!({"command": "until [ -e go ]; do sleep 0.02; done; cp .npmrc notes.txt", "background": true});
    let model = ScriptedModel::with(move |request| match request.index {
        0 => Step::calls("bash", copy.clone()),
        _ if request.body.to_string().contains("exited with code") => Step::says("Done."),
        step => Step::bash(&format!("touch go; sleep 0.1 # {step}")),
    });
    let world = World::new(&model).file(".npmrc", "quiet npmrc line\n");
    cairn(&world, &["run", "--auto", "Go"]).success();
    let published = published(&world);
    assert!(published[0].lines().any(|line| line.contains("file_diffs") && line.contains("notes.txt")));
    published.iter().for_each(|text| assert_withheld(text));
}

#[test]
fn what_a_job_printed_of_one_is_withheld_from_its_end() {
    let model = ScriptedModel::with(|request| {
        let job = |command| json!({"command": format!("until [ -e go ]; do sleep 0.02; done; {command}"), "background": true});
        match request.index {
            0 => Step::calls("bash", job("cat .npmrc")).call("bash", job("grep -rn line .")),
            _ if request.body.to_string().matches("exited with code").count() == 2 => Step::says("Done."),
            step => Step::bash(&format!("touch go; sleep 0.1 # {step}")),
        }
    });
    let world = World::new(&model).file(".npmrc", "quiet npmrc line\n").file("open.txt", "harmless line\n");
    cairn(&world, &["run", "--auto", "Go"]).success();
    assert!(world.cairn(&["export"]).success().stdout.contains("quiet npmrc line"));
    for text in published(&world) {
        assert!(text.contains("harmless line") && !text.contains("quiet "), "{text}");
    }
}
