//! Decides which git folders an undo leaves whole, because restoring only a part of one would damage it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::commits::Commits;
use super::formats::TABLE_LIST;
use super::layout::Role;
use super::{GitReversal, common_folder};
use crate::changes::draft::UndoDraft;
use crate::changes::{MAX_TEXT_BYTES, Reason, Version};

impl GitReversal<'_> {
    /// Leaves a repository that git could not check. Its settings are still restored, since they may be the cause.
    pub(super) fn leave_if_unchecked(&mut self, draft: &mut UndoDraft<'_>, commits: &Commits<'_>) {
        let Some(reason) = commits.failure(draft) else { return };
        let is_setting = |path: &Path| matches!(self.folders.role(path), Some((_, _, Role::Setting)));
        let settings: Vec<_> = draft.changes.extract_if(.., |path, _| is_setting(path)).collect();
        self.leave_whole(draft, common_folder(commits.folder), reason);
        draft.changes.extend(settings);
    }

    /// Leaves an existing repository unchanged if any of its files cannot be restored from the store. Otherwise a
    /// restored ref could name a missing object.
    pub(in crate::changes) fn keep_damaged_repositories(&mut self, draft: &mut UndoDraft<'_>) {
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

    pub(super) fn leave_whole(&mut self, draft: &mut UndoDraft<'_>, folder: &Path, reason: Reason) {
        draft.paths_in(folder).iter().for_each(|path| draft.forget(path));
        deleted_links_into(draft, folder).iter().for_each(|path| draft.forget(path));
        self.moved.retain(|path, _| !path.starts_with(folder));
        self.left_whole.insert(folder.to_owned());
        draft.leave(folder, reason);
    }

    /// Leaves each repository in which git has locked something that the plan changes. A lock that a killed command
    /// left behind does not count, since the plan removes it.
    pub(super) fn keep_locked_repositories(&mut self, draft: &mut UndoDraft<'_>) {
        let mut locked = BTreeMap::new();
        for path in draft.changes.keys().chain(self.moved.keys()) {
            let Some((folder, _, role)) = self.folders.role(path) else { continue };
            let has_lock = matches!(role, Role::Head | Role::Index | Role::Ref | Role::PackedRefs | Role::Shallow)
                || (role == Role::Reftable && path.ends_with(TABLE_LIST));
            let lock = path.with_added_extension("lock");
            if has_lock && draft.root.join(&lock).exists() && !draft.changes.contains_key(&lock) {
                locked.entry(common_folder(folder).to_owned()).or_insert(lock);
            }
        }
        locked.into_iter().for_each(|(folder, lock)| self.leave_whole(draft, &folder, Reason::Locked(lock)));
    }

    /// If any file must stay in a git folder that the plan removes or restores whole, the whole folder stays.
    pub(in crate::changes) fn keep_repositories_in_use(&mut self, draft: &mut UndoDraft<'_>) {
        let converted = self.converted.iter().map(|folder| (folder.clone(), Reason::FormatChanged));
        let removed = self.removed.iter().map(|folder| (folder.clone(), Reason::RepositoryInUse));
        for (folder, reason) in converted.chain(removed).collect::<Vec<_>>() {
            if !self.left_whole.contains(&folder) && draft.left.keys().any(|path| path.starts_with(&folder)) {
                self.leave_whole(draft, &folder, reason);
            }
        }
    }
}

/// The `.git` files that the plan deletes and that name `folder` or a git folder inside it. Linked working trees and
/// submodules have such a file.
fn deleted_links_into(draft: &UndoDraft<'_>, folder: &Path) -> Vec<PathBuf> {
    let target = |link: &Path| {
        let content = crate::file::read(link, MAX_TEXT_BYTES).ok()??;
        crate::path::real(&link.parent()?.join(content.strip_prefix(b"gitdir:")?.trim().to_path().ok()?)).ok()
    };
    let deleted = draft.changes.iter().filter(|(_, (present, wanted))| present.is_file() && *wanted == Version::Absent);
    let links = deleted.map(|(path, _)| path).filter(|path| path.ends_with(".git"));
    let absolute = draft.root.join(folder);
    links.filter(|link| target(&draft.root.join(link)).is_some_and(|it| it.starts_with(&absolute))).cloned().collect()
}
