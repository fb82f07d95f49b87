//! Loads Cairn's config by merging config files and environment variables.
//!
//! [`load`] reads the JSON files. Agents, commands, skills, plugins and instructions are read only when a method of
//! [`Loaded`] asks for them. Every call blocks; only [`patch_file`] writes, and none uses the network. This crate knows
//! nothing of sessions.

mod agents;
mod amend;
mod builtin;
mod check;
mod claude_settings;
mod discovery;
mod document;
mod error;
mod files;
mod fill;
mod hooks;
mod keys;
mod legacy;
mod load;
mod loaded;
mod mcp_json;
mod merge;
mod opencode2;
mod other_programs;
mod patch;
mod path_rules;
mod placeholder;
mod redact;
mod rules;
mod secrets;
mod sources;
mod trust;
mod tui;
mod typos;
mod unused;
mod withheld;

pub use agents::{Agents, ResolvedAgent, Sandbox};
pub use amend::amendment;
pub use discovery::{Command, Discovered, Instruction, Instructions, Plugin, Skill};
pub use error::{ConfigError, ConfigOrigin, Warning};
pub use hooks::{ClaudeDenial, HookEvent, HookSettings, LeftOut, Matcher, ShellHook};
pub use keys::*;
pub use load::{load, load_with_system_root};
pub use loaded::Loaded;
pub use other_programs::TakenOver;
pub use patch::patch_file;
pub use sources::{ConfigFolder, ConfigScope, global_file, project_file};
pub use trust::Trust;
pub use tui::{DiffStyle, LoadedTui, ScrollAcceleration, ThemeFile, ThemeMode, TuiConfig, load_tui};
pub use withheld::{Withheld, WithheldItem};

/// The JSON Schema of a config file, for editors.
pub fn json_schema() -> serde_json::Value {
    schemars::schema_for!(Config).to_value()
}
