//! Takes out of a command's changes those that other sessions logged while it ran, in this process or another.

use std::collections::HashMap;
use std::path::Path;

use cairn_protocol::{Millis, SessionId};
use cairn_store::{Filter, Result, Store};
use cairn_workspace::snapshot::{Change, net};

use super::stored;

pub(crate) fn subtract(
    store: &Store,
    worktree: &str,
    except: Option<&SessionId>,
    since: Millis,
    mut changes: Vec<Change>,
) -> Result<Vec<Change>> {
    if changes.is_empty() {
        return Ok(changes);
    }
    let recorded = recorded_since(store, worktree, except, since)?;
    let mut by_path: HashMap<&Path, Vec<&Change>> = HashMap::new();
    for change in &recorded {
        by_path.entry(&change.path).or_default().push(change);
    }
    for change in &mut changes {
        let Some(theirs) = by_path.get_mut(&*change.path) else { continue };
        // A subagent's change is in its parent's log as well.
        theirs.dedup();
        // The command keeps what is left when theirs are peeled off either end.
        while let Some(last) = theirs.pop_if(|last| last.after == change.after && change.before != change.after) {
            change.after = last.before.clone();
        }
        for first in theirs {
            if first.before == change.before && change.before != change.after {
                change.before = first.after.clone();
            }
        }
    }
    Ok(net(&changes))
}

/// Oldest first.
fn recorded_since(store: &Store, worktree: &str, except: Option<&SessionId>, since: Millis) -> Result<Vec<Change>> {
    let mut events = Vec::new();
    let active = store.sessions(&Filter { since: Some(since), ..Filter::default() })?;
    for info in active.iter().filter(|info| Some(&info.id) != except && info.place.worktree == worktree) {
        let Some(state) = store.state(&info.id)? else { continue };
        for &seq in state.file_events.iter().rev() {
            let Some(event) = store.events(&info.id, seq..=seq)?.pop().filter(|event| event.time >= since) else {
                break;
            };
            events.push(event);
        }
    }
    events.sort_by_key(|event| (event.time, event.seq));
    Ok(events.iter().flat_map(|event| stored::read(event.fact.file_changes())).collect())
}
