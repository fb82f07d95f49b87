//! The one way in which tools change files: plan, have it permitted, then lock, plan again and write all or nothing.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cairn_workspace::blob::BlobId;
use cairn_workspace::file::{self, SetAside, Staged};

use super::diff::{self, Diff};
use super::lock::{self, Key};
use super::{Target, target};
use crate::permission::Need;
use crate::{Context, Footprint, Prepared, ToolFailure, ToolResult};

const LARGEST_FILE: u64 = 32 << 20;

/// `None` stands for no file.
pub(crate) struct Change {
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// For a file that is new.
    pub mode: Option<Permissions>,
    /// `after` does not follow from `before`, so it would wipe out whatever was saved since the user was asked.
    pub is_blind: bool,
    /// The file whose content this new one takes over.
    pub moved_from: Option<PathBuf>,
}

impl Change {
    /// The file as it is, and no change yet.
    pub(crate) fn load(path: &Path) -> Result<Self, ToolFailure> {
        let before = file::read(path, LARGEST_FILE).map_err(|error| ToolFailure::io("change", path, &error))?;
        Ok(Self { path: path.to_owned(), after: before.clone(), before, mode: None, is_blind: false, moved_from: None })
    }

    /// The change that removes the file which this one moves. A move that replaces a file, or whose old place is
    /// filled again, counts as separate changes, so that nothing that is overwritten goes unseen.
    pub(crate) fn origin<'a>(&self, changes: &'a [Self]) -> Option<&'a Self> {
        let from = self.moved_from.as_ref().filter(|_| self.before.is_none() && self.after.is_some())?;
        changes.iter().find(|it| it.path == *from && it.before.is_some() && it.after.is_none())
    }

    pub(crate) fn is_moved_away(&self, changes: &[Self]) -> bool {
        changes.iter().any(|other| other.moved_from.as_ref() == Some(&self.path) && other.origin(changes).is_some())
    }
}

/// The arguments of a tool that changes files.
pub(crate) trait Plan: Send + Sync + 'static {
    /// What `report` needs to know of the planning.
    type Notes: Send;

    /// Each file once.
    fn targets(&self, context: &Context) -> Result<Vec<Target>, ToolFailure>;

    /// Reads the targets and works out their new content.
    fn changes(&self, targets: &[Target], context: &Context) -> Result<(Vec<Change>, Self::Notes), ToolFailure>;

    /// `diffs` has one for each change.
    fn report(&self, changes: &[Change], diffs: &[Diff], notes: Self::Notes, context: &Context) -> ToolResult;
}

pub(crate) fn footprint(plan: &impl Plan, context: &Context) -> Footprint {
    plan.targets(context).map_or(Footprint::Anything, |targets| Footprint::Writes(paths(&targets)))
}

pub(crate) async fn prepare(plan: impl Plan, context: &Context) -> Result<Prepared, ToolFailure> {
    context.blocking(move |context| prepare_now(plan, context)).await
}

fn prepare_now(plan: impl Plan, context: &Context) -> Result<Prepared, ToolFailure> {
    let targets = plan.targets(context)?;
    let mut needs: Vec<Need> = Vec::new();
    for need in targets.iter().filter_map(|target| target.outside_need(context)) {
        if needs.iter().all(|earlier| earlier.patterns != need.patterns) {
            needs.push(need);
        }
    }
    let changes = match plan.changes(&targets, context) {
        Ok((changes, _)) => changes,
        Err(failure) if targets.iter().all(|target| target.is_freely_readable(context)) => return Err(failure),
        Err(failure) => {
            // A failure quotes the file, so to learn of it is to read it.
            needs.push(Target::need("read", &targets, context));
            return Ok(Prepared::new(needs, async move |_| Err(failure)));
        }
    };
    let writes = paths(&targets);
    let keys: BTreeSet<_> = writes.iter().map(|path| Key::of(path)).collect();
    if keys.len() < writes.len() {
        return Err(ToolFailure::new("Two of the paths are hard links to one file.").with_hint("Change just one."));
    }
    let diffs = diff::of(&changes, context);
    let names: Vec<_> = writes.iter().map(|path| path.to_string_lossy()).collect();
    let edit = Target::need("edit", &targets, context).with("filepath", names.join(", "));
    needs.push(edit.with("diff", diff::joined(&diffs)).with("diffTruncated", diffs.iter().any(|diff| diff.is_cut)));
    let approved = Approved { plan, targets, seen: changes.iter().map(fingerprint).collect() };
    Ok(Prepared::new(needs, async move |context| approved.run(keys, &context).await).writing(writes))
}

fn paths(targets: &[Target]) -> Vec<PathBuf> {
    targets.iter().map(|target| target.real.clone()).collect()
}

