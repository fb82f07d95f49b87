//! The other programs that Cairn works with. None is started before it is needed.

pub mod mcp;
