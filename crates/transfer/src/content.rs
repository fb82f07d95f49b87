//! Tells whether a file and the store hold the same content under one message id.
//!
//! Only texts, attachments, and the arguments and output of calls are compared. So an earlier export still matches a
//! session that has since been pruned, or whose jobs have ended, but not one in which a client has edited a part.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use cairn_engine::{ReplayedSession, Result};
use cairn_protocol::{Object, SessionId};
use cairn_store::Store;
use serde_json::Value;

use super::incoming::IncomingMessage;

/// The parts of a session's finished messages, by message id.
#[derive(Default)]
pub(super) struct StoredContent(HashMap<String, Vec<StoredPart>>);

struct StoredPart {
    id: String,
    digest: Digest,
}

/// Hashes of a part's text, address or arguments, and of its output. Each is `None` if the part has none yet.
struct Digest([Option<u64>; 2]);

impl StoredContent {
    pub(super) fn read(store: &Store, id: &SessionId) -> Result<Self> {
        let id_of = |object: &Object| Some(object.get("id")?.as_str()?.to_owned());
        let parts_of = |message: Value| {
            let info = message["info"].as_object().filter(|info| is_finished(info))?;
            let parts = message["parts"].as_array()?.iter().filter_map(Value::as_object);
            let parts = parts.filter_map(|part| Some(StoredPart { id: id_of(part)?, digest: Digest::of(part) }));
            Some((id_of(info)?, parts.collect()))
        };
        Ok(Self(ReplayedSession::latest(store, id)?.exported_messages().filter_map(parts_of).collect()))
    }

    /// A part that the store lacks is no difference, since it may have been undone or deleted here.
    pub(super) fn differs_from(&self, message: &IncomingMessage) -> bool {
        let Some(stored) = self.0.get(message.id().as_str()).filter(|_| is_finished(&message.opening.info)) else {
            return false;
        };
        let by_id: HashMap<_, _> = stored.iter().map(|part| (part.id.as_str(), part)).collect();
        message.opening.part_ids.iter().zip(&message.parts).enumerate().any(|(index, (id, part))| {
            let known = id.as_ref().map_or(stored.get(index), |id| by_id.get(id.as_str()).copied());
            known.is_some_and(|known| known.digest.contradicts(&Digest::of(part)))
        })
    }
}

fn is_finished(info: &Object) -> bool {
    info.get("role").is_some_and(|role| role == "user")
        || info.get("time").is_some_and(|time| time["completed"].is_number())
}

impl Digest {
    fn of(part: &Object) -> Self {
        let state = part.get("state").filter(|state| state["status"] != "pending");
        let given = ["text", "url", "prompt"].into_iter().find_map(|key| part.get(key));
        Self([given.or_else(|| state?.get("input")), state.and_then(|state| state.get("output"))].map(|value| {
            let mut hasher = DefaultHasher::new();
            value?.hash(&mut hasher);
            Some(hasher.finish())
        }))
    }

    fn contradicts(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|pair| matches!(pair, (Some(one), Some(other)) if one != other))
    }
}
