//! Reverses changes to the file `shallow`, which lists the commits whose parents a repository lacks.
//!
//! An undo removes no commit, so a line stays for as long as its commit has an incomplete history.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::commits::Commits;
use super::formats::SHALLOW;
use super::refs::FILE_MODE;
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, Inode, Version};

/// Reverses one step of the file, which someone else has changed since.
pub(super) fn merge(
    draft: &UndoDraft<'_>,
    path: &Path,
    now: &Version,
    (before, after): (&Version, &Version),
) -> Result<Version, Error> {
    let (now, before, after) = (read(draft, path, now)?, read(draft, path, before)?, read(draft, path, after)?);
    write(draft, &(&(&now - &(&after - &before)) | &(&before - &after)))
}

pub(super) fn keep_needed_lines(draft: &mut UndoDraft<'_>, commits: &Commits<'_>) -> Result<(), Error> {
    let path = commits.folder.join(SHALLOW);
    let Some(recorded) = commits.history.get(&*path).and_then(|changes| changes.first()) else { return Ok(()) };
    let present = draft.present(&path)?;
    let (listed, mut lines) = (read(draft, &path, &present)?, read(draft, &path, &draft.eventual(&path)?)?);
    let mut candidates = listed.clone();
    // Git drops the line of a commit that it prunes, and the plan may restore that commit.
    if !draft.paths_in(&commits.folder.join("objects")).is_empty() {
        candidates.extend(read(draft, &path, &recorded.before)?);
    }
    let unlisted = Vec::from_iter(&candidates - &lines);
    if unlisted.is_empty() || !commits.absolute.join("HEAD").exists() {
        return Ok(());
    }
    let parents = commits.parents(&unlisted);
    let missing = commits.missing(draft, parents.values().flatten().map(|id| id.as_bstr()));
    let is_complete = |id: &BString| parents.get(id).is_some_and(|all| !all.iter().any(|it| missing.contains(it)));
    let needed: Vec<_> = unlisted.into_iter().filter(|id| !is_complete(id)).collect();
    if needed.is_empty() {
        return Ok(());
    }
    lines.extend(needed);
    draft.want(&path, if lines == listed { present } else { write(draft, &lines)? })
}

fn read(draft: &UndoDraft<'_>, path: &Path, version: &Version) -> Result<BTreeSet<BString>, Error> {
    Ok(draft.content(path, version)?.lines().map(Into::into).collect())
}

fn write(draft: &UndoDraft<'_>, lines: &BTreeSet<BString>) -> Result<Version, Error> {
    let content: Vec<_> = lines.iter().flat_map(|line| line.iter().copied().chain(*b"\n")).collect();
    if content.is_empty() { Ok(Version::Absent) } else { draft.new_file(content, FILE_MODE, Inode::default()) }
}
