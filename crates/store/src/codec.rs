//! Serialises and compresses the values that the database stores.

use std::io;
use std::sync::LazyLock;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::Compressor;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, DDict, SafeResult};

use crate::StoreError;
use crate::error::{DbError, DbResult};

/// The first bytes of every zstd frame.
pub(crate) const ZSTD_MAGIC: [u8; 4] = zstd::zstd_safe::MAGICNUMBER.to_le_bytes();

/// What facts are compressed against: a zstd dictionary, which is a header with entropy tables followed by common text.
/// Stored facts cannot be read with any other, so neither file must ever change.
///
/// The tables spare each small fact from storing its own. `ZDICT_finalizeDictionary` computed them from sample facts,
/// made of this project's logs, source and manual. A frame that uses only the text, as in format 3, or no dictionary at
/// all, decompresses correctly with this one too.
pub(crate) fn dictionary() -> Vec<u8> {
    [&include_bytes!("fact_tables.bin")[..], include_bytes!("fact_dictionary.txt")].concat()
}

const DICTIONARY_MAGIC: [u8; 4] = [0x37, 0xa4, 0x30, 0xec];

const LEVEL: i32 = 3;
const QUICK_LEVEL: i32 = 1;
/// The window must hold a base and what is compressed against it. zstd makes it smaller for smaller contents.
const WINDOW_LOG: u32 = 27;

pub(crate) fn to_json(value: &impl Serialize) -> DbResult<String> {
    serde_json::to_string(value).map_err(|error| StoreError::Invalid(error.to_string()).into())
}

pub(crate) fn from_json<T: DeserializeOwned>(json: &[u8]) -> DbResult<T> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    // A value that was just within the parser's nesting limit exceeds it once it is nested in a fact.
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).map_err(|error| DbError::Damaged(error.to_string()))
}

pub(crate) fn compress(content: &[u8]) -> io::Result<Vec<u8>> {
    compressor(LEVEL)?.compress(content)
}

/// A faster compressor for the files of a snapshot, since a command may be waiting for it.
pub(crate) fn quick_compressor() -> io::Result<Compressor<'static>> {
    compressor(QUICK_LEVEL)
}

fn compressor(level: i32) -> io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(level)?;
    compressor.include_checksum(true)?;
    Ok(compressor)
}

/// Compresses `content` as its difference from `base`.
pub(crate) fn compress_against(base: &[u8], content: &[u8]) -> io::Result<Vec<u8>> {
    use CParameter::{ChecksumFlag, CompressionLevel, EnableLongDistanceMatching, WindowLog};
    let failed = |code| io::Error::other(zstd_safe::get_error_name(code));
    let mut context = CCtx::create();
    let settings =
        [CompressionLevel(LEVEL), ChecksumFlag(true), WindowLog(WINDOW_LOG), EnableLongDistanceMatching(true)];
    for setting in settings {
        context.set_parameter(setting).map_err(failed)?;
    }
    context.ref_prefix(base).map_err(failed)?;
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(content.len()));
    context.compress2(&mut frame, content).map_err(failed)?;
    Ok(frame)
}

pub(crate) fn decompress_against(base: &[u8], frame: &[u8]) -> DbResult<Vec<u8>> {
    decompress_with(frame, |context, content| {
        // zstd would take a base that begins like one of its trained dictionaries for such a dictionary.
        if base.starts_with(&DICTIONARY_MAGIC) {
            let mut context = DCtx::create();
            context.ref_prefix(base).and_then(|_| context.decompress(content, frame))
        } else {
            context.decompress_using_dict(content, frame, base)
        }
    })
}

/// Decompresses a frame that has no base. The dictionary is always supplied, and a frame made without it ignores it.
pub(crate) fn decompress(frame: &[u8]) -> DbResult<Vec<u8>> {
    static DICTIONARY: LazyLock<DDict<'static>> = LazyLock::new(|| DDict::create(&dictionary()));
    decompress_with(frame, |context, content| context.decompress_using_ddict(content, frame, &DICTIONARY))
}

fn decompress_with(
    frame: &[u8],
    run: impl FnOnce(&mut DCtx<'static>, &mut Vec<u8>) -> SafeResult,
) -> DbResult<Vec<u8>> {
    /// A context has about 100 KB, so it is not kept for each thread.
    static IDLE_CONTEXT: Mutex<Option<DCtx<'static>>> = Mutex::new(None);
    let mut content = Vec::new();
    content.try_reserve_exact(content_size(frame).ok_or_else(damaged)?).map_err(|_| damaged())?;
    let idle = IDLE_CONTEXT.lock().take();
    let mut context = idle.unwrap_or_else(DCtx::create);
    let outcome = run(&mut context, &mut content);
    *IDLE_CONTEXT.lock() = Some(context);
    outcome.map(|_| content).map_err(|_| damaged())
}

pub(crate) fn content_size(frame: &[u8]) -> Option<usize> {
    zstd_safe::get_frame_content_size(frame).ok().flatten().and_then(|size| usize::try_from(size).ok())
}

fn damaged() -> DbError {
    DbError::Damaged("compressed content fails its check".into())
}
