//! Orders sessions by their latest activity.
//!
//! The session with the latest activity has the highest number, so the order stays correct when the clock is set back. The
//! number is also no more than a second behind that activity's time, so that an import can place an old session among the
//! others by its date.

use cairn_kernel::{Event, Fact, State};
use cairn_protocol::Millis;
use rusqlite::{Connection, params};

use crate::error::DbResult;
use crate::session::Key;
use crate::{clamp, now};

/// The highest activity number so far. The row in `records` covers sessions that were deleted or archived.
const HIGHEST: &str = "max(
    coalesce((SELECT max(activity) FROM sessions), 0),
    coalesce((SELECT CAST(value AS INTEGER) FROM records WHERE kind = 'counter' AND key = 'activity'), 0)
)";

/// Imported sessions with the same date have the same number.
const IS_TIED: &str =
    "EXISTS (SELECT 1 FROM sessions AS other WHERE other.activity = sessions.activity AND other.key <> ?2)";
/// A new number rewrites three indexes. So a session that is the latest already gets one at most this often.
const SHORTEST_STEP: Millis = 1000;

/// Makes the session the latest if any of `events` counts as activity.
pub(crate) fn record(db: &Connection, key: Key, events: &[Event]) -> DbResult<()> {
    let Some(event) = events.iter().rfind(|event| is_activity(&event.fact)) else { return Ok(()) };
    db.prepare_cached(&format!(
        "UPDATE sessions SET activity = max({HIGHEST} + 1, ?1)
         WHERE key = ?2 AND (activity < {HIGHEST} OR activity + {SHORTEST_STEP} <= ?1 OR {IS_TIED})"
    ))?
    .execute(params![clamp(event.time.min(now())), key])?;
    Ok(())
}

/// Places an imported session by the date of its last change. A date in the future counts as the present.
pub(crate) fn place_by_date(db: &Connection, key: Key, state: &State) -> DbResult<()> {
    db.prepare_cached("UPDATE sessions SET activity = max(activity, ?) WHERE key = ?")?
        .execute(params![clamp(state.info.updated.min(now())), key])?;
    Ok(())
}

/// Call this before removing a session, so that if it is restored it does not sort ahead of more recent work.
pub(crate) fn remember_highest(db: &Connection, key: Key) -> DbResult<()> {
    db.prepare_cached(&format!(
        "INSERT OR REPLACE INTO records (kind, key, value)
         SELECT 'counter', 'activity', max({HIGHEST}, min(updated, ?)) FROM sessions WHERE key = ?"
    ))?
    .execute(params![clamp(now()), key])?;
    Ok(())
}

/// Whether the user or the model caused `fact`. Facts logged for crash recovery or a moved folder do not count.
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
