//! Cairn's HTTP API.
