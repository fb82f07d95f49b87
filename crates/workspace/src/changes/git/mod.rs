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
//! - The stashes that someone else has made are kept.
//! - A repository that the changes made is removed whole or not at all.
//! - A repository whose ref format or hash has changed is restored whole or not at all.

mod commits;
mod conversion;
mod formats;
mod heads;
mod index;
mod layout;
mod objects;
mod reflogs;
mod refs;
mod reftable;
mod stash;
mod summary;
mod transaction;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use commits::Commits;
use formats::{REFTABLE, TABLE_LIST, Value};
use index::GitIndex;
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
            Some((_, _, Role::Index)) => {
                Some(GitIndex { draft, environment: self.environment, path }.merge(now, step)?)
            }
            Some((_, name, _)) if name == Path::new(stash::LOG) => Some(Ok(stash::merge_log(draft, path, now, step)?)),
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
        self.for_each(draft, &staying, |_, draft, folder| heads::keep_moved(draft, folder, history))?;
        // A linked working tree's git folder is inside the one that has its branches, and so is handled after it.
        self.for_each(draft, &staying, |this, draft, folder| this.adjust_folder(draft, folder, records, history))
    }

    /// Calls `adjust` for each of `folders` that is not already restored or left whole. Leaves the folder if it fails.
    fn for_each(
        &mut self,
        draft: &mut UndoDraft<'_>,
        folders: &[PathBuf],
        adjust: impl Fn(&mut Self, &mut UndoDraft<'_>, &Path) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for folder in folders {
            let is_whole = self.converted.iter().chain(&self.left_whole).any(|whole| folder.starts_with(whole));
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
        if common_folder(folder) == folder && conversion::has_happened(draft, &self.folders, folder, history)? {
            if conversion::has_other_work(draft, &self.folders, folder, history) {
                self.leave_whole(draft, folder, Reason::FormatChanged);
            } else {
                self.converted.push(folder.to_owned());
            }
        }
        Ok(())
    }

    fn adjust_folder(
        &mut self,
        draft: &mut UndoDraft<'_>,
        folder: &Path,
        records: &[Vec<Change>],
        history: &History<'_>,
    ) -> Result<(), Error> {
        let commits = Commits::new(self.environment, draft.root, folder);
        self.keep_objects(draft, folder, history)?;
        let dropped = self.reverse_refs(draft, &commits, records)?;
        let head_stays = self.reverse_reftable(draft, &commits, history)? || heads::stays(draft, folder, records)?;
        if head_stays {
            draft.forget(&folder.join("logs/HEAD"));
        }
        index::check(draft, &commits, head_stays);
        self.note_detached_head(draft, folder)?;
        reflogs::follow_refs(draft, &commits, history, &self.moved, &dropped)?;
        if let Some(reason) = commits.failure(draft) {
            self.leave_unchecked(draft, common_folder(folder), reason);
        }
        Ok(())
    }

    /// Leaves a repository that git could not check. Its settings are still restored, since they may be the cause.
    fn leave_unchecked(&mut self, draft: &mut UndoDraft<'_>, folder: &Path, reason: Reason) {
        let is_setting = |path: &Path| matches!(self.folders.role(path), Some((_, _, Role::Setting)));
        let settings: Vec<_> = draft.changes.extract_if(.., |path, _| is_setting(path)).collect();
        self.leave_whole(draft, folder, reason);
        draft.changes.extend(settings);
    }

    /// Leaves an existing repository unchanged if any of its files cannot be restored from the store. Otherwise a
    /// restored ref could name a missing object.
    pub(super) fn keep_damaged_repositories(&mut self, draft: &mut UndoDraft<'_>) {
        let lost = draft
            .left
            .iter()
            .filter(|(_, reason)| matches!(reason, Reason::CopyLost(_) | Reason::CopyExpired | Reason::NoRoom));
        let damaged: BTreeMap<_, _> =
            lost.filter_map(|(path, reason)| Some((self.folders.role(path)?.0.to_owned(), reason.clone()))).collect();
        for (folder, reason) in damaged {
            if draft.root.join(&folder).join("HEAD").exists() {
                self.leave_whole(draft, &folder, reason);
            }
        }
    }

    fn leave_whole(&mut self, draft: &mut UndoDraft<'_>, folder: &Path, reason: Reason) {
        draft.paths_in(folder).iter().for_each(|path| draft.forget(path));
        self.moved.retain(|path, _| !path.starts_with(folder));
        self.left_whole.insert(folder.to_owned());
        draft.leave(folder, reason);
    }

    fn keep_objects(&mut self, draft: &mut UndoDraft<'_>, folder: &Path, history: &History<'_>) -> Result<(), Error> {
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
        Ok(())
    }

    fn reverse_refs(
        &mut self,
        draft: &mut UndoDraft<'_>,
        commits: &Commits<'_>,
        records: &[Vec<Change>],
    ) -> Result<Vec<DroppedCommit>, Error> {
        let folder = commits.folder;
        let mut refs = Refs::reverse(draft, &self.folders, folder, records)?;
        let has_pruned_stash = stash::follow_log(draft, commits, &mut refs)?;
        commits.check(draft, &mut refs, commits.tracking_logs());
        let checked_out = [heads::checked_out_since(draft, folder, records)?, heads::being_rebased(draft, folder)?];
        refs.leave_checked_out(draft, &checked_out.concat());
        for name in refs.moving().map(|(name, ..)| name.to_owned()).collect::<Vec<_>>() {
            if is_locked(draft, &folder.join(&name)) {
                refs.leave(draft, &name, Reason::Locked);
            }
        }
        commits.keep_taken_names(draft, &mut refs);
        refs.write(draft)?;
        self.note_moves(folder, &refs);
        for name in refs.values.keys() {
            if refs.keeps_reflog(draft, name) {
                draft.forget(&folder.join("logs").join(name));
            }
        }
        if has_pruned_stash {
            draft.left.insert(folder.join(stash::REF), Reason::CommitPruned);
        }
        // Older stashes can change while the ref keeps its value.
        if let Some((_, wanted)) = draft.changes.get(&folder.join(stash::LOG)) {
            self.moved.entry(folder.join(stash::REF)).or_insert(wanted.is_file());
        }
        Ok(reflogs::dropped_commits(draft, commits, &refs))
    }

    /// Returns whether the commit that is checked out stays, according to the reftable.
    fn reverse_reftable(
        &mut self,
        draft: &mut UndoDraft<'_>,
        commits: &Commits<'_>,
        history: &History<'_>,
    ) -> Result<bool, Error> {
        let (folder, tables) = (commits.folder, commits.folder.join(REFTABLE));
        let Some(reversed) = reftable::reverse(draft, commits, history)? else {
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

    /// If any file must stay in a git folder that the plan removes or restores whole, the whole folder stays.
    pub(super) fn keep_repositories_in_use(&mut self, draft: &mut UndoDraft<'_>) {
        for folder in self.converted.clone() {
            if !self.left_whole.contains(&folder) && draft.left.keys().any(|path| path.starts_with(&folder)) {
                self.leave_whole(draft, &folder, Reason::FormatChanged);
            }
        }
        for folder in &self.removed {
            let paths = draft.paths_in(folder);
            if paths.iter().any(|path| draft.left.contains_key(path)) {
                paths.iter().for_each(|path| draft.forget(path));
                link_to(draft, folder).iter().for_each(|path| draft.forget(path));
                draft.leave(folder, Reason::RepositoryInUse);
            }
        }
    }
}

/// The git folder that holds the branches of `folder`, which may be that of a linked working tree.
fn common_folder(folder: &Path) -> &Path {
    folder.parent().filter(|above| above.ends_with("worktrees")).and_then(Path::parent).unwrap_or(folder)
}

/// The file `.git` of the linked working tree whose git folder is `folder`.
fn link_to(draft: &UndoDraft<'_>, folder: &Path) -> Option<PathBuf> {
    let absolute = draft.root.join(folder);
    let named = crate::file::read(&absolute.join("gitdir"), MAX_TEXT_BYTES).ok()??;
    let link = crate::path::real(&absolute.join(named.trim().to_path().ok()?)).ok()?;
    Some(link.strip_prefix(draft.root).unwrap_or(&link).to_owned())
}

/// A lock that a killed command left behind does not count, since the plan removes it.
fn is_locked(draft: &UndoDraft<'_>, path: &Path) -> bool {
    let lock = path.with_added_extension("lock");
    draft.root.join(&lock).exists() && !draft.changes.contains_key(&lock)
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
