//! Amazon Bedrock's `ConverseStream`.

mod decode;
mod encode;

pub(super) use decode::Converse;
pub(super) use encode::{head, write_turns};
