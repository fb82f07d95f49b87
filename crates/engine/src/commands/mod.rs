//! Slash commands and skills.

#[cfg(any(fuzzing, clippy))]
pub mod fuzzing;
mod inserts;
mod library;
mod registry;
mod run;
mod template;

pub(crate) use library::Library;
