//! Detects a repository whose ref format or hash has changed, as with `git refs migrate`.
//!
//! Refs cannot be compared or checked across such a change, since git reads them only in the format that the present
//! config names. So the git folder is restored whole, or left whole.

mod check;
mod undone;

use std::path::Path;

pub(super) use check::obstacle;
pub(in crate::changes) use undone::without_undone_conversions;

use super::config::{self, Format};
use super::formats::{HEAD, REFTABLE, TABLE_LIST};
use super::layout::{GitFolders, Role};
use super::{History, PACKED_REFS};
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, MAX_TEXT_BYTES};

/// A repository with a reftable has a file of this name, which holds no ref.
const PLACEHOLDER: &str = "refs/heads";

/// Whether the format of the repository in `folder` differs between its recorded versions, or from the present one.
pub(super) fn has_happened(
    draft: &UndoDraft<'_>,
    folders: &GitFolders,
    folder: &Path,
    history: &History<'_>,
) -> Result<bool, Error> {
    let config = folder.join(config::FILE);
    let recorded = history.get(&*config).into_iter().flatten().flat_map(|change| [&change.before, &change.after]);
    let mut versions: Vec<_> = recorded.filter(|version| version.blob().is_some()).collect();
    versions.dedup();
    let formats = versions.into_iter().map(|version| Ok(Format::parse(&draft.content(&config, version)?)));
    let mut formats = formats.collect::<Result<Vec<_>, Error>>()?;
    // A config that cannot be read says nothing about the format. Git then fails too, and its error is reported.
    if draft.root.join(folder).join(HEAD).exists()
        && let Ok(present) = crate::file::read(&draft.root.join(&config), MAX_TEXT_BYTES)
    {
        formats.push(Format::parse(&present.unwrap_or_default()));
    }
    let Some(format) = formats.last() else { return Ok(false) };
    // If only someone else changed the format, no earlier config was recorded. The changed files then show the format.
    let is_of_other_format = |path: &Path| match folders.role(path) {
        Some((_, _, Role::Reftable)) => !format.has_reftable && path.ends_with(TABLE_LIST),
        Some((_, _, Role::Reflog | Role::PackedRefs)) => format.has_reftable,
        Some((_, name, Role::Ref)) => format.has_reftable && name != Path::new(PLACEHOLDER),
        _ => false,
    };
    let is_own = |path: &Path| folders.role(path).is_some_and(|(its, ..)| super::common_folder(its) == folder);
    let mut files = history.iter().filter(|(_, changes)| changes.iter().any(|change| change.is_of_file()));
    Ok(formats.iter().any(|other| other != format) || files.any(|(path, _)| is_own(path) && is_of_other_format(path)))
}

/// The format of the repository now, and after the plan.
pub(super) fn formats(draft: &UndoDraft<'_>, folder: &Path) -> Result<(Format, Format), Error> {
    let config = folder.join(config::FILE);
    let parse = |version| Ok::<_, Error>(Format::parse(&draft.content(&config, &version)?));
    Ok((parse(draft.present(&config)?)?, parse(draft.eventual(&config)?)?))
}

/// Whether someone else has changed a file in `folder` that the changes touched, or has added a file that holds refs.
/// An edit to a setting does not count if it can be kept.
pub(super) fn has_other_work(
    draft: &UndoDraft<'_>,
    folders: &GitFolders,
    folder: &Path,
    history: &History<'_>,
) -> bool {
    let is_setting = |path: &Path| matches!(folders.role(path), Some((_, _, Role::Setting)));
    let mut conflicts =
        draft.left.keys().chain(&draft.overwritten).chain(draft.merged.iter().filter(|it| !is_setting(it)));
    let absolute = draft.root.join(folder);
    let is_recorded = |name: &Path| {
        let changes = history.get(&*folder.join(name));
        name == Path::new(PLACEHOLDER) || changes.is_some_and(|changes| changes.iter().any(|it| it.is_of_file()))
    };
    let is_known = |path: &Path| path.is_dir() || path.strip_prefix(&absolute).is_ok_and(is_recorded);
    let holders = ["refs", PACKED_REFS, REFTABLE, "worktrees"].map(|name| absolute.join(name));
    let walk = |holder| ignore::WalkBuilder::new(holder).standard_filters(false).build();
    let mut entries = holders.iter().filter(|holder| holder.exists()).flat_map(walk);
    conflicts.any(|path| path.starts_with(folder))
        || !entries.all(|entry| entry.is_ok_and(|entry| is_known(entry.path())))
}
