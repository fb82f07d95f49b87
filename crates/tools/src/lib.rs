//! The tools that Cairn offers to a model, and the permission rules for them.
//!
//! [`Toolbox::call`] parses a call, and [`ParsedCall::prepare`] lists the permissions that it needs. Once the caller
//! has got those, [`Prepared::run`] does the work.

mod after_hooks;
mod builtin;
mod capture;
mod confinement;
mod context;
mod files;
mod footprint;
mod jobs;
mod key_mask;
mod launch;
mod media;
mod output;
mod result;
mod sandbox;
mod saved_output;
mod schema;
mod shell;
mod text;
mod tool;
mod toolbox;
mod web;

#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzzing;
pub mod inspect;
pub mod permission;

pub use after_hooks::truncate_after_hooks;
pub use builtin::{SkillEntry, Skills, Task, WebSearch};
pub use confinement::{Configured, Confinement, SandboxMode};
pub use context::{Asker, Context, Host, Instructions, SubagentTask, Unattended, WebAnswer};
pub use files::Target;
pub use files::excerpt::FileExcerpt;
pub use footprint::Footprint;
pub use jobs::{JobHandle, Jobs, SessionJobs};
pub use output::{OutputLimits, Truncation};
pub use result::{Status, ToolFailure, ToolResult};
pub use saved_output::SavedOutputs;
pub use tool::{McpName, ParsedCall, Prepared, Tool};
pub use toolbox::Toolbox;
