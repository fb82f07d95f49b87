//! What the reader of a program's history provides, and how it stores a session.

use std::path::Path;

use cairn_engine::{EngineError, Result};
use cairn_kernel::fact::SessionPlace;
use cairn_protocol::SessionId;
use cairn_store::Store;
use serde_json::Value;

use super::unread::Unread;
use crate::incoming::{Fields, IncomingMessage, IncomingSession};
use crate::merge::{Merge, MessageSource};
use crate::{ImportOutcome, lock};

/// A longer session is stored in pieces, which bounds memory and lets other processes write in between.
const BYTES_AT_ONCE: usize = 4 << 20;

/// Takes each message of a session, as `{info, parts}` in the shape of opencode's exports.
pub(super) type Sink<'a> = &'a mut dyn FnMut(Value) -> Result<()>;

pub(super) trait Source: Send {
    /// Returns `None` if the session turns out to have no conversation.
    fn import(&mut self, session: &Listed, target: &Target<'_>, unread: &mut Unread) -> Result<Option<ImportOutcome>>;
}

/// A session whose messages have not been read yet.
#[derive(Default)]
pub(super) struct Listed {
    /// Its id in Cairn.
    pub(super) id: String,
    pub(super) parent: Option<String>,
    /// How warnings refer to it.
    pub(super) name: String,
    /// Its folder, if Cairn has to find out which project that belongs to.
    pub(super) directory: Option<String>,
    /// Why it cannot be imported, if that is known already.
    pub(super) fault: Option<EngineError>,
}

impl Listed {
    pub(super) fn unreadable(path: &Path, fault: EngineError) -> Self {
        Self { name: path.display().to_string(), fault: Some(fault), ..Self::default() }
    }
}

/// Where one session is stored.
pub(super) struct Target<'a> {
    pub(super) store: &'a Store,
    pub(super) stamp_key: String,
    /// `None` if the session's folder is not on this machine.
    pub(super) place: Option<&'a SessionPlace>,
}

impl Target<'_> {
    /// A folder that is missing belongs to no project, until Cairn is started in it.
    pub(super) fn place(&self, session: &Listed) -> SessionPlace {
        self.place.cloned().unwrap_or_else(|| {
            let directory = session.directory.clone().unwrap_or_default();
            SessionPlace { project: "global".to_owned(), worktree: directory.clone(), directory }
        })
    }

    /// Whether the session was last imported with this stamp, which is a value that changes when its source does.
    pub(super) fn is_current(&self, session: &Listed, stamp: &str) -> Result<bool> {
        Ok(self.store.setting(&self.stamp_key)?.as_deref() == Some(stamp) && is_stored(self.store, &session.id)?)
    }

    /// Records that the session was read and had nothing to import.
    pub(super) fn skip(&self, stamp: &str) -> Result<Option<ImportOutcome>> {
        self.store.set_setting(&self.stamp_key, stamp)?;
        Ok(None)
    }

    /// Stores the messages that `read` passes to its sink. A new session that fails leaves nothing behind.
    pub(super) fn store(
        &self,
        mut head: IncomingSession,
        stamp: &str,
        read: impl FnOnce(Sink<'_>) -> Result<()>,
    ) -> Result<Option<ImportOutcome>> {
        let (store, id) = (self.store, head.id.clone());
        if let Some(parent) = &head.creation.parent
            && !is_stored(store, parent.as_str())?
        {
            head.creation.parent = None;
        }
        let _lock = lock(store, &id)?;
        let mut merge = Merge::begin(store, head, MessageSource::Original)?;
        let mut held = 0;
        let outcome = read(&mut |json| {
            // The last message is never stored here, so that a killed import has something to add when it runs again.
            if held >= BYTES_AT_ONCE {
                store.append_all(&[merge.take_events()])?;
                held = 0;
            }
            held += size_in_memory(&json);
            let place = json["info"]["id"].as_str().unwrap_or_default().to_owned();
            merge.add(IncomingMessage::read(Fields::new(json, place)?)?)
        });
        if let Err(error) = outcome {
            if merge.outcome == ImportOutcome::New && is_stored(store, id.as_str())? {
                store.delete(&id)?;
            }
            return Err(error);
        }
        let (batch, outcome) = merge.finish();
        store.append_all(&[batch])?;
        store.set_setting(&self.stamp_key, stamp)?;
        Ok(Some(outcome))
    }
}

pub(super) fn is_stored(store: &Store, id: &str) -> Result<bool> {
    let Ok(id) = id.parse::<SessionId>() else { return Ok(false) };
    Ok(store.last_seq(&id)?.is_some())
}

pub(super) fn size_in_memory(json: &Value) -> usize {
    let content = match json {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_in_memory).sum(),
        Value::Object(fields) => fields.iter().map(|(key, value)| key.len() + size_in_memory(value)).sum(),
        _ => 0,
    };
    size_of::<Value>() + content
}
