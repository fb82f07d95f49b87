//! One root's index and watcher: chooses between following events and walking.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Warning;
use super::cache::Cache;
use super::index::Index;
use super::visit::Findings;
use super::walk::{Pass, Scope, Stop};
use super::watch::{Touched, Watcher};
use crate::changes::Version;
use crate::changes::read::{Stamp, Stat, UNTRUSTED};

/// How long what is known about the store is relied on. Garbage collection spares unpinned blobs for an hour, and up to
/// three of these spans can pass between storing a blob and pinning it.
const TRUST: Duration = Duration::from_secs(15 * 60);

/// By the wall clock, which unlike a monotonic one runs while the machine sleeps.
pub(super) fn is_recent(time: SystemTime) -> bool {
    time.elapsed().is_ok_and(|age| age < TRUST)
}

pub(super) struct Tree {
    pub(super) index: Index,
    /// False if ignored files and git's objects are left out.
    pub(super) with_ignored: bool,
    pub(super) pins_checked: SystemTime,
    pub(super) refreshed: SystemTime,
    watcher: Option<Watcher>,
    may_watch: bool,
    /// Whether events tell everything that happened since the last pass.
    in_step: bool,
    /// Device and inode. They change without an event when a folder above the root is renamed.
    root_identity: Option<(u64, u64)>,
    linked: HashSet<PathBuf>,
    /// The rebuildable folders, each with its stamp. Nothing before the first scan.
    rebuildable: Option<BTreeMap<PathBuf, Stamp>>,
    passes: u64,
}

impl Tree {
    pub(super) fn new(index: Index, with_ignored: bool) -> Self {
        let now = SystemTime::now();
        Self {
            index,
            with_ignored,
            rebuildable: None,
            pins_checked: now,
            refreshed: now,
            watcher: None,
            may_watch: true,
            in_step: false,
            root_identity: None,
            linked: HashSet::new(),
            passes: 0,
        }
    }

    /// Brings the index up to date. What was found before a stop is in `found` too.
    pub(super) fn refresh(&mut self, scope: Scope<'_>, found: &mut Findings) -> Result<(), Stop> {
        if !is_recent(self.pins_checked) {
            // Nothing may have been persisted since, or another process may have replaced the pins with its own.
            self.in_step &= !Cache::new(scope.blobs, scope.root, self.with_ignored).distrust_unpinned(&mut self.index);
            self.pins_checked = SystemTime::now();
        }
        let identity = fs::metadata(scope.root).ok().map(|root| (root.dev(), root.ino()));
        let same_root = std::mem::replace(&mut self.root_identity, identity) == identity;
        let touched = self.watcher.as_mut().and_then(Watcher::drain).filter(|_| self.in_step && same_root);
        self.in_step = false;
        let followed = touched.map_or(Ok(false), |touched| self.follow(touched, scope, found))?;
        if !followed {
            self.walk(scope, found)?;
        }
        self.linked = found.linked.drain(..).collect();
        self.in_step = !found.unsure;
        self.refreshed = SystemTime::now();
        let (options, (files, bytes)) = (scope.options, self.index.totals());
        if files > options.max_tree_files {
            Err(Stop::PastLimit(Warning::TooManyFiles { limit: options.max_tree_files }))
        } else if bytes > options.max_tree_bytes {
            Err(Stop::PastLimit(Warning::TooManyBytes { limit: options.max_tree_bytes }))
        } else {
            Ok(())
        }
    }

    /// After a pass that stopped at a limit: finds the changes to the files that were known, and looks at no others.
    /// The index is of no further use.
    pub(super) fn check_known_files(&mut self, scope: Scope<'_>, found: &mut Findings) {
        Pass::check_known_files(scope, self.passes + 1, &mut self.index, found);
    }

    /// Those whose own entries have changed. What happens further down in them goes unnoticed.
    pub(super) fn changed_rebuildable(&mut self, root: &Path, met: Vec<PathBuf>) -> Vec<PathBuf> {
        let stamp =
            |path: PathBuf| Some((Stat::at(rustix::fs::CWD, root.join(&path).as_os_str()).ok()??.stamp(), path));
        let known = self.rebuildable.iter().flat_map(|known| known.keys().cloned());
        let now: BTreeMap<_, _> = known.chain(met).filter_map(stamp).map(|(stamp, path)| (path, stamp)).collect();
        let Some(before) = self.rebuildable.replace(now.clone()) else { return Vec::new() };
        let gone = before.keys().filter(|path| !now.contains_key(*path));
        now.iter()
            .filter(|(path, stamp)| before.get(*path) != Some(stamp))
            .map(|(path, _)| path)
            .chain(gone)
            .cloned()
            .collect()
    }

    /// Looks at what was touched, and says whether that was enough.
    fn follow(&mut self, mut touched: Touched, scope: Scope<'_>, found: &mut Findings) -> Result<bool, Stop> {
        self.distrust(&touched);
        for (folder, name) in self.linked.iter().filter_map(|path| path.parent().zip(path.file_name())) {
            touched.entry(folder.to_owned()).or_default().insert(name.into());
        }
        self.pass(scope, |pass, index| pass.partial(touched, index, found))?;
        // A new hard link may lead to any other file of the tree, and that file gets no event.
        Ok(found.linked.iter().all(|path| self.linked.contains(path)))
    }

    /// A second write through a memory map leaves a file's stamp as it is.
    fn distrust(&mut self, touched: &Touched) {
        for (path, names) in touched {
            let Some(mut folder) = self.index.take(path) else { continue };
            for name in names {
                let entry = folder.find(name).map(|position| &mut folder.entries[position]);
                if let Some(entry) = entry.filter(|entry| matches!(entry.version, Some(Version::File { .. }))) {
                    entry.stamp = UNTRUSTED;
                }
            }
            self.index.put(path.clone(), folder);
        }
    }

    fn walk(&mut self, scope: Scope<'_>, found: &mut Findings) -> Result<(), Stop> {
        let files = match self.index.get("".as_ref()) {
            Some(_) => self.index.totals().0,
            None => Pass::survey(scope)?,
        };
        if self.watcher.is_none() && self.may_watch && files >= scope.options.watch_from {
            self.watcher = Watcher::new().inspect_err(|error| tracing::debug!(%error, "cannot watch the tree")).ok();
        }
        self.watcher.iter_mut().for_each(Watcher::begin_walk);
        self.pass(scope, |pass, index| pass.whole(index, found))?;
        self.watcher.iter_mut().for_each(Watcher::end_walk);
        Ok(())
    }

    fn pass(&mut self, scope: Scope<'_>, run: impl FnOnce(&Pass<'_>, &mut Index)) -> Result<(), Stop> {
        self.passes += 1;
        let pass = Pass::new(scope, self.passes, self.watcher.as_ref());
        run(&pass, &mut self.index);
        let (watch_failed, outcome) = (pass.watch_failed(), pass.finish());
        if watch_failed {
            // At the user's limit of watches, other programs need them back.
            (self.watcher, self.may_watch) = (None, false);
        }
        outcome
    }
}
