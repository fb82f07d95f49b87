//! Withholds everything read from credential files such as `.env`, since no rule can tell which lines are secret.

mod calls;
mod diffs;
mod names;
mod output;
mod reads;
mod values;

pub(crate) use self::calls::withhold_imported_call;
pub(crate) use self::diffs::{withhold_diffs, withhold_sections};
pub(crate) use self::names::holds_credentials;
pub(crate) use self::output::withhold_matches;
pub(crate) use self::reads::{Reads, quotes_credentials};

/// Replaces withheld text. It is shown on the page, and sent to the model if the share is imported.
pub const WITHHELD: &str = "[withheld: it may hold lines of a credential file]";
