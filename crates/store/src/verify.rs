//! Checks the database, and chooses how to repair it.

use std::path::Path;

use cairn_kernel::{Scope, Seq, State, Transcript};
use cairn_protocol::SessionId;
use cairn_workspace::blob::BlobId;
use rusqlite::Connection;

use crate::error::DbResult;
use crate::log::StoredLog;
use crate::{Result, Salvage, Store, StoreError, blob, checkpoint, records, reindex, session, writes};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VerifyReport {
    /// The numbers of sessions and events that were checked.
    pub sessions: u64,
    pub events: u64,
    /// The problems found or, after a repair, those that remain.
    pub problems: Vec<VerifyProblem>,
    pub repaired: Vec<VerifyProblem>,
    /// Set if a repair has replaced the database with a new one.
    pub salvage: Option<Salvage>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyProblem {
    /// `None` if the problem concerns the database file as a whole.
    pub session: Option<SessionId>,
    pub cause: String,
}

impl Store {
    /// Checks one session, or every session, every blob and the file itself. It changes nothing.
    pub fn verify(&self, only: Option<&SessionId>) -> Result<VerifyReport> {
        let mut verdict = VerifyReport::default();
        let ids = match only {
            Some(id) => vec![id.clone()],
            None => {
                verdict.note(None, self.read(check_file))?;
                verdict.note(None, self.read(|db| Ok(damaged_blobs(db)?.iter().map(describe_blob).collect())))?;
                verdict.note(None, self.read(damaged_bases))?;
                verdict.note(None, self.read(|db| Ok(records::damaged(db)?.iter().map(describe_record).collect())))?;
                verdict.note(None, self.read(|db| Ok(self.damaged_files(db)?.iter().map(describe_file).collect())))?;
                let mut ids = Vec::new();
                let listed = self.read(|db| session::ids(db, "SELECT id FROM sessions ORDER BY key", []));
                verdict.note(None, listed.map(|listed| ids = listed).map(|()| Vec::new()))?;
                ids
            }
        };
        for id in &ids {
            match self.read(|db| check_session(StoredLog::of(db, id)?, &mut verdict.events)) {
                // The session was deleted meanwhile.
                Err(StoreError::NoSession(_)) if only.is_none() => continue,
                found => verdict.note(Some(id), found)?,
            }
            verdict.sessions += 1;
        }
        Ok(verdict)
    }

    /// Repairs what [`Store::verify`] finds in the database at `path`. Indexes and checkpoints are rebuilt in place. After
    /// any other damage, all that can be read is saved into a new database, which needs every other connection closed.
    pub fn repair(path: &Path, only: Option<&SessionId>) -> Result<VerifyReport> {
        let (mut found, mut verdict) = (VerifyReport::default(), VerifyReport::default());
        let in_place = Self::open(path).and_then(|store| {
            found = store.verify(only)?;
            verdict = store
                .reindex(&found.problems)
                .and_then(|is_done| if is_done { store.verify(only) } else { Ok(found.clone()) })?;
            Ok(Vec::new())
        });
        let is_readable = in_place.is_ok();
        found.note(None, in_place)?;
        if !is_readable || !verdict.problems.is_empty() {
            let salvage = Some(Self::unopened(path)?.salvage()?);
            verdict = VerifyReport { salvage, ..Self::open(path)?.verify(None)? };
        }
        found.problems.retain(|problem| !verdict.problems.contains(problem));
        Ok(VerifyReport { repaired: found.problems, ..verdict })
    }

    /// Rebuilds the indexes of the sessions with these problems. Returns false, without writing to the file, if there
    /// is no problem or if anything else is damaged.
    fn reindex(&self, problems: &[VerifyProblem]) -> Result<bool> {
        let sessions: Option<Vec<_>> = problems.iter().map(|problem| problem.session.as_ref()).collect();
        let Some(mut sessions) = sessions.filter(|sessions| !sessions.is_empty()) else { return Ok(false) };
        sessions.dedup();
        for id in &sessions {
            if !self.read(|db| StoredLog::of(db, id)?.unreadable())?.is_empty() {
                return Ok(false);
            }
        }
        sessions.iter().try_for_each(|id| self.write(|db| reindex::session(StoredLog::of(db, id)?).map(drop)))?;
        Ok(true)
    }
}

/// Such as "events 3, 7 to 9".
pub fn describe_events(events: &[Seq]) -> String {
    let runs = events.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    });
    format!("event{} {}", if events.len() == 1 { "" } else { "s" }, runs.collect::<Vec<_>>().join(", "))
}

