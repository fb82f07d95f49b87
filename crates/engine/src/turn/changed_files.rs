//! Tells the model when a file no longer has the content that it last read or wrote.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use cairn_kernel::fact::{FileVersion, Note};
use cairn_kernel::model::Text;
use cairn_kernel::{CallRecord, context};
use cairn_protocol::Millis;
use cairn_workspace::blob::BlobId;
use cairn_workspace::changes::stable_stamp;

use super::sightings::{self, Sighting, SightingKind, excerpt_in};
use super::{RunningTurn, notes};
use crate::Result;
use crate::changes::stored;
use crate::session::SessionLog;
use crate::shared::blocking;

const TOPIC: &str = "files";
/// Only the files that the model has used most recently are checked, and only in its latest messages.
const MOST_FILES: usize = 50;
const MOST_MESSAGES: usize = 200;
/// A larger file is judged by its modification time alone.
const LARGEST_COMPARED: u64 = 1 << 20;
/// A file's time can lag behind the clock, by up to two seconds on some file systems.
const CLOCK_LAG: Millis = 2000;

/// A file as the model last saw it.
struct KnownFile {
    path: PathBuf,
    time: Millis,
    content: KnownContent,
    /// The stamp with which the file was last found to be unchanged. It need not be read while it keeps that stamp.
    unchanged_stamp: Option<u64>,
}

enum KnownContent {
    Excerpt(Text),
    Hash(String),
    /// The model has changed or deleted the file, but the log does not have the outcome.
    Unrecorded,
}

impl RunningTurn<'_> {
    /// The model is told of a file once, until it reads or writes it again.
    pub(super) async fn changed_files_note(&self) -> Result<Option<Note>> {
        let (directory, worktree) = (self.config.instance.directory().to_owned(), self.config.instance.worktree());
        let mut known = known_files(&self.claim.log(), &directory, worktree);
        if known.is_empty() {
            return Ok(None);
        }
        let look = blocking(move || {
            let line =
                |file: &mut KnownFile| file.change().map(|what| format!("\n{} {what}", name(&file.path, &directory)));
            let lines: String = known.iter_mut().filter_map(line).collect();
            Ok((
                lines,
                known.into_iter().filter_map(|file| Some((file.path, (file.time, file.unchanged_stamp?)))).collect(),
            ))
        });
        let (lines, unchanged) = look.await?;
        self.claim.log().unchanged_files = unchanged;
        let lead = "A command or the user has changed files since you last read or wrote them. Keep those changes, \
            and read a file again before you rely on it.";
        Ok((!lines.is_empty()).then(|| notes::note(TOPIC, &format!("{lead}{lines}"))))
    }
}

fn name(path: &Path, directory: &Path) -> String {
    notes::quoted(&path.strip_prefix(directory).unwrap_or(path).to_string_lossy())
}

/// The latest sighting of each file, unless a note has named that file since.
fn known_files(log: &SessionLog, directory: &Path, worktree: &Path) -> Vec<KnownFile> {
    let (mut known, mut passed, mut told) = (Vec::new(), HashSet::new(), Vec::new());
    for entry in context::verbatim(log.state(), log.transcript()).into_iter().rev().take(MOST_MESSAGES) {
        told.extend(entry.notes.iter().filter(|note| note.topic == TOPIC));
        for Sighting { path, time, kind } in sightings::in_message(entry).into_iter().rev() {
            if passed.len() == MOST_FILES {
                return known;
            }
            let is_named_in = |note: &&Note| note.text.contains(&format!("\n{} ", name(path, directory)));
            if passed.insert(path) && !told.iter().any(is_named_in) {
                let content = match kind {
                    SightingKind::Read(text) => KnownContent::Excerpt(text.clone()),
                    SightingKind::Written(call) => written_content(call, path, worktree),
                };
                let unchanged_stamp =
                    log.unchanged_files.get(path).filter(|(seen, _)| *seen == time).map(|(_, stamp)| *stamp);
                known.push(KnownFile { path: path.to_owned(), time, content, unchanged_stamp });
            }
        }
    }
    known
}

fn written_content(call: &CallRecord, path: &Path, worktree: &Path) -> KnownContent {
    let change = call.changes.iter().rfind(|(_, change)| worktree.join(stored::path(&change.path)) == path);
    match change.map(|(_, change)| &change.after) {
        Some(FileVersion::File { blob, .. }) => KnownContent::Hash(blob.to_string()),
        _ => KnownContent::Unrecorded,
    }
}

impl KnownFile {
    /// What has happened to the file, if anything. Blocks.
    fn change(&mut self) -> Option<&'static str> {
        let stamp = stable_stamp(&self.path);
        let change = if stamp.is_some() && stamp == self.unchanged_stamp { None } else { self.compare() };
        self.unchanged_stamp = stamp.filter(|_| change.is_none());
        change
    }

    fn compare(&self) -> Option<&'static str> {
        let modified = match self.path.metadata().and_then(|file| file.modified()) {
            Ok(modified) => Millis::try_from(modified.duration_since(UNIX_EPOCH).ok()?.as_millis()).ok()?,
            Err(error) => {
                let existed = !matches!(self.content, KnownContent::Unrecorded);
                return (existed && error.kind() == ErrorKind::NotFound).then_some("is gone");
            }
        };
        if modified.saturating_add(CLOCK_LAG) < self.time {
            return None;
        }
        let content = || cairn_workspace::file::read(&self.path, LARGEST_COMPARED).ok().flatten();
        let is_same = match &self.content {
            KnownContent::Excerpt(text) => content().zip(excerpt_in(text)).map(|(now, seen)| seen.agrees_with(&now)),
            KnownContent::Hash(hash) => content().map(|now| BlobId::of(&now).to_string() == *hash),
            KnownContent::Unrecorded => None,
        };
        (!is_same.unwrap_or(modified <= self.time)).then_some("has changed")
    }
}
