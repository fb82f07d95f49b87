//! Takes a change of format out of the history if a later change, such as its undo, has exactly reversed it. The
//! changes before and after the two can then be reversed ref by ref.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use super::super::common_folder;
use super::super::config::{self, Format};
use super::super::layout::{GitFolders, Role};
use crate::changes::draft::UndoDraft;
use crate::changes::{Change, Version};

pub(in crate::changes) fn without_undone_conversions<'a>(
    draft: &UndoDraft<'_>,
    records: &'a [Vec<Change>],
) -> Cow<'a, [Vec<Change>]> {
    let mut remaining = Cow::Borrowed(records);
    let configs = records.iter().flatten().filter(|it| it.path.ends_with(config::FILE) && it.before != it.after);
    if configs.count() < 2 {
        return remaining;
    }
    let folders = GitFolders::find(draft.root, &records.concat());
    for folder in &folders.0 {
        let depends_on_format = |change: &Change| {
            folders.role(&change.path).is_some_and(|(its, name, role)| {
                let holds_refs =
                    matches!(role, Role::Ref | Role::PackedRefs | Role::Reflog | Role::Reftable | Role::Head);
                common_folder(its) == folder && (holds_refs || name == Path::new(config::FILE))
            })
        };
        let mut start = None;
        for (at, record) in records.iter().enumerate() {
            match (start, formats(draft, folder, record)) {
                (None, Some((before, after))) if before != after => start = Some((at, before)),
                (Some((first, original)), Some((_, after))) if after == original => {
                    if cancel_out(records[first..=at].iter().flatten().filter(|change| depends_on_format(change))) {
                        let span = &mut remaining.to_mut()[first..=at];
                        span.iter_mut().for_each(|record| record.retain(|change| !depends_on_format(change)));
                    }
                    start = None;
                }
                _ => {}
            }
        }
    }
    remaining
}

/// The format before and after a record that changes the config. `None` also if a version cannot be read, which the
/// plan then reports.
fn formats(draft: &UndoDraft<'_>, folder: &Path, record: &[Change]) -> Option<(Format, Format)> {
    let path = folder.join(config::FILE);
    let changes = || record.iter().filter(|change| change.path == path);
    let parse = |version: &Version| version.blob().and(draft.content(&path, version).ok()).map(|it| Format::parse(&it));
    parse(&changes().next()?.before).zip(parse(&changes().next_back()?.after))
}

/// Whether every file ends as it began, and nobody else changed one in between.
fn cancel_out<'a>(changes: impl Iterator<Item = &'a Change>) -> bool {
    let mut ends = HashMap::new();
    for Change { path, before, after } in changes {
        let (_, last) = ends.entry(path).or_insert((before, before));
        if std::mem::replace(last, after).blob() != before.blob() {
            return false;
        }
    }
    ends.values().all(|(first, last)| first.blob() == last.blob())
}
