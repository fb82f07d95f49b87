//! Cairn's pure core.

pub mod model;
mod value;

pub use value::*;
