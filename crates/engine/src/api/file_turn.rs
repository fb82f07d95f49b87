//! Changes files at the user's request, as a turn of its own. The model then sees it, and an undo takes it back.

use std::collections::HashSet;
use std::path::Path;

use cairn_kernel::fact::{Certainty, Input, Limits, Prompt};
use cairn_kernel::{Batch, Fact, Seq};
use cairn_store::Store;
use cairn_workspace::changes::{self, Change, LeftPath, UndoPlan};

use super::undo::{NOT_TYPED, Restoring};
use crate::changes::{count, stored};
use crate::{Engine, EngineError, Result, undo};

impl Engine {
    /// Makes all of the plan's changes or none, and returns the files that could not be written. The changes are logged
    /// first, so that an undo can take back what a crash leaves. `is_private` keeps the turn out of shares. It blocks.
    pub(super) fn apply_as_turn(
        &self,
        store: &Store,
        Restoring(claim): &Restoring,
        plan: &UndoPlan,
        (message, inputs): (cairn_protocol::MessageId, Vec<Input>),
        is_private: bool,
    ) -> Result<Vec<LeftPath>> {
        let info = claim.log().state().info.clone();
        let root = Path::new(&info.place.worktree);
        plan.save_large_files(store, root)?;
        undo::drop_undone(&mut claim.log())?;
        let asked = Prompt::new(message, info.agent.unwrap_or_default(), info.model.unwrap_or_default());
        let (prompt, began) = claim.log().commit(|batch| {
            batch.abandon(self.shared.message_id());
            let prompt =
                batch.push(None, Fact::PromptQueued(Box::new(Prompt { reply: false, private: is_private, ..asked })));
            batch.push_all(Some(prompt), inputs.into_iter().map(|input| Fact::PromptPart(Box::new(input))));
            let began = batch.push(Some(prompt), Fact::PromptDelivered(Limits::default()));
            log_changes(batch, began, &plan.changes);
            (prompt, began)
        })?;
        store.flush()?;
        let opposites = |changes: &[Change]| Vec::from_iter(changes.iter().map(Change::opposite));
        let applied = changes::apply(store, root, &plan.changes);
        if !applied.left.is_empty() {
            if !changes::apply(store, root, &opposites(&applied.applied)).left.is_empty() {
                let hint = format!("`cairn undo {}` takes back those that were written.", claim.id());
                return Err(EngineError::internal("Only some of the files could be written.").with_hint(hint));
            }
            claim.log().commit(|batch| {
                log_changes(batch, began, &opposites(&plan.changes));
                batch.push(Some(prompt), Fact::MessageRemoved {});
            })?;
            return Ok(applied.left);
        }
        let state = claim.log().state().clone();
        let (files, totals) = count::of_turn(store, &state, began, &mut count::CountCache::default())?;
        let mut log = claim.log();
        log.push(Some(prompt), Fact::TurnCounted { files })?;
        log.announce_count(totals)?;
        Ok(Vec::new())
    }
}

/// The text of such a turn's message. It is marked, since the user did not type it.
pub(super) fn summary(text: String) -> Input {
    let metadata = Some([(NOT_TYPED.to_owned(), true.into())].into_iter().collect());
    Input::Text { text: text.into(), synthetic: false, ignored: false, metadata }
}

fn log_changes(batch: &mut Batch, began: Seq, changes: &[Change]) {
    let changes = stored::write(changes, &HashSet::new());
    batch.push(None, Fact::FilesChanged { certainty: Certainty::Certain, changes, began: Some(began) });
}
