//! Counts the changed files and lines that prompts and session lists show.
//!
//! A session is counted again after each turn. So that this does not take longer with each turn, an open session keeps
//! its changes and their counts in memory. One with many changed files also stores the counts, for the next process.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeBounds;
use std::path::{Path, PathBuf};

use cairn_kernel::fact::{Effect, FileCount, Totals};
use cairn_kernel::{Seq, State};
use cairn_protocol::{FileDiff, FileStatus, fingerprint};
use cairn_store::Store;
use cairn_workspace::changes::{self, Change, Omitted, Version, net};
use cairn_workspace::git::Status;

use super::history::{ChangeSource, FileHistory};
use super::{cache, imported, stored};
use crate::Result;

/// Counting reads both versions of a file, and a turn's end waits for it.
pub(super) const MOST_COUNTED_FILES: usize = 500;
const FEWEST_CACHED_FILES: usize = 8;
/// A session that has changed more paths than this reads its changes from the log each time.
const MOST_KEPT_PATHS: usize = 10_000;

/// Counts of the changes in a range of events.
pub(crate) struct ChangeCount {
    /// Limited to [`MOST_COUNTED_FILES`].
    pub(crate) files: Vec<FileCount>,
    pub(crate) totals: Totals,
}

/// Counts by the [`key`] of their change.
type KnownCounts = HashMap<u64, FileCount>;

/// What a session keeps from one count to the next.
#[derive(Default)]
pub(crate) struct CountCache {
    counts: KnownCounts,
    /// The last event that `versions` covers.
    seq: Seq,
    /// A copy of [`State::found_back`] at `seq`. If a redo takes one of these back, `versions` is out of date.
    found_back: Vec<Seq>,
    /// Each changed path's first and last version.
    versions: BTreeMap<PathBuf, (Version, Version)>,
}

impl ChangeCount {
    fn add(&mut self, FileDiff { file, additions, deletions, status, .. }: FileDiff) {
        let (path, totals) = (stored::name(Path::new(&file)), &mut self.totals);
        totals.additions = totals.additions.saturating_add(additions);
        totals.deletions = totals.deletions.saturating_add(deletions);
        if let Some(known) = self.files.iter_mut().find(|known| known.path == path) {
            known.additions = known.additions.saturating_add(additions);
            known.deletions = known.deletions.saturating_add(deletions);
            return;
        }
        totals.files += 1;
        let effect = match status {
            FileStatus::Added => Effect::Added,
            FileStatus::Deleted => Effect::Deleted,
            FileStatus::Modified => Effect::Modified,
        };
        let has_room = self.files.len() < MOST_COUNTED_FILES;
        self.files.extend(has_room.then_some(FileCount { path, effect, additions, deletions }));
    }
}

impl CountCache {
    /// The session's changes, at most one for each path. Reads only the new events if it can.
    fn changes(&mut self, store: &Store, state: &State) -> Result<Vec<Change>> {
        let (seq, mut versions) = (std::mem::take(&mut self.seq), std::mem::take(&mut self.versions));
        let later = if seq > 0 && state.found_back.starts_with(&self.found_back) {
            FileHistory::after(store, state, seq)?
        } else {
            None
        };
        if later.is_none() {
            versions.clear();
        }
        let history = later.map_or_else(|| FileHistory::read(store, state, ..), Ok)?;
        for Change { path, before, after } in history.shown(ChangeSource::is_in_diffs) {
            versions.entry(path).or_insert((before, Version::Absent)).1 = after;
        }
        if versions.len() <= MOST_KEPT_PATHS {
            (self.seq, self.found_back, self.versions) = (state.seq, state.found_back.clone(), versions.clone());
        }
        Ok(versions.into_iter().map(|(path, (before, after))| Change { path, before, after }).collect())
    }
}

pub(crate) fn of_range(store: &Store, state: &State, range: impl RangeBounds<Seq>) -> Result<ChangeCount> {
    count(store, &FileHistory::read(store, state, range)?.shown(ChangeSource::is_in_diffs), &mut KnownCounts::new())
}

