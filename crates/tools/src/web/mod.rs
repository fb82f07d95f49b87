//! Fetching a page, and turning it into text for a model.

pub(crate) mod html;
pub(crate) mod http;
