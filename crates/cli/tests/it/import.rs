use std::io::Read;

use cairn_testkit::{Role, Step, World};
use serde_json::{Value, json};

use crate::export::worked;
use crate::support::{Cairn, scripted};

pub(crate) fn text(words: &str) -> Value {
    json!({"type": "text", "text": words})
}

fn message(mut info: Value, mut parts: Vec<Value>) -> Value {
    info["sessionID"] = "ses_a".into();
    for (index, part) in parts.iter_mut().enumerate() {
        part["id"] = format!("prt_{}_{index}", info["id"].as_str().unwrap()).into();
        (part["sessionID"], part["messageID"]) = ("ses_a".into(), info["id"].clone());
    }
    json!({"info": info, "parts": parts})
}

pub(crate) fn user(id: &str, parts: Vec<Value>) -> Value {
    let model = json!({"providerID": "scripted", "modelID": "m"});
    message(json!({"id": id, "role": "user", "time": {"created": 2000}, "agent": "build", "model": model}), parts)
}

pub(crate) fn assistant(id: &str, parent: &str, parts: Vec<Value>) -> Value {
    let info = json!({
        "id": id, "role": "assistant", "parentID": parent, "time": {"created": 2000, "completed": 3000},
        "providerID": "scripted", "modelID": "m", "agent": "build", "cost": 0.5, "finish": "stop",
    });
    message(info, parts)
}

pub(crate) fn document(messages: Vec<Value>) -> Value {
    let info = json!({
        "id": "ses_a", "slug": "a", "projectID": "elsewhere", "directory": "/elsewhere", "title": "Visitor",
        "version": "1", "time": {"created": 1000, "updated": 5000}, "novelty": [1],
    });
    json!({"info": info, "messages": messages})
}

fn exchange() -> Vec<Value> {
    vec![user("msg_1", vec![text("Question")]), assistant("msg_2", "msg_1", vec![text("Answer")])]
}

fn import(world: &World, content: impl AsRef<[u8]>) -> crate::support::Ended {
    world.write("in.json", content);
    world.cairn(&["import", "in.json"])
}

fn exported(world: &World) -> Value {
    world.cairn(&["export", "ses_a"]).success().json()
}

#[test]
fn an_export_comes_back_as_it_was_and_goes_on_in_true_order() {
    let (model, world) = scripted([Step::says("Welcome")]);
    let todos = json!([{"content": "Pack", "status": "pending", "priority": "low"}]);
    let written = json!({"status": "completed", "input": {"todos": todos}, "output": "ok", "time": {"start": 1}});
    let running = json!({"status": "running", "input": {"command": "sleep 9"}, "time": {"start": 1}});
    let mut answer = assistant(
        "msg_ffb",
        "msg_ffa",
        vec![
            json!({"type": "hologram", "depth": 3}),
            json!({"type": "tool", "tool": "todowrite", "callID": "one", "state": written}),
            json!({"type": "tool", "tool": "bash", "callID": "two", "state": running}),
        ],
    );
    answer["info"]["tokens"] = json!({"input": 5, "output": -1});
    let late = assistant("msg_00a", "msg_ffa", vec![text("After the wrap")]);
    let sent = document(vec![user("msg_ffa", vec![text("Before the wrap")]), answer, late]);
    assert_eq!(import(&world, sent.to_string()).success().stdout, "Imported session: ses_a\n");

    let back = exported(&world);
    assert_eq!((&back["messages"], &back["todos"]), (&sent["messages"], &todos));
    assert_eq!(back["info"]["directory"], world.project().to_str().unwrap());
    assert_eq!((&back["info"]["time"], &back["info"]["novelty"]), (&sent["info"]["time"], &json!([1])));
    assert!(world.cairn(&["replay", "ses_a"]).success().stdout.contains("sleep 9"));

    world.cairn(&["run", "--continue", "Go on"]).success();
    let request = model.request(0);
    assert!(request.texts(Role::User)[0].contains("Before the wrap") && request.prompt().contains("Go on"));
    assert!(request.mentions("After the wrap") && request.results()[1].output.contains("interrupted"));
    world.cairn(&["session", "verify"]).success();
}

#[test]
fn a_prompt_that_was_still_queued_in_an_export_is_not_sent_to_the_model() {
    let (model, world) = scripted([Step::says("Welcome")]);
    let mut queued = user("msg_3", vec![text("Never delivered")]);
    queued["info"]["queued"] = true.into();
    import(&world, document([exchange(), vec![queued]].concat()).to_string()).success();
    world.cairn(&["run", "--continue", "Go on"]).success();
    assert!(model.request(0).mentions("Question") && !model.request(0).mentions("Never delivered"));
    assert!(exported(&world).to_string().contains("Never delivered"));
}

