//! Reverses changes inside git folders.
//!
//! These changes are recorded and first planned like those of any other file. That is correct if nobody else has used
//! the repository since. This module then corrects the plan according to what the files mean to git:
//!
//! - Objects are restored, but never removed, since later commits may need them.
//! - A ref is left unchanged if someone has moved it or checked it out, if it would lose a pushed commit, or if its old
//!   commit was pruned.
//! - `HEAD`, the index and the reflogs are restored only together with the refs that they describe. The reflog of
//!   `HEAD`, or of a branch that stays, never loses someone else's entries.
//! - The stashes that someone else has made are kept. So is a stash or a branch that holds the earlier content of a
//!   file which is left.
//! - A stopped rebase or merge is restored whole and together with `HEAD`, or not at all.
//! - A repository that the changes made is removed whole or not at all.
//! - A repository whose ref format or hash has changed is restored whole or not at all.

mod commits;
mod config;
mod conversion;
mod earlier_content;
mod formats;
mod heads;
mod index;
mod interrupted;
mod layout;
mod objects;
mod operation;
mod operation_refs;
mod operation_state;
mod ref_checks;
mod reflogs;
mod refs;
mod reftable;
mod shallow;
mod stash;
mod summary;
mod transaction;
mod whole;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use commits::Commits;
pub(super) use conversion::without_undone_conversions;
use formats::{HEAD_LOG, REFTABLE, TABLE_LIST, Value};
use index::GitIndex;
pub(super) use interrupted::{Outdated, outdated};
pub(crate) use layout::GitFolders;
use layout::Role;
use reflogs::DroppedCommit;
use refs::{Refs, object_id};
pub(crate) use refs::{add_context, packed_refs_for};
pub(super) use summary::Summary;
pub(super) use transaction::write_refs;

use super::draft::UndoDraft;
use super::{Change, Error, MAX_TEXT_BYTES, Reason, Version};
use crate::Environment;

pub(crate) const PACKED_REFS: &str = "packed-refs";

type History<'a> = HashMap<&'a Path, Vec<&'a Change>>;

pub(super) struct GitReversal<'a> {
    environment: &'a Environment,
    pub(super) folders: GitFolders,
    removed: Vec<PathBuf>,
    /// The git folders that are restored whole, because their ref format or hash has changed.
    converted: Vec<PathBuf>,
    left_whole: BTreeSet<PathBuf>,
    /// The refs that get another value, and whether each exists afterwards.
    moved: BTreeMap<PathBuf, bool>,
    /// The ids that those refs, and a detached `HEAD`, hold now.
    pub(super) present_ids: BTreeMap<PathBuf, String>,
    /// The objects that the changes added, as no-op changes, so that a redo can restore any that git prunes meanwhile.
    pub(super) kept_objects: Vec<Change>,
}

impl<'a> GitReversal<'a> {
    pub(super) fn new(root: &Path, environment: &'a Environment, changes: &[Change]) -> Self {
        let (folders, (removed, converted, left_whole, moved, present_ids, kept_objects)) =
            (GitFolders::find(root, changes), Default::default());
        Self { environment, folders, removed, converted, left_whole, moved, present_ids, kept_objects }
    }

    /// Reverses one step of a git file that has changed since. `None` if the file should be merged by lines instead.
    pub(super) fn merge(
        &self,
        draft: &UndoDraft<'_>,
        path: &Path,
        now: &Version,
        step: (&Version, &Version),
    ) -> Result<Option<Result<Version, Reason>>, Error> {
        Ok(match self.folders.role(path) {
            Some((folder, _, Role::Index)) => Some(
                GitIndex { draft, environment: self.environment, folder: &draft.root.join(folder), path }
                    .merge(now, step)?,
            ),
            Some((_, name, _)) if name == Path::new(stash::LOG) => Some(Ok(stash::merge_log(draft, path, now, step)?)),
            Some((_, _, Role::Shallow)) => Some(Ok(shallow::merge(draft, path, now, step)?)),
            Some((_, _, Role::Reflog | Role::Setting)) | None => None,
            Some(_) => Some(Err(Reason::Conflict)),
        })
    }

