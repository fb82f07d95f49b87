// The helpers of a test fail it as the test itself would.
#![allow(clippy::unwrap_used)]

mod mcp;
