//! What the undos since the last prompt have reversed so far, and which files they have left unchanged.

use std::collections::HashSet;

use cairn_kernel::fact::{Certainty, LeftAlone};
use cairn_kernel::{Fact, Seq, State};
use cairn_store::Store;

use super::history::{ChangeSource, FileHistory};
use super::stored;
use crate::Result;

/// The position from which messages are hidden. It is past the end of the log if no message is hidden.
pub(super) fn conversation_from(state: &State) -> Seq {
    let revert = state.info.revert.as_ref().filter(|revert| revert.conversation);
    // An undo to a part leaves the start of its message in place.
    revert.map_or(state.seq + 1, |revert| revert.from.saturating_add(revert.part.is_some().into()))
}

/// The event from which file changes are undone. It is past the end of the log if no change is undone.
pub(super) fn files_from(state: &State) -> Seq {
    state.info.revert.as_ref().map_or(state.seq + 1, |revert| revert.files_from.unwrap_or(revert.from))
}

/// Every file that one of these undos left and that no later one wrote.
pub(super) fn left(store: &Store, state: &State) -> Result<Vec<LeftAlone>> {
    let Some(revert) = &state.info.revert else { return Ok(Vec::new()) };
    let mut left: Vec<LeftAlone> = Vec::new();
    for event in store.events(&state.info.id, revert.first..)? {
        match event.fact {
            Fact::Reverted(undo) => {
                let written: HashSet<_> = undo.plan.iter().map(|change| change.path.as_bytes()).collect();
                left.retain(|file| !written.contains(file.path.as_bytes()));
                left.extend(undo.left);
            }
            Fact::FilesRestored { left: failed, .. } => left.extend(failed),
            _ => {}
        }
    }
    Ok(left)
}

/// The files whose inferred changes since `seq` have all been reversed already. A further undo that writes such a file
/// reverses nothing inferred, so the user is not asked about it again.
pub(super) fn inferred_and_reversed(store: &Store, state: &State, seq: Seq) -> Result<HashSet<String>> {
    let inferred = |history: FileHistory| -> HashSet<String> {
        let changes = history.changes(|source| matches!(source, ChangeSource::Call(it) if it != Certainty::Certain));
        changes.iter().map(|change| change.path.to_string_lossy().into_owned()).collect()
    };
    let Some(revert) = &state.info.revert else { return Ok(HashSet::new()) };
    let from = files_from(state);
    let mut reversed = inferred(FileHistory::read(store, state, from..revert.first)?);
    let in_force = [FileHistory::read(store, state, seq..from)?, FileHistory::read(store, state, revert.first..)?];
    let left = left(store, state)?.into_iter().map(|file| stored::path(&file.path).to_string_lossy().into_owned());
    for file in in_force.into_iter().flat_map(inferred).chain(left) {
        reversed.remove(&file);
    }
    Ok(reversed)
}
