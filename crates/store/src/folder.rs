//! Keeping sessions with their folder when it is renamed or becomes a repository.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

use cairn_kernel::Batch;
use cairn_kernel::fact::Place;
use cairn_protocol::{Project, SessionId};
use rusqlite::Params;

use crate::append::append;
use crate::codec::{from_json, to_json};
use crate::log::Log;
use crate::project::{self, FOLDER, PROJECT};
use crate::{Result, Store, StoreError, now, session};

/// The directory is `?1` or lies under it. `0` is the character after `/`.
const WITHIN: &str = "(directory = ?1 OR (directory > ?1 || '/' AND directory < ?1 || '0'))";

impl Store {
    /// Remembers a folder. If it was last seen under another path, moves its sessions here and returns that path.
    /// For a folder that is already known, it only reads.
    pub fn remember_folder(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let identity = identity_of(folder).map_err(|error| StoreError::io(folder, &error))?;
        let path = folder.to_string_lossy();
        match self.read(|db| project::get(db, FOLDER, &identity))?.map(PathBuf::from) {
            None => self.write(|db| project::set(db, FOLDER, &identity, &path)).map(|()| None),
            Some(known) if known.to_string_lossy() == path => Ok(None),
            // A bind mount shows one folder under two paths.
            Some(known) if identity_of(&known).is_ok_and(|there| there == identity) => Ok(None),
            Some(known) => self.move_folder(&known, folder).map(|_| Some(known)),
        }
    }

    /// Moves the sessions and projects in or under `from` to the same place under `to`.
    /// Returns the sessions that are in use and stayed; [`Store::remember_folder`] tries those again.
    pub fn move_folder(&self, from: &Path, to: &Path) -> Result<Vec<SessionId>> {
        let rename = |path: &mut String| {
            if let Ok(rest) = Path::new(path).strip_prefix(from) {
                *path = to.iter().chain(rest).collect::<PathBuf>().to_string_lossy().into_owned();
            }
        };
        let stayed = self.move_sessions(WITHIN, [from.components().as_path().to_string_lossy()], |place| {
            rename(&mut place.directory);
            rename(&mut place.worktree);
        })?;
        self.write(|db| {
            for (id, json) in project::all(db, PROJECT)? {
                let mut project: Project = from_json(json.as_bytes())?;
                std::iter::once(&mut project.worktree).chain(&mut project.sandboxes).for_each(rename);
                project::set(db, PROJECT, &id, &to_json(&project)?)?;
            }
            for (identity, mut path) in project::all(db, FOLDER)?.into_iter().filter(|_| stayed.is_empty()) {
                rename(&mut path);
                project::set(db, FOLDER, &identity, &path)?;
            }
            Ok(())
        })?;
        Ok(stayed)
    }

    /// Gives the sessions of `place.directory` to its project, as after `git init` or a first commit.
    /// When they are all there already, it only reads. Returns those that are in use and stayed.
    pub fn adopt_sessions(&self, place: &Place) -> Result<Vec<SessionId>> {
        let values = [&place.directory, &place.project];
        self.move_sessions("directory = ? AND project <> ?", values, |old| old.clone_from(place))
    }

    fn move_sessions(&self, which: &str, values: impl Params, change: impl Fn(&mut Place)) -> Result<Vec<SessionId>> {
        let mut stayed = Vec::new();
        for id in self.read(|db| session::ids(db, &format!("SELECT id FROM sessions WHERE {which}"), values))? {
            let Some(_lock) = self.lock(&id)? else {
                stayed.push(id);
                continue;
            };
            self.write(|db| {
                let Some((key, _)) = session::find(db, &id)? else { return Ok(()) };
                let mut batch = Batch::new(Log { db, key, id: &id }.state()?, now());
                let mut place = batch.state().info.place.clone();
                change(&mut place);
                batch.move_to(place);
                append(db, batch.state(), batch.events()).map(drop)
            })?;
        }
        Ok(stayed)
    }
}

/// A deleted folder's inode is soon used again, so the time of birth is part of the identity.
fn identity_of(folder: &Path) -> io::Result<String> {
    let metadata = fs::metadata(folder)?;
    let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    Ok(format!("{}:{}:{}", metadata.dev(), metadata.ino(), born.as_nanos()))
}
