//! Reverses changes to refs by their values.
//!
//! A ref's value is in its own file or else in `packed-refs`, and git may move values between the two at any time. So
//! neither file alone shows whether someone has moved a ref.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteSlice, ByteVec};

use super::formats::{HEAD_LOG, REFTABLE, SHALLOW, TABLE_LIST, Value, listed_tables};
use super::layout::{GitFolders, Role};
use super::{PACKED_REFS, heads, operation_state};
use crate::blob::Blobs;
use crate::changes::draft::UndoDraft;
use crate::changes::read::{self, Batch};
use crate::changes::{Change, Conflicts, Error, Inode, Reason, Version};

pub(super) const FILE_MODE: u32 = 0o644;

/// By name, each change of a ref's value, oldest first.
pub(super) type Steps = BTreeMap<PathBuf, Vec<(Value, Value)>>;

/// By name, such as `refs/heads/main`.
type Packed = BTreeMap<PathBuf, BString>;

fn packed_line(line: &[u8]) -> Option<(PathBuf, BString)> {
    let (id, name) = line.trim_end().split_once_str(" ").filter(|_| !line.starts_with(b"#"))?;
    Some((name.to_path().ok()?.to_owned(), id.into()))
}

pub(super) fn parse_packed(content: &[u8]) -> Packed {
    content.lines().filter_map(packed_line).collect()
}

/// The names whose values differ. A name that is in both maps is returned twice.
pub(super) fn differing<'a>(one: &'a Packed, other: &'a Packed) -> impl Iterator<Item = &'a PathBuf> {
    one.keys().chain(other.keys()).filter(|name| one.get(*name) != other.get(*name))
}

/// The `packed-refs` that may hold the value of the ref whose own file is at the absolute `path`.
pub(crate) fn packed_refs_for(path: &Path) -> Option<PathBuf> {
    let folders = path.ancestors().skip(1).filter(|above| above.ends_with("refs")).filter_map(Path::parent);
    let is_lock = path.extension().is_some_and(|extension| extension == "lock");
    let is_git_folder = |folder: &&Path| folder.join("objects").is_dir() && folder.join("HEAD").exists();
    folders.filter(|_| !is_lock).find(is_git_folder).map(|it| it.join(PACKED_REFS))
}

/// Adds to one call's changes the unchanged files that an undo needs to know the values of the refs that it touched:
/// `packed-refs` if a ref's own file was created or deleted, a ref's own file if its line in `packed-refs` changed,
/// every working tree's `HEAD` if a branch changed, all tables of a reftable that changed, the reflog of `HEAD` if the
/// state of a rebase or merge changed, and `shallow` if objects are kept for a redo.
pub(crate) fn add_context(blobs: &dyn Blobs, root: &Path, changes: &mut Vec<Change>) -> Result<(), Error> {
    let (folders, mut needed) = (GitFolders::find(root, changes), BTreeSet::new());
    let content = |version: &Version| version.blob().and_then(|blob| blobs.get(blob).ok()).unwrap_or_default();
    for Change { path, before, after } in changes.iter() {
        match folders.role(path) {
            Some((folder, _, Role::Ref)) if before.is_file() != after.is_file() => {
                needed.insert(folder.join(PACKED_REFS));
            }
            Some((folder, _, Role::PackedRefs)) => {
                let (before, after) = (parse_packed(&content(before)), parse_packed(&content(after)));
                needed.extend(differing(&before, &after).map(|name| folder.join(name)));
            }
            Some((_, _, Role::Reftable)) if path.ends_with(TABLE_LIST) => {
                needed.extend(listed_tables(path, &[content(before), content(after)].concat()));
            }
            Some((folder, _, Role::Object)) if before == after => _ = needed.insert(folder.join(SHALLOW)),
            Some((folder, name, _)) if operation_state::is_state(name) && needed.insert(folder.join(HEAD_LOG)) => {
                let list = folder.join(REFTABLE).join(TABLE_LIST);
                if let Ok((_, Some(tables))) = read::at(root, &list) {
                    needed.extend(listed_tables(&list, &tables).chain([list.clone()]));
                }
            }
            _ => {}
        }
    }
    let with_branches = changes.iter().filter_map(|change| match folders.role(&change.path)? {
        (folder, name, Role::Ref) if name.starts_with("refs/heads") => Some(folder),
        (folder, _, Role::PackedRefs) if change.before != change.after => Some(folder),
        _ => None,
    });
    needed.extend(with_branches.collect::<BTreeSet<_>>().into_iter().flat_map(|folder| heads::all(root, folder)));
    changes.iter().for_each(|change| _ = needed.remove(&change.path));
    // The changes cannot be logged without these files, so they may use the disk space that is reserved for the log.
    let batch = Batch::new(blobs, 0);
    for path in needed {
        if let Ok(loaded @ (Version::File { .. }, _)) = read::at(root, &path) {
            let version = batch.keep(loaded)?;
            changes.push(Change { path, before: version.clone(), after: version });
        }
    }
    batch.flush()
}

