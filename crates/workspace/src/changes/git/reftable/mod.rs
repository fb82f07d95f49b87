//! Reverses changes to refs that are kept in a reftable, where a few binary files hold all refs and reflogs.
//!
//! Those files are restored like any others if nobody else has changed a ref since and every ref may go back. Otherwise
//! git moves the refs one by one in a copy of the present files, and the result is planned. The other refs and the
//! reflogs then keep what they have.

mod copy;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use self::copy::{RefState, TableCopy, Tables};
use super::commits::Commits;
use super::reflogs::{MESSAGE, deleted_branch_message};
use super::refs::{HEAD, Refs, Steps, Value, branch_named, differing};
use super::stash::{self, Stash};
use super::{History, common_folder, heads};
use crate::changes::draft::UndoDraft;
use crate::changes::{self, Conflicts, Inode, MAX_FILE_BYTES, Reason, Version};
use crate::git;

pub(super) const FOLDER: &str = "reftable";
/// The file in [`FOLDER`] that names the tables in use.
pub(super) const LIST: &str = "tables.list";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Changes(#[from] changes::Error),
}

pub(super) struct Reversed<'a> {
    pub(super) refs: Refs<'a>,
    /// If the stash changes, whether it has entries afterwards.
    pub(super) has_stashes: Option<bool>,
    /// Whether the commit that is checked out is not restored.
    pub(super) head_stays: bool,
}

/// The files that the [`LIST`] at `path` names.
pub(super) fn listed_tables<'a>(path: &'a Path, content: &'a [u8]) -> impl Iterator<Item = PathBuf> + 'a {
    let names = content.lines().filter_map(|name| Path::new(OsStr::from_bytes(name)).file_name());
    names.map(|name| path.with_file_name(name))
}

/// `None` if the changes touched no reftable, or if its refs cannot be read. It is then restored or left as a whole.
pub(super) fn reverse<'a>(
    draft: &mut UndoDraft<'_>,
    commits: &Commits<'a>,
    history: &History<'_>,
) -> Result<Option<Reversed<'a>>, changes::Error> {
    let folder = commits.folder.join(FOLDER);
    let files = draft.paths_in(&folder);
    if files.is_empty() || !commits.absolute.join(FOLDER).join(LIST).exists() {
        return Ok(None);
    }
    let was_changed = files.iter().any(|path| draft.left.contains_key(path) || draft.overwritten.contains(path));
    let files_can_be_restored = !was_changed && has_all_tables(draft, &folder.join(LIST))?;
    let mut reversal = Reversal { commits, history, files_can_be_restored };
    let reason = match reversal.plan(draft) {
        Ok(reversed) => return Ok(Some(reversed)),
        Err(error) if reversal.files_can_be_restored => {
            tracing::warn!(%error, "refs are restored unchecked");
            return Ok(None);
        }
        Err(Error::Git(error)) => Reason::Failed(error.to_string()),
        Err(Error::Changes(error)) => Reason::of(error)?,
    };
    draft.paths_in(&folder).iter().for_each(|path| draft.forget(path));
    draft.leave(&folder, reason);
    Ok(None)
}

/// Whether every table that the planned list names will exist. Git may have deleted one that was no longer listed.
fn has_all_tables(draft: &UndoDraft<'_>, list: &Path) -> Result<bool, changes::Error> {
    let content = draft.content(list, &draft.eventual(list)?)?;
    let exists = |table: PathBuf| match draft.changes.get(&table) {
        Some((_, wanted)) => wanted.is_file(),
        None => draft.root.join(table).exists(),
    };
    Ok(listed_tables(list, &content).all(exists))
}

struct Reversal<'a, 'b> {
    commits: &'b Commits<'a>,
    history: &'b History<'b>,
    files_can_be_restored: bool,
}

