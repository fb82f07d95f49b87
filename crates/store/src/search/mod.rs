//! Full-text search over prompts, answers and the arguments of tool calls, such as commands, file names and edits.
//!
//! The index is updated from the logs only when someone searches, so it adds no cost to appending, and takes no space
//! in a database that is never searched. It holds no copy of the text.

mod text;

use std::cell::RefCell;
use std::collections::BTreeSet;

use cairn_kernel::{Fact, Info, MessageRecord, PartContent, Seq, Transcript, context};
use cairn_protocol::{MessageId, Millis, Object, SessionId, ToolState};
use rusqlite::{Connection, OptionalExtension, params, params_from_iter};

use crate::error::DbResult;
use crate::log::{EventHeader, StoredLog};
use crate::message::{self, Span};
use crate::session::{self, Key};
use crate::{Result, SessionFilter, Store, clamp, listing};

const DEFAULT_HITS: usize = 50;
/// These bound one transaction that adds to the index.
const SESSIONS_PER_STEP: usize = 1000;
const BYTES_PER_STEP: usize = 1 << 20;
/// How much of each argument of a call is indexed, in bytes. A written file can be very large.
const LONGEST_ARGUMENT: usize = 16 << 10;
/// The index is built again if it was made with another value. Raise this when `searchable` changes.
const INDEX_VERSION: &str = "3";

/// A row is a message. Its id is the session's key times 2^32, plus the event that opened the message.
const CREATE: &str = "CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5 (
    words, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2'
)";

#[derive(Clone, Debug, PartialEq)]
pub struct MessageHit {
    pub session: Info,
    pub message: MessageId,
    /// True if the user wrote the message, not the model.
    pub is_prompt: bool,
    pub time: Millis,
    /// The text around the match, on one line and without control characters.
    pub snippet: String,
}

impl Store {
    /// Searches the sessions that match `filter`, best hit first. A message matches if each word of `text` is the start
    /// of one of its words. No character is an operator. The filter's limit counts messages, and defaults to 50.
    pub fn search(&self, text: &str, filter: &SessionFilter) -> Result<Vec<MessageHit>> {
        let Some(query) = text::query(text) else { return Ok(Vec::new()) };
        let (condition, mut values) = filter.to_sql();
        self.write(|db| {
            let mark = "INSERT INTO records (kind, key, value) VALUES ('counter', 'search', ?1)
                        ON CONFLICT DO UPDATE SET value = ?1 WHERE value != ?1";
            if db.execute(mark, [INDEX_VERSION])? > 0 {
                forget_all(db)?;
            }
            Ok(db.execute_batch(CREATE)?)
        })?;
        let behind = format!("SELECT id FROM sessions WHERE searched < seq AND {condition} ORDER BY key");
        let mut behind = self.read(|db| session::ids(db, &behind, params_from_iter(&values)))?.into_iter();
        while behind.len() > 0 {
            self.catch_up(&mut behind)?;
        }
        values.extend([query.into(), clamp(filter.limit.unwrap_or(DEFAULT_HITS) as u64).into()]);
        self.read(|db| {
            let mut select = db.prepare(&format!(
                "SELECT sessions.id, messages.seq, messages.last FROM search
                 CROSS JOIN (SELECT key, id, activity FROM sessions WHERE {condition}) AS sessions
                     ON sessions.key = search.rowid >> 32
                 CROSS JOIN messages ON messages.session = sessions.key AND messages.seq = search.rowid & 0xffffffff
                 WHERE search MATCH ? ORDER BY rank, activity DESC, messages.seq DESC LIMIT ?"
            ))?;
            let hits = select.query_and_then(params_from_iter(&values), |row| {
                hit(StoredLog::of(db, &session::id_in(row)?)?, (row.get(1)?, row.get(2)?), text)
            })?;
            hits.filter_map(DbResult::transpose).collect()
        })
    }

    /// Indexes the next few sessions. It reads in one transaction and writes in another, so that other writers wait only
    /// for the writing.
    fn catch_up(&self, behind: &mut impl Iterator<Item = SessionId>) -> Result<()> {
        let updates = self.read(|db| {
            let (mut updates, mut bytes) = (Vec::new(), 0);
            for id in behind.take(SESSIONS_PER_STEP) {
                match IndexUpdate::read(db, id) {
                    Err(error) if error.is_damage() => tracing::warn!(%error, "a session is not searched"),
                    update => updates
                        .extend(update?.inspect(|it| bytes += it.rows.iter().map(|row| row.1.len()).sum::<usize>())),
                }
                if bytes > BYTES_PER_STEP {
                    break;
                }
            }
            Ok(updates)
        })?;
        self.write(|db| updates.iter().try_for_each(|update| update.write(db)))
    }

    /// Merges the index's segments, which frees the space of deleted words.
    pub(crate) fn tidy_search(&self) -> Result<()> {
        // A negative number of pages starts a merge of everything, and a positive one goes on with it.
        let mut pages = -500_i64;
        self.write_in_steps(|db| {
            let before = db.total_changes();
            if exists(db)? {
                db.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", [pages])?;
            }
            pages = pages.abs();
            Ok(db.total_changes() - before > 1)
        })
    }
}

/// The messages of a session that have changed since it was last indexed.
struct IndexUpdate {
    id: SessionId,
    progress: (Key, Seq, Seq),
    /// The event that opened each message, and its words.
    rows: Vec<(Seq, String)>,
}

