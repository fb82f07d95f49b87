//! The order of sessions, by their latest activity.
//!
//! Each activity takes a number above every number given before, so the order holds when the clock is set back. The
//! number is also at least the event's time. That lets an import place an old session among the others by its date.

use cairn_kernel::{Event, Fact, State};
use rusqlite::{Connection, params};

use crate::error::Outcome;
use crate::session::Key;
use crate::{clamp, now};

/// The highest number given so far. The record remembers it for sessions that have left the database.
const HIGHEST: &str = "max(
    coalesce((SELECT max(activity) FROM sessions), 0),
    coalesce((SELECT CAST(value AS INTEGER) FROM records WHERE kind = 'counter' AND key = 'activity'), 0)
)";

/// Makes the session the latest if any of `events` counts as activity.
pub(crate) fn record(db: &Connection, key: Key, events: &[Event]) -> Outcome<()> {
    let Some(event) = events.iter().rfind(|event| is_activity(&event.fact)) else { return Ok(()) };
    db.prepare_cached(&format!("UPDATE sessions SET activity = max({HIGHEST} + 1, ?) WHERE key = ?"))?
        .execute(params![clamp(event.time.min(now())), key])?;
    Ok(())
}

/// Places an imported session by the date of its last change. A date in the future counts as the present.
pub(crate) fn place_by_date(db: &Connection, key: Key, state: &State) -> Outcome<()> {
    db.prepare_cached("UPDATE sessions SET activity = max(activity, ?) WHERE key = ?")?
        .execute(params![clamp(state.info.updated.min(now())), key])?;
    Ok(())
}

/// To be called before a session leaves the database. If it is restored, it must not come before later work.
pub(crate) fn remember_highest(db: &Connection) -> Outcome<()> {
    let save = format!("INSERT OR REPLACE INTO records (kind, key, value) VALUES ('counter', 'activity', {HIGHEST})");
    db.prepare_cached(&save)?.execute([])?;
    Ok(())
}

/// What the user or the model did. What Cairn logs when it recovers from a crash or follows a moved folder is not.
fn is_activity(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::SessionCreated(_)
            | Fact::SessionChanged(_)
            | Fact::PromptQueued(_)
            | Fact::Resumed {}
            | Fact::Answered(_)
            | Fact::TurnEnded(_)
            | Fact::Reverted(_)
            | Fact::Unreverted { .. }
            | Fact::MessageRemoved {}
            | Fact::PartReplaced { .. }
            | Fact::PartRemoved { .. }
    )
}
