//! Slash commands and skills.

mod inserts;
mod library;
mod registry;
mod run;
mod template;

pub(crate) use library::Library;
