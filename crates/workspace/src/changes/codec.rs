//! Encodes names and versions as bytes, for the snapshot cache and the journal's log.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{Inode, Skip, Version};
use crate::blob::BlobId;

const SKIPS: [(u8, Skip); 5] = [
    (b'L', Skip::TooLarge),
    (b'N', Skip::NotCopied),
    (b'U', Skip::Unreadable),
    (b'S', Skip::Special),
    (b'M', Skip::MovedIn),
];

pub(crate) fn write_name(out: &mut Vec<u8>, name: impl AsRef<OsStr>) {
    out.extend_from_slice(name.as_ref().as_bytes());
    out.push(0);
}

/// Appends what `write` gives, and then a checksum of that.
pub(crate) fn write_checked(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    write(out);
    out.extend(crc32fast::hash(&out[start..]).to_le_bytes());
}

pub(crate) fn write_version(out: &mut Vec<u8>, version: &Version) {
    match version {
        Version::Absent => out.push(b'-'),
        Version::File { blob, mode, size, inode } => {
            out.push(b'f');
            out.extend(blob.0);
            out.extend(mode.to_le_bytes());
            out.extend(size.to_le_bytes());
            out.extend(inode.id.to_le_bytes());
            out.push(inode.is_shared.into());
        }
        Version::Symlink { target } => {
            out.push(b'l');
            write_name(out, target);
        }
        Version::Directory { mode } => {
            out.push(b'd');
            out.extend(mode.to_le_bytes());
        }
        Version::Unread { inode } => {
            out.push(b'u');
            out.extend(inode.to_le_bytes());
        }
        Version::Skipped { reason } => out.extend(SKIPS.iter().find(|(_, skip)| skip == reason).map(|(tag, _)| tag)),
    }
}

/// The bytes that are still to be read. Each method returns `None` if they end too soon or are invalid.
pub(crate) struct ByteReader<'a>(pub(crate) &'a [u8]);

impl<'a> ByteReader<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*array)
    }

    /// Reads what [`write_checked`] wrote. If that fails, no bytes are consumed.
    pub(crate) fn checked<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut rest = Self(self.0);
        let value = read(&mut rest)?;
        let checksum = crc32fast::hash(&self.0[..self.0.len() - rest.0.len()]);
        rest.u32().filter(|stored| *stored == checksum)?;
        self.0 = rest.0;
        Some(value)
    }

    pub(crate) fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub(crate) fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub(crate) fn name(&mut self) -> Option<&'a OsStr> {
        let (name, rest) = bstr::ByteSlice::split_once_str(self.0, b"\0")?;
        self.0 = rest;
        Some(OsStr::from_bytes(name))
    }

    pub(crate) fn version(&mut self) -> Option<Version> {
        Some(match self.byte()? {
            b'-' => Version::Absent,
            b'f' => Version::File {
                blob: BlobId(self.array()?),
                mode: self.u32()?,
                size: self.u64()?,
                inode: Inode { id: self.u64()?, is_shared: self.byte()? != 0 },
            },
            b'l' => Version::Symlink { target: self.name()?.into() },
            b'd' => Version::Directory { mode: self.u32()? },
            b'u' => Version::Unread { inode: self.u64()? },
            other => SKIPS.iter().find(|(tag, _)| *tag == other)?.1.into(),
        })
    }
}
