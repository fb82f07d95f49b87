//! Appends events to the log, and updates the indexes and checkpoints that are computed from it.

use cairn_kernel::fact::{FileChange, FileVersion};
use cairn_kernel::{Batch, Event, Seq, State};
use cairn_protocol::Millis;
use cairn_workspace::blob::BlobId;
use rusqlite::{Connection, params};

use crate::codec::to_json;
use crate::error::{DbError, DbResult};
use crate::session::{self, Key};
use crate::{
    Result, Store, StoreError, activity, blob, checkpoint, checksum, fact_compression, identity, message, now, scratch,
    writes,
};

const CHECKPOINT_EVERY: Seq = 64;
const EVENTS_CHECKED_AT_ONCE: usize = 256;

/// A longer fact is stored as a compressed, deduplicated blob. A row of up to about 1,000 bytes needs no overflow page.
const LONGEST_INLINE_FACT: usize = 768;

impl Store {
    /// Stores all of `events` or none. They must continue the log, and lead to `state_after`.
    /// They survive the death of the process at once, and a power cut after [`Store::flush`].
    pub fn append(&self, state_after: &State, events: &[Event]) -> Result<()> {
        let facts = self.serialise_and_check_blobs(events)?;
        self.write(|db| {
            let key = append_serialised(db, state_after, events, facts.into_iter().map(Ok))?;
            key.map_or(Ok(()), |key| activity::record(db, key, events))
        })
    }

    /// Appends the events of an import to several sessions, or to none. The sessions are ordered by their own dates.
    pub fn append_all(&self, batches: &[Batch]) -> Result<()> {
        self.prepare_import(batches)?;
        self.write(|db| import(db, batches))
    }

    /// Replaces the damaged blobs that [`import`] would reuse. The facts' JSON is not kept, since an import can be large.
    pub(crate) fn prepare_import(&self, batches: &[Batch]) -> Result<()> {
        let mut chunks = batches.iter().flat_map(|batch| batch.events().chunks(EVENTS_CHECKED_AT_ONCE));
        chunks.try_for_each(|events| self.serialise_and_check_blobs(events).map(drop))
    }

    /// The JSON of each fact. If a long one is already stored as a blob, and that blob is damaged, this replaces it.
    fn serialise_and_check_blobs(&self, events: &[Event]) -> Result<Vec<String>> {
        let facts: DbResult<Vec<_>> = events.iter().map(|event| to_json(&event.fact)).collect();
        let facts = facts.map_err(|error| error.at(self.path()))?;
        let long = facts.iter().map(String::as_bytes).filter(|json| json.len() > LONGEST_INLINE_FACT);
        let long: Vec<_> = long.map(|json| (BlobId::of(json), json)).collect();
        if !long.is_empty() {
            self.replace_damaged(&long)?;
        }
        Ok(facts)
    }
}

pub(crate) fn import(db: &Connection, batches: &[Batch]) -> DbResult<()> {
    batches.iter().try_for_each(|batch| match append(db, batch.state(), batch.events()) {
        Ok(Some(key)) => activity::place_by_date(db, key, batch.state()),
        Ok(None) => Ok(()),
        Err(DbError::Store(StoreError::Conflict { session, seq: 1 })) => Err(StoreError::Exists(session).into()),
        Err(error) => Err(error),
    })
}

/// Returns the session's key, unless there are no events.
pub(crate) fn append(db: &Connection, state: &State, events: &[Event]) -> DbResult<Option<Key>> {
    append_serialised(db, state, events, events.iter().map(|event| to_json(&event.fact)))
}

/// `facts` gives the JSON of each event's fact.
fn append_serialised(
    db: &Connection,
    state: &State,
    events: &[Event],
    facts: impl Iterator<Item = DbResult<String>>,
) -> DbResult<Option<Key>> {
    let Some(first) = events.first() else { return Ok(None) };
    let id = &state.info.id;
    let is_in_order = events.iter().zip(first.seq..=state.seq).all(|(event, seq)| event.seq == seq);
    let is_whole = state.seq.checked_sub(first.seq) == Some(events.len() as u64 - 1);
    if !is_in_order || !is_whole || events.iter().any(|event| event.session != *id) {
        return Err(StoreError::Invalid(format!("the events of session {id} are not numbered one by one")).into());
    }
    let key = match session::find(db, id)? {
        Some((key, last)) if last + 1 == first.seq => key,
        Some(_) => return Err(StoreError::Conflict { session: id.clone(), seq: first.seq }.into()),
        None if first.seq == 1 => session::create(db, id)?,
        None => return Err(StoreError::NoSession(id.clone()).into()),
    };
    for (event, json) in events.iter().zip(facts) {
        insert_row(db, key, event, &json?, message::index(db, key, event)?)?;
        hold_files(db, key, event, None)?;
        scratch::drop_ended(db, key, event)?;
    }
    writes::index(db, key, events)?;
    session::update(db, key, state)?;
    identity::update(db, key, &state.info, events)?;
    if state.seq / CHECKPOINT_EVERY > (first.seq - 1) / CHECKPOINT_EVERY {
        checkpoint::save(db, key, state)?;
    }
    Ok(Some(key))
}

pub(crate) fn insert_row(db: &Connection, key: Key, event: &Event, json: &str, message: Option<Seq>) -> DbResult<()> {
    let checksum = checksum::of(key, event.seq, event.time, event.parent, json.as_bytes());
    let (content, data) = match json.as_bytes() {
        long if long.len() > LONGEST_INLINE_FACT => {
            (Some(blob::put_with(db, BlobId::of(long), || fact_compression::compress(long))?), None)
        }
        short => (None, Some(fact_compression::pack(short)?)),
    };
    db.prepare_cached(
        "INSERT INTO events (session, seq, time, parent, message, content, data, checksum)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(params![key, event.seq, event.time, event.parent, message, content, data, checksum])?;
    Ok(())
}

/// The file contents that a change refers to.
pub(crate) fn files_of(change: &FileChange) -> impl Iterator<Item = BlobId> {
    [&change.before, &change.after].into_iter().filter_map(|version| match version {
        FileVersion::File { blob, .. } => blob.parse().ok(),
        _ => None,
    })
}

/// Records that the session needs the event's file contents, and since when. Without `time`, that is now. It is never
/// before the session's latest activity, so that a clock that was set back does not make new contents expire first.
pub(crate) fn hold_files(db: &Connection, key: Key, event: &Event, time: Option<Millis>) -> DbResult<()> {
    for file in event.fact.file_changes().iter().flat_map(files_of) {
        // A log from another machine may refer to contents that this database lacks.
        if let Some(content) = blob::find(db, file)? {
            db.prepare_cached(
                "INSERT INTO holds (session, content, time)
                 VALUES (?1, ?2, coalesce(?3, (SELECT max(activity, ?4) FROM sessions WHERE key = ?1)))
                 ON CONFLICT DO UPDATE SET time = max(coalesce(time, 0), excluded.time)",
            )?
            .execute(params![key, content, time, event.time.min(now())])?;
        }
    }
    Ok(())
}
