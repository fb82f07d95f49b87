//! Ollama's own chat API. Unlike its Chat Completions endpoint, it can set the context size and forbid truncation.

mod decode;
mod encode;

pub(super) use decode::Ollama;
pub(super) use encode::{head, write_turns};
