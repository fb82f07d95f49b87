//! Resolves Cairn's configuration from files and variables.