/// The refs of one git folder that the changes touched.
pub(super) struct Refs<'a> {
    folder: &'a Path,
    present_packed: Packed,
    /// By name: the present value and the wanted one.
    pub(super) values: BTreeMap<PathBuf, (Value, Value)>,
}

impl<'a> Refs<'a> {
    /// Works out the wanted values, and reports the refs that someone else has moved.
    pub(super) fn reverse(
        draft: &mut UndoDraft<'_>,
        folders: &GitFolders,
        folder: &'a Path,
        records: &[Vec<Change>],
    ) -> Result<Self, Error> {
        let packed_path = folder.join(PACKED_REFS);
        let present_packed = parse_packed(&draft.content(&packed_path, &draft.present(&packed_path)?)?);
        let mut refs = Self { folder, present_packed, values: BTreeMap::new() };
        // Conflicts between versions of the files are discarded, since the refs' values need not conflict.
        for path in draft.paths_in(&folder.join("refs")).into_iter().chain([packed_path]) {
            if draft.left.contains_key(&path) || draft.merged.contains(&path) || draft.overwritten.remove(&path) {
                draft.forget(&path);
            }
            draft.merged.remove(&path);
        }
        for (name, steps) in steps(draft, folders, folder, records)? {
            let present = refs.present(draft, &name)?;
            refs.reverse_one(draft, name, present, steps);
        }
        Ok(refs)
    }

    /// Like [`reverse`](Self::reverse), for refs that are not written with [`write`](Self::write).
    pub(super) fn in_reftable(draft: &mut UndoDraft<'_>, folder: &'a Path, steps: Steps, present: &Packed) -> Self {
        let mut refs = Self { folder, present_packed: Packed::new(), values: BTreeMap::new() };
        for (name, steps) in steps {
            let value = present.get(&name).cloned();
            refs.reverse_one(draft, name, value, steps);
        }
        refs
    }

    fn reverse_one(&mut self, draft: &mut UndoDraft<'_>, name: PathBuf, present: Value, steps: Vec<(Value, Value)>) {
        let (path, mut wanted) = (self.folder.join(&name), present.clone());
        for (before, after) in steps.into_iter().rev() {
            if wanted != after && wanted != before {
                if draft.conflicts == Conflicts::Leave {
                    draft.left.insert(path, Reason::RefMoved);
                    break;
                }
                draft.overwritten.insert(path.clone());
            }
            wanted = before;
        }
        self.values.insert(name, (present, wanted));
    }

    pub(super) fn present(&self, draft: &UndoDraft<'_>, name: &Path) -> Result<Value, Error> {
        let path = self.folder.join(name);
        value(draft, &path, &draft.present(&path)?, self.present_packed.get(name))
    }

