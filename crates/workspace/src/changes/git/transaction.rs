//! Writes the files that hold a repository's refs, in the order that git uses, before the rest of a plan is applied.
//!
//! 1. Lock each ref list that changes, and check that it is still as the plan found it. A ref list is a reftable's
//!    `tables.list`, or `packed-refs`.
//! 2. Create the objects, the tables and the loose refs.
//! 3. Rename each lock onto its list, and replace each `HEAD`. A `HEAD` goes first unless its new branch comes with a
//!    list, so that it names a branch that exists at each moment.
//!
//! If a step fails, the repository's remaining changes are not made. So no ref names an object that could not be
//! written, and no table or loose ref is deleted while it is still needed.
//!
//! As in git, a lock file holds the new content of its list. That is also how a plan that is applied again after a
//! crash recognises its own lock.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use bstr::ByteSlice;

use super::formats::{TABLE_LIST, branch_named, listed_tables};
use super::layout::{GitFolders, Role};
use super::refs::parse_packed;
use super::{PACKED_REFS, common_folder};
use crate::changes::writer::{StepResult, Writer};
use crate::changes::{Change, Inode, Reason, Version, read};

/// `work` is the plan, ordered by path, with the outcome of each change so far. Returns the paths whose changes have
/// been made.
pub(in crate::changes) fn write_refs<'a>(
    writer: &mut Writer<'a>,
    folders: &GitFolders,
    work: &mut [(&'a Change, StepResult)],
) -> HashSet<&'a Path> {
    let mut repositories = BTreeMap::<_, Vec<_>>::new();
    for (at, (change, _)) in work.iter().enumerate().filter(|(_, (change, _))| change.before != change.after) {
        if let Some((folder, _, role)) = folders.role(&change.path) {
            repositories.entry(common_folder(folder)).or_default().push((at, role));
        }
    }
    let mut transaction = Transaction { writer, work, written: HashSet::new(), locks: Vec::new() };
    for changes in repositories.values() {
        if let Err(reason) = transaction.commit(changes) {
            transaction.abort(changes, &reason);
        }
        transaction.unlock();
    }
    transaction.written
}

struct Transaction<'a, 'b> {
    writer: &'b mut Writer<'a>,
    work: &'b mut [(&'a Change, StepResult)],
    written: HashSet<&'a Path>,
    /// The creations of the lock files that are to be deleted at the end.
    locks: Vec<Change>,
}