    pub(super) fn adjust(
        &mut self,
        draft: &mut UndoDraft<'_>,
        records: &[Vec<Change>],
        history: &History<'_>,
    ) -> Result<(), Error> {
        let is_new = |folder: &PathBuf| {
            let first = history.get(&*folder.join("HEAD")).and_then(|changes| changes.first());
            first.is_some_and(|change| change.before == Version::Absent)
        };
        let staying: Vec<_>;
        (self.removed, staying) = self.folders.0.iter().cloned().partition(is_new);
        self.for_each(draft, &staying, |this, draft, folder| this.note_conversion(draft, folder, history))?;
        // Whether a branch is restored depends on what each working tree will have checked out.
        self.keep_repositories_in_use(draft);
        self.for_each(draft, &staying, |this, draft, folder| this.adjust_head(draft, folder, records, history))?;
        // A linked working tree's git folder is inside the one that has its branches, and so is handled after it.
        self.for_each(draft, &staying, |this, draft, folder| this.adjust_folder(draft, folder, records, history))?;
        for folder in &staying {
            if let Err(error) = config::keep_left_branches(draft, folder) {
                draft.leave(&folder.join(config::FILE), Reason::of(error)?);
            }
        }
        self.keep_locked_repositories(draft);
        Ok(())
    }

    /// Calls `adjust` for each of `folders` that is not already restored or left whole. Leaves the folder if it fails.
    fn for_each(
        &mut self,
        draft: &mut UndoDraft<'_>,
        folders: &[PathBuf],
        adjust: impl Fn(&mut Self, &mut UndoDraft<'_>, &Path) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for folder in folders {
            let is_whole = self.converted.iter().any(|converted| converted == common_folder(folder))
                || self.left_whole.iter().any(|whole| folder.starts_with(whole));
            if !is_whole && let Err(error) = adjust(self, draft, folder) {
                self.leave_whole(draft, folder, Reason::of(error)?);
            }
        }
        Ok(())
    }

    fn note_conversion(
        &mut self,
        draft: &mut UndoDraft<'_>,
        folder: &Path,
        history: &History<'_>,
    ) -> Result<(), Error> {
        if common_folder(folder) != folder || !conversion::has_happened(draft, &self.folders, folder, history)? {
            return Ok(());
        }
        if conversion::has_other_work(draft, &self.folders, folder, history) {
            self.leave_whole(draft, folder, Reason::FormatChanged);
            return Ok(());
        }
        let commits = Commits::new(self.environment, draft.root, folder, history);
        let formats = conversion::formats(draft, folder)?;
        // No ref can name an object with another hash, and `git fsck` reports one as damage.
        if formats.0.has_sha_256 == formats.1.has_sha_256 {
            self.keep_objects(draft, &commits)?;
        }
        match conversion::obstacle(draft, &commits, formats)? {
            Some(reason) => self.leave_whole(draft, folder, reason),
            None => self.converted.push(folder.to_owned()),
        }
        Ok(())
    }

    fn adjust_head(
        &mut self,
        draft: &mut UndoDraft<'_>,
        folder: &Path,
        records: &[Vec<Change>],
        history: &History<'_>,
    ) -> Result<(), Error> {
        let commits = Commits::new(self.environment, draft.root, folder, history);
        heads::keep_moved(draft, folder, history)?;
        operation::check(draft, &commits, records)?;
        self.leave_if_unchecked(draft, &commits);
        Ok(())
    }

    fn adjust_folder(
        &mut self,
        draft: &mut UndoDraft<'_>,
        folder: &Path,
        records: &[Vec<Change>],
        history: &History<'_>,
    ) -> Result<(), Error> {
        let commits = Commits::new(self.environment, draft.root, folder, history);
        self.keep_objects(draft, &commits)?;
        let dropped = self.reverse_refs(draft, &commits, records)?;
        let head_stays = self.reverse_reftable(draft, &commits)? || heads::stays(draft, folder, records)?;
        if head_stays {
            draft.forget(&folder.join(HEAD_LOG));
            operation_state::leave(draft, folder, Reason::HeadStays);
        }
        index::check(draft, &commits, head_stays);
        self.note_detached_head(draft, folder)?;
        reflogs::follow_refs(draft, &commits, history, &self.moved, &dropped)?;
        self.leave_if_unchecked(draft, &commits);
        Ok(())
    }

    fn keep_objects(&mut self, draft: &mut UndoDraft<'_>, commits: &Commits<'_>) -> Result<(), Error> {
        let (folder, history) = (commits.folder, commits.history);
        let is_object = |path: &Path| matches!(self.folders.role(path), Some((its, _, Role::Object)) if its == folder);
        for (path, changes) in history.iter().filter(|(path, _)| is_object(path)) {
            let planned = draft.changes.get(*path).cloned();
            draft.forget(path);
            let earlier = changes.iter().map(|change| &change.before).find(|version| version.blob().is_some());
            match (planned, earlier) {
                (Some((present, Version::Absent)), _)
                    if present.blob().is_some() && present.size() <= MAX_TEXT_BYTES =>
                {
                    self.kept_objects.push(Change { path: path.into(), before: present.clone(), after: present });
                }
                (Some((Version::Absent, wanted)), _) => draft.want(path, wanted)?,
                (None, Some(earlier)) if changes[0].before == *earlier && !draft.root.join(path).exists() => {
                    draft.want(path, earlier.clone())?;
                }
                _ => {}
            }
        }
        shallow::keep_needed_lines(draft, commits)
    }