#[test]
fn the_model_is_sent_the_last_whole_summary_and_its_tail() {
    let (model, world) = scripted([Step::says("Welcome")]);
    let summary = |id, parent, words| {
        let mut summary = assistant(id, parent, vec![text(words)]);
        summary["info"]["summary"] = true.into();
        summary
    };
    let mut failed = summary("msg_8", "msg_7", "Half a gist");
    failed["info"]["error"] = json!({"name": "MessageAbortedError", "data": {"message": "stopped"}});
    let later = vec![
        user("msg_3", vec![text("Tail")]),
        assistant("msg_4", "msg_3", vec![text("Reply")]),
        user("msg_5", vec![json!({"type": "compaction", "auto": true, "tail_start_id": "msg_3"})]),
        summary("msg_6", "msg_5", "The gist"),
        user("msg_7", vec![json!({"type": "compaction", "auto": false})]),
        failed,
    ];
    import(&world, document([exchange(), later].concat()).to_string()).success();
    world.cairn(&["run", "--continue", "Go on"]).success();
    let seen = ["Question", "The gist", "Tail", "Reply", "Half a gist"].map(|words| model.request(0).mentions(words));
    assert_eq!(seen, [false, true, true, true, false]);
}

#[test]
fn a_bom_crlf_and_half_a_surrogate_pair_are_no_obstacle() {
    let world = World::empty();
    let saved = format!("\u{feff}{:#}\n", document(exchange())).replace('\n', "\r\n").replace("Answer", r"Cut \ud83d");
    import(&world, saved).success();
    assert_eq!(exported(&world)["messages"][1]["parts"][0]["text"], "Cut \u{fffd}");
}

#[test]
fn a_fault_is_named_and_nothing_is_stored() {
    let world = World::empty();
    let with = |pointer: &str, value: Value| {
        let mut sent = document(exchange());
        sent["children"] = json!([document(exchange())]);
        sent["children"][0]["info"]["id"] = "ses_b".into();
        *sent.pointer_mut(pointer).unwrap() = value;
        sent.to_string().into_bytes()
    };
    let cases = [
        (with("/children/0/messages/1/parts/0/type", Value::Null), "children[0].messages[1].parts[0].type is missing"),
        (with("/messages/1/info/time/created", json!(-1)), "messages[1].info.time.created is not a time"),
        (with("/messages/1/info/id", json!("msg_1")), "msg_1 is there twice"),
        (with("/children/0/info/id", json!("ses_a")), "ses_a is there twice"),
        (with("/info/id", json!("ses_../x")), "info.id is wrong"),
        (with("/messages", json!({})), "messages is not a list"),
        (b"{\n\"info\": {\n".to_vec(), "at line 3"),
        (b"{\"seq\":1,\"id\"".to_vec(), "no whole event"),
        (b"\xff\xfe{\0}\0".to_vec(), "UTF-16"),
        (b"[".repeat(1000), "it is not a JSON object"),
        (format!("{{\"messages\": [{}{}]}}", "[".repeat(1000), "]".repeat(1000)).into(), "levels deep"),
        (Vec::new(), "it is empty"),
    ];
    for (content, fault) in cases {
        import(&world, content).exits(1).says("Cannot import in.json").says(fault);
    }
    assert!(world.sessions().is_empty());
}

#[test]
fn a_second_import_adds_only_what_is_new_and_overwrites_nothing() {
    let (_model, world) = scripted([Step::says("Made here")]);
    let with = |more: &[&str]| {
        let more = more.iter().map(|id| user(id, vec![text("More")])).collect();
        document([exchange(), more].concat()).to_string()
    };
    import(&world, with(&[])).success();
    import(&world, with(&["msg_3"])).success().says("its newer events were added");
    let grown = exported(&world);
    assert_eq!((grown["messages"].as_array().unwrap().len(), &grown["info"]["cost"]), (3, &json!(0.5)));
    import(&world, with(&["msg_3"])).success().says("holds nothing new");
    import(&world, with(&[])).success().says("holds nothing new");
    import(&world, with(&["msg_4"])).exits(1).says("gone on differently");
    assert_eq!(exported(&world), grown);

    world.cairn(&["run", "--continue", "Go on"]).success();
    import(&world, with(&["msg_3", "msg_4"])).exits(1).says("gone on differently");
}

