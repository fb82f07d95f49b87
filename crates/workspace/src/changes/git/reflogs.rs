//! Keeps the reflogs of branches and of `HEAD` true to where an undo moves them.
//!
//! A reflog that only the changes wrote to goes back to its earlier content, as any file does. If someone else has
//! written to it, or the undo overrides a ref, the reflog keeps all its entries and gains one for the move. The commits
//! that the ref loses can then still be found there. Entries that the changes deleted come back in either case.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bstr::ByteSlice;

use super::refs;
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, Reason, Version};

const AUTHOR: &str = "Cairn <cairn@localhost>";
const MESSAGE: &str = "cairn: undo or redo";

/// `common` holds the branches of the git folder `folder`. `moved` are the refs that get another value, and whether each
/// exists afterwards.
pub(super) fn follow_refs<'a>(
    draft: &mut UndoDraft<'_>,
    folder: &Path,
    common: &Path,
    moved: impl Iterator<Item = (&'a PathBuf, &'a bool)>,
) -> Result<(), Error> {
    let branches = common.join("refs/heads");
    for (path, _) in moved.filter(|(path, exists)| **exists && path.starts_with(&branches)) {
        if let Ok(name) = path.strip_prefix(folder) {
            follow(draft, folder, common, name, draft.overwritten.contains(path))?;
        }
    }
    let is_forced = draft.overwritten.iter().any(|path| path.starts_with(&branches) || *path == folder.join("HEAD"));
    follow(draft, folder, common, "HEAD".as_ref(), is_forced)
}

fn follow(draft: &mut UndoDraft<'_>, folder: &Path, common: &Path, name: &Path, is_forced: bool) -> Result<(), Error> {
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
    if old == new && !draft.changes.contains_key(&log) {
        return Ok(());
    }
    let present @ Version::File { mode, inode, .. } = draft.present(&log)? else { return Ok(()) };
    let now = draft.content(&log, &present)?;
    let mut content = with_deleted_entries(&now, &draft.content(&log, &draft.eventual(&log)?)?);
    if let Some(new) = new.filter(|new| old.as_ref() != Some(new)) {
        let old = old.unwrap_or_else(|| "0".repeat(new.len()));
        let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        content.extend(format!("{old} {new} {AUTHOR} {seconds} +0000\t{MESSAGE}\n").bytes());
    }
    draft.forget(&log);
    if content == now { Ok(()) } else { draft.want(&log, draft.new_file(content, mode, inode)?) }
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
