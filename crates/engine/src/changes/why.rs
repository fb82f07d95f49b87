//! Finds the steps that wrote the lines of a file. It blocks.
//!
//! It goes back through the file's logged changes, the latest first, and follows each line by its hash. A line belongs to
//! the first call that has it afterwards and did not have it before.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use cairn_kernel::fact::Certainty;
use cairn_kernel::{Event, Fact};
use cairn_store::{FileWrite, Store};
use cairn_workspace::blob::BlobId;
use cairn_workspace::changes::{LineHashes, Pairing};

use super::steps;
use crate::Result;

const MOST_RENAMES: usize = 32;
/// These commands of git put lines into files that were written earlier, or by other people.
const GIT_COMMANDS: [&str; 12] = [
    "am",
    "apply",
    "checkout",
    "cherry-pick",
    "clone",
    "merge",
    "pull",
    "rebase",
    "reset",
    "restore",
    "stash",
    "switch",
];

#[derive(Clone)]
pub(crate) struct LineAuthor {
    pub(crate) call: Rc<Event>,
    pub(crate) is_certain: bool,
}

/// A line that is being followed: its index in the present file, and its index in an earlier version.
type Followed = (usize, usize);

/// Lines of one version whose author is not known yet.
struct Group {
    version: Rc<LineHashes>,
    lines: Vec<Followed>,
    /// A logged change, such as a redo, has brought them back from an earlier version.
    is_brought_back: bool,
}

struct Search<'a> {
    store: &'a Store,
    groups: Vec<Group>,
    authors: HashMap<usize, LineAuthor>,
    /// The lines that may have matched an earlier version only by chance.
    doubtful: HashSet<usize>,
    /// The version that was loaded last, which is usually the next change's result.
    loaded: Option<(BlobId, Rc<LineHashes>)>,
}

/// `files` are the paths under which the file's history is logged. Returns the authors of those of `lines` that have one.
pub(crate) fn authors(
    store: &Store,
    files: &[PathBuf],
    (content, hashes): (BlobId, LineHashes),
    lines: impl Iterator<Item = usize>,
) -> Result<HashMap<usize, LineAuthor>> {
    let present =
        Group { version: hashes.into(), lines: lines.map(|line| (line, line)).collect(), is_brought_back: false };
    let mut search =
        Search { store, groups: vec![present], authors: HashMap::new(), doubtful: HashSet::new(), loaded: None };
    let (mut writes, mut oldest, mut first_content) = (store.writes_to(files)?, None, Some(content));
    for _ in 0..MOST_RENAMES {
        let mut source = None;
        for (index, write) in writes.iter().enumerate() {
            if search.groups.is_empty() {
                return Ok(search.authors);
            }
            (oldest, first_content) = (Some(write.clone()), write.before);
            let (mut write, moved) = (write.clone(), store.moved_from(write)?);
            write.before = write.before.or(moved.as_ref().map(|(_, content)| *content));
            search.pass(&write, &writes[index + 1..])?;
            source = moved.map(|(file, _)| file);
            if source.is_some() {
                break;
            }
        }
        // The user may have renamed the file. It then began with the last content of a file that is gone.
        if let Some(content) = first_content.filter(|_| source.is_none() && !search.groups.is_empty()) {
            let shares_folder =
                |other: &PathBuf| other.ancestors().find(|it| it.is_dir()).is_some_and(|it| is_near(it, files));
            source = store.files_that_had(content)?.into_iter().find(|other| !other.exists() && shares_folder(other));
        }
        let Some(source) = source else { break };
        writes = store.writes_to(&[source])?;
        writes.retain(|write| oldest.as_ref().is_none_or(|oldest| write.precedes(oldest)));
        first_content = None;
    }
    Ok(search.authors)
}

/// Whether `folder` is in the same project as the file.
fn is_near(folder: &std::path::Path, files: &[PathBuf]) -> bool {
    let root = |path: &std::path::Path| cairn_workspace::git::Repository::discover(path).map(|it| it.root().to_owned());
    files
        .iter()
        .filter_map(|file| file.parent())
        .any(|own| root(own).map_or(own.starts_with(folder), |it| folder.starts_with(it)))
}

