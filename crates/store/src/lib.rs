//! Cairn's SQLite store: the log, blobs, checkpoints and indexes.
