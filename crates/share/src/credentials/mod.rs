//! Withholds what came from credential files, such as `.env` and `.npmrc`. No rule can tell which of their lines are secret.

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
pub(crate) use self::reads::Reads;

/// It stands in the place of the text, on the page and for the model of whoever imports the share.
pub const WITHHELD: &str = "[withheld: it may hold lines of a credential file]";