#[test]
fn a_file_whose_messages_have_the_same_ids_and_other_content_is_refused() {
    let (_model, world, id) = worked();
    let [whole, sanitized] = [&["export"][..], &["export", "--sanitize"]].map(|it| world.cairn(it).success().stdout);
    import(&world, &whole).success().says("holds nothing new");
    import(&world, &sanitized).exits(1).says("has other content");

    world.cairn(&["session", "delete", &id]).success();
    import(&world, &sanitized).success();
    import(&world, &sanitized).success().says("holds nothing new");
    import(&world, &whole).exits(1).says("has other content").says("cairn session delete");

    let with_output = |output: &str, time: Value| {
        let state = json!({"status": "completed", "input": {"command": "ls"}, "output": output, "time": time});
        let call = json!({"type": "tool", "tool": "bash", "callID": "one", "state": state});
        document(vec![user("msg_1", vec![text("Question")]), assistant("msg_2", "msg_1", vec![call])]).to_string()
    };
    import(&world, with_output("a", json!({"start": 1}))).success();
    import(&world, with_output("a", json!({"start": 1, "compacted": 2}))).success().says("holds nothing new");
    import(&world, with_output("b", json!({"start": 1}))).exits(1).says("msg_2 has other content");
}

#[test]
fn an_undo_stays_undone_and_a_file_grants_no_permission() {
    let (model, world) = scripted([Step::says("Welcome")]);
    let mut sent = document([exchange(), vec![user("msg_3", vec![text("Regretted")])]].concat());
    let rule = |action| json!({"permission": "bash", "pattern": "rm *", "action": action});
    sent["info"]["permission"] = json!([rule("deny"), rule("allow")]);
    sent["info"]["revert"] = json!({"messageID": "msg_3"});
    import(&world, sent.to_string()).success();
    let info = &exported(&world)["info"];
    assert_eq!((&info["permission"], &info["revert"]), (&json!([rule("deny")]), &sent["info"]["revert"]));
    world.cairn(&["run", "--continue", "Go on"]).success();
    assert!(model.request(0).mentions("Answer") && !model.request(0).mentions("Regretted"));
}

#[test]
fn a_second_import_brings_a_later_undo_or_redo_and_no_earlier_one() {
    let (_model, world) = scripted([]);
    let undone_after = |updated: u64, message: Option<&str>| {
        let mut sent = document([exchange(), vec![user("msg_3", vec![text("Regretted")])]].concat());
        sent["info"]["time"]["updated"] = updated.into();
        sent["info"]["revert"] = message.map(|id| json!({"messageID": id})).into();
        import(&world, sent.to_string()).success();
        exported(&world)["info"]["revert"]["messageID"].as_str().map(str::to_owned)
    };
    let cases = [
        (5000, None, None),
        (4000, Some("msg_3"), None),
        (6000, Some("msg_1"), Some("msg_1")),
        (5000, None, Some("msg_1")),
        (7000, Some("msg_3"), Some("msg_3")),
        (8000, None, None),
        (9000, Some("msg_3"), Some("msg_3")),
    ];
    for (updated, sent, expected) in cases {
        assert_eq!(undone_after(updated, sent).as_deref(), expected, "{updated}");
    }
    world.cairn(&["redo"]).success();
    assert_eq!(undone_after(9000, Some("msg_3")), None);
}

#[test]
fn the_counts_of_changed_lines_include_imported_turns_after_a_redo_or_a_new_turn() {
    let write = |name: &str| [Step::calls("write", json!({"filePath": name, "content": "x\ny\n"})), Step::says("Done")];
    let ((_first, home), (_second, away)) =
        (scripted(write("one").into_iter().chain(write("two"))), scripted(write("three")));
    home.cairn(&["run", "One"]).success();
    home.cairn(&["run", "--continue", "Two"]).success();
    home.cairn(&["undo"]).success();
    import(&away, home.cairn(&["export"]).success().stdout).success();
    for (command, files) in [(&["redo"][..], 2), (&["undo"], 2), (&["redo"], 2), (&["run", "--continue", "Three"], 3)] {
        away.cairn(command).success();
        let summary = &away.cairn(&["export"]).success().json()["info"]["summary"];
        assert_eq!([&summary["files"], &summary["additions"]], [files, 2 * files], "{command:?}");
    }
}

