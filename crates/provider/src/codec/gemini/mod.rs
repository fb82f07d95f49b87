//! Google's `streamGenerateContent` protocol, on the Gemini API and on Vertex.

mod decode;
mod encode;

pub(super) use decode::Gemini;
pub(super) use encode::{head, write_turns};
