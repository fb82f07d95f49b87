//! Computes the diffs of a turn or a session.

use cairn_kernel::conversation::join_diffs;
use cairn_kernel::{Event, Fact, Seq, State};
use cairn_protocol::{FileDiff, SessionDiffQuery};
use cairn_store::Store;
use cairn_workspace::changes::{self, Change, net};

use super::count::{self, MOST_COUNTED_FILES};
use super::history::{ChangeSource, FileHistory};
use super::{imported, point, stored};
use crate::{EngineError, Result};

const CONTEXT_LINES: usize = 3;

/// The limit is low because every `session.updated` event of an undone session includes this patch.
pub const LONGEST_UNDONE_PATCH: usize = 64 << 10;

pub(crate) fn query(store: &Store, state: &State, query: &SessionDiffQuery) -> Result<Vec<FileDiff>> {
    let to = query.to.unwrap_or(Seq::MAX);
    let (mut history, range, wanted): (_, _, fn(ChangeSource) -> bool) = match &query.message_id {
        Some(message) => {
            let Some(start) = point::prompt_of(store, state, message)?.position else { return Ok(Vec::new()) };
            let end = point::end_of_turn(store, state, start)?;
            let to = state.merged.iter().find(|span| span.contains(&start)).map_or(to, |span| to.min(span.end - 1));
            let history = FileHistory::read(store, state, start..=to)?.begun_by(end);
            (history, start..=to.min(end - 1), ChangeSource::is_the_agents)
        }
        None if query.all == Some(true) || query.from.or(query.to).is_some() => {
            let range = query.from.unwrap_or(0)..=to;
            (FileHistory::read(store, state, range.clone())?, range, ChangeSource::is_in_diffs)
        }
        None => return Ok(Vec::new()),
    };
    let imported = imported::diffs(store, state, &history, range)?;
    history.drop_imported();
    let is_outside_git = |change: &Change| !change.path.iter().any(|name| name == ".git");
    let changes: Vec<_> = match query.ignored {
        Some(true) => history.changes(wanted).into_iter().filter(is_outside_git).collect(),
        _ => history.shown(wanted),
    };
    let own = patches(store, &changes)?;
    let Some((first_imported, imported)) = imported else { return Ok(own) };
    let is_own_earlier = history.records.first().is_some_and(|record| record.position < first_imported);
    Ok(join_diffs(if is_own_earlier { [own, imported] } else { [imported, own] }.concat()))
}

/// The diffs of the call or turn that `event` describes. Empty if the file contents are not in the store.
pub fn diffs_of(store: &Store, event: &Event) -> Vec<FileDiff> {
    let diffs = || match &event.fact {
        Fact::FilesChanged { certainty, changes, .. } if ChangeSource::Call(*certainty).is_the_agents() => {
            patches(store, &stored::read(changes.iter().filter(|change| !change.ignored)))
        }
        Fact::TurnCounted { .. } => {
            let state = store.state(&event.session)?.ok_or_else(|| EngineError::no_session(&event.session))?;
            let turn = event.parent.unwrap_or(0)..=event.seq;
            // A prompt may have waited while the turn before it changed files.
            let events = store.events(&event.session, turn.clone())?;
            let delivery =
                events.iter().find(|it| it.parent == event.parent && matches!(it.fact, Fact::PromptDelivered(_)));
            let start = delivery.map_or(*turn.start(), |it| it.seq);
            patches(store, &FileHistory::read(store, &state, start..=event.seq)?.shown(ChangeSource::is_the_agents))
        }
        _ => Ok(Vec::new()),
    };
    diffs().inspect_err(|error| tracing::info!(%error, "an event goes without its diffs")).unwrap_or_default()
}

pub(super) fn patches(store: &Store, changes: &[Change]) -> Result<Vec<FileDiff>> {
    let files = changes::diff(store, changes, CONTEXT_LINES)?;
    Ok(files
        .into_iter()
        .map(|file| FileDiff { patch: file.patch.clone(), ..(&count::of_diff(&file)).into() })
        .collect())
}

/// Joins the diffs into one patch, and skips the files that would make it too long.
pub(super) fn undone_patch(store: &Store, changes: &[Change]) -> Option<String> {
    let changes = net(changes);
    let files = changes::diff(store, &changes[..changes.len().min(MOST_COUNTED_FILES)], CONTEXT_LINES)
        .inspect_err(|error| tracing::warn!(%error, "an undo goes without its patch"))
        .ok()?;
    let mut patch = String::new();
    for file in files {
        if patch.len() + file.patch.len() <= LONGEST_UNDONE_PATCH {
            patch += &file.patch;
        }
    }
    Some(patch).filter(|patch| !patch.is_empty())
}
