//! OpenAI's Chat Completions, and the servers compatible with it.

mod calls;
mod decode;
mod encode;
mod signed;
mod template;

pub(super) use decode::Chat;
pub(super) use encode::{head, write_turns};
