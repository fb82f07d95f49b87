mod attribution;
mod durability;
mod history;
mod unseen;

use cairn_protocol::{MessageId, RestoreReport, RevertScope, RevertSession};
use cairn_testkit::{ScriptedModel, Step};
use serde_json::json;

use crate::bench::{Bench, assistant};

/// Each turn takes its steps and then a closing answer.
async fn bench(files: &[(&str, &str)], turns: impl IntoIterator<Item = Vec<Step>>) -> Bench {
    let steps: Vec<_> = turns.into_iter().flat_map(|turn| turn.into_iter().chain([Step::says("Done")])).collect();
    let prepare = |world| files.iter().fold(world, |world: cairn_testkit::World, (path, text)| world.file(path, text));
    Bench::with(ScriptedModel::start(steps), prepare).await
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