impl<'a> Transaction<'a, '_> {
    /// `changes` are those of one repository, each as its index in `work` and its role.
    fn commit(&mut self, changes: &[(usize, Role)]) -> StepResult {
        let changes = changes.iter().map(|&(at, role)| (self.work[at].0, role));
        let (lists, others): (Vec<_>, Vec<_>) = changes.partition(|(change, role)| is_ref_list(change, *role));
        let mut locked = Vec::new();
        for (list, _) in lists {
            if self.lock(list)? {
                locked.push(list);
            }
        }
        for (change, _) in others.iter().copied().filter(|(change, role)| is_created_first(change, *role)) {
            self.create_parents(change)?;
            match self.writer.create(change) {
                Ok(()) => _ = self.written.insert(&change.path),
                // Git has written this file meanwhile, so it is not missing. It is reported with the rest of the plan.
                Err(Reason::Conflict) => {}
                Err(reason) => return Err(reason),
            }
        }
        if !locked.is_empty() {
            self.writer.sync();
        }
        let heads =
            others.into_iter().filter(|(it, role)| *role == Role::Head && it.before.is_file() && it.after.is_file());
        let (early, late): (Vec<_>, Vec<_>) = heads.map(|(head, _)| head).partition(|head| self.has_target(head));
        early.into_iter().try_for_each(|head| self.replace_head(head))?;
        for list in locked {
            if list.after == Version::Absent {
                self.writer.remove(list)?;
            } else {
                let lock = lock_of(list);
                self.writer.replace(&list.path, &lock.path)?;
                self.locks.retain(|held| held.path != lock.path);
            }
            self.written.insert(&list.path);
        }
        late.into_iter().try_for_each(|head| self.replace_head(head))
    }

    /// Whether the new version of a `HEAD` names a commit, or a branch that already exists.
    fn has_target(&self, head: &Change) -> bool {
        let Ok(content) = self.writer.new_content(head) else { return true };
        let Some(branch) = branch_named(&Some(content.trim().into())) else { return true };
        let common = common_folder(head.path.parent().unwrap_or(&head.path));
        let read = |name: &Path| read::at(self.writer.root, &common.join(name)).ok().and_then(|(_, content)| content);
        read(&branch).is_some() || read(PACKED_REFS.as_ref()).is_some_and(|it| parse_packed(&it).contains_key(&branch))
    }

    fn replace_head(&mut self, head: &'a Change) -> StepResult {
        self.writer.create(head).map_err(|reason| on_conflict(reason, Reason::RefsChanged))?;
        self.written.insert(&head.path);
        Ok(())
    }

    /// Returns false if the list needs no lock, because an earlier attempt has already changed it.
    fn lock(&mut self, list: &'a Change) -> Result<bool, Reason> {
        let lock = lock_of(list);
        let locked = || Reason::Locked(list.path.with_added_extension("lock"));
        // Git's locks start out empty, so an empty lock is never taken for this plan's.
        let is_held = lock.after.size() > 0 && self.writer.is_there(&lock.path, &lock.after);
        self.locks.extend(is_held.then(|| lock.clone()));
        if self.writer.is_there(&list.path, &list.after) {
            self.written.insert(&list.path);
            return Ok(false);
        }
        // The plan deletes a lock that one of the reversed commands left behind.
        if let Some(stale) = self.planned(&lock.path).filter(|stale| stale.after == Version::Absent) {
            if !is_held {
                self.writer.remove(stale).map_err(|reason| on_conflict(reason, locked()))?;
            }
            self.written.insert(&stale.path);
        }
        if !is_held {
            self.create_parents(list)?;
            if !self.writer.is_there(&lock.path, &Version::Absent) {
                return Err(locked());
            }
            self.writer.create(&lock).map_err(|reason| on_conflict(reason, locked()))?;
            self.locks.push(lock);
        }
        if self.writer.is_as_planned(list) { Ok(true) } else { Err(Reason::RefsChanged) }
    }

    fn planned(&self, path: &Path) -> Option<&'a Change> {
        self.work.binary_search_by_key(&path, |(change, _)| &change.path).ok().map(|at| self.work[at].0)
    }

    fn create_parents(&mut self, change: &Change) -> StepResult {
        let parents = change.path.ancestors().skip(1).filter_map(|parent| self.planned(parent));
        let parents: Vec<_> =
            parents.filter(|it| it.after.is_directory() && !self.written.contains(&*it.path)).collect();
        for parent in parents.into_iter().rev() {
            self.writer.remove(parent)?;
            self.writer.create(parent)?;
            self.written.insert(&parent.path);
        }
        Ok(())
    }

    /// Deletes the new tables that no list names, and gives `reason` to each change that is not in effect.
    fn abort(&mut self, changes: &[(usize, Role)], reason: &Reason) {
        for &(at, role) in changes {
            let change = self.work[at].0;
            if role == Role::Reftable && is_created_first(change, role) && self.is_unlisted(&change.path) {
                self.delete(change);
            }
            if !self.writer.is_there(&change.path, &change.after) {
                self.work[at].1 = Err(reason.clone());
            }
        }
    }

    /// False if the list cannot be read.
    fn is_unlisted(&self, table: &Path) -> bool {
        let list = table.with_file_name(TABLE_LIST);
        match read::at(self.writer.root, &list) {
            Ok((_, Some(content))) => list != table && listed_tables(&list, &content).all(|listed| listed != table),
            found => matches!(found, Ok((Version::Absent, _))),
        }
    }

    fn unlock(&mut self) {
        std::mem::take(&mut self.locks).iter().for_each(|lock| self.delete(lock));
    }

    fn delete(&self, created: &Change) {
        if let Err(reason) = self.writer.remove(&created.opposite()) {
            tracing::warn!(%reason, path = %created.path.display(), "a file that an undo made could not be deleted");
        }
    }
}

fn is_ref_list(change: &Change, role: Role) -> bool {
    let is_list = role == Role::PackedRefs || (role == Role::Reftable && change.path.ends_with(TABLE_LIST));
    is_list && [&change.before, &change.after].iter().all(|it| matches!(it, Version::File { .. } | Version::Absent))
}

fn is_created_first(change: &Change, role: Role) -> bool {
    matches!(role, Role::Object | Role::Reftable | Role::Ref)
        && matches!((&change.before, &change.after), (Version::Absent, Version::File { .. }))
}

/// The creation of a list's lock file. The lock of a list that is to be deleted holds the list's old content.
fn lock_of(list: &Change) -> Change {
    let mut content = if list.after == Version::Absent { list.before.clone() } else { list.after.clone() };
    if let Version::File { inode, .. } = &mut content {
        *inode = Inode::default();
    }
    Change { path: list.path.with_added_extension("lock"), before: Version::Absent, after: content }
}

/// The deletion of the lock that a plan takes for `change`, if it takes one that can be told from git's.
pub(super) fn unlocking(change: &Change, role: Role) -> Option<Change> {
    let lock = (change.before != change.after && is_ref_list(change, role)).then(|| lock_of(change));
    lock.filter(|lock| lock.after.size() > 0).map(|lock| lock.opposite())
}

fn on_conflict(reason: Reason, instead: Reason) -> Reason {
    if reason == Reason::Conflict { instead } else { reason }
}
