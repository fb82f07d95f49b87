//! Files and variables in, one resolved value out.
//!
//! [`load`] reads the JSON files. Agents, commands, skills, plugins and instructions are read only when they are asked
//! of the [`Loaded`] value. Every call blocks; only [`patch_file`] writes, and none uses the network. This crate knows
//! nothing of sessions.

mod agents;
mod amend;
mod builtin;
mod check;
mod document;
mod error;
mod files;
mod fill;
mod found;
mod keys;
mod legacy;
mod load;
mod loaded;
mod merge;
mod patch;
mod placeholder;
mod places;
mod redact;
mod rules;
mod secrets;
mod slips;
mod trust;
mod tui;
mod unused;
mod withheld;

pub use agents::{Agents, ResolvedAgent, Sandbox};
pub use error::{ConfigError, Origin, Warning};
pub use found::{Command, Found, Instruction, Instructions, Plugin, Skill};
pub use keys::*;
pub use load::{load, load_with_system_root};
pub use loaded::Loaded;
pub use patch::patch_file;
pub use places::{Folder, Place, global_file, project_file};
pub use trust::Trust;
pub use tui::{DiffStyle, LoadedTui, ScrollAcceleration, ThemeFile, TuiConfig, load_tui};
pub use withheld::{Withheld, WithheldItem};

/// The JSON Schema of a config file, for editors.
pub fn json_schema() -> serde_json::Value {
    schemars::schema_for!(Config).to_value()
}
