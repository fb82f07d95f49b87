mod attribution;
mod coverage;
mod durability;
mod history;
mod redo;
mod stale_write;

use cairn_protocol::{CreateSession, MessageId, RestoreReport, RevertScope, RevertSession, SessionId};
use cairn_testkit::{ScriptedModel, Step, World};
use serde_json::json;

use crate::bench::{Bench, assistant, patiently, prompt};

/// How commands are recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mechanism {
    Journal,
    Snapshots,
}

const MECHANISMS: &[Mechanism] = &[
    #[cfg(target_os = "linux")]
    Mechanism::Journal,
    Mechanism::Snapshots,
];

impl Mechanism {
    fn world(self, world: World) -> World {
        eprintln!("With {self:?}");
        // Some commands write beside the project, where the home folder with its keys lies.
        let world = world
            .config(json!({ "sandbox": { "writable": [".."] }, "permission": { "sandbox": { "none": "allow" } } }));
        world.variable("CAIRN_JOURNAL", if self == Self::Journal { "1" } else { "0" })
    }

    /// Each turn takes its steps and then a closing answer.
    async fn bench(self, files: &[(&str, &str)], turns: impl IntoIterator<Item = Vec<Step>>) -> Bench {
        let steps: Vec<_> = turns.into_iter().flat_map(|turn| turn.into_iter().chain([Step::says("Done")])).collect();
        let prepare = |world| files.iter().fold(self.world(world), |world, (path, text)| world.file(path, text));
        Bench::with(ScriptedModel::start(steps), prepare).await
    }

    async fn scripted(self, steps: impl IntoIterator<Item = Step>) -> Bench {
        Bench::with(ScriptedModel::start(steps), |world| self.world(world)).await
    }

    /// [`rows`] as they are expected. A tilde follows a change that only snapshots have to infer.
    fn rows<const N: usize>(self, rows: [&str; N]) -> [String; N] {
        rows.map(|row| row.replace('~', if self == Self::Journal { "" } else { "?" }))
    }
}

/// For tests in which only file tools write.
async fn bench(files: &[(&str, &str)], turns: impl IntoIterator<Item = Vec<Step>>) -> Bench {
    MECHANISMS[0].bench(files, turns).await
}

fn edit(path: &str, old: &str, new: &str) -> Step {
    Step::calls("edit", json!({ "filePath": path, "oldString": old, "newString": new }))
}

impl Bench {
    /// Gives the id of the prompt.
    async fn turn(&self, text: &str) -> MessageId {
        assistant(&self.say(text).await).parent_id.clone()
    }

    async fn undo(&self, prompt: &MessageId) -> RestoreReport {
        self.undo_with(prompt, RevertScope::Both, false).await
    }

    async fn undo_with(&self, prompt: &MessageId, scope: RevertScope, force: bool) -> RestoreReport {
        let request = RevertSession { scope, force, ..RevertSession::to(prompt.clone()) };
        self.engine.revert(&self.id, request).await.unwrap().restored
    }

    async fn redo(&self) -> RestoreReport {
        self.engine.unrevert(&self.id, Default::default()).await.unwrap().restored
    }

    /// Runs a turn in a new session of the same engine.
    async fn other_session(&self, text: &str) -> SessionId {
        let request = CreateSession { title: Some("Other".into()), ..CreateSession::default() };
        let id = self.engine.create_session(&self.instance, request).await.unwrap().id;
        patiently(self.engine.prompt(&id, prompt(text, json!({})))).await.unwrap();
        id
    }

    async fn exists(&self, path: &str) {
        patiently(async {
            while !self.world.path(path).exists() {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        })
        .await;
    }

    /// A dash stands for a missing file.
    fn files<const N: usize>(&self, paths: [&str; N]) -> [String; N] {
        paths.map(|path| std::fs::read_to_string(self.world.path(path)).unwrap_or_else(|_| "-".into()))
    }

    fn store(&self) -> cairn_store::Store {
        cairn_store::Store::open(&self.engine.environment().dirs().database()).unwrap()
    }
}

/// A question mark follows an inferred change.
fn rows(report: &RestoreReport) -> Vec<String> {
    let mark = |inferred| if inferred { "?" } else { "" };
    report.files.iter().map(|it| format!("{} {:?}{}", it.file, it.outcome, mark(it.inferred))).collect()
}