impl<'a> Reversal<'a, '_> {
    fn plan(&mut self, draft: &mut UndoDraft<'_>) -> Result<Reversed<'a>, Error> {
        let folder = self.commits.folder;
        let copy = self.empty_copy(draft)?;
        let steps = self.steps(draft, &copy)?;
        // This is loaded last, since the refs are moved in it.
        let present = self.load(draft, &copy, &draft.present(&self.list())?)?;

        let mut by_name = Steps::new();
        for (before, after) in &steps {
            let names = differing(&before.values, &after.values).filter(|name| *name != Path::new(stash::REF));
            let changed = names.map(|name| (name, (before.value(name), after.value(name))));
            changed.collect::<BTreeMap<_, _>>().into_iter().for_each(|(name, step)| {
                by_name.entry(name.clone()).or_default().push(step);
            });
        }
        let mut refs = Refs::in_reftable(draft, folder, by_name, &present.values);
        let unchecked = refs.values.clone();
        self.commits.check(draft, &mut refs);
        let head_stays = self.keep_checked_out(draft, &mut refs, &steps, &present)?;
        let stashes = steps.iter().rev().fold(present.stashes.clone(), |stashes, (before, after)| {
            stash::reverse(&stashes, &before.stashes, &after.stashes)
        });

        let is_forced = refs.values.keys().any(|name| draft.overwritten.contains(&folder.join(name)));
        self.files_can_be_restored &= refs.values == unchecked && !is_forced && !head_stays;
        if !self.files_can_be_restored {
            let is_forced = |name: &Path| draft.overwritten.contains(&folder.join(name));
            move_refs(&copy, &refs, &present, is_forced)?;
            replace_stashes(&copy, &present.stashes, &stashes)?;
            self.plan_files(draft, copy.tables()?)?;
        }
        Ok(Reversed { refs, has_stashes: (stashes != present.stashes).then_some(!stashes.is_empty()), head_stays })
    }

    fn list(&self) -> PathBuf {
        self.commits.folder.join(FOLDER).join(LIST)
    }

    /// A copy without tables, which also has the objects that the plan restores.
    fn empty_copy(&self, draft: &UndoDraft<'_>) -> Result<TableCopy<'a>, Error> {
        let common = common_folder(self.commits.folder);
        let copy = TableCopy::new(self.commits.environment, &draft.root.join(common))?;
        let is_needed = |name: &&Path| !name.starts_with("objects/info");
        for path in draft.paths_in(&common.join("objects")) {
            let wanted =
                draft.changes.get(&path).map(|(_, it)| it).filter(|it| it.is_file() && it.size() <= MAX_FILE_BYTES);
            if let Some((name, wanted)) = path.strip_prefix(common).ok().filter(is_needed).zip(wanted) {
                copy.add_object(name, &draft.content(&path, wanted)?)?;
            }
        }
        Ok(copy)
    }

    /// The refs before and after each run of changes that nobody else interrupted, oldest first.
    fn steps(&self, draft: &UndoDraft<'_>, copy: &TableCopy<'_>) -> Result<Vec<(RefState, RefState)>, Error> {
        let changes = self.history.get(&*self.list()).map_or(&[][..], Vec::as_slice);
        let read = |list: &Version| self.load(draft, copy, list);
        let runs = changes.chunk_by(|earlier, later| earlier.after == later.before);
        let ends = runs.filter_map(|run| Some((&run.first()?.before, &run.last()?.after)));
        ends.map(|(before, after)| Ok((read(before)?, read(after)?))).collect()
    }

    /// Gives `copy` the tables that the version `list` of their list names, and reads them.
    fn load(&self, draft: &UndoDraft<'_>, copy: &TableCopy<'_>, list: &Version) -> Result<RefState, Error> {
        let (path, mut tables) = (self.list(), Tables::new());
        let content = draft.content(&path, list)?;
        for table in listed_tables(&path, &content) {
            // A table is never changed once it is listed, so any stored version of it will do.
            let mut recorded = self.history.get(&*table).into_iter().flatten().flat_map(|it| [&it.before, &it.after]);
            let version = recorded.find(|it| it.is_file()).cloned();
            let version = version.map_or_else(|| draft.present(&table), Ok)?;
            tables.extend(table.file_name().map(ToOwned::to_owned).zip(Some(draft.content(&table, &version)?)));
        }
        tables.insert(LIST.into(), content);
        copy.replace_tables(&tables)?;
        Ok(copy.read()?)
    }

    /// Leaves `HEAD` if someone has committed since, and each branch that someone has checked out since. Returns
    /// whether the commit that is checked out stays.
    fn keep_checked_out(
        &self,
        draft: &mut UndoDraft<'_>,
        refs: &mut Refs<'_>,
        steps: &[(RefState, RefState)],
        present: &RefState,
    ) -> Result<bool, Error> {
        let (folder, head) = (self.commits.folder, Path::new(HEAD));
        let Some((_, last)) = steps.last() else { return Ok(false) };
        let is_left = |draft: &UndoDraft<'_>, head: &Value| {
            branch_named(head).is_some_and(|name| draft.left.contains_key(&common_folder(folder).join(name)))
        };
        let has_moved = last.commit() != present.commit() || is_left(draft, &present.value(head));
        if draft.conflicts == Conflicts::Leave && has_moved && refs.is_moving(head) {
            refs.leave(draft, head, Reason::RefMoved);
        }

        let mut checked_out = self.checked_out_elsewhere(draft)?;
        checked_out.extend(present.branch().filter(|name| {
            let first = steps.iter().find(|(before, after)| before.value(name) != after.value(name));
            !refs.is_moving(head) && first.is_some_and(|(before, _)| before.branch().as_ref() != Some(name))
        }));
        for name in checked_out.iter().filter(|name| present.values.contains_key(*name)) {
            if refs.is_moving(name) {
                refs.leave(draft, name, Reason::CheckedOut);
            }
        }

        let has_switched = !refs.is_moving(head) && last.value(head) != present.value(head);
        let eventual = refs.values.get(head).map_or_else(|| present.value(head), |(_, wanted)| wanted.clone());
        Ok(has_switched || is_left(draft, &eventual))
    }

    /// The branches of the linked working trees in which the changes did nothing.
    fn checked_out_elsewhere(&self, draft: &UndoDraft<'_>) -> Result<Vec<PathBuf>, Error> {
        let heads = heads::all(draft.root, self.commits.folder);
        let linked = heads.iter().filter_map(|head| head.parent()).filter(|folder| *folder != self.commits.folder);
        let mut branches = Vec::new();
        for folder in linked.filter(|folder| draft.paths_in(&folder.join(FOLDER)).is_empty()) {
            branches.extend(branch_named(&Some(copy::head(self.commits.environment, &draft.root.join(folder))?)));
        }
        Ok(branches)
    }

    /// Plans the new files. The tables that are no longer listed stay, so that the old list still works if someone
    /// changes a ref before the plan is applied. `git gc` deletes them.
    fn plan_files(&self, draft: &mut UndoDraft<'_>, tables: Tables) -> Result<(), Error> {
        let folder = self.commits.folder.join(FOLDER);
        let Version::File { mode, .. } = draft.present(&self.list())? else { return Ok(()) };
        draft.paths_in(&folder).iter().for_each(|path| draft.forget(path));
        for (name, content) in tables {
            let (path, wanted) = (folder.join(name), draft.new_file(content, mode, Inode::default())?);
            if draft.present(&path)?.blob() != wanted.blob() {
                draft.want(&path, wanted)?;
            }
        }
        Ok(())
    }
}

