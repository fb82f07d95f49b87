//! Splits the change of one file into hunks, any of which can be taken back.

use std::collections::HashMap;
use std::ops::Range;

use bstr::ByteSlice;
use similar::ChangeTag;

use super::merge::{MAX_TEXT_BYTES, is_binary};
use super::{Change, Error, LineDiff, MAX_PATCH_BYTES, Version, read};
use crate::blob::{BlobId, Blobs};

const CONTEXT_LINES: usize = 3;
const ID_LENGTH: usize = 8;

pub struct FileHunks {
    pub change: Change,
    /// Never empty. A change that cannot be shown as lines is one hunk with no patch.
    pub hunks: Vec<Hunk>,
}

pub struct Hunk {
    /// A hash of the path and the hunk's lines. Changes elsewhere in the file do not alter it.
    pub id: String,
    pub patch: String,
    /// Its lines in the new version.
    lines: Range<usize>,
    /// What the old version has in their place.
    old_text: Vec<u8>,
}

impl FileHunks {
    /// `room` is how many bytes of patches may still be made, and is reduced by those of this file.
    pub fn of(blobs: &dyn Blobs, change: Change, room: &mut usize) -> Result<Self, Error> {
        let texts = text(blobs, &change, &change.before)?.zip(text(blobs, &change, &change.after)?);
        let mut hunks = texts.map(|(old, new)| split(&change, &old, &new)).unwrap_or_default();
        match hunks.iter().map(|hunk| hunk.patch.len()).sum::<usize>() {
            size if size > 0 && size <= MAX_PATCH_BYTES.min(*room) => *room -= size,
            _ => {
                let contents = format!("{:?}", [&change.before, &change.after].map(Version::blob));
                hunks = vec![Hunk {
                    id: id(&change, &contents, 0),
                    patch: String::new(),
                    lines: 0..0,
                    old_text: Vec::new(),
                }];
            }
        }
        Ok(Self { change, hunks })
    }

    /// The change that takes back the chosen hunks, byte for byte. Its result is stored in `blobs`.
    pub fn taking_back(&self, blobs: &dyn Blobs, is_chosen: impl Fn(&Hunk) -> bool) -> Result<Change, Error> {
        let whole = self.change.opposite();
        let &Version::File { blob: present, mode, inode, .. } = &self.change.after else { return Ok(whole) };
        if self.hunks.iter().all(&is_chosen) {
            return Ok(whole);
        }
        let new = read::fetch(blobs, &whole.path, present)?;
        let (lines, mut content, mut done) = (Vec::from_iter(new.lines_with_terminator()), Vec::new(), 0);
        for hunk in self.hunks.iter().filter(|hunk| is_chosen(hunk)) {
            content.extend(lines[done..hunk.lines.start].concat());
            content.extend(&hunk.old_text);
            done = hunk.lines.end;
        }
        content.extend(lines[done..].concat());
        let blob = BlobId::of(&content);
        blobs.put_revision(blob, &content, present).map_err(Error::Store)?;
        Ok(Change { after: Version::File { blob, mode, size: content.len() as u64, inode }, ..whole })
    }
}

/// `None` unless the version is a text file of a usual size, or nothing at all.
fn text(blobs: &dyn Blobs, change: &Change, version: &Version) -> Result<Option<Vec<u8>>, Error> {
    Ok(match version {
        Version::Absent => Some(Vec::new()),
        Version::File { blob, size, .. } if *size <= MAX_TEXT_BYTES => {
            Some(read::fetch(blobs, &change.path, *blob)?).filter(|content| !is_binary(content))
        }
        _ => None,
    })
}

fn split(change: &Change, old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let (mut repeats, mut hunks) = (HashMap::<String, usize>::new(), Vec::new());
    for hunk in LineDiff::new(old, new, CONTEXT_LINES).hunks.into_iter().flatten() {
        let (rows, [_, new_start], [_, new_length]) = (hunk.rows(), hunk.starts, hunk.lengths());
        let patch = hunk.header() + &rows;
        let repeat = *repeats.entry(rows.clone()).and_modify(|count| *count += 1).or_default();
        let old_text = bstr::concat(hunk.lines.iter().filter(|line| line.0 != ChangeTag::Insert).map(|line| line.1));
        hunks.push(Hunk { id: id(change, &rows, repeat), patch, lines: new_start..new_start + new_length, old_text });
    }
    hunks
}

fn id(change: &Change, rows: &str, repeat: usize) -> String {
    format!("{:.ID_LENGTH$}", BlobId::of(format!("{:?} {repeat} {rows}", change.path).as_bytes()))
}
