//! The tools that Cairn offers to a model, and the rules that permit them.

pub mod permission;
