//! Reads a session's events, and replays them to get its state.
//!
//! An event that is missing or fails its check is replaced by another, so that damage costs only that event.

use std::borrow::Cow;
use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::sync::LazyLock;

use cairn_kernel::{Event, Fact, Seq, State};
use cairn_protocol::{Millis, SessionId};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row, Rows};

use crate::codec::from_json;
use crate::error::{DbError, DbResult};
use crate::session::{self, Key};
use crate::{Result, Store, StoreError, blob, checkpoint, checksum, clamp, fact_compression, replacement};

const EVENTS_PER_READ: Seq = 256;
/// A longer gap in a log more likely means that a sequence number is damaged.
pub(crate) const MOST_LOST_IN_A_ROW: Seq = 100_000;

/// Selects the columns that [`decode`] reads, for one session.
pub(crate) const SELECT_EVENTS: &str =
    "SELECT seq, time, parent, message, content, data, checksum FROM events WHERE session = ?";

impl Store {
    /// The state after the last event, replayed from the checkpoint.
    pub fn state(&self, id: &SessionId) -> Result<Option<State>> {
        self.read(|db| {
            let Some((key, last)) = session::find(db, id)? else { return Ok(None) };
            match (StoredLog { db, key, id }).state()? {
                state if state.seq == last => Ok(Some(state)),
                _ => Err(DbError::Damaged(format!("the log of session {id} does not end where its index says"))),
            }
        })
    }

    pub fn last_seq(&self, id: &SessionId) -> Result<Option<Seq>> {
        self.read(|db| Ok(session::find(db, id)?.map(|(_, last)| last)))
    }

    /// The last sequence number of each session of a project, in no particular order.
    pub fn log_ends(&self, project: &str) -> Result<Vec<(SessionId, Seq)>> {
        self.read(|db| {
            let mut select = db.prepare_cached("SELECT id, seq FROM sessions WHERE project = ?")?;
            select.query_and_then([project], |row| Ok((session::id_in(row)?, row.get(1)?)))?.collect()
        })
    }

    pub fn events(&self, id: &SessionId, range: impl RangeBounds<Seq>) -> Result<Vec<Event>> {
        let events = self.read(|db| StoredLog::of(db, id)?.events(inclusive(&range)))?;
        if events.iter().any(|event| matches!(event.fact, Fact::Lost {})) {
            self.damage.note(id);
        }
        Ok(events)
    }

    /// Fails if a damaged page hides events of the session, since a repair may recover those. A single event that fails
    /// its check cannot be recovered, and is no error here.
    pub fn require_readable(&self, id: &SessionId) -> Result<()> {
        let all = "SELECT count(contents.id) FROM events LEFT JOIN contents ON contents.id = content WHERE session = ?";
        self.read(|db| Ok(db.query_row(all, [StoredLog::of(db, id)?.key], |_| Ok(()))?))
    }

    /// Visits the events that exist now, loading a few at a time. `visit` may use the store.
    pub fn for_each_event<E: From<StoreError>>(
        &self,
        id: &SessionId,
        range: impl RangeBounds<Seq>,
        mut visit: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        let (first, last) = inclusive(&range).into_inner();
        let last = last.min(self.last_seq(id)?.ok_or_else(|| StoreError::NoSession(id.clone()))?);
        for from in (first..=last).step_by(EVENTS_PER_READ as usize) {
            self.events(id, from..=last.min(from + EVENTS_PER_READ - 1))?.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }
}

fn inclusive(range: &impl RangeBounds<Seq>) -> RangeInclusive<Seq> {
    let first = match range.start_bound() {
        Bound::Included(seq) => *seq,
        Bound::Excluded(seq) => seq.saturating_add(1),
        Bound::Unbounded => 1,
    };
    let last = match range.end_bound() {
        Bound::Included(seq) => *seq,
        Bound::Excluded(seq) => seq.saturating_sub(1),
        Bound::Unbounded => Seq::MAX,
    };
    first.max(1)..=last
}

/// One session's log, inside a transaction.
#[derive(Clone, Copy)]
pub(crate) struct StoredLog<'a> {
    pub db: &'a Connection,
    pub key: Key,
    pub id: &'a SessionId,
}

/// The columns of an event that can be read without decoding its fact.
#[derive(Clone, Copy)]
pub(crate) struct EventHeader {
    pub seq: Seq,
    pub parent: Option<Seq>,
    pub message: Option<Seq>,
}

impl<'a> StoredLog<'a> {
    pub(crate) fn of(db: &'a Connection, id: &'a SessionId) -> DbResult<Self> {
        let (key, _) = session::find(db, id)?.ok_or_else(|| StoreError::NoSession(id.clone()))?;
        Ok(Self { db, key, id })
    }

    pub(crate) fn state(self) -> DbResult<State> {
        let checkpoint = checkpoint::load(self.db, self.key).unwrap_or_else(|error| {
            tracing::warn!(session = %self.id, %error, "the checkpoint is unreadable, so the whole log is replayed");
            None
        });
        self.replay(checkpoint.unwrap_or_else(|| State::new(self.id.clone())))
    }

    pub(crate) fn replay(self, mut state: State) -> DbResult<State> {
        self.for_each(state.seq.saturating_add(1)..=Seq::MAX, |event| {
            state.apply(&event);
            Ok(())
        })?;
        Ok(state)
    }

