//! Random commands, git operations, edits by the user, a second session and kills. After every undo and redo the tree
//! must be exact.
//!
//! Each of the three authors has a folder, and one line in a file that they share. The first session also has the
//! repository, in which the user only tidies up and adds tags. So what each author's part should hold is known without
//! the code under test: it is what that part held at an earlier moment. `CAIRN_UNDO_SEEDS` sets the number of runs.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::mpsc;

use cairn_testkit::{ScriptedModel, Step, World};
use fastrand::Rng;
use rustix::process::Signal;

use crate::support::{Cairn, eventually};

const ACTIONS: usize = 24;
const AUTHORS: [&str; 3] = ["first", "second", "user"];
const USER: usize = 2;
const NAMES: [&str; 6] = ["a", "b c", "d", "d/e", ".env", "g"];
const SHARED: &str = "first 0\n-\n-\nsecond 0\n-\n-\nuser 0\n";

/// The agent always runs this. It stops halfway, so that the others can act while it runs.
const COMMAND: &str = "sh ../begin-$0; touch ../waiting-$0; until [ -e ../go-$0 ]; do sleep 0.01; done; sh ../end-$0";

type Part = BTreeMap<String, String>;

struct Session {
    id: String,
    /// Its part before each turn, and after the last.
    parts: Vec<Part>,
    /// How many of its turns are in force.
    shown: usize,
}

struct Game {
    world: World,
    /// Without one, the model ends its turn.
    next_step: mpsc::Sender<Step>,
    rng: Rng,
    sessions: Vec<Session>,
    has_journal: bool,
    count: u32,
    /// What has happened, for the message of a failure.
    story: String,
}

impl Game {
    fn script(&mut self, author: usize) -> String {
        let lines = (0..self.rng.usize(1..4)).map(|_| format!("({}) 2> /dev/null\n", self.operation(author)));
        lines.collect::<String>() + "true\n"
    }

    fn operation(&mut self, author: usize) -> String {
        self.count += 1;
        let (own, n) = (AUTHORS[author], self.count);
        let [one, other] = [(); 2].map(|()| format!("'{own}/{}'", self.rng.choice(NAMES).unwrap()));
        let (branch, git) = (format!("b{}", self.rng.u8(..3)), "git -c user.name=A -c user.email=a@example.test");
        match (self.rng.u8(..if author == 1 { 12 } else { 24 }), author) {
            (0 | 1, _) => format!("mkdir -p {own}; echo {n} > {one}"),
            (2, _) => format!("echo {n} >> {one}"),
            (3, _) => format!("rm -r {one}"),
            (4, _) => format!("mv {one} {other}"),
            (5, _) => format!("mkdir -p {one} && echo {n} > {one}/f"),
            (6, _) => format!("[ -L {one} ] || chmod 7{}0 {one}", self.rng.u8(..8)),
            (7, _) => format!("ln -s nowhere/{n} {one}"),
            (8, _) => format!("cp -RP {one} {other}"),
            (9..=11, _) => format!("sed 's/^{own} .*/{own} {n}/' shared > shared.new && mv shared.new shared"),
            (12..=15, USER) => "git status".to_owned(),
            (16..=19, USER) => format!("git tag user{n} start"),
            (_, USER) => "git pack-refs --all".to_owned(),
            (12 | 13, _) => format!("git add -A && {git} commit -qm {n}"),
            (14, _) => format!("{git} commit -qa --amend -m {n}"),
            (15, _) => format!("git switch -q {branch} || git switch -qc {branch}"),
            (16, _) => format!("git branch -qD {branch}"),
            (17, _) => format!("{git} stash -q"),
            (18, _) => "git stash drop -q".to_owned(),
            (19, _) => "git reset -q --hard HEAD~".to_owned(),
            (20, _) => format!("git clean -qfdx {own}"),
            (21, _) => format!("{git} rebase -q {branch}"),
            (22, _) => "git add -A".to_owned(),
            _ => "git reflog expire --expire=now HEAD; git gc -q --prune=now".to_owned(),
        }
    }

