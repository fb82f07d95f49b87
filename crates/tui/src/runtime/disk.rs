//! Preferences, prompt history, the draft and unsent comments, on the user's own machine.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cairn_protocol::{SessionId, fingerprint};
use cairn_workspace::file::{create_private_folder, if_found, private_options};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::app::Saved;
use crate::editor::Draft;
use crate::state::{Comments, History, Prefs};

const PREFS: &str = "prefs.json";
const HISTORY: &str = "history.jsonl";
/// The unsent comments of all interfaces, in any directory.
const COMMENTS: &str = "comments.json";
/// Earlier versions kept each interface's comments in a file with this extension.
const EARLIER_COMMENTS: &str = "comments";
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(1);
/// Up to this many interfaces in one directory can each save their own draft.
const DRAFT_SLOTS: usize = 32;
/// A larger prompt is not added to the history file.
const LARGEST_REMEMBERED: usize = 64 << 10;

pub(super) struct Disk {
    folder: PathBuf,
    /// The draft's path, and the lock that reserves it. After a crash the lock is free, so the next run gets the draft.
    draft: Option<(PathBuf, File)>,
    /// The comments as this interface last read or wrote them.
    synced: Comments,
}

impl Disk {
    pub(super) fn open(state: &Path, directory: &str) -> io::Result<(Self, Saved)> {
        let folder = state.join("tui");
        create_private_folder(&folder)?;
        let mut disk = Self { draft: claim_draft(&folder, directory)?, folder, synced: Comments::default() };
        let (prefs, history) = (read(&disk.folder.join(PREFS))?, disk.read_history()?);
        let draft = disk.draft.as_ref().map(|(path, _)| read(path)).transpose()?.unwrap_or_default();
        disk.synced = disk.read_comments()?.0;
        let comments = disk.synced.clone();
        Ok((disk, Saved { prefs, history, draft, comments }))
    }

    pub(super) fn save_prefs(&self, prefs: &Prefs) -> io::Result<()> {
        self.replace(&self.folder.join(PREFS), &json(prefs)?)
    }

    pub(super) fn save_draft(&self, draft: &Draft) -> io::Result<()> {
        match &self.draft {
            Some((path, _)) if !draft.text.is_empty() => self.replace(path, &json(draft)?),
            Some((path, _)) if path.exists() => fs::remove_file(path),
            _ => Ok(()),
        }
    }

    /// Saves how `own` differs from the last sync, and returns the result, with the changes of other interfaces.
    pub(super) fn sync_comments(&mut self, own: &Comments) -> io::Result<Comments> {
        let _lock = self.lock_comments()?;
        let (saved, earlier_files) = self.read_comments()?;
        let merged = own.merged(&self.synced, &saved);
        if merged != saved {
            self.replace(&self.folder.join(COMMENTS), &json(&merged)?)?;
            earlier_files.iter().try_for_each(|path| if_found(fs::remove_file(path)).map(drop))?;
        }
        self.synced = merged.clone();
        Ok(merged)
    }

    /// The saved comments, and the files of earlier versions that some of them are from. The next write replaces those.
    fn read_comments(&self) -> io::Result<(Comments, Vec<PathBuf>)> {
        // If the file is gone or damaged, no interface has removed the comments.
        let mut comments = read::<Option<_>>(&self.folder.join(COMMENTS))?.unwrap_or_else(|| self.synced.clone());
        let mut files = self.folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        files.retain(|path| path.extension().is_some_and(|extension| extension == EARLIER_COMMENTS));
        for path in &files {
            let Comments(mut earlier) = read(path)?;
            earlier.retain(|comment| !comments.0.contains(comment));
            comments.0.extend(earlier);
        }
        Ok((comments, files))
    }

    fn lock_comments(&self) -> io::Result<File> {
        let (lock, began) = (File::create(self.folder.join(COMMENTS).with_extension("lock"))?, Instant::now());
        loop {
            match lock.try_lock() {
                Err(fs::TryLockError::WouldBlock) if began.elapsed() < LONGEST_LOCK_WAIT => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                locked => return Ok(locked.map(|()| lock)?),
            }
        }
    }