    pub(crate) fn events(self, range: RangeInclusive<Seq>) -> DbResult<Vec<Event>> {
        let mut events = Vec::new();
        self.for_each(range, |event| {
            events.push(event);
            Ok(())
        })?;
        Ok(events)
    }

    pub(crate) fn for_each(self, range: RangeInclusive<Seq>, visit: impl FnMut(Event) -> DbResult<()>) -> DbResult<()> {
        self.scan(range, |_| true, visit)
    }

    /// Visits the `wanted` events of `range`. The facts of the others are not read.
    pub(crate) fn scan(
        self,
        range: RangeInclusive<Seq>,
        wanted: impl Fn(EventHeader) -> bool,
        mut visit: impl FnMut(Event) -> DbResult<()>,
    ) -> DbResult<()> {
        let mut latest = 0;
        self.scan_rows(range, wanted, |seq, row| {
            let Some(StoredEvent { header, time, fact, .. }) = row else {
                return visit(replacement::of(self.db, self.key, self.id, seq, latest));
            };
            latest = time;
            visit(Event { session: self.id.clone(), seq, time, parent: header.parent, fact })
        })
    }

    /// The numbers of the events that are missing or fail their check.
    pub(crate) fn unreadable(self) -> DbResult<Vec<Seq>> {
        let mut found = Vec::new();
        self.scan_rows(
            1..=Seq::MAX,
            |_| true,
            |seq, row| {
                found.extend(row.is_none().then_some(seq));
                Ok(())
            },
        )?;
        Ok(found)
    }

    /// `visit` gets `None` for an event that cannot be read. The query then starts again after that event.
    fn scan_rows(
        self,
        range: RangeInclusive<Seq>,
        wanted: impl Fn(EventHeader) -> bool,
        mut visit: impl FnMut(Seq, Option<StoredEvent>) -> DbResult<()>,
    ) -> DbResult<()> {
        static IN_RANGE: LazyLock<String> =
            LazyLock::new(|| format!("{SELECT_EVENTS} AND seq BETWEEN ? AND ? ORDER BY seq"));
        let mut select = self.db.prepare_cached(&IN_RANGE)?;
        let ((mut seq, end), mut lost_in_a_row) = (range.into_inner(), 0);
        while seq <= end {
            let mut rows = select.query([self.key, clamp(seq), clamp(end)])?;
            loop {
                match self.next_event(&mut rows, seq, &wanted) {
                    Ok(None) => {}
                    Ok(event) => visit(seq, event)?,
                    Err(error) if error.is_damage() => break,
                    Err(error) => return Err(error),
                }
                if seq == end {
                    return Ok(());
                }
                (seq, lost_in_a_row) = (seq + 1, 0);
            }
            if seq > self.last()? {
                break;
            }
            if lost_in_a_row == MOST_LOST_IN_A_ROW {
                return Err(DbError::Damaged(format!("the log of session {} has too long a gap", self.id)));
            }
            visit(seq, None)?;
            (seq, lost_in_a_row) = (seq + 1, lost_in_a_row + 1);
        }
        Ok(())
    }

    /// `None` if the event is not wanted. It fails unless the next row is the event `seq`.
    fn next_event(
        self,
        rows: &mut Rows<'_>,
        seq: Seq,
        wanted: impl Fn(EventHeader) -> bool,
    ) -> DbResult<Option<StoredEvent>> {
        match rows.next()? {
            Some(row) if row.get::<_, Seq>(0)? == seq => {
                wanted(header(row)?).then(|| decode(self.db, self.key, row)).transpose()
            }
            _ => Err(DbError::Damaged("an event is missing".into())),
        }
    }

    fn last(self) -> DbResult<Seq> {
        Ok(self.db.prepare_cached("SELECT seq FROM sessions WHERE key = ?")?.query_row([self.key], |row| row.get(0))?)
    }
}

pub(crate) struct StoredEvent {
    pub header: EventHeader,
    time: Millis,
    fact: Fact,
    pub checksum: i32,
}

fn header(row: &Row<'_>) -> DbResult<EventHeader> {
    Ok(EventHeader { seq: row.get(0)?, parent: row.get(2)?, message: row.get(3)? })
}

/// Reads and checks a row that [`SELECT_EVENTS`] has selected.
pub(crate) fn decode(db: &Connection, key: Key, row: &Row<'_>) -> DbResult<StoredEvent> {
    let (header, time) = (header(row)?, row.get(1)?);
    let json = match row.get_ref(5)? {
        ValueRef::Blob(packed) => Cow::Owned(fact_compression::unpack(packed)?),
        // Formats 1 and 2 did not compress it.
        ValueRef::Text(json) => Cow::Borrowed(json),
        _ => Cow::Owned(blob::load(db, row.get(4)?)?),
    };
    let checksum = checksum::of(key, header.seq, time, header.parent, &json);
    if row.get::<_, Option<i32>>(6)?.is_some_and(|stored| stored != checksum) {
        return Err(DbError::Damaged("an event fails its check".into()));
    }
    Ok(StoredEvent { header, time, fact: from_json(&json)?, checksum })
}
