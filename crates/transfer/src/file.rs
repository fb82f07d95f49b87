//! Imports an export or a log in one transaction.

use std::io::{BufReader, Read};

use cairn_engine::{Engine, EngineError, Instance, Result};
use cairn_kernel::fact::SessionPlace;
use cairn_kernel::{Batch, Fact, conversation};
use cairn_protocol::text::{is_utf16, without_bom};
use cairn_protocol::{MessageId, SessionId};
use cairn_store::{SessionLock, Store, jsonl};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::document::{self, ExportedSession};
use super::incoming::IncomingSession;
use super::merge::{Merge, MessageSource};
use super::{ImportOutcome, ImportedSession, drop_permits, lock, log};

/// The format is detected from this much of the content.
const HEAD_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct FileReport {
    /// In the order of the file.
    pub sessions: Vec<ImportedSession>,
    /// The number of a log's last line, if that was cut off and is left out.
    pub torn_line: Option<usize>,
}

/// Imports an export of Cairn or opencode, or a log in JSONL, into the instance's folder. The cause of an
/// [`cairn_engine::ErrorKind::Invalid`] is a clause about the content, to which the caller adds the file's name.
pub async fn import(engine: &Engine, instance: &Instance, mut input: impl Read + Send + 'static) -> Result<FileReport> {
    let (here, spare) = (instance.place().await?, MessageId::new(engine.id_seed()));
    let import = move |store: &Store| {
        let mut import = Import { store, here, locks: Vec::new(), batches: Vec::new(), outcomes: Vec::new() };
        let mut head = Vec::new();
        let read = input.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
        read.map_err(|error| EngineError::invalid(error.to_string()))?;
        let content = without_bom(head.as_slice()).chain(input);
        let torn_line = match head.as_slice() {
            [] => return Err(EngineError::invalid("it is empty")),
            head if is_utf16(head) => return Err(EngineError::invalid("it is UTF-16, not UTF-8")),
            head if is_log(head) => import.add_logs(content, &spare)?,
            head => match of_other_kind(head) {
                Some(refusal) => return Err(refusal),
                None => import.add_export(content).map(|()| None)?,
            },
        };
        store.append_all(&import.batches)?;
        store.flush()?;
        let sessions = import.batches.iter().map(|batch| conversation::session(&batch.state().info));
        let sessions = sessions.zip(import.outcomes).map(|(session, outcome)| ImportedSession { session, outcome });
        Ok(FileReport { sessions: sessions.collect(), torn_line })
    };
    engine.with_store(import).await
}

/// A log's first line is an event, and an export has no `seq`.
fn is_log(content: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct FirstLine {
        seq: Option<IgnoredAny>,
    }
    let content = without_bom(content).trim_ascii_start();
    let first = content.split(|byte| *byte == b'\n').next().unwrap_or_default();
    first.starts_with(b"{\"seq\"") || serde_json::from_slice::<FirstLine>(first).is_ok_and(|event| event.seq.is_some())
}

/// The error for a file that is read in another way: an archive, or a part of another program's history.
fn of_other_kind(head: &[u8]) -> Option<EngineError> {
    if head.starts_with(&zstd::zstd_safe::MAGICNUMBER.to_le_bytes()) {
        let hint = "If it is an archive of Cairn, put it into `archive` in Cairn's data folder, and run \
                    `cairn session restore`. Otherwise decompress it with `zstd -d`.";
        return Some(EngineError::invalid("it is compressed with zstd").with_hint(hint.to_owned()));
    }
    let first = without_bom(head).split(|byte| *byte == b'\n').next()?;
    let first: serde_json::Value = serde_json::from_slice(first).unwrap_or_default();
    let (cause, hint) = match first["type"].as_str() {
        _ if head.starts_with(b"SQLite format 3\0") => ("a database", "For opencode's, put --opencode-db"),
        Some("session_meta") => ("a session of Codex", "Put --codex"),
        Some(_) if first["sessionId"].is_string() => ("a session of Claude Code", "Put --claude-code"),
        _ => return None,
    };
    Some(EngineError::invalid(format!("it is {cause}")).with_hint(format!("{hint} before the path.")))
}

struct Import<'a> {
    store: &'a Store,
    here: SessionPlace,
    locks: Vec<SessionLock>,
    batches: Vec<Batch>,
    outcomes: Vec<ImportOutcome>,
}

impl Import<'_> {
    fn add_logs(&mut self, content: impl Read, spare: &MessageId) -> Result<Option<usize>> {
        let logs = jsonl::read(BufReader::new(content)).map_err(|error| EngineError::invalid(error.to_string()))?;
        if logs.sessions.is_empty() {
            return Err(EngineError::invalid("it holds no whole event"));
        }
        for incoming in logs.sessions {
            let info = &incoming.state().info;
            self.reserve(&info.id)?;
            let has_parent = self.knows(info.parent.as_ref())?;
            let (batch, outcome) = log::merge(self.store, incoming, &self.here, has_parent, spare.clone())?;
            self.add(batch, outcome);
        }
        Ok(logs.torn_line)
    }

    fn add_export(&mut self, content: impl Read) -> Result<()> {
        for ExportedSession { mut fields, messages } in document::read(content)? {
            let mut head =
                IncomingSession::read(fields.take_object("info")?, self.here.clone(), fields.optional("todos")?)?;
            drop_permits(&mut head.creation.rules);
            if !self.knows(head.creation.parent.as_ref())? {
                head.creation.parent = None;
            }
            self.reserve(&head.id)?;
            let mut merge = Merge::begin(self.store, head, MessageSource::File)?;
            for message in messages {
                merge.add(message)?;
            }
            let (batch, outcome) = merge.finish();
            self.add(batch, outcome);
        }
        Ok(())
    }

    /// A new session needs no lock: if another process makes it in the meantime, the store refuses ours.
    fn reserve(&mut self, id: &SessionId) -> Result<()> {
        if self.holds(id) {
            return Err(EngineError::invalid(format!("the session {id} is there twice")));
        }
        if self.store.last_seq(id)?.is_some() {
            self.locks.push(lock(self.store, id)?);
        }
        Ok(())
    }

    /// The caller drops an unknown parent. So lists do not hide the session, and parents cannot form a cycle.
    fn knows(&self, parent: Option<&SessionId>) -> Result<bool> {
        let Some(parent) = parent else { return Ok(false) };
        Ok(self.holds(parent) || self.store.last_seq(parent)?.is_some())
    }

    fn holds(&self, id: &SessionId) -> bool {
        self.batches.iter().any(|batch| batch.state().info.id == *id)
    }

    fn add(&mut self, mut batch: Batch, outcome: ImportOutcome) {
        // A session that has changed files keeps its folder, so that its undo still works.
        if batch.state().info.place != self.here && batch.state().file_events.is_empty() {
            batch.push(None, Fact::SessionMoved(self.here.clone()));
        }
        self.batches.push(batch);
        self.outcomes.push(outcome);
    }
}
