//! The catalogue's file format: a line of JSON that lists the providers, then a zstd frame of models for each.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::spec::{Models, ProviderSpec};

const FORMAT: u32 = 1;
const CREDIT: &str = "Data from models.dev, Copyright (c) 2025 models.dev, MIT License";
/// Far larger than any provider's models, so only a damaged frame reaches this limit.
const LARGEST_FRAME: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
struct PackIndex<Spec> {
    format: u32,
    credit: String,
    written_by: String,
    providers: BTreeMap<String, PackedProvider<Spec>>,
}

#[derive(Serialize, Deserialize)]
struct PackedProvider<Spec> {
    spec: Spec,
    /// Start and end of its frame, counted from the end of the index. Empty if it lists no models.
    frame: (usize, usize),
}

/// Keeps only where each provider is in `bytes`, since a process uses few of them.
#[derive(Default)]
pub(super) struct Pack {
    written_by: String,
    providers: BTreeMap<String, PackedProvider<Range<usize>>>,
    bytes: Cow<'static, [u8]>,
    frames_start: usize,
}

impl Pack {
    pub(super) fn open(bytes: Cow<'static, [u8]>) -> io::Result<Self> {
        let end = memchr::memchr(b'\n', &bytes).ok_or(io::ErrorKind::UnexpectedEof)?;
        let index: PackIndex<&RawValue> = serde_json::from_slice(&bytes[..end])?;
        if index.format != FORMAT {
            return Err(io::Error::other("it has another format"));
        }
        let frames_start = end + 1;
        if index.providers.values().any(|entry| entry.frame.1 > bytes.len() - frames_start) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let locate = |(id, PackedProvider { spec, frame }): (String, PackedProvider<&RawValue>)| {
            let start = spec.get().as_ptr().addr() - bytes.as_ptr().addr();
            (id, PackedProvider { spec: start..start + spec.get().len(), frame })
        };
        let (written_by, providers) = (index.written_by, index.providers.into_iter().map(locate).collect());
        Ok(Self { written_by, providers, bytes, frames_start })
    }

    pub(super) fn written_by(&self) -> &str {
        &self.written_by
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.providers.keys().map(String::as_str)
    }

    pub(super) fn provider(&self, id: &str) -> Option<io::Result<ProviderSpec>> {
        let json = &self.bytes[self.providers.get(id)?.spec.clone()];
        Some(serde_json::from_slice(json).map_err(Into::into))
    }

    /// Decodes one provider's frame and no other.
    pub(super) fn models(&self, id: &str) -> Option<io::Result<Models>> {
        let (start, end) = self.providers.get(id)?.frame;
        let frame = self.bytes[self.frames_start..].get(start..end).filter(|frame| !frame.is_empty())?;
        Some(decode(frame))
    }
}

fn decode(frame: &[u8]) -> io::Result<Models> {
    let mut json = Vec::new();
    zstd::Decoder::with_buffer(frame)?.take(LARGEST_FRAME).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

pub(super) struct PackWriter {
    level: i32,
    providers: BTreeMap<String, PackedProvider<ProviderSpec>>,
    frames: Vec<u8>,
}

impl PackWriter {
    pub(super) fn new(level: i32) -> Self {
        Self { level, providers: BTreeMap::new(), frames: Vec::new() }
    }

    pub(super) fn add(&mut self, id: String, spec: ProviderSpec, models: &Models) -> io::Result<()> {
        let start = self.frames.len();
        if !models.is_empty() {
            let json = serde_json::to_vec(models)?;
            let mut encoder = zstd::Encoder::new(&mut self.frames, self.level)?;
            encoder.include_checksum(true)?;
            // With the size known, the decoder allocates a window no larger than it.
            encoder.set_pledged_src_size(Some(json.len() as u64))?;
            encoder.write_all(&json)?;
            encoder.finish()?;
        }
        self.providers.insert(id, PackedProvider { spec, frame: (start, self.frames.len()) });
        Ok(())
    }

    pub(super) fn has_models(&self) -> bool {
        !self.frames.is_empty()
    }

    pub(super) fn finish(self) -> io::Result<Vec<u8>> {
        let written_by = cairn_protocol::VERSION.to_owned();
        let index = PackIndex { format: FORMAT, credit: CREDIT.to_owned(), written_by, providers: self.providers };
        let mut bytes = serde_json::to_vec(&index)?;
        bytes.push(b'\n');
        bytes.extend(self.frames);
        Ok(bytes)
    }
}
