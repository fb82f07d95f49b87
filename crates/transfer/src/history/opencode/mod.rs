//! Imports the sessions in opencode's database. Version 1 has the shapes that Cairn stores, and version 2 is converted.

mod tools;
mod v2;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use cairn_engine::Result;
use cairn_kernel::fact::SessionPlace;
use cairn_store::opencode::{Database, Version};

use super::messages::Messages;
use super::source::{Listed, Source, Target};
use super::unread::Unread;
use crate::ImportOutcome;
use crate::incoming::{Fields, IncomingSession};

struct Opencode {
    database: Database,
    versions: HashMap<String, Version>,
}

/// Whether opencode 2 has used this database. False if it cannot be read.
pub fn is_opencode_2_database(path: &Path) -> bool {
    path.is_file() && Database::open(path).is_ok_and(|database| database.has(Version::Two))
}

pub(super) fn open(path: &Path) -> Result<(Box<dyn Source>, Vec<Listed>)> {
    let database = Database::open(path)?;
    let (mut versions, mut sessions) = (HashMap::new(), Vec::new());
    for session in database.sessions()? {
        versions.insert(session.id.clone(), session.version);
        // Version 2 does not identify projects as Cairn does.
        let directory = (session.version == Version::Two).then_some(session.directory);
        sessions.push(Listed {
            name: session.id.clone(),
            id: session.id,
            parent: session.parent,
            directory,
            fault: None,
        });
    }
    Ok((Box::new(Opencode { database, versions }), sessions))
}

impl Source for Opencode {
    fn import(&mut self, session: &Listed, target: &Target<'_>, unread: &mut Unread) -> Result<Option<ImportOutcome>> {
        let Some(&version) = self.versions.get(&session.id) else { return Ok(None) };
        let snapshot = self.database.session(&session.id, version)?;
        let Some(info) = snapshot.info()? else { return Ok(None) };
        // The stamp covers only messages, and opencode records an undo in the session's row. So the undo is added.
        let undo = info.get("revert").filter(|undo| !undo.is_null()).map(ToString::to_string);
        let stamp = snapshot.stamp()? + &undo.unwrap_or_default();
        if target.is_current(session, &stamp)? {
            return Ok(Some(ImportOutcome::Unchanged));
        }
        if version == Version::Two {
            let place = target.place(session);
            let head = v2::session(info, place.clone())?;
            let forked = head.creation.forked_from.as_ref().map(|_| head.created);
            return target.store(head, &stamp, |sink| {
                v2::convert(&snapshot, Messages::new(&session.id, &place, 0, sink), forked, |fault, message| {
                    unread.add(fault, || format!("{message} of {}", session.id));
                })
            });
        }
        let info = Fields::new(info, "session".to_owned())?;
        let (place, todos) = (place_of(&info)?, serde_json::from_value(snapshot.todos()?).ok());
        target.store(IncomingSession::read(info, place, todos)?, &stamp, |sink| snapshot.for_each_message(sink))
    }
}

/// Version 1 and Cairn identify a project by its first commit, and use `global` for everything outside git.
fn place_of(info: &Fields) -> Result<SessionPlace> {
    let (project, directory): (String, String) = (info.required("projectID")?, info.required("directory")?);
    let within = PathBuf::from(info.optional::<String>("path")?.filter(|_| project != "global").unwrap_or_default());
    let folder = Path::new(&directory);
    let worktree = folder.ancestors().nth(within.components().count()).filter(|_| folder.ends_with(&within));
    Ok(SessionPlace { project, worktree: worktree.unwrap_or(folder).to_string_lossy().into_owned(), directory })
}
