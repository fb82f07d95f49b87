//! Exports sessions as JSON, Markdown or ATIF, and imports them from exports, logs and other programs' histories.

mod atif;
mod content;
mod document;
mod export;
mod file;
mod history;
mod incoming;
mod log;
mod merge;
mod sanitize;

use cairn_engine::{EngineError, Result};
use cairn_kernel::{Action, Rule};
use cairn_protocol::{Session, SessionId};
use cairn_store::{SessionLock, Store, StoreError};

pub use export::export;
pub use file::{FileReport, import};
pub use history::{
    HistoryCounts, HistoryReport, HistoryStep, HistorySurvey, Program, Unread, UnreadKind, import_history,
    is_opencode_2_database, survey_history,
};

/// What an import did to one session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImportOutcome {
    New,
    /// The session already existed, and gained newer messages.
    Grown,
    /// The session already had every message, and a later undo was applied to it.
    Undone,
    /// The same, for a redo.
    Redone,
    /// The source has an undo of turns that ran here, or one that the user has redone here.
    UndoIgnored {
        has_grown: bool,
    },
    Unchanged,
}

#[derive(Clone, Debug)]
pub struct ImportedSession {
    pub session: Session,
    pub outcome: ImportOutcome,
}

fn lock(store: &Store, id: &SessionId) -> Result<SessionLock> {
    Ok(store.lock(id)?.ok_or_else(|| StoreError::InUse(id.clone()))?)
}

fn diverged(id: &SessionId) -> EngineError {
    conflict(id, "has gone on differently")
}

/// The refusal of a session that is here in another form. `difference` continues a sentence about the session.
fn conflict(id: &SessionId, difference: &str) -> EngineError {
    EngineError::invalid(format!("the session {id} is here already, and {difference}"))
        .with_hint(format!("To keep both, fork it here first. `cairn session delete {id}` makes room for the import."))
}

/// A file may come from anyone, so it can restrict what the agent does but never permit anything.
fn drop_permits(rules: &mut Vec<Rule>) {
    rules.retain(|rule| rule.action != Action::Allow);
}
