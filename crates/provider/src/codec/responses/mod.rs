//! OpenAI's Responses, also on Azure and xAI. Nothing is stored on the server.

mod decode;
mod encode;
mod events;

pub(super) use decode::Responses;
pub(super) use encode::{head, write_turns};
