//! Keeps the reflogs of branches and of `HEAD` true to where an undo moves them.
//!
//! A reflog that only the changes wrote to goes back to its earlier content, as any file does. If someone else has
//! written to it, or the undo overrides a ref, the reflog keeps all its entries and gains one for the move. The commits
//! that the ref loses can then still be found there. Entries that the changes deleted come back in either case.
//!
//! A deleted branch has no reflog. So when the undo overrides a branch by deleting it, `HEAD`'s reflog gains an entry
//! with the branch's commit.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bstr::ByteSlice;

use super::formats::HEAD;
use super::refs::{self, FILE_MODE};
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, Inode, Reason, Version};

pub(super) const AUTHOR_NAME: &str = "Cairn";
pub(super) const AUTHOR_EMAIL: &str = "cairn@localhost";
pub(super) const MESSAGE: &str = "cairn: undo or redo";

pub(super) fn deleted_branch_message(name: &Path) -> String {
    format!("cairn: last commit of deleted branch {}", name.strip_prefix("refs/heads").unwrap_or(name).display())
}

/// `common` holds the branches of the git folder `folder`. `moved` are the refs that get another value, and whether each
/// exists afterwards.
pub(super) fn follow_refs<'a>(
    draft: &mut UndoDraft<'_>,
    folder: &Path,
    common: &Path,
    moved: impl Iterator<Item = (&'a PathBuf, &'a bool)>,
) -> Result<(), Error> {
    let branches = common.join("refs/heads");
    let mut deleted = Vec::new();
    for (path, exists) in moved.filter(|(path, _)| path.starts_with(&branches)) {
        let (Ok(name), is_forced) = (path.strip_prefix(folder), draft.overwritten.contains(path)) else { continue };
        if *exists {
            follow(draft, folder, common, name, is_forced, &[])?;
        } else if is_forced {
            let tip = refs::commit(draft, folder, common, name, UndoDraft::present)?;
            deleted.extend(tip.map(|tip| (tip, deleted_branch_message(name))));
        }
    }
    let is_forced = draft.overwritten.iter().any(|path| path.starts_with(&branches) || *path == folder.join(HEAD));
    follow(draft, folder, common, HEAD.as_ref(), is_forced, &deleted)
}

/// `deleted_tips` are the last commits of deleted branches. Each is entered in the reflog with its message.
fn follow(
    draft: &mut UndoDraft<'_>,
    folder: &Path,
    common: &Path,
    name: &Path,
    is_forced: bool,
    deleted_tips: &[(String, String)],
) -> Result<(), Error> {
    let log = folder.join("logs").join(name);
    let has_other_entries = match draft.left.get(&log) {
        Some(Reason::Conflict) => true,
        Some(_) => return Ok(()),
        None => draft.merged.contains(&log) || draft.overwritten.contains(&log),
    };
    if draft.changes.contains_key(&log) && !has_other_entries && !is_forced {
        return Ok(());
    }
    let old = refs::commit(draft, folder, common, name, UndoDraft::present)?;
    let new = refs::commit(draft, folder, common, name, UndoDraft::eventual)?;
    if old == new && deleted_tips.is_empty() && !draft.changes.contains_key(&log) {
        return Ok(());
    }
    let present = draft.present(&log)?;
    let (mode, inode) = match present {
        Version::File { mode, inode, .. } => (mode, inode),
        // The commits that a forced undo drops are entered even where git is set to keep no reflogs.
        Version::Absent if is_forced => (FILE_MODE, Inode::default()),
        _ => return Ok(()),
    };
    let now = draft.content(&log, &present)?;
    let mut content = with_deleted_entries(&now, &draft.content(&log, &draft.eventual(&log)?)?);
    for (commit, message) in deleted_tips.iter().filter(|(commit, _)| old.as_ref() != Some(commit)) {
        content.extend(entry(old.as_deref(), commit, message).bytes());
        content.extend(old.iter().flat_map(|old| entry(Some(commit), old, MESSAGE).into_bytes()));
    }
    if let Some(new) = new.filter(|new| old.as_ref() != Some(new)) {
        content.extend(entry(old.as_deref(), &new, MESSAGE).bytes());
    }
    draft.forget(&log);
    if content == now { Ok(()) } else { draft.want(&log, draft.new_file(content, mode, inode)?) }
}

fn entry(old: Option<&str>, new: &str, message: &str) -> String {
    let old = old.map_or_else(|| "0".repeat(new.len()), str::to_owned);
    let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("{old} {new} {AUTHOR_NAME} <{AUTHOR_EMAIL}> {seconds} +0000\t{message}\n")
}

/// The entries of `present`, after those that only `earlier` has and the ones that came before them there.
fn with_deleted_entries(present: &[u8], earlier: &[u8]) -> Vec<u8> {
    let remaining: HashSet<_> = present.lines_with_terminator().collect();
    let mut entries: Vec<_> = earlier.lines_with_terminator().collect();
    while entries.pop_if(|entry| remaining.contains(*entry)).is_some() {}
    let listed: HashSet<_> = entries.iter().copied().collect();
    entries.extend(present.lines_with_terminator().filter(|entry| !listed.contains(entry)));
    entries.concat()
}