impl RefState {
    fn value(&self, name: &Path) -> Value {
        self.values.get(name).cloned()
    }

    fn branch(&self) -> Option<PathBuf> {
        branch_named(&self.value(HEAD.as_ref()))
    }

    /// The commit that is checked out. A linked working tree's own reftable has no branches to look it up in.
    fn commit(&self) -> Option<&BString> {
        self.values.get(&self.branch().unwrap_or_else(|| HEAD.into()))
    }
}

fn move_refs(
    copy: &TableCopy<'_>,
    refs: &Refs<'_>,
    present: &RefState,
    is_forced: impl Fn(&Path) -> bool,
) -> Result<(), git::Error> {
    let head = Path::new(HEAD);
    let (deleted, moved): (Vec<_>, Vec<_>) = refs.moving().partition(|(_, _, wanted)| wanted.is_none());
    for (name, tip, _) in deleted.iter().filter(|(name, ..)| name.starts_with("refs/heads") && is_forced(name)) {
        if tip.as_ref() != present.commit() {
            copy.set(head, tip, deleted_branch_message(name).as_bytes())?;
            copy.set(head, &present.value(head), MESSAGE.as_bytes())?;
        }
    }
    // `HEAD` goes first, since deleting its branch would be logged as a move to no commit. Then the deleted refs free
    // their names for the others.
    let (heads, others): (Vec<_>, Vec<_>) = moved.into_iter().partition(|(name, ..)| *name == head);
    for (name, _, wanted) in [heads, deleted, others].concat() {
        copy.set(name, wanted, MESSAGE.as_bytes())?;
    }
    Ok(())
}

fn replace_stashes(copy: &TableCopy<'_>, present: &[Stash], wanted: &[Stash]) -> Result<(), git::Error> {
    if present == wanted {
        return Ok(());
    }
    copy.set(stash::REF.as_ref(), &None, MESSAGE.as_bytes())?;
    wanted.iter().try_for_each(|it| copy.set(stash::REF.as_ref(), &Some(it.commit.clone()), &it.details))
}