    fn shell(&self, script: &str) -> String {
        let output = self.world.command("sh").args(["-c", script]).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn part(&self, author: usize) -> Part {
        let (mut part, own) = (Part::new(), AUTHORS[author]);
        list(self.world.project(), Path::new(own), &mut part);
        part.insert("shared".into(), self.world.read("shared").lines().nth(author * 3).unwrap_or_default().into());
        let git = match author {
            0 => {
                "git symbolic-ref -q HEAD || git rev-parse HEAD; git for-each-ref refs/heads
                git stash list --format=%H; git ls-files -s; ls .git/rebase-merge"
            }
            USER => "git tag; git fsck --connectivity-only --no-dangling --no-reflogs --no-progress 2>&1",
            _ => "",
        };
        part.insert("git".into(), self.shell(git));
        part
    }

    fn user_acts(&mut self) {
        let script = self.script(USER);
        self.story += &format!("user:\n{script}");
        self.shell(&script);
    }

    fn turn(&mut self, author: usize, is_inside_another: bool) {
        let (own, before) = (AUTHORS[author], self.part(author));
        let (begin, end) = (self.script(author), self.script(author));
        let turn = self.count.to_string();
        self.story += &format!("{own} begins:\n{begin}");
        self.world.write(format!("../begin-{turn}"), begin);
        self.world.write(format!("../end-{turn}"), &end);
        let id = self.sessions.get(author).map(|session| session.id.clone());
        let which = id.as_deref().map_or(["--title", own], |id| ["--session", id]);
        let command = format!("cd {}; {}", self.world.project().display(), COMMAND.replace("$0", &turn));
        self.next_step.send(Step::bash(&command)).unwrap();
        let running = self.world.start(&["run", which[0], which[1], own]);
        let waiting = self.world.path(format!("../waiting-{turn}"));
        eventually("the command has begun", || waiting.exists());

        // Snapshots cannot tell who wrote while a command ran.
        let choice = if self.has_journal && !is_inside_another && id.is_some() { self.rng.u8(..6) } else { 5 };
        if choice < 4 {
            // The journal reads what a command wrote within a few milliseconds.
            std::thread::sleep(std::time::Duration::from_millis(150));
        }
        match choice {
            0 | 1 | 3 => self.user_acts(),
            2 => self.turn(1 - author, true),
            _ => {}
        }
        if choice == 3 || choice == 4 {
            self.story += "killed\n";
            running.signal(Signal::KILL);
            running.wait();
            eventually("the command has ended", || !self.shell("ps -ewwo args").contains(&command));
        } else {
            self.story += &format!("{own} ends:\n{end}");
            self.world.write(format!("../go-{turn}"), "");
            running.wait().success();
        }
        if id.is_none() {
            let id = self.world.sessions()[0]["id"].as_str().unwrap().to_owned();
            self.sessions.push(Session { id, parts: Vec::new(), shown: 0 });
        }
        let (after, session) = (self.part(author), &mut self.sessions[author]);
        session.parts.truncate(session.shown);
        session.parts.extend([before, after]);
        session.shown += 1;
    }

    /// Goes to before a turn, backwards or forwards, or brings back all.
    fn rewind(&mut self, author: usize) {
        let mut expected = [0, 1, USER].map(|author| self.part(author));
        let session = &mut self.sessions[author];
        let (turns, was_shown) = (session.parts.len() - 1, session.shown);
        session.shown = self.rng.usize(..turns + usize::from(was_shown < turns));
        expected[author] = session.parts[session.shown].clone();
        let number = (session.shown + 1).to_string();
        let arguments = if session.shown == turns {
            vec!["redo", "--all", &session.id]
        } else {
            vec!["undo", &session.id, &number]
        };
        self.story += &format!("{}: {arguments:?}\n", AUTHORS[author]);
        let ended = self.world.cairn(&arguments);
        self.story += &format!("{}{}", ended.stdout, ended.stderr);
        assert_eq!([0, 1, USER].map(|author| self.part(author)), expected, "{}", self.story);
        assert!(ended.code == Some(0) && !ended.stdout.contains("left "), "{}", self.story);
    }
}

fn list(root: &Path, path: &Path, part: &mut Part) {
    let (absolute, name) = (root.join(path), path.display().to_string());
    let Ok(found) = absolute.symlink_metadata() else { return };
    let content = if found.is_symlink() {
        absolute.read_link().unwrap().display().to_string()
    } else if found.is_dir() {
        absolute.read_dir().unwrap().for_each(|entry| list(root, &path.join(entry.unwrap().file_name()), part));
        String::new()
    } else {
        std::fs::read_to_string(&absolute).unwrap()
    };
    part.insert(name, format!("{:o} {content}", found.permissions().mode()));
}

fn play(seed: u64, has_journal: bool) {
    let (next_step, steps) = mpsc::channel();
    let model = ScriptedModel::with(move |_| steps.try_recv().unwrap_or_else(|_| Step::says("Done")));
    let mut world = World::new(&model).variable("CAIRN_JOURNAL", if has_journal { "1" } else { "0" });
    // The writable folder holds the home folder with its keys.
    let permission = serde_json::json!({ "*": "allow", "sandbox": { "none": "allow" } });
    world = world.config(serde_json::json!({ "permission": permission, "sandbox": { "writable": [".."] } }));
    world = world.file(".gitignore", "/second\n/user\n/shared*\n.env\n").file("shared", SHARED);
    for path in AUTHORS.iter().flat_map(|author| ["a", ".env", "d/e"].map(|name| format!("{author}/{name}"))) {
        world.write(&path, &path);
    }
    // Git before 2.47 ignores this setting.
    world.git(&["config", "--global", "init.defaultRefFormat", if seed % 2 == 1 { "reftable" } else { "files" }]);
    let world = world.with_git();
    for setting in [["tag", "start", "HEAD"], ["config", "gc.auto", "0"], ["config", "maintenance.auto", "false"]] {
        world.git(&setting);
    }
    let story = format!("seed {seed}, journal {has_journal}\n");
    let mut game =
        Game { world, next_step, rng: Rng::with_seed(seed), sessions: Vec::new(), has_journal, count: 0, story };
    (0..2).for_each(|author| game.turn(author, false));
    for _ in 0..ACTIONS {
        let author = usize::from(game.rng.u8(..3) == 0);
        match game.rng.u8(..8) {
            0 => game.user_acts(),
            1..=4 => game.turn(author, false),
            _ => game.rewind(author),
        }
    }
    game.world.cairn(&["session", "verify"]).success();
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("CAIRN_UNDO_SEEDS").map_or(3, |count| count.parse().unwrap())
}

#[test]
#[cfg(target_os = "linux")]
fn with_the_journal_every_undo_and_redo_gives_the_exact_tree() {
    seeds().for_each(|seed| play(seed, true));
}

#[test]
fn with_snapshots_every_undo_and_redo_gives_the_exact_tree() {
    seeds().for_each(|seed| play(seed, false));
}