/// `None` if the changes are not known, as when a file's content is missing in a log from another machine.
pub(crate) fn of_session(store: &Store, state: &State, cache: &mut CountCache) -> Option<ChangeCount> {
    session_with(store, state, cache, KnownCounts::new())
}

/// The counts of the turn that began at `start`, and of its session.
pub(crate) fn of_turn(
    store: &Store,
    state: &State,
    start: Seq,
    cache: &mut CountCache,
) -> Result<(Vec<FileCount>, Option<ChangeCount>)> {
    let (changes, mut of_turn) =
        (FileHistory::read(store, state, start..)?.shown(ChangeSource::is_in_diffs), KnownCounts::new());
    Ok((count(store, &changes, &mut of_turn)?.files, session_with(store, state, cache, of_turn)))
}

fn session_with(store: &Store, state: &State, cache: &mut CountCache, more: KnownCounts) -> Option<ChangeCount> {
    let (name, changes, known) = (format!("counts:{}", state.info.id), cache.changes(store, state), &mut cache.counts);
    if known.is_empty() {
        *known = cache::load(store, &name).unwrap_or_default();
    }
    known.extend(more);
    let counted =
        changes.and_then(|changes| Ok((count(store, &changes, known)?, imported::unrecorded_counts(store, state)?)));
    let counted = counted.inspect_err(|error| tracing::warn!(%error, "a session's changes were not counted")).ok()?;
    if known.len() >= FEWEST_CACHED_FILES {
        cache::save(store, &name, known);
    }
    let (mut counted, imported) = counted;
    // An export can have totals for the session and no diffs for its turns. Counting would replace those with zeros.
    if imported.as_ref().is_some_and(Vec::is_empty) && state.file_events.is_empty() {
        return None;
    }
    imported.into_iter().flatten().for_each(|diff| counted.add(diff));
    Some(counted)
}

/// Afterwards, `known` holds the counts of these changes only.
fn count(store: &Store, changes: &[Change], known: &mut KnownCounts) -> Result<ChangeCount> {
    let mut changes = net(changes);
    changes.retain(Change::is_of_file);
    let counted: Vec<_> = changes.iter().take(MOST_COUNTED_FILES).map(|change| (change, key(change))).collect();
    let mut earlier = std::mem::take(known);
    let unknown = counted.iter().filter(|(_, key)| key.is_none_or(|key| !earlier.contains_key(&key)));
    let diffs = changes::diff(store, &unknown.map(|(change, _)| Change::clone(change)).collect::<Vec<_>>(), 0)?;
    let diffs: HashMap<_, _> = diffs.iter().map(|diff| (&diff.path, diff)).collect();

    let mut files = Vec::new();
    for (change, key) in counted {
        let diff = diffs.get(&change.path);
        let Some(file) = diff.map(|diff| of_diff(diff)).or_else(|| earlier.remove(&key?)) else { continue };
        // A file that was not compared, for lack of time for example, may be compared next time.
        let is_final = file.additions + file.deletions > 0
            || diff.is_none_or(|it| matches!(it.omitted, None | Some(Omitted::Binary)));
        known.extend(key.filter(|_| is_final).map(|key| (key, file.clone())));
        files.push(file);
    }
    let totals = Totals {
        files: changes.len() as u64,
        additions: files.iter().map(|file| file.additions).sum(),
        deletions: files.iter().map(|file| file.deletions).sum(),
    };
    Ok(ChangeCount { files, totals })
}

/// `None` unless each version is a stored file or no file.
fn key(change: &Change) -> Option<u64> {
    let name =
        |version: &Version| version.blob().map(|it| it.to_string()).or((*version == Version::Absent).then(String::new));
    Some(fingerprint([change.path.to_str()?, &name(&change.before)?, &name(&change.after)?]))
}

pub(super) fn of_diff(file: &changes::FileDiff) -> FileCount {
    let effect = match file.status {
        Status::Added => Effect::Added,
        Status::Deleted => Effect::Deleted,
        Status::Modified => Effect::Modified,
    };
    FileCount { path: stored::name(&file.path), effect, additions: file.additions, deletions: file.deletions }
}