impl IndexUpdate {
    fn read(db: &Connection, id: SessionId) -> DbResult<Option<Self>> {
        let Some(progress @ (key, searched, _)) = progress(db, &id)? else { return Ok(None) };
        let changed = message::spans(db, "last > ?", params![key, searched])?;
        let transcript = without_results(StoredLog { db, key, id: &id }, &changed)?;
        let rows = transcript.ordered().into_iter().map(|entry| (entry.seq, text::separate(&searchable(entry))));
        let mut rows: Vec<_> = rows.filter(|(_, words)| !words.is_empty()).collect();
        // FTS5 writes out all that it has buffered whenever a row id is lower than the one before.
        rows.sort_by_key(|(seq, _)| *seq);
        Ok(Some(Self { id, progress, rows }))
    }

    fn write(&self, db: &Connection) -> DbResult<()> {
        let (key, searched, last) = self.progress;
        // Someone else has indexed the session meanwhile, or deleted it.
        if progress(db, &self.id)?.is_none_or(|now| (now.0, now.1) != (key, searched)) {
            return Ok(());
        }
        if searched > 0 {
            let kept = "SELECT (?1 << 32) + seq FROM messages WHERE session = ?1 AND last <= ?2";
            let remove = format!("DELETE FROM search WHERE {OF_SESSION} AND rowid NOT IN ({kept})");
            db.prepare_cached(&remove)?.execute(params![key, searched])?;
        }
        let mut insert = db.prepare_cached("INSERT INTO search (rowid, words) VALUES ((? << 32) + ?, ?)")?;
        self.rows.iter().try_for_each(|(seq, words)| insert.execute(params![key, seq, words]).map(drop))?;
        db.prepare_cached("UPDATE sessions SET searched = ? WHERE key = ?")?.execute(params![last, key])?;
        Ok(())
    }
}

const OF_SESSION: &str = "rowid BETWEEN ?1 << 32 AND (?1 << 32) + 0xffffffff";

/// Takes a session out of the index. The next search reads it again, if it is still there.
pub(crate) fn forget(db: &Connection, key: Key) -> DbResult<()> {
    if db.execute("UPDATE sessions SET searched = 0 WHERE key = ? AND searched > 0", [key])? > 0 {
        db.execute(&format!("DELETE FROM search WHERE {OF_SESSION}"), [key])?;
    }
    Ok(())
}

fn forget_all(db: &Connection) -> DbResult<()> {
    if exists(db)? {
        db.execute_batch(&format!("DROP TABLE search; {CREATE}; UPDATE sessions SET searched = 0"))?;
    }
    Ok(())
}

fn exists(db: &Connection) -> DbResult<bool> {
    Ok(db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'search'")?.exists([])?)
}

/// The session's key, the last event that is indexed, and the last event in its log.
fn progress(db: &Connection, id: &SessionId) -> DbResult<Option<(Key, Seq, Seq)>> {
    let mut select = db.prepare_cached("SELECT key, searched, seq FROM sessions WHERE id = ?")?;
    Ok(select.query_row([id.as_str()], |row| row.try_into()).optional()?)
}

/// Loads these messages without the events that follow the start of a call, such as results, which are most of their
/// size. A hook's change to the arguments comes before the start.
fn without_results(log: StoredLog<'_>, spans: &[Span]) -> DbResult<Transcript> {
    let (mut transcript, started) = (Transcript::default(), RefCell::new(BTreeSet::new()));
    let is_wanted = |head: EventHeader| !started.borrow().contains(&head.parent);
    message::scan(log, spans, is_wanted, |event| {
        if matches!(event.fact, Fact::ToolStarted {}) && event.parent.is_some() {
            started.borrow_mut().insert(event.parent);
        }
        transcript.apply(&event);
    })?;
    Ok(transcript)
}

/// A message's words, and then the text in the arguments that its calls ran with.
fn searchable(entry: &MessageRecord) -> String {
    let arguments = entry.pieces.iter().filter_map(|piece| match &piece.body {
        PartContent::Call(call) => serde_json::from_str::<Object>(call.arguments()).ok(),
        PartContent::Raw(part) => {
            let state = part.get("state")?;
            state["metadata"][ToolState::CHANGED_INPUT].as_object().or(state["input"].as_object()).cloned()
        }
        _ => None,
    });
    let mut words = context::words(entry);
    for value in arguments.flat_map(Object::into_values) {
        words.extend(
            value.as_str().into_iter().flat_map(|text| ["\n", &text[..text.floor_char_boundary(LONGEST_ARGUMENT)]]),
        );
    }
    words
}

fn hit(log: StoredLog<'_>, span: Span, text: &str) -> DbResult<Option<MessageHit>> {
    let session = listing::infos(log.db, "key = ?", [log.key])?.pop();
    // No client shows an undone message, so a hit in one would lead nowhere.
    let is_shown = |(session, entry): &(Info, &MessageRecord)| {
        let undone = session.revert.as_ref().filter(|revert| revert.conversation);
        undone.is_none_or(|revert| entry.position.is_none_or(|at| at < revert.from))
    };
    Ok(session.zip(without_results(log, &[span])?.get(span.0)).filter(is_shown).map(|(session, entry)| MessageHit {
        session,
        message: entry.id.clone(),
        is_prompt: message::is_from_user(entry),
        time: entry.created,
        snippet: text::snippet(&searchable(entry), text),
    }))
}