    /// The refs that are to get another value: name, present and wanted.
    pub(super) fn moving(&self) -> impl Iterator<Item = (&Path, &Value, &Value)> {
        let values = self.values.iter().map(|(name, (present, wanted))| (&**name, present, wanted));
        values.filter(|(_, present, wanted)| present != wanted)
    }

    pub(super) fn is_moving(&self, name: &Path) -> bool {
        self.values.get(name).is_some_and(|(present, wanted)| present != wanted)
    }

    /// Whether the ref's reflog stays as it is, because the changes moved the ref and the plan does not move it back.
    pub(super) fn keeps_reflog(&self, draft: &UndoDraft<'_>, name: &Path) -> bool {
        self.values.get(name).is_some_and(|(present, wanted)| present == wanted)
            && (draft.left.contains_key(&self.folder.join(name)) || name.starts_with("refs/remotes"))
    }

    /// Plans the value `wanted` for a ref, and clears any conflict that was recorded for it.
    pub(super) fn set(&mut self, draft: &mut UndoDraft<'_>, name: &Path, wanted: Value) -> Result<(), Error> {
        let path = self.folder.join(name);
        draft.left.remove(&path);
        draft.overwritten.remove(&path);
        self.values.insert(name.to_owned(), (self.present(draft, name)?, wanted));
        Ok(())
    }

    /// Keeps a ref's present value, and records the reason for the user.
    pub(super) fn leave(&mut self, draft: &mut UndoDraft<'_>, name: &Path, reason: Reason) {
        self.keep(name);
        draft.left.insert(self.folder.join(name), reason);
    }

    pub(super) fn leave_checked_out(&mut self, draft: &mut UndoDraft<'_>, branches: &[PathBuf]) {
        for name in branches {
            if self.is_moving(name) && self.values.get(name).is_some_and(|(present, _)| present.is_some()) {
                self.leave(draft, name, Reason::CheckedOut);
            }
        }
    }

    pub(super) fn keep(&mut self, name: &Path) {
        if let Some((present, wanted)) = self.values.get_mut(name) {
            wanted.clone_from(present);
        }
    }

    /// Corrects the planned files so that they give each ref its wanted value, and every other ref its present one.
    pub(super) fn write(&self, draft: &mut UndoDraft<'_>) -> Result<(), Error> {
        let packed_path = self.folder.join(PACKED_REFS);
        let content = draft.content(&packed_path, &draft.eventual(&packed_path)?)?;
        let packed = parse_packed(&content);
        let planned = draft.paths_in(&self.folder.join("refs"));
        let planned = planned.iter().filter_map(|path| path.strip_prefix(self.folder).ok());
        let others = self.values.keys().chain(differing(&packed, &self.present_packed)).map(PathBuf::as_path);
        let mut deleted = BTreeSet::new();
        for name in planned.chain(others).collect::<BTreeSet<_>>() {
            let path = self.folder.join(name);
            let wanted = self.values.get(name).map_or_else(|| self.present(draft, name), |(_, it)| Ok(it.clone()))?;
            let eventual = draft.eventual(&path)?;
            if value(draft, &path, &eventual, packed.get(name))? == wanted {
                continue;
            }
            let present = draft.present(&path)?;
            match wanted {
                Some(_) if value(draft, &path, &present, packed.get(name))? == wanted => draft.want(&path, present)?,
                Some(mut line) => {
                    line.push_byte(b'\n');
                    draft.want(&path, draft.new_file(line.into(), FILE_MODE, Inode::default())?)?;
                }
                None => {
                    deleted.extend(packed.contains_key(name).then_some(name));
                    if eventual.is_file() {
                        draft.want(&path, Version::Absent)?;
                    }
                }
            }
        }
        if deleted.is_empty() {
            return Ok(());
        }
        // A line that starts with `^` belongs to the tag on the line before it.
        let mut is_kept = true;
        let rest = content.lines_with_terminator().filter(|line| {
            if !line.starts_with(b"^") {
                is_kept = packed_line(line).is_none_or(|(name, _)| !deleted.contains(&*name));
            }
            is_kept
        });
        let rest = rest.flatten().copied().collect();
        draft.want(&packed_path, draft.new_file(rest, FILE_MODE, Inode::default())?)
    }
}