#[test]
fn an_export_with_an_undone_turn_shows_no_diff_of_it_and_can_come_back_continued() {
    let write = |name: &str| [Step::calls("write", json!({"filePath": name, "content": "x\n"})), Step::says("Done")];
    let ((_first, home), (_second, away)) =
        (scripted(write("kept").into_iter().chain(write("undone"))), scripted([Step::says("Welcome")]));
    home.cairn(&["run", "One"]).success();
    home.cairn(&["run", "--continue", "Regretted"]).success();
    home.cairn(&["undo"]).success();
    import(&away, home.cairn(&["export"]).success().stdout).success();
    let diff = away.cairn(&["diff"]).success().stdout;
    assert!(diff.contains("kept") && !diff.contains("undone"), "{diff}");

    away.cairn(&["run", "--continue", "Go on"]).success();
    import(&home, away.cairn(&["export"]).success().stdout).success();
    let shown = home.cairn(&["export"]).success().stdout;
    assert!(shown.contains("Welcome") && !shown.contains("Regretted"));
    assert!(home.cairn(&["session", "branch"]).success().stdout.contains("Regretted"));
}

#[test]
fn an_export_and_a_log_both_carry_a_family_to_another_home() {
    let (model, world, id) = worked();
    let original = world.cairn(&["export"]).success();
    for content in [original.stdout.clone(), world.cairn(&["log", "--jsonl"]).success().stdout] {
        let other = World::new(&model);
        other.cairn_with_input(&["import", "-"], &content).success();
        import(&other, format!("\u{feff}{}", content.replace('\n', "\r\n"))).success().says("holds nothing new");
        let shown = |world: &World| world.cairn(&["export", &id, "--format", "md"]).success().stdout;
        let (copy, original) = (other.cairn(&["export"]).success().json(), original.json());
        assert_eq!(copy["todos"], original["todos"]);
        assert_eq!(copy["children"][0]["info"]["parentID"], *id);
        assert_eq!(shown(&other).lines().count(), shown(&world).lines().count());
        other.cairn(&["run", "--continue", "Go on"]).success();
        assert!(model.requests().last().unwrap().mentions("SECRET report"));
        other.cairn(&["session", "verify"]).success();
    }
}

#[test]
fn a_torn_log_imports_up_to_the_tear_and_a_broken_one_not_at_all() {
    let (model, world, _) = worked();
    let log = world.cairn(&["log", "--jsonl"]).success().stdout;
    let (other, last) = (World::new(&model), log.lines().count());
    import(&other, log.replacen("{\"seq\":3,", "{\"seq\":9,", 1)).exits(1).says("line 3");
    assert!(other.sessions().is_empty());
    import(&other, &log[..log.len() - 9]).success().says(&format!("Line {last} of in.json is cut off"));
    import(&other, &log).success();
    assert_eq!(other.cairn(&["log", "--jsonl"]).success().stdout.lines().count(), last);
}

#[test]
fn a_large_export_reaches_a_slow_reader_whole() {
    let world = World::empty();
    let messages = (0..10).map(|n| user(&format!("msg_{n}"), vec![text(&"日本 ".repeat(150_000))])).collect();
    let sent = document(messages);
    import(&world, sent.to_string()).success();
    let mut child = world.program(&["export", "ses_a"]).spawn().unwrap();
    let (mut pipe, mut bytes) = (child.stdout.take().unwrap(), Vec::new());
    while (&mut pipe).take(100_000).read_to_end(&mut bytes).unwrap() > 0 {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success());
    assert!(serde_json::from_slice::<Value>(&bytes).unwrap()["messages"] == sent["messages"]);
}

#[test]
fn a_command_that_a_log_left_waiting_is_never_run() {
    let (model, world) = scripted([Step::says("Hi")]);
    world.cairn(&["run", "Hello"]).success();
    let log = world.cairn(&["log", "--jsonl"]).success().stdout;
    let mut events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let position = |events: &[Value], kind: &str| events.iter().position(|event| event["type"] == kind).unwrap();
    let (queued, delivered) = (position(&events, "prompt_queued"), position(&events, "prompt_delivered"));
    let call = json!({"tool": "bash", "arguments": json!({"command": "touch ran"}).to_string()});
    events[queued]["data"]["direct"] = json!([call]);
    for last in [queued, delivered] {
        let other = World::new(&model);
        import(&other, events[..=last].iter().map(|event| format!("{event}\n")).collect::<String>()).success();
        other.cairn(&["run", "--continue"]).says("no interrupted turn");
        assert!(!other.path("ran").exists());
    }
}

