use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use cairn_client::{Client, Http};
use reqwest::Method;

use super::*;
use crate::support::http_client;

#[test]
fn a_worktree_is_ready_to_run_and_nothing_in_it_leads_back_to_the_project() {
    let (_model, world) = world_with(&[("app.py", "committed\n"), (".gitignore", ".env\nnode_modules\n.venv\n")]);
    let world = world.with_git().file("app.py", "edited\n").file("staged", "s\n").file(".env", "KEY=1\n");
    let project = world.project().display().to_string();
    world.git(&["add", "staged"]);
    world.write("node_modules/a/index.js", "a\n");
    world.write(".venv/pyvenv.cfg", "home = /usr/bin\n");
    world.write(".venv/bin/tool", format!("#!/bin/sh\necho ran > {project}/.venv/ran\n"));
    world.write(".venv/lib/site-packages/app.pth", format!("{project}\n{project}2/other\n"));
    fs::set_permissions(world.path(".venv/bin/tool"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::hard_link(world.path("app.py"), world.path("hard")).unwrap();
    symlink(world.path(".env"), world.path("absolute")).unwrap();
    symlink("../project/.env", world.path("relative")).unwrap();
    let status = world.git(&["status", "--short"]);

    let changes =
        "echo x >> app.py; echo x >> hard; echo x >> absolute; echo x >> relative; echo x >> node_modules/a/index.js";
    world.turn(
        &["--worktree=try"],
        &[
            "git status --short > ../status",
            changes,
            ".venv/bin/tool",
            "git commit -qam Work --author 'T <t@example.com>'",
        ],
    );

    let copy = world.worktree("try");
    assert_eq!(world.read(copy.join("../status")).trim_end(), status.trim_end());
    assert_eq!([world.read(copy.join("app.py")), world.read(copy.join(".env"))], ["edited\nx\n", "KEY=1\nx\nx\n"]);
    assert_eq!(
        world.read(copy.join(".venv/lib/site-packages/app.pth")),
        format!("{}\n{project}2/other\n", copy.display())
    );
    assert!(copy.join(".venv/ran").exists() && !world.path(".venv/ran").exists());
    let originals = ["app.py", "hard", ".env", "node_modules/a/index.js"].map(|name| world.read(name));
    assert_eq!(originals, ["edited\n", "edited\n", "KEY=1\n", "a\n"]);
    assert_eq!(world.git(&["status", "--short"]), status);
    assert!(world.git(&["worktree", "list"]).contains("[cairn/try]"));
}

#[test]
fn a_worktree_with_unmerged_work_is_removed_only_by_force() {
    for has_git in [true, false] {
        let (_model, world) = world_with(&[("a", "a\n")]);
        let world = if has_git { world.with_git() } else { world };
        world.turn(&["--worktree=one"], &["echo one > a"]);
        world.turn(&["--worktree=two"], &["echo two > b"]);
        world.cairn(&["run", "--worktree=two", "Again"]).exits(1).says("already a worktree named two");
        world.cairn(&["run", "--worktree=../up", "Again"]).exits(1).says("cannot be the name");
        let copies = ["one", "two"].map(|name| world.worktree(name));
        world.write(copies[0].join("by-hand"), "mine\n");
        assert_eq!(world.json(&["worktree", "list"])[0]["unmerged"], json!(["a", "by-hand"]));

        world.cairn(&["worktree", "remove", "one"]).exits(1).says("a, by-hand");
        world.cairn(&["merge", "one"]).success();
        world.cairn(&["worktree", "remove", "one"]).success();
        world.cairn(&["worktree", "remove", "--force", "two"]).success();
        assert!(copies.iter().all(|copy| !copy.exists()));
        assert_eq!((world.json(&["worktree", "list"]), world.read("by-hand")), (json!([]), "mine\n".into()));
        if has_git {
            assert_eq!(world.git(&["branch", "--format=%(refname:short)"]).trim(), "main");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_call_in_a_worktree_can_change_the_original_by_its_path() {
    let path = std::sync::Arc::new(std::sync::OnceLock::<String>::new());
    let original = path.clone();
    let model = ScriptedModel::with(move |request| match (request.results().len(), original.get().unwrap()) {
        (0, file) => Step::calls("write", json!({ "filePath": file, "content": "changed" })),
        (1, file) => {
            Step::calls("bash", json!({ "command": format!("echo changed > {file}; rm {file}"), "allow": [file] }))
        }
        _ => Step::says("Done"),
    });
    let world = World::new(&model).file("f", "original\n").with_git();
    path.set(world.path("f").display().to_string()).unwrap();
    world.cairn(&["run", "--auto", "--worktree", "Go"]).success();
    assert_eq!(world.read("f"), "original\n");
    assert!(model.request(2).results().iter().all(|result| result.output.contains("in the original project")));
}

#[cfg(target_os = "linux")]
#[test]
fn a_worktree_leaves_the_settings_and_the_stash_of_the_repository_alone() {
    let (_model, world) = world_with(&[("f", "f\n")]);
    let world = world.with_git().file("f", "stashed\n");
    world.git(&["stash", "-q"]);
    let config = world.read(".git/config");
    let commit = "echo x > f; git -c user.name=T -c user.email=t@example.com commit -qam Work";
    world.turn(
        &["--worktree=w"],
        &["git config user.email other@example.com", "git stash drop; git stash clear", commit],
    );
    assert_eq!((world.read(".git/config"), world.git(&["stash", "list"]).lines().count()), (config, 1));
    assert_eq!(world.git(&["log", "-1", "--format=%s", "cairn/w"]).trim(), "Work");
}

#[test]
fn commits_that_only_a_worktree_has_keep_it_from_being_removed() {
    let (_model, world) = world_with(&[(".gitignore", "nested\n")]);
    let world = world.with_git().file("nested/f", "f\n");
    for arguments in [&["init", "-q"][..], &["add", "f"], &["commit", "-qm", "Start"]] {
        world.git(&[&["-C", "nested"], arguments].concat());
    }
    let commit = "git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m Own";
    // With the same message, two commits made in the same second would be one commit.
    world.turn(&["--worktree=none"], &[&format!("{commit}Branch")]);
    world.turn(&["--worktree=detached"], &[&format!("git switch -q --detach; {commit}")]);
    world.turn(&["--worktree=inner"], &[&format!("cd nested; git switch -qc own; {commit}; git switch -q -")]);
    world.cairn(&["worktree", "remove", "none"]).success().says("still on the branch cairn/none");
    world.cairn(&["worktree", "remove", "detached"]).exits(1).says("lacks: .git");
    world.cairn(&["worktree", "remove", "inner"]).exits(1).says("lacks: nested/.git");
}

#[test]
fn a_worktree_has_the_trust_of_its_project() {
    let (_model, world) = world_with(&[]);
    let untrusted =
        |arguments: &[&str]| crate::support::Running::start(world.program(arguments).env_remove("CAIRN_TRUST")).wait();
    untrusted(&["run", "--worktree", "Hi"]).exits(1).says("trust");
    assert_eq!(world.json(&["worktree", "list"]), json!([]));
    untrusted(&["trust"]).success();
    untrusted(&["run", "--worktree", "Hi"]).success();
}

#[test]
fn a_fork_gets_the_files_of_its_turn_or_is_told_that_they_are_newer() {
    let (model, world) = world_with(&[("f", "0\n")]);
    let world = world.with_git();
    let id = world.turn(&[], &["echo 1 > f"]);
    world.turn(&["-c"], &["echo 2a > f; mkdir d; echo x > d/x", "echo 2b > f"]);
    world.turn(&["-c"], &["echo 3 > f; rm -r d"]);
    let fork = |after: &str| world.json(&["session", "fork", &id, "--after", after, "--worktree"]);
    let files = |fork: &Value| {
        ["f", "d/x"].map(|name| fs::read_to_string(Path::new(&text(&fork["directory"])).join(name)).ok())
    };

    assert_eq!(files(&fork("1")), [Some("1\n".into()), None]);
    let second = fork("2");
    assert_eq!(files(&second), [Some("2b\n".into()), Some("x\n".into())]);
    let first_step = text(&world.cairn(&["export", &id]).json()["messages"][4]["info"]["id"]);
    assert_eq!(files(&fork(&first_step)), [Some("2a\n".into()), Some("x\n".into())]);

    let log = world.cairn(&["log", &id]).success().stdout;
    let call =
        log.lines().find(|line| line.contains("bash echo 2a")).unwrap().split(' ').find(|it| it.starts_with('#'));
    assert_eq!(files(&fork(call.unwrap()))[0].as_deref(), Some("2a\n"));

    let forked = text(&second["id"]);
    world.turn(&["-s", &forked], &["echo other >> f"]);
    assert_eq!((files(&second)[0].as_deref(), world.read("f").as_str()), (Some("2b\nother\n"), "3\n"));
    assert!(!model.requests().last().unwrap().mentions("echo 3"));
    world.cairn(&["undo", &forked, "2"]).success();
    assert_eq!((files(&second), world.read("f")), ([Some("1\n".into()), None], "3\n".into()));

    let in_place = world.cairn(&["session", "fork", &id, "--after", "1"]).success().says("The files are newer");
    world.turn(&["-s", in_place.stdout.trim()], &[]);
    assert!(model.requests().last().unwrap().mentions("files have been changed since"));
    assert!(world.json(&["session", "fork", &id]).get("notice").is_none());
}

#[tokio::test]
async fn opencodes_routes_create_list_reset_and_remove_a_worktree() {
    let (_model, world) = world_with(&[("a", "a\n")]);
    let world = world.with_git();
    let server = world.start(&["serve", "--port", "0"]);
    let (address, http) = (server.address(), http_client(&world));
    let call = async |method: Method, path: &str, body: Value| {
        let request = http.request(method, format!("{address}/experimental/worktree{path}"));
        let response = request.header("content-type", "application/json").body(body.to_string()).send().await.unwrap();
        (response.status().as_u16(), serde_json::from_slice::<Value>(&response.bytes().await.unwrap()).unwrap())
    };
    let (_, made) = call(Method::POST, "", json!({ "name": "api" })).await;
    assert_eq!((&made["name"], &made["branch"]), (&json!("api"), &json!("cairn/api")));
    let (directory, chosen) = (PathBuf::from(text(&made["directory"])), json!({ "directory": made["directory"] }));
    assert_eq!(call(Method::GET, "", json!({})).await.1, json!([made["directory"]]));

    world.write(directory.join("a"), "changed\n");
    assert_eq!(call(Method::DELETE, "", chosen.clone()).await.0, 400);
    assert_eq!(
        call(Method::POST, "/reset", json!({ "directory": directory, "force": true })).await,
        (200, json!(true))
    );
    assert_eq!(world.read(directory.join("a")), "a\n");
    assert_eq!(call(Method::DELETE, "", chosen).await, (200, json!(true)));
    assert!(Client::new(Http::new(&address).unwrap()).worktrees().await.unwrap().is_empty());
}

/// Runs Cairn in another folder than the world's project.
fn cairn_in(world: &World, folder: &std::path::Path, arguments: &[&str]) -> Ended {
    crate::support::Running::start(world.program(arguments).current_dir(folder)).wait()
}

#[test]
fn another_projects_worktree_is_not_removed_by_its_name() {
    let (_model, world) = world_with(&[("a", "1\n")]);
    world.turn(&["--worktree=w"], &["echo 2 > a"]);
    let (project, other) = (world.path("a").parent().unwrap().to_owned(), world.home().join("other"));
    std::fs::create_dir(&other).unwrap();
    for command in [&["worktree", "remove", "--force", "w"][..], &["run", "--worktree=w", "Go"]] {
        cairn_in(&world, &other, command).exits(1).says(&format!("another project, at {}", project.display()));
    }
    assert_eq!(world.read(world.worktree("w").join("a")), "2\n");
}

#[test]
fn worktrees_and_races_follow_a_project_that_is_moved() {
    let (_model, world) = world_with(&[("a", "1\n")]);
    let world = world.with_git();
    world.turn(&["--worktree=w"], &["echo 2 > a"]);
    world.cairn(&["race", "-n", "1", "Try"]).success();
    let (copy, moved) = (world.worktree("w"), world.home().join("elsewhere"));
    std::fs::rename(world.path("a").parent().unwrap(), &moved).unwrap();

    cairn_in(&world, &moved, &["merge", "w"]).success();
    assert_eq!(std::fs::read_to_string(moved.join("a")).unwrap(), "2\n");
    assert!(std::fs::read_to_string(copy.join(".git")).unwrap().contains("/elsewhere/.git/"));
    assert!(cairn_in(&world, &moved, &["race", "--list"]).success().stdout.contains("Try"));
    cairn_in(&world, &moved, &["worktree", "remove", "w"]).success();
    assert!(!copy.exists() && !moved.join(".git/refs/heads/cairn/w").exists());
}

#[test]
fn a_prompt_that_is_refused_leaves_no_worktree() {
    let (_model, world) = world_with(&[("a", "1\n")]);
    let world = world.with_git();
    for flag in ["--model=scripted/unknown", "--agent=unknown"] {
        world.cairn(&["run", "--worktree=w", flag, "Go"]).exits(1).says("unknown");
    }
    assert_eq!(
        (world.json(&["worktree", "list"]), world.git(&["branch", "--list", "cairn/*"])),
        (json!([]), "".into())
    );
}

#[test]
fn a_rule_for_an_absolute_path_in_the_project_holds_there_and_in_a_worktree() {
    let read = |name: &str| Step::calls("read", json!({ "filePath": name }));
    let turn = || [read("own/a"), read("claude/a"), read("deep/a.secret"), read("open"), Step::says("Done")];
    let (model, world) = crate::support::scripted(turn().into_iter().chain(turn()));
    let project = world.path("a").parent().unwrap().to_owned();
    let (own, above) = (project.join("own/*"), project.parent().unwrap().join("*.secret"));
    let rules = json!({ "read": { own.to_str().unwrap(): "deny", above.to_str().unwrap(): "deny" } });
    let world = world.config(json!({ "permission": rules })).file("open", "harmless");
    let world = ["own/a", "claude/a", "deep/a.secret"].iter().fold(world, |world, name| world.file(name, "hunter2"));
    let settings = json!({ "permissions": { "deny": [format!("Read(/{}/claude/**)", project.display())] } });
    world.write(world.home().join(".claude/settings.json"), settings.to_string());
    for flags in [&[][..], &["--worktree"]] {
        world.cairn(&[&["run", "Go"], flags].concat()).success();
        let last = model.requests().pop().unwrap();
        assert!(last.mentions("harmless") && !last.mentions("hunter2"), "{flags:?}");
    }
}

#[test]
fn an_mcp_server_that_is_given_the_projects_folder_gets_the_copy() {
    let (_model, world) = world_with(&[("a", "1\n")]);
    let project = world.path("a").parent().unwrap().to_owned();
    let script = r#"touch by-cwd "$0/by-argument" "${1#*=}/by-flag" "$DIR/by-variable""#;
    let command = json!(["sh", "-c", script, project, format!("--root={}", project.display())]);
    let server = json!({ "type": "local", "command": command, "cwd": project, "environment": { "DIR": project } });
    let world = world.config(json!({ "mcp": { "files": server } }));
    world.turn(&["--worktree=w"], &[]);
    for name in ["by-cwd", "by-argument", "by-flag", "by-variable"] {
        assert!(world.worktree("w").join(name).exists() && !world.path(name).exists(), "{name}");
    }
}

#[test]
fn sharing_that_the_project_has_disabled_since_is_disabled_in_its_worktree() {
    let (_model, world) = world_with(&[]);
    let id = world.turn(&["--worktree"], &[]);
    world.write("cairn.json", r#"{"share": "disabled"}"#);
    world.cairn(&["session", "share", &id]).exits(1).says("disabled");
}