fn fingerprint(change: &Change) -> Option<BlobId> {
    change.before.as_deref().filter(|_| change.is_blind).map(BlobId::of)
}

struct Approved<P> {
    plan: P,
    targets: Vec<Target>,
    /// What each blind change was going to replace.
    seen: Vec<Option<BlobId>>,
}

impl<P: Plan> Approved<P> {
    async fn run(self, keys: BTreeSet<Key>, context: &Context) -> Result<ToolResult, ToolFailure> {
        let locks = Arc::new(context.cancellable(lock::acquire(keys)).await?);
        // The thread shares the locks, since it goes on even if this future is dropped.
        let held = locks.clone();
        let (mut result, written) = context.blocking(move |context| (self.write(context), held).0).await?;
        // The files have changed, so from here on the call counts as completed.
        for path in &written {
            if let Ok(Some(note)) = context.cancellable(context.host.after_write(path)).await {
                result.output += &format!("\n\n{note}");
            }
        }
        drop(locks);
        Ok(result)
    }

    fn write(&self, context: &Context) -> Result<(ToolResult, Vec<PathBuf>), ToolFailure> {
        if self.plan.targets(context)? != self.targets {
            return Err(target::moved());
        }
        let stale = |path: &Path| {
            ToolFailure::new(format!("{} changed while this call waited, so nothing was written.", path.display()))
                .with_hint("Read it again, and keep those changes.")
        };
        let (changes, notes) = self.plan.changes(&self.targets, context).map_err(|failure| {
            // Only the edit was permitted, and the failure may quote the file.
            let guarded = self.targets.iter().find(|target| !target.is_freely_readable(context));
            guarded.map_or(failure, |target| stale(&target.real))
        })?;
        if let Some((change, _)) = changes.iter().zip(&self.seen).find(|(change, seen)| fingerprint(change) != **seen) {
            return Err(stale(&change.path));
        }
        context.check_cancelled()?;
        commit(&changes)?;
        let diffs = diff::of(&changes, context);
        let mut result = self.plan.report(&changes, &diffs, notes, context);
        if diffs.iter().any(|diff| diff.is_cut) {
            result = result.with("diffTruncated", true);
        }
        let written = changes.into_iter().filter(|change| change.after.is_some()).map(|change| change.path);
        Ok((result.with("diagnostics", serde_json::Map::new()), written.collect()))
    }
}

/// Whatever is likely to fail comes before the first file is replaced, and a late failure undoes the rest.
fn commit(changes: &[Change]) -> Result<(), ToolFailure> {
    let mut undo = Undo::default();
    let Err((path, error)) = try_commit(changes, &mut undo) else {
        for deleted in undo.deleted {
            if let Err(error) = deleted.delete() {
                tracing::warn!(%error, "a deleted file stays under a temporary name");
            }
        }
        return Ok(());
    };
    let rewritten = undo.written.iter().map(|change| match &change.before {
        Some(before) => file::replace(&change.path, before),
        None => fs::remove_file(&change.path),
    });
    let outcomes = rewritten.chain(undo.deleted.into_iter().map(SetAside::restore));
    let failures: Vec<_> = outcomes.filter_map(Result::err).collect();
    Err(ToolFailure::io("write", path, &error).with_hint(match failures.first() {
        None => "No file was changed.".to_owned(),
        Some(error) => format!("Not all of the other files could be restored ({error}). Check each of them."),
    }))
}

#[derive(Default)]
struct Undo<'a> {
    written: Vec<&'a Change>,
    deleted: Vec<SetAside>,
}

fn try_commit<'a>(changes: &'a [Change], undo: &mut Undo<'a>) -> Result<(), (&'a Path, io::Error)> {
    let at = |change: &'a Change| move |error| (change.path.as_path(), error);
    let mut staged = Staging(Vec::new());
    for change in changes.iter().filter(|change| change.before != change.after) {
        if let Some(after) = &change.after {
            staged.0.push((change, Staged::new(&change.path, after, change.mode.clone()).map_err(at(change))?));
        }
    }
    // New files arrive before old ones go, so that a crash in a move loses nothing.
    while let Some((change, file)) = staged.0.pop() {
        file.commit().map_err(at(change))?;
        undo.written.push(change);
    }
    for change in changes.iter().filter(|change| change.before.is_some() && change.after.is_none()) {
        undo.deleted.push(SetAside::new(&change.path).map_err(at(change))?);
    }
    Ok(())
}

/// Drops the last first, since an earlier file may have made the folder that a later one is in.
struct Staging<'a>(Vec<(&'a Change, Staged<'a>)>);

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        self.0.reverse();
    }
}
