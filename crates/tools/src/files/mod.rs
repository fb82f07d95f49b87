//! What the tools that touch files share: judging paths, and changing files safely.

pub(crate) mod change;
mod commit;
pub(crate) mod diff;
mod lock;
pub(crate) mod search;
mod target;

pub(crate) use target::{Target, missing, shown};
