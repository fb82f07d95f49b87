//! Stores the record of each shared session: a JSON object with the share's `id`. The record is not part of the log,
//! since it holds the secret that revokes the share, and it remains when the session is archived.

use cairn_protocol::SessionId;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::codec::{from_json, to_json};
use crate::records::{all, all_containing, get, remove, set};
use crate::{Result, Store};

pub(crate) const SHARE: &str = "share";

impl Store {
    pub fn share<T: DeserializeOwned>(&self, session: &SessionId) -> Result<Option<T>> {
        self.read(|db| get(db, SHARE, session.as_str())?.map(|json| from_json(json.as_bytes())).transpose())
    }

    /// Changes the record in one transaction, so that no other process's change is lost. Returns the new value.
    pub fn change_share<T: Serialize + DeserializeOwned>(
        &self,
        session: &SessionId,
        change: impl FnOnce(&mut Option<T>),
    ) -> Result<Option<T>> {
        self.write(|db| {
            let mut share = get(db, SHARE, session.as_str())?.map(|json| from_json(json.as_bytes())).transpose()?;
            change(&mut share);
            match &share {
                Some(share) => set(db, SHARE, session.as_str(), &to_json(share)?)?,
                None => remove(db, SHARE, session.as_str())?,
            }
            Ok(share)
        })
    }

    pub fn shared_sessions(&self) -> Result<Vec<SessionId>> {
        self.read(|db| Ok(all(db, SHARE)?.iter().filter_map(|(session, _)| session.parse().ok()).collect()))
    }

    pub fn session_shared_as(&self, id: &str) -> Result<Option<SessionId>> {
        let has_id = |json: &str| from_json::<Value>(json.as_bytes()).is_ok_and(|share| share["id"] == id);
        let shares = self.read(|db| all_containing(db, SHARE, id))?;
        Ok(shares.iter().find(|(_, json)| has_id(json)).and_then(|(session, _)| session.parse().ok()))
    }
}
