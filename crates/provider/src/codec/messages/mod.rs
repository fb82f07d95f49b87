//! Anthropic's Messages: direct, on Vertex, on Bedrock, and from compatible servers.

mod decode;
mod encode;

pub(super) use decode::Messages;
pub(super) use encode::{head, write_turns};
