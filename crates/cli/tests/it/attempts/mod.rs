//! Worktrees, forks with files, branches, merges, races, checks, reviews, `why` and `bisect`.

mod bisect;
mod branches;
mod merge;
mod race;
mod review;
mod until;
mod why;
mod worktrees;

use std::path::PathBuf;

use cairn_testkit::{Request, ScriptedModel, Step, World};
use serde_json::{Value, json};

use crate::support::{Cairn, Ended};

/// A model that runs each line of its prompt as a command, one to a step, and then answers.
fn obedient_model() -> ScriptedModel {
    let mut steps = 0;
    ScriptedModel::with(move |request: &Request| {
        let command = request.prompt().lines().filter_map(|line| line.strip_prefix("$ ")).nth(steps);
        steps = command.map_or(0, |_| steps + 1);
        let call = |command| Step::calls("bash", json!({ "command": command, "description": format!("Step {steps}") }));
        command.map_or_else(|| Step::says("Done"), call)
    })
}

fn world_with(files: &[(&str, &str)]) -> (ScriptedModel, World) {
    let model = obedient_model();
    let world = files.iter().fold(World::new(&model), |world, (name, content)| world.file(name, content));
    (model, world)
}

trait Attempts {
    /// Runs a turn with these commands, and returns its session's id.
    fn turn(&self, flags: &[&str], commands: &[&str]) -> String;
    fn json(&self, arguments: &[&str]) -> Value;
    fn worktree(&self, name: &str) -> PathBuf;
}

impl Attempts for World {
    fn turn(&self, flags: &[&str], commands: &[&str]) -> String {
        let prompt: String = commands.iter().map(|command| format!("\n$ {command}")).collect();
        let arguments = [&["run", "--auto", "--format", "json", "--title", "Work"], flags].concat();
        let ended: Ended = self.cairn(&[&arguments[..], &[&format!("Do this{prompt}")]].concat()).success();
        text(&ended.json_lines()[0]["sessionID"])
    }

    fn json(&self, arguments: &[&str]) -> Value {
        self.cairn(&[arguments, &["--format", "json"]].concat()).success().json()
    }

    fn worktree(&self, name: &str) -> PathBuf {
        let all = self.json(&["worktree", "list"]);
        text(&all.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["directory"]).into()
    }
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

/// Lines `line 1` to `line COUNT`.
fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

/// A command that replaces text in a file, in a way that works on every system.
fn replace(file: &str, old: &str, new: &str) -> String {
    format!("perl -pi -e 's/^{old}$/{new}/' {file}")
}