impl VerifyReport {
    /// Records the problems that a check found. Damage that made the check itself fail is recorded as a problem too.
    fn note(&mut self, session: Option<&SessionId>, found: Result<Vec<String>>) -> Result<()> {
        let causes = match found {
            Err(StoreError::Damaged { cause, .. }) => vec![cause],
            found => found?,
        };
        self.problems.extend(causes.into_iter().map(|cause| VerifyProblem { session: session.cloned(), cause }));
        Ok(())
    }
}

fn check_file(db: &Connection) -> DbResult<Vec<String>> {
    let mut check = db.prepare(
        "SELECT integrity_check FROM pragma_integrity_check(20) WHERE integrity_check <> 'ok'
         UNION ALL SELECT count(*) || ' events belong to no session' FROM events
             WHERE session NOT IN (SELECT key FROM sessions) HAVING count(*) > 0",
    )?;
    Ok(check.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn damaged_blobs(db: &Connection) -> DbResult<Vec<BlobId>> {
    let mut select = db.prepare(&format!("SELECT hash, content FROM blobs WHERE {}", blob::IS_INLINE))?;
    let (mut rows, mut damaged) = (select.query([])?, Vec::new());
    while let Some(row) = rows.next()? {
        let id = BlobId(row.get(0)?);
        let content = blob::load(db, row.get(1)?).ok();
        if content.is_none_or(|content| BlobId::of(&content) != id) {
            damaged.push(id);
        }
    }
    Ok(damaged)
}

/// A base that has a spare can still be read when one of the two is damaged.
fn damaged_bases(db: &Connection) -> DbResult<Vec<String>> {
    let bases =
        db.prepare("SELECT content FROM spares")?.query_map([], |row| row.get(0))?.collect::<Result<Vec<_>, _>>()?;
    let is_damaged =
        |base: &blob::ContentId| blob::load_first_copy(db, *base).and(blob::load_spare(db, *base)).is_err();
    Ok(bases
        .into_iter()
        .filter(is_damaged)
        .map(|base| format!("a copy of the stored content {base} is damaged"))
        .collect())
}

fn describe_blob(id: &BlobId) -> String {
    format!("the content {id} does not match its hash")
}

fn describe_record([kind, key]: &[String; 2]) -> String {
    format!("the {kind:?} record {key:?} fails its check")
}

fn describe_file(id: &BlobId) -> String {
    format!("the file that keeps the content {id} is missing, or its size has changed")
}

/// A row of the index of messages: its first event, its last, its position and its id.
type MessageRow = (Seq, Seq, Option<Seq>, String);

fn check_session(log: StoredLog<'_>, events: &mut u64) -> DbResult<Vec<String>> {
    let unreadable = log.unreadable()?;
    if !unreadable.is_empty() {
        return Ok(vec![format!("{} cannot be read", describe_events(&unreadable))]);
    }
    let (mut state, mut transcript) = (State::new(log.id.clone()), Transcript::default());
    // Indexed by sequence number: each event's message, and each message's last event.
    let (mut messages, mut lasts) = (vec![None], vec![0]);
    let checkpoint = checkpoint::load(log.db, log.key);
    let mut checkpoint_agrees = matches!(checkpoint, Ok(None));
    let mut writes_agree = true;
    log.for_each(1..=Seq::MAX, |event| {
        writes_agree &= writes::agrees(log, &event)?;
        state.apply(&event);
        transcript.apply(&event);
        checkpoint_agrees |= matches!(&checkpoint, Ok(Some(saved)) if *saved == state);
        let message = match event.fact.scope() {
            Scope::Opens(_) => Some(event.seq),
            Scope::Message => event.parent.and_then(|parent| *messages.get(parent as usize)?),
            Scope::Session => None,
        };
        messages.push(message);
        lasts.push(0);
        lasts[message.unwrap_or(0) as usize] = event.seq;
        Ok(())
    })?;
    *events += state.seq;

    let mut expected: Vec<MessageRow> = (transcript.ordered().iter())
        .map(|entry| (entry.seq, lasts[entry.seq as usize], entry.position, entry.id.as_str().to_owned()))
        .collect();
    expected.sort();
    let mut select =
        log.db.prepare_cached("SELECT seq, last, position, id FROM messages WHERE session = ? ORDER BY seq")?;
    let rows: Vec<MessageRow> = select.query_map([log.key], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let mut select = log.db.prepare_cached("SELECT message FROM events WHERE session = ? ORDER BY seq")?;
    let stored: Vec<Option<Seq>> = select.query_map([log.key], |row| row.get(0))?.collect::<Result<_, _>>()?;

    let checks = [
        (session::agrees(log.db, log.key, &state)?, "its entry in the list of sessions"),
        (rows == expected && stored == messages[1..], "its index of messages"),
        (writes_agree, "its index of changed files"),
        (checkpoint_agrees, "its checkpoint"),
    ];
    Ok(checks.iter().filter(|check| !check.0).map(|check| format!("{} differs from its log", check.1)).collect())
}