    pub(super) fn add_to_history(&self, prompt: &Draft) -> io::Result<()> {
        let line = json(prompt)?;
        if line.len() > LARGEST_REMEMBERED {
            return Ok(());
        }
        private_options().append(true).create(true).open(self.folder.join(HISTORY))?.write_all(&line)
    }

    /// Skips a line that a crash left incomplete, and trims the file once it has twice the entries that are kept.
    fn read_history(&self) -> io::Result<Vec<Draft>> {
        let path = self.folder.join(HISTORY);
        let bytes = read_bytes(&path)?;
        let lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        let kept = &lines[lines.len().saturating_sub(History::MOST_KEPT)..];
        if lines.len() > 2 * History::MOST_KEPT {
            self.replace(&path, &kept.concat())?;
        }
        Ok(kept.iter().filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    fn replace(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(content)?;
        file.persist(path)?;
        Ok(())
    }
}

/// Removes the unsent comments on a session that was deleted outside an interface.
pub fn delete_comments(state: &Path, session: &SessionId) -> io::Result<()> {
    let mut disk = Disk { folder: state.join("tui"), draft: None, synced: Comments::default() };
    let Some((mut comments, _)) = if_found(disk.read_comments())? else { return Ok(()) };
    disk.synced = comments.clone();
    comments.0.retain(|comment| comment.session != *session);
    if comments == disk.synced { Ok(()) } else { disk.sync_comments(&comments).map(drop) }
}

/// Locks a free draft slot, preferring one that holds a draft from an earlier run.
fn claim_draft(folder: &Path, directory: &str) -> io::Result<Option<(PathBuf, File)>> {
    let name = fingerprint([directory]);
    let mut slots: Vec<_> = (0..DRAFT_SLOTS).map(|n| folder.join(format!("draft-{name:016x}-{n}.json"))).collect();
    slots.sort_by_cached_key(|slot| !slot.exists());
    for slot in slots {
        let lock = File::create(slot.with_extension("lock"))?;
        if lock.try_lock().is_ok() {
            return Ok(Some((slot, lock)));
        }
    }
    Ok(None)
}

fn json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// A file that does not parse is renamed, so that the next save does not destroy it.
fn read<T: DeserializeOwned + Default>(path: &Path) -> io::Result<T> {
    match read_bytes(path)? {
        bytes if bytes.is_empty() => Ok(T::default()),
        bytes if let Ok(value) = serde_json::from_slice(&bytes) => Ok(value),
        _ => fs::rename(path, path.with_extension("damaged")).map(|()| T::default()),
    }
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn comments(all: &[(&str, u32)]) -> Comments {
        let comment = |(text, line): &(&str, u32)| {
            json!({"session": "ses_a", "file": "a", "line": line, "removed": false, "code": "x",
                "isOutdated": false, "text": text})
        };
        serde_json::from_value(all.iter().map(comment).collect()).unwrap()
    }

    #[test]
    fn comments_of_an_earlier_version_are_read_without_writing() {
        let state = tempfile::tempdir().unwrap();
        // The lock file cannot be created, so no comments can be saved.
        fs::create_dir_all(state.path().join("tui/comments.lock")).unwrap();
        let earlier = comments(&[("one", 1)]);
        fs::write(state.path().join("tui/draft-0-1.comments"), json(&earlier).unwrap()).unwrap();
        assert_eq!(Disk::open(state.path(), "/project").unwrap().1.comments, earlier);
    }

    #[test]
    fn interfaces_in_any_directory_share_their_comments_and_a_sent_one_does_not_come_back() {
        let state = tempfile::tempdir().unwrap();
        let open = |directory| Disk::open(state.path(), directory).unwrap();
        let (mut first, _) = open("/worktree");
        first.sync_comments(&comments(&[("one", 1)])).unwrap();
        fs::write(state.path().join("tui/draft-0-1.comments"), json(&comments(&[("two", 2)])).unwrap()).unwrap();
        let (mut second, saved) = open("/project");
        assert_eq!(saved.comments, comments(&[("one", 1), ("two", 2)]));

        second.sync_comments(&comments(&[("two", 2)])).unwrap();
        let expected = comments(&[("three", 3), ("two", 2)]);
        assert_eq!(first.sync_comments(&comments(&[("one", 5), ("three", 3)])).unwrap(), expected);
        assert_eq!(open("/other").1.comments, expected);
    }
}