fn value(draft: &UndoDraft<'_>, path: &Path, own_file: &Version, packed: Option<&BString>) -> Result<Value, Error> {
    let own = draft.content(path, own_file)?;
    Ok(if own.trim().is_empty() { packed.cloned() } else { Some(own.trim().into()) })
}

/// The object's id that a value holds, unless it names another ref.
pub(super) fn object_id(value: &Value) -> Option<&BStr> {
    value.as_ref().filter(|value| value.iter().all(u8::is_ascii_hexdigit)).map(|value| value.as_bstr())
}

/// The id of the commit that `HEAD` or a branch of `folder` leads to. `common` holds the branches, and `version` chooses
/// between the present files and the planned ones.
pub(super) fn commit<'a>(
    draft: &UndoDraft<'a>,
    folder: &Path,
    common: &Path,
    name: &Path,
    version: fn(&UndoDraft<'a>, &Path) -> Result<Version, Error>,
) -> Result<Option<String>, Error> {
    let (own, packed_path) = (folder.join(name), common.join(PACKED_REFS));
    let branch = heads::branch(draft, &own, &version(draft, &own)?)?;
    let (path, name) = branch.as_deref().map_or((own, name), |branch| (common.join(branch), branch));
    let mut found = value(draft, &path, &version(draft, &path)?, None)?;
    if found.is_none() {
        found = parse_packed(&draft.content(&packed_path, &version(draft, &packed_path)?)?).remove(name);
    }
    Ok(object_id(&found).map(ToString::to_string))
}

fn steps(draft: &UndoDraft<'_>, folders: &GitFolders, folder: &Path, records: &[Vec<Change>]) -> Result<Steps, Error> {
    let (packed_path, mut steps) = (folder.join(PACKED_REFS), Steps::new());
    for record in records.iter().flat_map(|record| split_at_foreign_packing(record, &packed_path)) {
        let packings = || record.iter().filter(|change| change.path == packed_path);
        let parse = |version: Option<&Version>| {
            Ok::<_, Error>(parse_packed(&draft.content(&packed_path, version.unwrap_or(&Version::Absent))?))
        };
        let before = parse(packings().next().map(|change| &change.before))?;
        let after = parse(packings().next_back().map(|change| &change.after))?;
        let mut only_packed: BTreeSet<&Path> = differing(&before, &after).map(PathBuf::as_path).collect();
        let mut found = Vec::new();
        for change in record {
            if let Some((_, name, Role::Ref)) = folders.role(&change.path).filter(|(its, ..)| *its == folder) {
                only_packed.remove(name);
                let old = value(draft, &change.path, &change.before, before.get(name))?;
                found.push((name, old, value(draft, &change.path, &change.after, after.get(name))?));
            }
        }
        found.extend(only_packed.into_iter().map(|name| (name, before.get(name).cloned(), after.get(name).cloned())));
        for (name, old, new) in found.into_iter().filter(|(_, old, new)| old != new) {
            let steps = steps.entry(name.to_owned()).or_default();
            match steps.last_mut() {
                Some((_, last)) if *last == old => *last = new,
                _ => steps.push((old, new)),
            }
            steps.pop_if(|(old, new)| old == new);
        }
    }
    Ok(steps)
}

/// Splits the changes of one call wherever someone else changed `packed-refs` in between.
fn split_at_foreign_packing<'a>(record: &'a [Change], packed: &Path) -> Vec<&'a [Change]> {
    let (mut parts, mut start, mut last) = (Vec::new(), 0, None);
    for (at, change) in record.iter().enumerate().filter(|(_, change)| change.path == packed) {
        if last.replace(&change.after).is_some_and(|last| *last != change.before) {
            parts.push(&record[std::mem::replace(&mut start, at)..at]);
        }
    }
    parts.push(&record[start..]);
    parts
}
