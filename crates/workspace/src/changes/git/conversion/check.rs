//! Checks the refs of a repository that is restored whole, by the same rules as refs that are restored singly.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteSlice};
use tempfile::TempDir;

use super::super::commits::Commits;
use super::super::config::Format;
use super::super::formats::HEAD;
use super::super::reflogs::{self, Logs, NamedRefs};
use super::super::refs::{Refs, differing, object_id, parse_packed};
use super::super::{PACKED_REFS, index, reftable};
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, Reason, Version};
use crate::git;

/// Why the repository must be left, if it must. Call it only if the changes have recorded every file that holds refs.
pub(in super::super) fn obstacle(
    draft: &mut UndoDraft<'_>,
    commits: &Commits<'_>,
    (present, eventual): (Format, Format),
) -> Result<Option<Reason>, Error> {
    let folder = commits.folder;
    let states =
        (read(draft, commits, present, UndoDraft::present)?, read(draft, commits, eventual, UndoDraft::eventual)?);
    let ((values, logs), (wanted_values, mut wanted_logs)) = match states {
        (Ok(present), Ok(eventual)) => (present, eventual),
        (Err(reason), _) | (_, Err(reason)) => return Ok(Some(reason)),
    };
    if has_ref_to_new_commit(commits, &wanted_values) {
        return Ok(Some(Reason::FormatChanged));
    }
    let steps = differing(&values, &wanted_values).filter(|name| name.starts_with("refs"));
    let steps = steps.map(|name| (name.clone(), vec![(wanted_values.get(name).cloned(), values.get(name).cloned())]));
    let mut refs = Refs::in_reftable(draft, folder, steps.collect(), &values);
    let moving: Vec<_> = refs.moving().map(|(name, ..)| name.to_owned()).collect();

    // Git reads only the objects that have the hash of the repository in which it runs.
    let stand_in = (present.has_sha_256 != eventual.has_sha_256).then(|| empty_repository(eventual).map(Some));
    let stand_in = stand_in.and_then(|made| commits.or_note_failure(made));
    let stand_in_commits = stand_in.as_ref().map(|other| commits.run_in(other.path()));
    let restored = stand_in_commits.as_ref().unwrap_or(commits);
    restored.keep_if_pruned(draft, &mut refs);
    commits.keep_if_needed(draft, &mut refs, &logs, &wanted_logs);
    index::check(draft, restored, false);
    let present_log = |name: &Path| logs.get(name).cloned().unwrap_or_default();
    let has_pruned_entries = reflogs::remove_pruned(draft, restored, &mut wanted_logs, present_log);

    let is_kept = |name: &PathBuf| !refs.is_moving(name) || draft.overwritten.contains(&folder.join(name));
    let index = Some(PathBuf::from("index")).filter(|name| draft.left.contains_key(&folder.join(name)));
    let part = moving.into_iter().find(is_kept).or(index).map(|name| {
        let reason = draft.left.get(&folder.join(&name)).cloned().unwrap_or(Reason::Pushed);
        (name.to_string_lossy().into_owned(), reason)
    });
    let part = part.or_else(|| has_pruned_entries.then(|| ("an entry of a reflog".into(), Reason::CommitPruned)));
    let failure = commits.failure(draft).or_else(|| restored.failure(draft));
    Ok(failure.or(part.map(|(name, reason)| Reason::PartStays(name, reason.into()))))
}

fn read<'a>(
    draft: &UndoDraft<'a>,
    commits: &Commits<'_>,
    format: Format,
    version: fn(&UndoDraft<'a>, &Path) -> Result<Version, Error>,
) -> Result<Result<NamedRefs, Reason>, Error> {
    let folder = commits.folder;
    if format.has_reftable {
        return reftable::values_and_logs(draft, commits, version);
    }
    let content = |path: &Path| draft.content(path, &version(draft, path)?);
    let (mut values, mut logs) = (parse_packed(&content(&folder.join(PACKED_REFS))?), Logs::new());
    for (path, name) in commits.history.keys().filter_map(|path| Some((path, path.strip_prefix(folder).ok()?))) {
        if let Ok(name) = name.strip_prefix("logs") {
            logs.insert(name.to_owned(), content(path)?);
        } else if name.starts_with("refs") {
            values.extend(Some(content(path)?.trim()).filter(|it| !it.is_empty()).map(|it| (name.into(), it.into())));
        }
    }
    Ok(Ok((values, logs)))
}

/// Whether a ref would still name a commit that the changes made. Someone else must have made that ref between them.
fn has_ref_to_new_commit(commits: &Commits<'_>, values: &BTreeMap<PathBuf, BString>) -> bool {
    let values: Vec<_> =
        values.iter().filter(|(name, _)| name.starts_with("refs")).map(|it| Some(it.1.clone())).collect();
    let ids = || values.iter().filter_map(object_id);
    let is_new = |id: &BStr| {
        let Some((first, rest)) = id.to_str().ok().and_then(|id| id.split_at_checked(2)) else { return false };
        let changes = commits.history.get(&*commits.folder.join("objects").join(first).join(rest));
        changes.and_then(|changes| changes.first()).is_some_and(|change| change.before == Version::Absent)
    };
    let tagged = if commits.absolute.join(HEAD).exists() { commits.peel(ids()) } else { Vec::new() };
    ids().chain(tagged.iter().flatten().map(|id| id.as_bytes().as_bstr())).any(is_new)
}

fn empty_repository(format: Format) -> Result<TempDir, git::Error> {
    let folder = tempfile::tempdir()?;
    ["objects", "refs"].iter().try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
    fs::write(folder.path().join(HEAD), "ref: refs/heads/none\n")?;
    if format.has_sha_256 {
        let config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
        fs::write(folder.path().join("config"), config)?;
    }
    Ok(folder)
}
