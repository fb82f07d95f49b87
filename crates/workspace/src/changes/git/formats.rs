//! The names and formats of the files in which git keeps refs and reflogs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

pub(super) const HEAD: &str = "HEAD";
pub(super) const HEAD_LOG: &str = "logs/HEAD";
pub(super) const SHALLOW: &str = "shallow";
/// Starts the value of a ref that names another ref.
pub(super) const SYMBOLIC: &[u8] = b"ref: ";
/// The folder of a repository that keeps its refs in a reftable.
pub(super) const REFTABLE: &str = "reftable";
/// The file in [`REFTABLE`] that names the tables in use.
pub(super) const TABLE_LIST: &str = "tables.list";

/// An object's id in hex, or `ref: ` and another ref's name. `None` if there is no such ref.
pub(super) type Value = Option<BString>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ReflogEntry {
    /// The commit that the ref was moved to.
    pub(super) commit: BString,
    /// As in a reflog's file: `NAME <EMAIL> SECONDS ZONE`, a tab and the message.
    pub(super) details: BString,
}

/// The ref that a value names, such as `refs/heads/main`.
pub(super) fn branch_named(value: &Value) -> Option<PathBuf> {
    Some(value.as_ref()?.strip_prefix(SYMBOLIC)?.to_path().ok()?.to_owned())
}

/// Whether this is the id of all zeros, with which a reflog says that a ref did not exist.
pub(super) fn is_null(id: &[u8]) -> bool {
    id.iter().all(|digit| *digit == b'0')
}

/// The commit that a reflog's line moved its ref to, and the line's message.
pub(super) fn reflog_entry(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (fields, message) = line.split_once_str("\t").unwrap_or((line, b""));
    Some((fields.fields().nth(1)?, message))
}

/// The commit of a reflog's newest entry.
pub(super) fn last_logged_commit(log: &[u8]) -> Value {
    Some(reflog_entry(log.lines().next_back()?)?.0.into())
}

/// The files that the [`TABLE_LIST`] at `path` names.
pub(super) fn listed_tables<'a>(path: &'a Path, content: &'a [u8]) -> impl Iterator<Item = PathBuf> + 'a {
    let names = content.lines().filter_map(|name| Path::new(OsStr::from_bytes(name)).file_name());
    names.map(|name| path.with_file_name(name))
}
