//! A journal's entries in memory. Each change to them is also written to the log, from which they can be recovered.

mod records;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

pub(super) use self::records::changed_paths;
use self::records::{read_entries, write_entry, write_result};
use super::log::{JournalLog, ObsoleteFiles};
use crate::changes::read::Stamp;
use crate::changes::{Inode, Version};

const DAMAGED: &str = "The list of an interrupted call's changes is damaged, so some may not be reversed.";

/// The limit for each kind of note.
const MAX_NOTES: usize = 20;

/// Entries and copies share one sequence of ids, in the order in which they were made.
pub(super) type Id = u64;

/// A file's device and inode number.
pub(super) type FileKey = (u64, u64);

/// One stopped system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Caller {
    pub(crate) thread: u32,
    /// The position of this call among the command's stopped calls.
    pub(crate) number: u64,
}

/// A thread's latest stopped call.
#[derive(Clone, Copy)]
pub(super) struct Latest {
    pub(super) number: u64,
    pub(super) is_answered: bool,
    /// The thread's time in user mode, when it was first seen busy after the answer.
    pub(super) user_ticks: Option<u64>,
}

impl Latest {
    pub(super) fn answered(caller: Caller) -> Self {
        Self { number: caller.number, is_answered: true, user_ticks: None }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Before {
    Known(Version),
    /// A file in the journal's folder that has not been read yet. `linked` is set if it is a link to the original.
    Copy {
        number: Id,
        mode: u32,
        inode: Inode,
        linked: Option<FileKey>,
    },
}

#[derive(Clone, Debug)]
pub(super) struct After {
    /// `None` if the path is unchanged.
    pub(super) version: Option<Version>,
    /// `None` if the path does not exist.
    pub(super) stamp: Option<Stamp>,
}

/// A run of changes that the call made to one path, with nobody else's change in between.
#[derive(Clone, Debug)]
pub(super) struct JournalEntry {
    pub(super) path: PathBuf,
    pub(super) before: Before,
    /// While a file has this stamp, it has not changed.
    pub(super) stamp: Option<Stamp>,
    pub(super) after: Option<After>,
    /// The inode of something that is being moved to or from here without being read.
    pub(super) unread: Option<u64>,
    /// Set if the entry continues one that was taken while this inode was open for writing.
    pub(super) continues: Option<u64>,
    /// The calls on the path that may not have returned yet.
    pub(super) callers: Vec<Caller>,
    pub(super) touched: Instant,
    /// How many more system calls have touched the path, and how many of those found the entry already finalized.
    pub(super) touches: u64,
    pub(super) rereads: u32,
    pub(super) is_unsure: bool,
    is_queued: bool,
    is_taken: bool,
}

impl JournalEntry {
    pub(super) fn new(path: PathBuf, before: Before) -> Self {
        Self {
            path,
            before,
            stamp: None,
            after: None,
            unread: None,
            continues: None,
            callers: Vec::new(),
            touched: Instant::now(),
            touches: 0,
            rereads: 0,
            is_unsure: false,
            is_queued: false,
            is_taken: false,
        }
    }

    pub(super) fn is_finalized(&self) -> bool {
        self.after.as_ref().is_some_and(|after| after.version.is_none() || matches!(self.before, Before::Known(_)))
    }
}

/// What is known about a call besides its recorded changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct CallNotes {
    /// Why some of its changes are not known.
    pub(crate) gaps: BTreeSet<String>,
    /// The rebuildable folders of the project that it wrote to.
    pub(crate) rebuildable: BTreeSet<PathBuf>,
    /// The git folders that it pushed to.
    pub(super) pushed_to: BTreeSet<PathBuf>,
}

#[derive(Default)]
pub(super) struct Entries {
    pub(super) log: JournalLog,
    all: BTreeMap<Id, JournalEntry>,
    /// For each path, the entry to which further system calls are added.
    open: HashMap<PathBuf, Id>,
    queue: Vec<Id>,
    last_id: Id,
    /// Files that were moved or given another mode, and so were hashed but not copied. They are copied before a write.
    pub(super) uncopied: HashSet<FileKey>,
    /// The copies made of `uncopied` files, until they are in the store.
    pub(super) late_copies: Vec<Id>,
    /// The copies that are in the store. They can be deleted once no log record names them.
    pub(super) stored: Vec<Id>,
    /// For each file that is written in place, the name that was used last.
    pub(super) written_as: HashMap<FileKey, PathBuf>,
    /// By thread.
    pub(super) latest: HashMap<u32, Latest>,
    /// How many copies are being made. The folder stays until they have entries.
    pub(super) copying: usize,
    notes: CallNotes,
    /// The notes that were already taken, so that none is reported twice for one call.
    reported: CallNotes,
    pub(super) has_thread: bool,
    pub(super) is_closed: bool,
}

impl Entries {
    pub(super) fn new(log: JournalLog) -> Self {
        Self { log, ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn next_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn get(&self, id: Id) -> Option<&JournalEntry> {
        self.all.get(&id)
    }

    pub(super) fn open_at(&self, path: &Path) -> Option<(Id, &JournalEntry)> {
        self.open.get(path).and_then(|id| Some((*id, self.all.get(id)?)))
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.all.values().map(|entry| &*entry.path)
    }

    /// After an error the entry is in memory, but would not survive a crash.
    pub(super) fn insert(&mut self, entry: JournalEntry) -> io::Result<()> {
        let (id, mut record) = (self.next_id(), Vec::new());
        write_entry(&mut record, id, &entry);
        self.open.insert(entry.path.clone(), id);
        self.all.insert(id, entry);
        self.enqueue(id);
        self.write(&record)
    }

    /// Adds another system call to an open entry.
    pub(super) fn touch(&mut self, id: Id, caller: Option<Caller>, unread: Option<u64>) {
        let Some(entry) = self.all.get_mut(&id) else { return };
        entry.callers.retain(|earlier| caller.is_none_or(|caller| caller.thread != earlier.thread));
        entry.callers.extend(caller);
        (entry.touched, entry.touches, entry.continues) = (Instant::now(), entry.touches + 1, None);
        entry.unread = unread.or(entry.unread);
        if entry.after.take().is_some() {
            entry.rereads += 1;
            let mut record = Vec::new();
            write_result(&mut record, id, None);
            self.write_if_possible(&record);
        }
        self.enqueue(id);
    }

    /// Closes the path's entry, so that the next system call on the path starts a new one.
    pub(super) fn end(&mut self, path: &Path) {
        self.open.remove(path);
    }

    /// Drops the entries for all that the call created at or below `folder`.
    pub(super) fn forget_created(&mut self, folder: &Path) {
        let is_created =
            |entry: &JournalEntry| matches!(entry.before, Before::Known(Version::Absent)) && !entry.is_taken;
        let created = self.all.iter().filter(|(_, entry)| entry.path.starts_with(folder) && is_created(entry));
        let dropped: Vec<_> = created.map(|(id, entry)| (*id, entry.path.clone())).collect();
        dropped.iter().for_each(|(_, path)| self.end(path));
        let unchanged = |(id, _)| (id, Before::Known(Version::Absent), After { version: None, stamp: None });
        self.finalize(dropped.into_iter().map(unchanged));
    }

    pub(super) fn finalize(&mut self, results: impl IntoIterator<Item = (Id, Before, After)>) {
        let mut records = Vec::new();
        for (id, before, after) in results {
            let Some(entry) = self.all.get_mut(&id) else { continue };
            if let (Before::Copy { number, .. }, Before::Known(_), Some(_)) = (&entry.before, &before, &after.version) {
                self.stored.push(*number);
            }
            (entry.before, entry.after) = (before, Some(after));
            entry.callers = Vec::new();
            write_result(&mut records, id, entry.after.as_ref());
        }
        self.write_if_possible(&records);
    }

    pub(super) fn enqueue(&mut self, id: Id) {
        if let Some(entry) = self.all.get_mut(&id).filter(|entry| !entry.is_queued && entry.after.is_none()) {
            entry.is_queued = true;
            self.queue.push(id);
        }
    }

    pub(super) fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Takes the entries for which `is_due` holds out of the queue.
    pub(super) fn dequeue(&mut self, is_due: impl Fn(&JournalEntry) -> bool) -> Vec<Id> {
        let all = &mut self.all;
        let mut leaves = |id: &mut Id| {
            all.get_mut(id).is_none_or(|entry| {
                entry.is_queued = entry.after.is_none() && !is_due(entry);
                !entry.is_queued
            })
        };
        self.queue.extract_if(.., |id| leaves(id)).collect()
    }

    /// The entries whose result has not been read yet or, after a crash, whose copy has not been stored.
    pub(super) fn unfinalized(&self) -> Vec<Id> {
        self.all.iter().filter(|(_, entry)| !entry.is_finalized()).map(|(id, _)| *id).collect()
    }

    pub(super) fn take_finalized(&mut self) -> impl Iterator<Item = &JournalEntry> {
        for (id, entry) in self.all.iter_mut().filter(|(_, entry)| entry.is_finalized()) {
            entry.is_taken = true;
            if self.open.get(&entry.path) == Some(id) {
                self.open.remove(&entry.path);
            }
        }
        self.all.values().filter(|entry| entry.is_taken)
    }

    pub(super) fn take_notes(&mut self) -> CallNotes {
        let gaps = self.notes.gaps.difference(&self.reported.gaps).cloned().collect();
        let rebuildable = self.notes.rebuildable.difference(&self.reported.rebuildable).cloned().collect();
        self.reported = self.notes.clone();
        CallNotes { gaps, rebuildable, pushed_to: self.notes.pushed_to.clone() }
    }

    pub(super) fn forget_taken(&mut self) -> io::Result<ObsoleteFiles> {
        let mut obsolete = Vec::new();
        for (_, entry) in self.all.extract_if(.., |_, entry| entry.is_taken) {
            obsolete.extend(if let Before::Copy { number, .. } = entry.before { Some(number) } else { None });
        }
        obsolete.append(&mut self.stored);
        if self.all.is_empty() && self.late_copies.is_empty() && self.copying == 0 {
            self.written_as.clear();
            return Ok(self.log.retire_all());
        }
        self.rewrite()?;
        Ok(self.log.retire(obsolete))
    }

    pub(super) fn note_gap(&mut self, reason: String) {
        if self.notes.gaps.len() < MAX_NOTES {
            self.notes.gaps.insert(reason);
        }
    }

    pub(super) fn note_rebuildable(&mut self, folder: &Path) {
        if self.notes.rebuildable.len() < MAX_NOTES && !self.notes.rebuildable.contains(folder) {
            self.notes.rebuildable.insert(folder.to_owned());
        }
    }

    /// A folder that was renamed is reported under its new name.
    pub(super) fn forget_rebuildable(&mut self, folder: &Path) {
        self.notes.rebuildable.remove(folder);
    }

    pub(super) fn note_push(&mut self, folder: &Path) {
        self.notes.pushed_to.insert(folder.to_owned());
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
        self.log.release();
    }

    fn write(&mut self, records: &[u8]) -> io::Result<()> {
        match self.log.is_torn {
            _ if records.is_empty() || self.is_closed => Ok(()),
            true => self.rewrite(),
            false => self.log.append(records),
        }
    }

    /// Only logs a failure. If such records are missing, recovery just has to read the file again.
    fn write_if_possible(&mut self, records: &[u8]) {
        if let Err(error) = self.write(records) {
            tracing::warn!(%error, "the journal's log is incomplete");
        }
    }

    fn rewrite(&mut self) -> io::Result<()> {
        self.log.rewrite_with(|out| {
            for (id, entry) in &self.all {
                write_entry(out, *id, entry);
                write_result(out, *id, entry.after.as_ref());
            }
        })
    }

    /// Reads the intact records of a log. One that is damaged, or that a power cut lost, may have named a copy. So the
    /// copies that no intact record names are then kept for the user.
    pub(super) fn read(mut log: JournalLog) -> io::Result<Self> {
        let (records, copies) = log.read()?;
        let (all, is_damaged) = read_entries(&records);
        let mut entries = Self { all, ..Self::new(log) };
        let mut named = HashSet::new();
        for entry in entries.all.values_mut() {
            entry.is_unsure = entry.after.is_none();
            named.extend(if let Before::Copy { number, .. } = entry.before { Some(number) } else { None });
        }
        entries.last_id = entries.all.keys().chain(&copies).max().copied().unwrap_or(0);
        entries.late_copies = copies.into_iter().filter(|number| !named.contains(number)).collect();
        entries.log.is_torn = is_damaged;
        if is_damaged || (entries.log.is_from_earlier_boot && !entries.late_copies.is_empty()) {
            let kept = entries.log.set_aside(&entries.late_copies)?;
            let kept = kept.map(|folder| format!(" Earlier contents of files are in {}.", folder.display()));
            entries.note_gap(format!("{DAMAGED}{}", kept.unwrap_or_default()));
        }
        Ok(entries)
    }
}
