//! Updates sessions when their folder is moved or renamed, or becomes a git repository.

use std::path::{Path, PathBuf};

use cairn_kernel::Batch;
use cairn_kernel::fact::SessionPlace;
use cairn_protocol::{Project, SessionId};
use cairn_workspace::folder_identity::FolderIdentity;
use rusqlite::{Connection, Params};

use crate::append::append;
use crate::codec::{from_json, to_json};
use crate::error::DbResult;
use crate::log::StoredLog;
use crate::records::{self, FOLDER, PROJECT};
use crate::{Result, Store, StoreError, identity, listing, now, race, session};

/// The directory is `?1` or lies under it. `0` is the character after `/`.
const WITHIN: &str = "(directory = ?1 OR (directory > ?1 || '/' AND directory < ?1 || '0'))";

/// Where a session's folder is, compared with the worktree in its log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FolderLocation {
    /// The folder is at the recorded path, or the session itself deleted it there.
    InPlace,
    Moved {
        from: PathBuf,
        to: PathBuf,
    },
    /// The folder was not found, and a different folder is at its path.
    Replaced(PathBuf),
    /// The folder was not found, and there is no folder at its path.
    Missing(PathBuf),
}

impl Store {
    /// Remembers a folder. If it was last seen under another path, moves its sessions here and returns that path.
    /// For a folder that is already known, it only reads.
    pub fn remember_folder(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let identity = FolderIdentity::of(folder).map_err(|error| StoreError::io(folder, &error))?;
        let (key, path) = (identity.to_string(), folder.to_string_lossy());
        match self.read(|db| records::get_if_intact(db, FOLDER, &key))?.map(PathBuf::from) {
            None => self.write(|db| records::set(db, FOLDER, &key, &path)).map(|()| None),
            Some(known) if known.to_string_lossy() == path => Ok(None),
            // A bind mount shows one folder under two paths.
            Some(known) if identity.is_at(&known) => Ok(None),
            Some(known) => self.move_folder(&known, folder).map(|_| Some(known)),
        }
    }

    /// Moves the sessions, projects and races in or under `from` to the corresponding path under `to`. A session is not
    /// moved if its own folder is not at the new path, as when it was started in a copy that took the old path. Returns
    /// the sessions that could not be moved because they are in use; [`Store::remember_folder`] retries those.
    pub fn move_folder(&self, from: &Path, to: &Path) -> Result<Vec<SessionId>> {
        let stayed = self.move_sessions(WITHIN, [from.components().as_path().to_string_lossy()], |old, folder| {
            let is_own = |new: &SessionPlace| FolderIdentity::parse(folder).is_some_and(|own| own.is_at(&new.worktree));
            Some(renamed(old, from, to)).filter(|new| folder.is_empty() || is_own(new))
        })?;
        self.write(|db| {
            for (id, json) in records::all(db, PROJECT)? {
                let mut project: Project = from_json(json.as_bytes())?;
                std::iter::once(&mut project.worktree)
                    .chain(&mut project.sandboxes)
                    .for_each(|path| rename(path, from, to));
                records::set(db, PROJECT, &id, &to_json(&project)?)?;
            }
            for mut race in race::containing(db, to_json(&from.to_string_lossy())?.trim_end_matches('"'))? {
                [&mut race.root, &mut race.directory].into_iter().for_each(|path| rename(path, from, to));
                race::put(db, &race)?;
            }
            let known = records::all(db, FOLDER)?.into_iter();
            for (key, mut path) in known.filter(|(_, path)| stayed.is_empty() && Path::new(path).starts_with(from)) {
                rename(&mut path, from, to);
                if FolderIdentity::parse(&key).is_some_and(|identity| identity.is_at(&path)) {
                    records::set(db, FOLDER, &key, &path)?;
                }
            }
            Ok(())
        })?;
        Ok(stayed)
    }

    /// Assigns the sessions of `place.directory` to its project, as after `git init` or a first commit. Writes nothing
    /// if they already belong to it. Returns the sessions that could not be moved because they are in use.
    pub fn adopt_sessions(&self, place: &SessionPlace) -> Result<Vec<SessionId>> {
        let values = [&place.directory, &place.project];
        self.move_sessions("directory = ? AND project <> ?", values, |old, folder| {
            FolderIdentity::parse(folder).is_none_or(|own| own.is_still_at(&old.worktree)).then(|| place.clone())
        })
    }

