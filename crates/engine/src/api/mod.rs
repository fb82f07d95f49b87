//! What clients can ask of sessions, as methods of the engine.

mod asks;
mod fork;
mod hooks;
mod input;
mod jobs;
mod messages;
mod prompts;
mod resource;
mod sessions;
mod stats;
mod upkeep;

pub use messages::MessagePage;
pub(crate) use prompts::Desk;
pub(crate) use sessions::LONGEST_TITLE;
