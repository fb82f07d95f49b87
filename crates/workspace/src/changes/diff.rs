//! Changes as unified diffs.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::merge::{MAX_TEXT_BYTES, is_binary};
use super::{Change, Error, LineDiff, LineHunk, Skip, Version, net, read};
use crate::blob::Blobs;
use crate::git::{Status, quoted};
use bstr::ByteSlice;

/// One file's patch is left out above 512 KB.
pub const MAX_PATCH_BYTES: usize = 512 << 10;

/// The patches of one call add up to 8 MB at most.
pub const MAX_DIFF_BYTES: usize = 8 << 20;

/// After this long, the remaining files are listed without a patch.
const TOTAL_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileDiff {
    pub path: PathBuf,
    pub status: Status,
    /// Empty if it is `omitted`, or if no line changed.
    pub patch: String,
    pub additions: u64,
    pub deletions: u64,
    pub omitted: Option<Omitted>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omitted {
    Binary,
    /// The file, its patch or the whole diff exceeds a limit. Lines are counted if the file was compared.
    TooLarge,
    Skipped(Skip),
}

/// The [`net`] effect of `changes` on files, with `context` lines around each edit. A link shows as its target, and
/// folders do not show.
pub fn diff(blobs: &dyn Blobs, changes: &[Change], context: usize) -> Result<Vec<FileDiff>, Error> {
    let (deadline, mut room, mut diffs) = (Instant::now() + TOTAL_TIME, MAX_DIFF_BYTES, Vec::new());
    for Change { path, before, after } in net(changes) {
        let before = if before.skip() == Some(Skip::MovedIn) { Version::Absent } else { before };
        let status = match (before.is_file(), after.is_file()) {
            (false, false) => continue,
            (false, true) => Status::Added,
            (true, false) => Status::Deleted,
            (true, true) => Status::Modified,
        };
        let mut file = FileDiff { path, status, patch: String::new(), additions: 0, deletions: 0, omitted: None };
        if let Some(reason) = before.skip().or(after.skip()) {
            file.omitted = Some(Omitted::Skipped(reason));
        } else if before.size().max(after.size()) > MAX_TEXT_BYTES || Instant::now() > deadline {
            file.omitted = Some(Omitted::TooLarge);
        } else {
            match content(blobs, &file.path, &before)?.zip(content(blobs, &file.path, &after)?) {
                Some((old, new)) => compare(&mut file, &old, &new, context, room.min(MAX_PATCH_BYTES)),
                None => file.omitted = Some(Omitted::Skipped(Skip::Unreadable)),
            }
            room -= file.patch.len();
        }
        diffs.push(file);
    }
    Ok(diffs)
}

/// `None` if the content is not stored, as happens when a command wrote it while the disk was nearly full.
fn content(blobs: &dyn Blobs, path: &Path, version: &Version) -> Result<Option<Vec<u8>>, Error> {
    match version {
        Version::File { blob, .. } => match read::fetch(blobs, path, *blob) {
            Err(_) if !blobs.contains(*blob).map_err(Error::Store)? => Ok(None),
            fetched => fetched.map(Some),
        },
        Version::Symlink { target } => Ok(Some(target.as_os_str().as_encoded_bytes().to_vec())),
        _ => Ok(Some(Vec::new())),
    }
}

fn compare(file: &mut FileDiff, old: &[u8], new: &[u8], context: usize, room: usize) {
    if is_binary(old) || is_binary(new) {
        file.omitted = Some(Omitted::Binary);
        return;
    }
    let LineDiff { additions, deletions, hunks } = LineDiff::new(old, new, context);
    (file.additions, file.deletions) = (additions as u64, deletions as u64);
    let label = |prefix, missing| match file.status == missing {
        true => "/dev/null".into(),
        false => quoted(prefix, &file.path).to_str_lossy().into_owned(),
    };
    let (from, to) = (label("a/", Status::Added), label("b/", Status::Deleted));
    match hunks.and_then(|hunks| patch(format!("--- {from}\n+++ {to}\n"), &hunks, room)) {
        Some(patch) => file.patch = patch,
        None => file.omitted = Some(Omitted::TooLarge),
    }
}

/// Empty if there is no hunk. `None` if it is longer than `room`.
fn patch(header: String, hunks: &[LineHunk<'_>], room: usize) -> Option<String> {
    let mut patch = if hunks.is_empty() { String::new() } else { header };
    for hunk in hunks {
        let [old, new] = [0, 1].map(|side| match (hunk.starts[side], hunk.lengths()[side]) {
            (before, 0) => format!("{before},0"),
            (before, 1) => format!("{}", before + 1),
            (before, length) => format!("{},{length}", before + 1),
        });
        patch += &format!("@@ -{old} +{new} @@\n{}", hunk.rows());
        if patch.len() > room {
            return None;
        }
    }
    Some(patch)
}