    /// Finds the session's folder, without writing anything. If it is no longer at its path, this searches the known
    /// folders, `near` and its parents, and the siblings of the old path and of its parents. Returns `None` if there is
    /// no such session.
    pub fn locate(&self, id: &SessionId, near: &Path) -> Result<Option<FolderLocation>> {
        let Some((SessionPlace { worktree, .. }, folder)) = self.read(|db| place_of(db, id))? else { return Ok(None) };
        let old = PathBuf::from(worktree);
        let Some(own) = FolderIdentity::parse(&folder) else {
            let is_in_place = old.is_dir() || identity::is_deleted(&folder);
            return Ok(Some(if is_in_place { FolderLocation::InPlace } else { FolderLocation::Missing(old) }));
        };
        if own.is_still_at(&old) {
            return Ok(Some(FolderLocation::InPlace));
        }
        let known = self.read(|db| records::all(db, FOLDER))?.into_iter();
        let known =
            known.filter(|(key, _)| FolderIdentity::parse(key).is_some_and(|it| it.is(own))).map(|it| it.1.into());
        // `near` may also be the new path of one of the folder's parents.
        let below = old.ancestors().filter_map(|parent| Some(near.join(old.strip_prefix(parent).ok()?)));
        Ok(Some(match own.find_moved(&old, near, known.chain(below)) {
            Some(to) => FolderLocation::Moved { from: old, to },
            None if old.is_dir() => FolderLocation::Replaced(old),
            None => FolderLocation::Missing(old),
        }))
    }

    /// Records the folder that is now at the session's path as the session's folder.
    pub fn accept_folder(&self, id: &SessionId) -> Result<()> {
        self.write(|db| {
            let log = StoredLog::of(db, id)?;
            identity::set_from_disk(db, log.key, &log.state()?.info)
        })
    }

    /// Makes `folder` the worktree of a session and its subagents, for a move that Cairn cannot recognise.
    pub fn assign_folder(&self, id: &SessionId, folder: &Path) -> Result<()> {
        let family = self.read(|db| session::family(db, id))?;
        let lock = |id| self.lock(id)?.ok_or_else(|| StoreError::InUse(SessionId::clone(id)));
        let _locks = family.iter().map(lock).collect::<Result<Vec<_>>>()?;
        self.write(|db| {
            let from = PathBuf::from(StoredLog::of(db, id)?.state()?.info.place.worktree);
            for member in &family {
                let log = StoredLog::of(db, member)?;
                let mut batch = Batch::new(log.state()?, now());
                batch.move_to(renamed(&batch.state().info.place, &from, folder));
                append(db, batch.state(), batch.events())?;
                identity::set_from_disk(db, log.key, &batch.state().info)?;
            }
            Ok(())
        })
    }

    /// Moves the sessions that match the SQL condition `which`. `new_place` gets each one's place and folder identity,
    /// and returns its new place, or `None` to leave it.
    fn move_sessions(
        &self,
        which: &str,
        values: impl Params,
        new_place: impl Fn(&SessionPlace, &str) -> Option<SessionPlace>,
    ) -> Result<Vec<SessionId>> {
        let destination = |db: &Connection, id: &SessionId| -> DbResult<_> {
            Ok(place_of(db, id)?.and_then(|(place, folder)| new_place(&place, &folder)))
        };
        let mut stayed = Vec::new();
        for id in self.read(|db| session::ids(db, &format!("SELECT id FROM sessions WHERE {which}"), values))? {
            if self.read(|db| destination(db, &id))?.is_none() {
                continue;
            }
            let Some(_lock) = self.lock(&id)? else {
                stayed.push(id);
                continue;
            };
            self.write(|db| {
                let Some(place) = destination(db, &id)? else { return Ok(()) };
                let mut batch = Batch::new(StoredLog::of(db, &id)?.state()?, now());
                batch.move_to(place);
                append(db, batch.state(), batch.events()).map(drop)
            })?;
        }
        Ok(stayed)
    }
}

/// The session's place, and the identity of its folder as stored in `sessions.folder`.
fn place_of(db: &Connection, id: &SessionId) -> DbResult<Option<(SessionPlace, String)>> {
    let Some((key, _)) = session::find(db, id)? else { return Ok(None) };
    let folder = identity::get(db, key)?;
    Ok(listing::infos(db, "key = ?", [key])?.pop().map(|info| (info.place, folder)))
}

fn renamed(place: &SessionPlace, from: &Path, to: &Path) -> SessionPlace {
    let mut place = place.clone();
    [&mut place.directory, &mut place.worktree].into_iter().for_each(|path| rename(path, from, to));
    place
}

fn rename(path: &mut String, from: &Path, to: &Path) {
    if let Ok(rest) = Path::new(path).strip_prefix(from) {
        *path = to.iter().chain(rest).collect::<PathBuf>().to_string_lossy().into_owned();
    }
}