    fn reverse_refs(
        &mut self,
        draft: &mut UndoDraft<'_>,
        commits: &Commits<'_>,
        records: &[Vec<Change>],
    ) -> Result<Vec<DroppedCommit>, Error> {
        let folder = commits.folder;
        let mut refs = Refs::reverse(draft, &self.folders, folder, records)?;
        let stash_left = stash::follow_log(draft, commits, &mut refs)?;
        if refs.moving().next().is_some() {
            let (present, earlier) = commits.tracking_logs(draft)?;
            commits.check(draft, &mut refs, &present, &earlier);
        }
        operation_refs::keep_heads(draft, folder, &mut refs)?;
        operation_refs::keep_refs(draft, folder, &mut refs);
        let checked_out =
            [heads::checked_out_since(draft, folder, records)?, operation_refs::being_rebased(draft, folder)?];
        refs.leave_checked_out(draft, &checked_out.concat());
        commits.keep_taken_names(draft, &mut refs);
        refs.write(draft)?;
        self.note_moves(folder, &refs);
        for name in refs.values.keys() {
            if refs.keeps_reflog(draft, name) {
                draft.forget(&folder.join("logs").join(name));
            }
        }
        draft.left.extend(stash_left.map(|reason| (folder.join(stash::REF), reason)));
        // Older stashes can change while the ref keeps its value.
        if let Some((_, wanted)) = draft.changes.get(&folder.join(stash::LOG)) {
            self.moved.entry(folder.join(stash::REF)).or_insert(wanted.is_file());
        }
        Ok(reflogs::dropped_commits(draft, commits, &refs))
    }

    /// Returns whether the commit that is checked out stays, according to the reftable.
    fn reverse_reftable(&mut self, draft: &mut UndoDraft<'_>, commits: &Commits<'_>) -> Result<bool, Error> {
        let (folder, tables) = (commits.folder, commits.folder.join(REFTABLE));
        let Some(reversed) = reftable::reverse(draft, commits)? else {
            if draft.changes.contains_key(&tables.join(TABLE_LIST)) {
                self.moved.insert(tables, true);
            }
            return Ok(false);
        };
        self.note_moves(folder, &reversed.refs);
        if let Some((present, wanted)) = &reversed.stash {
            self.note_move(folder.join(stash::REF), present, wanted);
        }
        Ok(reversed.head_stays)
    }

    fn note_moves(&mut self, folder: &Path, refs: &Refs<'_>) {
        // Refs such as `ORIG_HEAD` are git's internal state.
        let is_shown = |name: &Path| name.starts_with("refs") || name == Path::new("HEAD");
        for (name, present, wanted) in refs.moving().filter(|(name, ..)| is_shown(name)) {
            self.note_move(folder.join(name), present, wanted);
        }
    }

    fn note_move(&mut self, path: PathBuf, present: &Value, wanted: &Value) {
        self.present_ids.extend(object_id(present).map(|id| (path.clone(), id.to_string())));
        self.moved.insert(path, wanted.is_some());
    }

    fn note_detached_head(&mut self, draft: &UndoDraft<'_>, folder: &Path) -> Result<(), Error> {
        let head = folder.join("HEAD");
        if let Some((present @ Version::File { .. }, _)) = draft.changes.get(&head) {
            let value = Some(draft.content(&head, present)?.trim().into());
            self.present_ids.extend(object_id(&value).map(|id| (head, id.to_string())));
        }
        Ok(())
    }
}

/// The git folder that holds the branches of `folder`, which may be that of a linked working tree.
fn common_folder(folder: &Path) -> &Path {
    folder.parent().filter(|above| above.ends_with("worktrees")).and_then(Path::parent).unwrap_or(folder)
}

/// Removes the changes that a push made to a repository on this machine, since no push is ever undone.
pub(crate) fn leave_out_pushes(changes: &mut Vec<Change>, receivers: &BTreeSet<PathBuf>) {
    for folder in receivers {
        let head = folder.join("HEAD");
        if !changes.iter().any(|change| change.path == head && change.before.is_file() != change.after.is_file()) {
            changes.retain(|change| !change.path.starts_with(folder));
        }
    }
}

/// The git folder that is receiving a push, if `path` is where git puts the objects that arrive.
pub(crate) fn receiving_folder(path: &Path) -> Option<&Path> {
    let is_quarantine = path.file_name()?.as_encoded_bytes().starts_with(b"tmp_objdir-incoming-");
    path.parent().filter(|objects| is_quarantine && objects.ends_with("objects"))?.parent()
}
