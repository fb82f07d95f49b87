//! Describes a plan's changes inside git folders as the refs, the index or the whole repository that they make up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::formats::{REFTABLE, TABLE_LIST};
use super::layout::{GitFolders, Role};
use super::{GitReversal, operation_state};
use crate::changes::draft::UndoDraft;
use crate::changes::{Change, LeftPath, Reason, Version};

/// A placeholder version for a ref or a repository that exists, since neither need be a single file.
const EXISTING: Version = Version::Unread { inode: 0 };

/// The fields of the same names in [`UndoPlan`](crate::changes::UndoPlan).
pub(in crate::changes) struct Summary {
    pub(in crate::changes) listed: Vec<Change>,
    pub(in crate::changes) listed_as: BTreeMap<PathBuf, Vec<PathBuf>>,
    pub(in crate::changes) left: Vec<LeftPath>,
}

impl Summary {
    /// The files alone do not show which refs move, so a `.git` folder is listed whole unless a path in it is `left`.
    /// Among those paths, a ref, `HEAD`, the index and a setting are reported by name, and any other as its folder.
    pub(in crate::changes) fn of_logged(changes: &[Change], left: &[PathBuf]) -> Self {
        let folder_of = |path: &Path| path.ancestors().skip(1).find(|it| it.ends_with(".git")).map(Path::to_owned);
        let mut listed = BTreeMap::new();
        for change in changes.iter().filter(|change| change.before != change.after) {
            let row = folder_of(&change.path)
                .map_or_else(|| change.clone(), |path| Change { path, before: EXISTING, after: EXISTING });
            listed.entry(row.path.clone()).or_insert(row);
        }
        // A `.git` folder that the plan creates or removes has a change of its own.
        for row in listed.values_mut().filter(|row| row.path.ends_with(".git")) {
            row.before = if row.before.is_file() { row.before.clone() } else { EXISTING };
        }
        let folders = GitFolders(left.iter().filter_map(|path| folder_of(path)).collect());
        listed.retain(|path, _| !folders.0.contains(path));
        let unnamed = left.iter().filter_map(|path| match folders.role(path)? {
            (_, _, Role::Ref | Role::Head | Role::Index | Role::Setting) => None,
            (folder, ..) => Some((path.clone(), vec![folder.to_owned()])),
        });
        Self { listed: listed.into_values().collect(), listed_as: unnamed.collect(), left: Vec::new() }
    }
}

impl GitReversal<'_> {
    pub(in crate::changes) fn summarise(&self, draft: &UndoDraft<'_>) -> Summary {
        let (mut listed, mut summaries, mut listed_as) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (path, (present, wanted)) in &draft.changes {
            let mut list_as = |summary: PathBuf, exists| {
                summaries.insert(summary.clone(), exists);
                listed_as.insert(path.clone(), vec![summary]);
            };
            match (self.folders.role(path), self.whole_repository(draft, path)) {
                (Some(_), Some((folder, exists))) => list_as(folder.to_owned(), exists),
                (Some((folder, _, Role::Object)), _) if wanted.is_file() => list_as(folder.join("objects"), true),
                (Some((_, _, Role::Head | Role::Index)), _) => list_as(path.clone(), wanted.is_file()),
                (Some((_, _, Role::Setting)) | None, _) => {
                    listed.insert(path.clone(), (present.clone(), wanted.clone()));
                }
                (Some((folder, _, role @ (Role::Reftable | Role::PackedRefs))), _) => {
                    let holds_refs = role == Role::PackedRefs || path.ends_with(TABLE_LIST);
                    let mut rows = if holds_refs { self.refs_without_files(draft, folder) } else { Vec::new() };
                    if rows.is_empty() {
                        rows.push(if role == Role::Reftable { folder.join(REFTABLE) } else { path.clone() });
                    }
                    listed_as.insert(path.clone(), rows);
                }
                (Some(_), _) => {}
            }
        }
        let moved = self.moved.iter().filter(|(path, _)| self.whole_repository(draft, path).is_none());
        summaries.extend(moved.map(|(path, exists)| (path.clone(), *exists)));
        let as_versions = |exists| (EXISTING, if exists { EXISTING } else { Version::Absent });
        listed.extend(summaries.into_iter().map(|(path, exists)| (path, as_versions(exists))));

        let left = draft.left.iter().filter(|(path, reason)| self.is_reported(path, reason));
        Summary {
            listed: listed.into_iter().map(|(path, (before, after))| Change { path, before, after }).collect(),
            listed_as,
            left: left.map(|(path, reason)| LeftPath { path: path.clone(), reason: reason.clone() }).collect(),
        }
    }

    /// The outermost git folder around `path` that the plan adds, removes or replaces, and whether it will exist.
    fn whole_repository<'p>(&self, draft: &UndoDraft<'_>, path: &'p Path) -> Option<(&'p Path, bool)> {
        let whole = |folder: &'p Path| match draft.changes.get(&folder.join("HEAD")) {
            Some((now, wanted)) if now.is_file() != wanted.is_file() => Some((folder, wanted.is_file())),
            _ => self.converted.iter().any(|it| it == folder).then_some((folder, true)),
        };
        path.ancestors().filter(|it| self.folders.0.contains(*it)).filter_map(whole).last()
    }

    /// The refs of `folder` that move although the plan changes no file of their own.
    fn refs_without_files(&self, draft: &UndoDraft<'_>, folder: &Path) -> Vec<PathBuf> {
        let own = self.moved.keys().filter(|path| self.folders.role(path).is_some_and(|(its, ..)| its == folder));
        own.filter(|path| !draft.changes.contains_key(*path)).cloned().collect()
    }

    fn is_reported(&self, path: &Path, reason: &Reason) -> bool {
        match self.folders.role(path) {
            Some((folder, ..)) if folder == path => *reason != Reason::NotEmpty,
            Some((_, name, _)) if operation_state::is_state(name) => operation_state::is_reported(reason),
            Some((_, _, Role::Reflog | Role::Other)) => *reason == Reason::RepositoryInUse,
            Some(_) => *reason != Reason::NotEmpty,
            None => true,
        }
    }
}
