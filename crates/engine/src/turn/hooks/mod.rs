//! The places in a turn at which plugins have a say. Without plugins, each is a look at an empty option.

mod call;
mod history;
mod request;

pub(super) use request::system_prompt;