#[test]
fn undoing_an_imported_log_makes_no_file_anywhere() {
    let (model, world) = scripted([Step::bash("ln -s target link"), Step::bash("rm link"), Step::says("Done")]);
    world.cairn(&["run", "Go"]).success();
    let log = world.cairn(&["log", "--jsonl"]).success().stdout;
    let (start, removal) = log.rsplit_once(r#""path":"link","before""#).unwrap();
    for path in ["inside", "../outside", ".git/hook"] {
        let other = World::new(&model);
        import(&other, format!(r#"{start}"path":"{path}","before"{removal}"#)).success();
        other.cairn(&["session", "undo"]).success();
        assert!(!other.path(path).is_symlink(), "{path}");
    }
}

#[test]
fn undoing_an_imported_turn_leaves_the_importers_file_of_the_same_name_and_content() {
    let turn = |command| [Step::bash(command), Step::says("Done")];
    let (model, world) = scripted([turn("echo 1 > a"), turn("echo 2 > b")].into_iter().flatten());
    world.cairn(&["run", "Go"]).success();
    let other = World::new(&model).file("a", "1\n");
    import(&other, world.cairn(&["log", "--jsonl"]).success().stdout).success();
    other.cairn(&["run", "--continue", "More"]).success();
    for force in [&[][..], &["--force"]] {
        other.cairn(&[&["undo", "1"], force].concat()).success().says("imported");
        assert_eq!((other.read("a").as_str(), other.path("b").exists()), ("1\n", false));
    }
}

#[test]
fn an_imported_undo_spares_turns_that_ran_here_and_the_title_and_is_applied_once() {
    let ((_first, home), (_second, away), (_third, other)) =
        (scripted(["One", "Two"].map(Step::says)), scripted([]), scripted([]));
    home.cairn(&["run", "One"]).success();
    home.cairn(&["run", "--continue", "Two"]).success();
    let original = home.cairn(&["export"]).success().stdout;
    [&away, &other].into_iter().for_each(|world| _ = import(world, original.clone()).success());
    away.cairn(&["undo"]).success();
    let mut undone = away.cairn(&["export"]).success().json();
    undone["info"]["title"] = "Renamed there".into();
    let info = |world: &World| world.cairn(&["export"]).success().json()["info"].clone();

    import(&home, undone.to_string()).success().says("was not applied");
    assert!(info(&home)["revert"].is_null());
    import(&other, undone.to_string()).success().says("undo was applied");
    assert!(info(&other)["revert"].is_object() && info(&other)["title"] == info(&home)["title"]);

    other.cairn(&["redo"]).success();
    undone["info"]["time"]["updated"] = (info(&other)["time"]["updated"].as_u64().unwrap() + 1).into();
    import(&other, undone.to_string()).success().says("was not applied");
    assert!(info(&other)["revert"].is_null());
}

#[test]
fn imported_turns_are_read_for_their_counts_only_once() {
    let write = |name: &str| [Step::calls("write", json!({"filePath": name, "content": "x\n"})), Step::says("Done")];
    let ((_first, home), (_second, away)) =
        (scripted(write("one")), scripted(write("two").into_iter().chain(write("three"))));
    home.cairn(&["run", "One"]).success();
    import(&away, home.cairn(&["export"]).success().stdout).success();
    let imported = away.cairn(&["log", "--jsonl"]).success().json_lines().len();
    away.cairn(&["run", "--continue", "Two"]).success();
    // A count that read the imported messages again would no longer find them.
    let db = rusqlite::Connection::open(crate::damage::database(&away)).unwrap();
    db.execute("DELETE FROM messages WHERE seq <= ?", [imported]).unwrap();
    away.cairn(&["run", "--continue", "Three"]).success();
    assert_eq!(away.cairn(&["export"]).success().json()["info"]["summary"]["files"], 3);
}

#[test]
fn a_log_that_undoes_turns_which_changed_files_here_is_refused() {
    let ((_first, home), (_second, away)) = (scripted([Step::bash("echo x > a"), Step::says("Done")]), scripted([]));
    home.cairn(&["run", "One"]).success();
    import(&away, home.cairn(&["log", "--jsonl"]).success().stdout).success();
    away.cairn(&["undo", "--only", "conversation"]).success();
    import(&home, away.cairn(&["log", "--jsonl"]).success().stdout).exits(1).says("changed files here");
    away.cairn(&["redo"]).success();
    import(&home, away.cairn(&["log", "--jsonl"]).success().stdout).success();
}
