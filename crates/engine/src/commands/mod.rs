//! Slash commands.

#[cfg(any(fuzzing, clippy))]
pub mod fuzzing;
mod inserts;
mod registry;
mod run;
mod template;
