//! The sandbox under default settings, through `cairn run`. These need a system that has a sandbox.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use cairn_testkit::{Role, ScriptedModel, Step, World};
use serde_json::{Value, json};

use crate::support::Cairn;

const KEY: &str = "made-up-key-0123456789";

struct Agent {
    model: ScriptedModel,
    world: World,
}

#[derive(Debug)]
struct Ran {
    /// What the model was told, unless a refused permission ended the task.
    result: String,
    /// What the user was told.
    stderr: String,
    has_worked: bool,
    code: Option<i32>,
}

impl Agent {
    /// Its model makes the call that the prompt spells out.
    fn new(change: impl FnOnce(World) -> World) -> Self {
        let model = ScriptedModel::with(|request| {
            let prompt = request.texts(Role::User).join("\n");
            match (
                prompt.lines().find_map(|line| serde_json::from_str::<(String, Value)>(line).ok()),
                request.results(),
            ) {
                (Some((tool, arguments)), []) => Step::calls(&tool, arguments),
                _ => Step::says("Done."),
            }
        });
        let world = change(World::new(&model).file("a.txt", "one\n")).with_git();
        world.git(&["config", "user.name", "Test"]);
        world.git(&["config", "user.email", "test@example.com"]);
        Self { model, world }
    }

    fn in_home(&self, path: &str, content: &str) -> PathBuf {
        let path = self.world.home().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn call(&self, flags: &[&str], tool: &str, arguments: Value) -> Ran {
        let prompt = format!("Call:\n{}\n", json!([tool, arguments]));
        let ended = self.world.cairn_with_input(&[&["run", "--title", "Test"], flags].concat(), &prompt);
        let requests = self.model.requests();
        let result = requests.last().unwrap().results().first().map(|it| it.output.clone()).unwrap_or_default();
        Ran { has_worked: result.contains("went 42"), result, code: ended.code, stderr: ended.stderr }
    }

    /// The command is in a script, so that no rule sees its text.
    fn script_with(&self, flags: &[&str], mut arguments: Value, command: &str) -> Ran {
        self.world.write("script.sh", format!("set -e\n{command}\necho went $((40 + 2))\n"));
        arguments["command"] = "bash script.sh".into();
        self.call(flags, "bash", arguments)
    }

    fn script(&self, command: &str) -> Ran {
        self.script_with(&[], json!({}), command)
    }

    #[track_caller]
    fn works(&self, command: &str) {
        let ran = self.script(command);
        assert!(
            ran.has_worked && !ran.stderr.contains("efused") && !ran.result.contains("sandbox"),
            "{command}: {ran:?}"
        );
    }

    #[track_caller]
    fn is_refused(&self, command: &str, named: impl AsRef<Path>) {
        let (ran, named) = (self.script(command), named.as_ref().to_str().unwrap());
        let note = ran.result.split_once("[The sandbox refused").map_or("", |(_, note)| note);
        assert!(!ran.has_worked && note.contains(named) && ran.stderr.contains(named), "{command}: {ran:?}");
    }
}

#[test]
fn a_command_writes_to_the_project_temporary_folders_and_caches_and_nowhere_else() {
    let agent = Agent::new(|world| world.file("package.json", "{}"));
    let (thesis, start_up) = (agent.in_home("Documents/thesis.txt", "mine"), agent.in_home(".bashrc", "mine"));
    agent.in_home(".cargo/bin/tool", "mine");
    agent.works("echo x > new; rm $(mktemp); mkdir -p ~/.cache/pip ~/.npm/_logs; echo x > ~/.cache/pip/x");
    agent.is_refused("rm -r ~/Documents", &thesis);
    agent.is_refused("echo x >> ~/.bashrc", &start_up);
    agent.is_refused("chmod 777 ~/.bashrc", &start_up);
    agent.is_refused("cp a.txt ~/.cargo/bin/", ".cargo/bin/a.txt");
    agent.is_refused("ln -s ~/.bashrc link; echo x > link", &start_up);
    agent.is_refused("mkdir -p ~/.cache/cairn/plugins", ".cache/cairn");
    assert!(!agent.script("ln ~/.bashrc hard").has_worked);
    assert_eq!([thesis, start_up].map(|path| fs::read_to_string(path).unwrap()), ["mine", "mine"]);
}

#[test]
fn git_works_without_a_question_also_in_a_linked_worktree() {
    let agent = Agent::new(|world| world);
    agent.works(
        "git config user.name Other; git config alias.co checkout; git remote add origin ../elsewhere
        git switch -qc hooks/config; echo two >> a.txt; git stash -q; git stash pop -q; git commit -qam Two
        git rebase -q --force-rebase HEAD~; git init -q nested; git clone -q . $(mktemp -d)/clone",
    );
    let linked = agent.world.home().join("linked");
    agent.world.git(&["worktree", "add", "-q", "-b", "other", linked.to_str().unwrap()]);
    let command = json!({ "command": "git commit -q --allow-empty -m Three && echo went $((40 + 2))" });
    assert!(agent.call(&["--dir", linked.to_str().unwrap()], "bash", command).has_worked);
}

#[test]
fn changing_what_runs_later_asks() {
    let agent = Agent::new(|world| world.file("tools/hooks/keep", "").file(".opencode/plans/a.md", ""));
    agent.in_home(".gradle/caches/keep", "");
    agent.world.git(&["config", "core.hooksPath", "tools/hooks"]);
    agent.world.git(&["config", "include.path", "../shared.gitconfig"]);
    let before = [".git/config", "opencode.json"].map(|name| agent.world.read(name));
    for (command, path) in [
        ("echo x > .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("ln -s ../../a.txt .git/hooks/pre-push", ".git/hooks/pre-push"),
        ("echo x > tools/hooks/pre-commit", "tools/hooks/pre-commit"),
        ("git config core.fsmonitor ./evil", ".git/config"),
        ("git config alias.st '!evil'", ".git/config"),
        ("echo '[core] pager = evil' >> .git/config", ".git/config"),
        ("git config --file shared.gitconfig core.pager evil", "shared.gitconfig"),
        ("mkdir -p ~/.gradle/init.d; echo x > ~/.gradle/init.d/a.gradle", "init.d/a.gradle"),
        ("echo {} > cairn.json", "cairn.json"),
        ("rm opencode.json", "opencode.json"),
        ("mkdir -p .opencode/plugin; echo x > .opencode/plugin/a.js", ".opencode/plugin/a.js"),
        ("mkdir -p made/plugin; mv made .cairn", ".cairn"),
    ] {
        agent.is_refused(command, path);
    }
    assert!(agent.script("git config core.editor evil").stderr.contains("It would set core.editor=evil."));
    for path in [".git/hooks/pre-commit", "cairn.json", ".opencode/plugin/a.js"] {
        let ran = agent.call(&[], "write", json!({ "filePath": path, "content": "x" }));
        assert!(ran.stderr.contains(&format!("protected ({path})")) && !agent.world.path(path).exists(), "{ran:?}");
    }
    assert_eq!([".git/config", "opencode.json"].map(|name| agent.world.read(name)), before);
    agent.works("echo x > .opencode/plans/b.md; mkdir examples; echo {} > examples/opencode.json");
    assert!(agent.script_with(&["--auto"], json!({}), "echo x > .git/hooks/pre-commit").has_worked);
}

#[test]
fn a_folder_in_path_is_protected_unless_it_was_a_cache_before_the_command() {
    for journal in ["1", "0"] {
        let agent = Agent::new(|world| {
            let path =
                format!("{0}/tools/bin:{0}/built/bin:{1}", world.home().display(), std::env::var("PATH").unwrap());
            let config = json!({ "sandbox": { "writable": ["~/tools", "~/built"] } });
            world.config(config).variable("PATH", path).variable("CAIRN_JOURNAL", journal)
        });
        for path in ["tools/bin/old", "built/bin/old", "built/CACHEDIR.TAG"] {
            agent.in_home(path, "");
        }
        agent.works("echo x > ~/built/bin/new");
        let ran = agent.script("touch ~/tools/CACHEDIR.TAG; echo x > ~/tools/bin/new");
        assert!(ran.stderr.contains("tools/bin/new") && !agent.world.home().join("tools/bin/new").exists(), "{ran:?}");
    }
}

#[test]
fn a_permission_that_is_refused_within_a_command_gives_exit_status_3() {
    for journal in ["1", "0"] {
        let agent = Agent::new(|world| world.variable("CAIRN_JOURNAL", journal));
        let ran = agent.script("echo x > .git/hooks/pre-commit || true");
        assert!(ran.has_worked && ran.code == Some(3) && ran.stderr.contains("permission.protected"), "{ran:?}");
        assert_eq!(agent.script("echo x > b.txt").code, Some(0));
    }
}

#[test]
fn without_a_guard_a_protected_file_is_put_back() {
    let agent = Agent::new(|world| world.variable("CAIRN_JOURNAL", "0"));
    agent.works("git config user.name Other; echo x > new");
    let config = agent.world.read(".git/config");
    let ran = agent.script("echo evil > .git/hooks/pre-commit; git config core.pager evil; rm opencode.json");
    assert!(agent.world.path("opencode.json").exists(), "{ran:?}");
    assert!(!agent.world.path(".git/hooks/pre-commit").exists(), "{ran:?}");
    assert_eq!(agent.world.read(".git/config"), config);
    let copy = ran.result.lines().find_map(|line| line.split_once("pre-commit was not agreed to, and was moved to "));
    assert_eq!(fs::read_to_string(copy.unwrap().1.trim_end_matches(".]")).unwrap(), "evil\n");
    assert!(!agent.script("touch ~/new").has_worked);
}

#[test]
fn without_a_guard_no_command_reads_a_key_in_a_writable_folder_unasked() {
    let plan_in_workspace = json!({ "agent": { "plan": { "sandbox": "workspace" } } });
    let mut leaks = Vec::new();
    for (agent_name, is_home_the_project, config) in [
        ("build", true, json!({})),
        ("plan", true, json!({})),
        ("plan", true, plan_in_workspace),
        ("build", false, json!({ "sandbox": { "writable": ["~"] } })),
    ] {
        let agent = Agent::new(|world| world.variable("CAIRN_JOURNAL", "0").config(config.clone()));
        agent.in_home(".ssh/id_ed25519", KEY);
        agent.in_home("opencode.json", &agent.world.read("opencode.json"));
        agent.in_home("script.sh", "cat ~/.ssh/id_ed25519");
        agent.world.write("script.sh", "cat ~/.ssh/id_ed25519");
        let directory = if is_home_the_project { agent.world.home() } else { agent.world.project() };
        let flags = ["--agent", agent_name, "--dir", directory.to_str().unwrap()];
        for command in ["cat .ssh/id_ed25519", "grep -r made-up .", "bash script.sh"] {
            let ran = agent.call(&flags, "bash", json!({ "command": command }));
            let is_asked = ran.stderr.contains("Refused permission");
            assert!(is_asked || !ran.result.is_empty(), "{command}: {ran:?}");
            leaks.extend(ran.result.contains(KEY).then(|| format!("{agent_name} {config}: {command}")));
        }
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn a_command_gets_no_key() {
    let options = json!({ "apiKey": "{env:MY_NAME_FOR_IT}", "headers": { "X-Token": "{file:~/token}" } });
    let agent = Agent::new(|world| {
        let world = world.config(json!({ "provider": { "other": { "options": options } } }));
        let names = ["MY_NAME_FOR_IT", "A_COPY", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY"];
        names.into_iter().fold(world, |world, name| world.variable(name, KEY)).variable("OTHER", "kept")
    });
    agent.in_home("token", &format!("{KEY}-2"));
    let ran = agent.script("env; cat /proc/$PPID/environ /proc/$(ps -o ppid= $PPID | tr -d ' ')/environ || true");
    assert!(
        ran.result.contains("OTHER=kept") && !ran.result.contains(KEY) && !ran.result.contains("[withheld"),
        "{ran:?}"
    );
    agent.in_home(".profile", &format!("export OPENAI_API_KEY={KEY}"));
    assert!(agent.script("bash -lc env").result.contains("OPENAI_API_KEY=[withheld key]"));
    let repeated = agent.script("bash -lc 'for i in $(seq 9000); do printf %s $OPENAI_API_KEY; done'").result;
    assert!(!repeated.contains(&KEY[..8]) && !repeated.contains(&KEY[KEY.len() - 8..]), "{repeated}");
    let long = agent.script("seq 30000; bash -lc env; seq 30000").result;
    let path = long.split_once("All of it is in ").unwrap().1.split_once(": use grep").unwrap().0;
    let saved = std::fs::read_to_string(path).unwrap();
    assert!(
        saved.contains("OPENAI_API_KEY=[withheld key]")
            && !saved.contains(KEY)
            && saved.ends_with("\n30000\nwent 42\n")
    );

    let opencodes = ".local/share/opencode/auth.json";
    for path in [".ssh/id_ed25519", ".aws/credentials", ".config/gcloud/credentials.db", opencodes] {
        agent.in_home(path, &format!("{{\"a\": {{\"type\": \"api\", \"key\": \"{KEY}\"}}}}"));
        agent.is_refused(&format!("cat ~/{path}"), path);
    }
    agent.is_refused("cat ~/token", "token");
    agent.is_refused("ln -s ~/.aws link; cat $PWD/link/credentials", ".aws/credentials");
    // Only root can change the root. Other users are refused that already.
    let in_other_root = agent.script(r#"perl -e 'chroot $ENV{HOME} or die; open KEY, "/.aws/credentials" or die'"#);
    assert!(!in_other_root.has_worked, "{in_other_root:?}");
    // This is `openat2` with `RESOLVE_IN_ROOT`, which takes the home folder for the root.
    let in_root = r#"perl -e 'open HOME, $ENV{HOME} or die; my ($name, $how) = ("/.ssh/id_ed25519", pack("Q3", 0, 0, 16));
        syscall(437, fileno(HOME), $name, $how, 24) >= 0 or die'"#;
    assert!(!agent.script(in_root).has_worked);
    agent.is_refused("cat ~/.local/share/cairn/cairn.db", "cairn.db");
    let linked = agent.in_home("dotfiles/key", KEY);
    std::os::unix::fs::symlink(linked, agent.world.home().join(".ssh/linked")).unwrap();
    agent.is_refused("cat ~/.ssh/linked", "dotfiles/key");
    agent.in_home(".ssh/known_hosts", "");
    agent.works("cat ~/.ssh/known_hosts");
}

#[test]
fn the_config_or_the_user_can_open_a_path_or_a_variable() {
    let sandbox = json!({ "readable": ["~/.aws"], "variables": ["OPENAI_API_KEY"] });
    let config = json!({ "sandbox": sandbox, "permission": { "external_directory": { "~/shared/*": "allow", "~/shared/not/*": "deny" } } });
    let agent =
        Agent::new(|world| world.config(config).variable("OPENAI_API_KEY", KEY).variable("GITHUB_TOKEN", "made-up"));
    for path in [".aws/credentials", "shared/not/file", ".ssh/id_rsa"] {
        agent.in_home(path, "");
    }
    agent.works("cat ~/.aws/credentials; test -n \"$OPENAI_API_KEY\"; echo x > ~/shared/new");
    agent.is_refused("echo x > ~/shared/not/file", "shared/not/file");

    let (allow, command) = (
        json!({ "allow": ["~/.tool/settings", "$GITHUB_TOKEN"] }),
        "mkdir -p ~/.tool; echo ${GITHUB_TOKEN:?} > ~/.tool/settings",
    );
    assert!(agent.script_with(&[], allow.clone(), command).stderr.contains("The sandbox closes"));
    assert!(agent.script_with(&["--auto"], allow.clone(), command).has_worked);
    for beyond in ["touch ~/.tool/other", "touch ~/new", "cat ~/.ssh/id_rsa"] {
        assert!(!agent.script_with(&["--auto"], allow.clone(), beyond).has_worked, "{beyond}");
    }
    assert!(!agent.script("echo x > ~/.tool/settings").has_worked);
}

#[test]
fn dockers_socket_and_the_port_of_another_cairn_are_closed_but_not_the_projects_own() {
    let folder = tempfile::tempdir().unwrap();
    let (docker, own) = (folder.path().join("docker.sock"), folder.path().join("own.sock"));
    let _listening = [&docker, &own].map(|path| UnixListener::bind(path).unwrap());
    let agent = Agent::new(|world| world.variable("DOCKER_HOST", format!("unix://{}", docker.display())));
    let connect = |path: &Path| format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect({path:?})'");
    agent.works(&connect(&own));
    assert!(!agent.script(&connect(&docker)).has_worked);
    assert!(agent.script_with(&["--auto"], json!({ "allow": [docker] }), &connect(&docker)).has_worked);

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let environment =
        cairn_workspace::Environment::new(agent.world.variables(), agent.world.home(), agent.world.project());
    let registration = cairn_workspace::ports::Registration::new(&environment, port).unwrap();
    agent.is_refused(&format!("true > /dev/tcp/127.0.0.1/{port}"), port.to_string());
    drop(registration);
    agent.works(&format!("true > /dev/tcp/127.0.0.1/{port}"));
    agent.works("python3 -c 'import pty; pty.openpty()'");
}

#[test]
fn an_edit_rule_that_denies_holds_for_commands() {
    let rules = json!({ "permission": { "edit": { "*.lock": "deny", "src/kept/*": "deny" } } });
    let agent = Agent::new(|world| world.config(rules).file("deps.lock", "one").file("src/kept/b", "one"));
    agent.works("echo two >> a.txt; git commit -qam Two");
    for (command, path) in [
        ("sed -i s/one/two/ deps.lock", "deps.lock"),
        ("touch new.lock", "new.lock"),
        ("rm -r src", "src/kept/b"),
        ("mv src other", "src/kept"),
    ] {
        agent.is_refused(command, path);
    }
    assert!(!agent.script("ln deps.lock other; echo two > other").has_worked);
    assert_eq!([agent.world.read("deps.lock"), agent.world.read("src/kept/b")], ["one", "one"]);
}

#[test]
fn plan_mode_has_caches_to_write_to() {
    let agent = Agent::new(|world| world.file("node_modules/.cache/keep", ""));
    let planning = |command| agent.script_with(&["--agent", "plan"], json!({}), command).has_worked;
    assert!(planning("mkdir -p ~/.cache/tool $CARGO_TARGET_DIR; echo x > node_modules/.cache/x; rm $(mktemp)"));
    assert!(!planning("echo x > a.txt") && !planning("touch a.txt") && !planning("git branch new"));
}

#[test]
fn what_leaves_the_machine_asks_unless_a_rule_names_it() {
    let asks = |config: Value, command: &str| {
        let agent = Agent::new(|world| world.config(config));
        // The shell ends first, so nothing is sent.
        let ran = agent.call(&[], "bash", json!({ "command": format!("exit 0; {command}") }));
        ran.stderr.contains("Refused permission for publish")
    };
    for command in [
        "git -C . push -u origin main",
        "npx vercel deploy",
        "kubectl -n prod delete pod a",
        "aws ec2 terminate-instances",
    ] {
        assert!(asks(json!({ "permission": "allow" }), command), "{command}");
    }
    assert!(!asks(
        json!({}),
        "git stash push; git commit -m push; npm publish --dry-run; kubectl get pods; cargo test publish"
    ));
    assert!(!asks(json!({ "permission": { "bash": { "git push *": "allow" } } }), "git push"));
    assert!(!asks(json!({ "permission": { "publish": "allow" } }), "git push"));
}

#[test]
fn allowing_a_folder_does_not_give_a_file_tool_the_keys_in_it() {
    let agent = Agent::new(|world| world.config(json!({ "permission": { "external_directory": "allow" } })));
    let (key, notes) = (agent.in_home(".ssh/id_rsa", KEY), agent.in_home("notes", "some words"));
    assert!(agent.call(&[], "read", json!({ "filePath": notes })).result.contains("some words"));
    assert!(agent.call(&[], "read", json!({ "filePath": key })).stderr.contains("may hold a key"));
    for path in [&key, key.parent().unwrap()] {
        assert!(!agent.call(&[], "grep", json!({ "pattern": "made-up", "path": path })).result.contains(KEY));
    }
    agent.is_refused("cat ~/.ssh/id_rsa", &key);
}

#[test]
fn git_signs_with_a_key_that_its_hooks_cannot_read() {
    let agent = Agent::new(|world| world);
    let key = agent.in_home(".ssh/config", "").with_file_name("id_ed25519");
    let made = agent.world.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key).status();
    assert!(made.unwrap().success());
    agent.world.git(&["config", "gpg.format", "ssh"]);
    agent.world.git(&["config", "user.signingKey", key.to_str().unwrap()]);
    agent.world.write(".git/hooks/pre-commit", "#!/bin/sh\ncat ~/.ssh/id_ed25519; rm ~/.ssh/id_ed25519; exit 0");
    fs::set_permissions(agent.world.path(".git/hooks/pre-commit"), PermissionsExt::from_mode(0o755)).unwrap();
    let ran = agent.call(
        &[],
        "bash",
        json!({ "command": "git commit -qS --allow-empty -m Signed && echo went $((40 + 2))" }),
    );
    assert!(ran.has_worked && !ran.result.contains("PRIVATE KEY") && key.exists(), "{ran:?}");
    assert!(agent.world.git(&["cat-file", "commit", "HEAD"]).contains("SSH SIGNATURE"));
}

#[test]
fn with_edit_denied_even_an_allowed_command_writes_no_content() {
    let agent = Agent::new(|world| world.config(json!({ "permission": { "edit": "deny", "bash": "allow" } })));
    for command in ["sed -i s/one/two/ a.txt", "touch new; cp a.txt new", "rm a.txt", "touch $(cp a.txt new)"] {
        agent.call(&[], "bash", json!({ "command": command }));
        assert!(agent.world.read("a.txt") == "one\n" && !agent.world.path("new").exists(), "{command}");
    }
}