impl Search<'_> {
    /// Follows the lines back over one change. `earlier` are the changes before it.
    fn pass(&mut self, write: &FileWrite, earlier: &[FileWrite]) -> Result<()> {
        let Some(after) = self.version(write.after)? else { return Ok(()) };
        let before = self.version(write.before)?;
        let (mut in_after, mut in_before) = (Vec::new(), Vec::new());
        for group in &mut self.groups {
            in_after.extend(group.take_those_in(&after, Pairing::Unknown, &mut self.doubtful));
            // This change removed these lines. Unless a logged change has brought them back, someone wrote them again.
            let removed = before
                .as_ref()
                .map(|it| group.take_those_in(it, Pairing::Unknown, &mut self.doubtful))
                .unwrap_or_default();
            removed.iter().for_each(|(line, _)| drop(self.authors.remove(line)));
            in_before.extend(removed.into_iter().filter(|_| group.is_brought_back));
        }
        if let Some(before) = before {
            in_after.iter().for_each(|(line, _)| drop(self.authors.remove(line)));
            let mut added = Group { version: after, lines: in_after, is_brought_back: true };
            in_before.extend(added.take_those_in(&before, Pairing::OneChange, &mut self.doubtful));
            if !added.lines.is_empty() && self.attribute(&added.lines, write, earlier)? {
                self.groups.push(added);
            }
            self.groups.push(Group { version: before, lines: in_before, is_brought_back: false });
        }
        self.groups.retain(|group| !group.lines.is_empty());
        Ok(())
    }

    /// Notes the author of the lines that `write` has added. Returns whether they may come from an earlier version.
    fn attribute(&mut self, lines: &[Followed], write: &FileWrite, earlier: &[FileWrite]) -> Result<bool> {
        let changed = if write.is_restore { None } else { steps::event(self.store, &write.session, Some(write.seq))? };
        let Some(changed @ Event { fact: Fact::FilesChanged { certainty, .. }, .. }) = changed else { return Ok(true) };
        let Some(call) = steps::cause(self.store, &changed)? else { return Ok(false) };
        // A merge or a review has a prompt as its cause.
        let Fact::ToolCalled(made) = &call.fact else { return Ok(true) };
        let is_command = &*made.tool == "bash";
        let is_earlier_version = earlier.iter().any(|it| !it.is_restore && it.before == write.after);
        let may_be_older = is_command
            && (is_earlier_version
                || runs_git(steps::changed_arguments(self.store, &call)?.as_deref().unwrap_or(&made.arguments)));
        if certainty != Certainty::Unattributed {
            let (call, is_certain) = (Rc::new(call), certainty == Certainty::Certain && !may_be_older);
            let author = |line: usize| LineAuthor {
                call: call.clone(),
                is_certain: is_certain && !self.doubtful.contains(&line),
            };
            self.authors.extend(lines.iter().map(|(line, _)| (*line, author(*line))));
        }
        Ok(may_be_older)
    }

    /// `None` if its lines are not known. Where there was no file, there are no lines.
    fn version(&mut self, content: Option<BlobId>) -> Result<Option<Rc<LineHashes>>> {
        let Some(content) = content else { return Ok(Some(Rc::default())) };
        if self.loaded.as_ref().is_none_or(|(loaded, _)| *loaded != content) {
            self.loaded = self.store.line_hashes(content)?.map(|hashes| (content, hashes.into()));
        }
        Ok(self.loaded.as_ref().map(|(_, hashes)| hashes.clone()))
    }
}

impl Group {
    /// Removes the lines that `other` has too, and returns them with their indexes there.
    fn take_those_in(
        &mut self,
        other: &Rc<LineHashes>,
        pairing: Pairing,
        doubtful: &mut HashSet<usize>,
    ) -> Vec<Followed> {
        if self.version == *other {
            return std::mem::take(&mut self.lines);
        }
        if let [(_, only)] = self.lines[..]
            && !self.version.shares_line(only, other)
        {
            return Vec::new();
        }
        let indexes = if self.lines.is_empty() { Vec::new() } else { self.version.indexes_in(other, pairing) };
        let found: Vec<_> = self.lines.extract_if(.., |(_, index)| indexes[*index].is_some()).collect();
        // A line that a logged change has brought back is known to be an earlier one.
        if pairing == Pairing::Unknown && !self.is_brought_back && !found.is_empty() {
            let may_be_chance = self.version.may_match_by_chance(&indexes);
            doubtful.extend(found.iter().filter(|(_, index)| may_be_chance(*index)).map(|it| it.0));
        }
        found.into_iter().filter_map(|(line, index)| Some((line, indexes[index]?))).collect()
    }
}

fn runs_git(arguments: &str) -> bool {
    let arguments: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
    let mut commands = arguments["command"].as_str().unwrap_or_default().split(['&', '|', ';', '\n', '(']);
    commands.any(|command| {
        command.split_whitespace().skip_while(|word| *word != "git").any(|word| GIT_COMMANDS.contains(&word))
    })
}
