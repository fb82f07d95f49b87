//! Reads a repository's format from its config, and keeps the settings of the branches that an undo leaves.

use std::collections::HashSet;
use std::path::Path;

use bstr::{ByteSlice, ByteVec};

use super::formats::REFTABLE;
use crate::changes::draft::UndoDraft;
use crate::changes::{Error, Version};

pub(super) const FILE: &str = "config";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Format {
    pub(super) has_reftable: bool,
    pub(super) has_sha_256: bool,
}

impl Format {
    /// Git reads these settings only from the repository's own config, and follows no includes for them.
    pub(super) fn parse(config: &[u8]) -> Self {
        let (mut format, mut is_in_extensions) = (Self::default(), false);
        for line in config.to_ascii_lowercase().lines() {
            let line = line.split(|byte| b"#;".contains(byte)).next().unwrap_or_default();
            let line: Vec<_> = line.iter().copied().filter(|byte| !b" \t\"".contains(byte)).collect();
            let mut setting = &line[..];
            if let Some((section, rest)) = line.strip_prefix(b"[").and_then(|it| it.split_once_str("]")) {
                (is_in_extensions, setting) = (section == b"extensions", rest);
            }
            match setting.split_once_str("=").filter(|_| is_in_extensions) {
                Some((b"refstorage", value)) => format.has_reftable = value.starts_with(b"reftable"),
                Some((b"objectformat", value)) => format.has_sha_256 = value == b"sha256",
                _ => {}
            }
        }
        format
    }
}

/// Keeps the section of each branch that is left, such as its upstream, if the planned config has none for it.
pub(super) fn keep_left_branches(draft: &mut UndoDraft<'_>, folder: &Path) -> Result<(), Error> {
    let path = folder.join(FILE);
    let Some((present, wanted @ Version::File { mode, inode, .. })) = draft.changes.get(&path) else { return Ok(()) };
    let (present, planned) = (draft.content(&path, present)?, draft.content(&path, wanted)?);
    let configured: HashSet<_> = planned.lines().filter_map(branch_of_header).collect();
    let is_left = |branch: &Path| {
        let holders = [folder.to_owned(), folder.join(REFTABLE), folder.join("refs/heads").join(branch)];
        holders.iter().any(|path| draft.left.contains_key(path))
    };
    let mut is_kept = false;
    let kept = bstr::concat(present.lines_with_terminator().filter(|line| {
        if line.trim_start().starts_with(b"[") {
            let branch = branch_of_header(line).filter(|branch| !configured.contains(branch));
            is_kept =
                branch.and_then(|it| it.replace("\\\"", "\"").into_path_buf().ok()).is_some_and(|it| is_left(&it));
        }
        is_kept
    }));
    if kept.is_empty() {
        return Ok(());
    }
    let separator: &[u8] = if planned.is_empty() || planned.ends_with(b"\n") { b"" } else { b"\n" };
    draft.want(&path, draft.new_file([&planned, separator, &kept].concat(), *mode, *inode)?)
}

/// The name in a line such as `[branch "main"]`, with its escapes.
fn branch_of_header(line: &[u8]) -> Option<&[u8]> {
    let (section, rest) = line.trim_start().strip_prefix(b"[")?.split_once_str("\"")?;
    Some(rest.split_once_str("\"]")?.0).filter(|_| section.trim().eq_ignore_ascii_case(b"branch"))
}
