//! Stores a session's inherited values: secrets that its log repeats, and that a deleted or archived session read in a
//! credential file. A share must go on masking them, though the log that shows where they came from is gone.

use std::collections::BTreeSet;

use cairn_protocol::SessionId;
use rusqlite::Connection;

use crate::codec::{from_json, to_json};
use crate::error::DbResult;
use crate::{Result, Store, records, session};

const INHERITED: &str = "inherited_values";
/// An empty record of this kind marks a session that has lost inherited values to damage.
const INCOMPLETE: &str = "inherited_values_lost";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InheritedValues {
    pub values: BTreeSet<String>,
    /// Other values were lost to damage, and can no longer be masked.
    pub is_incomplete: bool,
}

impl InheritedValues {
    pub fn add(&mut self, other: Self) {
        self.values.extend(other.values);
        self.is_incomplete |= other.is_incomplete;
    }
}

impl Store {
    /// A damaged record counts as lost.
    pub fn inherited_values(&self, id: &SessionId) -> Result<InheritedValues> {
        self.read(|db| get(db, id))
    }

    /// This prepares a deletion, so on a full disk it uses the reserve too.
    pub fn add_inherited_values(&self, id: &SessionId, inherited: &InheritedValues) -> Result<()> {
        self.with_reserve(|_| self.write(|db| add(db, id, inherited)))
    }
}

fn values(db: &Connection, id: &SessionId) -> DbResult<BTreeSet<String>> {
    records::get(db, INHERITED, id.as_str())?.map_or_else(|| Ok(BTreeSet::new()), |json| from_json(json.as_bytes()))
}

pub(crate) fn get(db: &Connection, id: &SessionId) -> DbResult<InheritedValues> {
    let is_marked = records::get(db, INCOMPLETE, id.as_str());
    let mut inherited = InheritedValues::default();
    match values(db, id) {
        Err(error) if error.is_damage() => inherited.is_incomplete = true,
        values => inherited.values = values?,
    }
    inherited.is_incomplete |= match is_marked {
        Err(error) if error.is_damage() => true,
        mark => mark?.is_some(),
    };
    Ok(inherited)
}

/// Does nothing if the session is not in the database.
pub(crate) fn add(db: &Connection, id: &SessionId, added: &InheritedValues) -> DbResult<()> {
    if *added == InheritedValues::default() || session::find(db, id)?.is_none() {
        return Ok(());
    }
    let mut all = get(db, id)?;
    all.add(added.clone());
    if all.is_incomplete {
        records::set(db, INCOMPLETE, id.as_str(), "")?;
    }
    records::set(db, INHERITED, id.as_str(), &to_json(&all.values)?)
}

pub(crate) fn remove(db: &Connection, id: &SessionId) -> DbResult<()> {
    [INHERITED, INCOMPLETE].iter().try_for_each(|kind| records::remove(db, kind, id.as_str()))
}

/// Marks the sessions whose records are damaged, and returns them. Call this before those records are dropped.
pub(crate) fn mark_damaged(db: &Connection) -> DbResult<BTreeSet<SessionId>> {
    let damaged = records::damaged(db)?.into_iter().filter(|[kind, _]| kind == INHERITED || kind == INCOMPLETE);
    let sessions: BTreeSet<SessionId> = damaged.filter_map(|[_, key]| key.parse().ok()).collect();
    sessions.iter().try_for_each(|id| records::set(db, INCOMPLETE, id.as_str(), ""))?;
    Ok(sessions)
}
