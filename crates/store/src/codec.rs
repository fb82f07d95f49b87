//! JSON and compression, as they are stored.

use std::cell::RefCell;
use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::zstd_safe::{self, DCtx};

use crate::StoreError;
use crate::error::{Fault, Outcome};

const LEVEL: i32 = 3;

pub(crate) fn to_json(value: &impl Serialize) -> Outcome<String> {
    serde_json::to_string(value).map_err(|error| StoreError::Invalid(error.to_string()).into())
}

pub(crate) fn from_json<T: DeserializeOwned>(json: &[u8]) -> Outcome<T> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    // A value that came in just under the parser's limit is over it once it lies inside a fact.
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).map_err(|error| Fault::Damaged(error.to_string()))
}

pub(crate) fn compress(content: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(LEVEL)?;
    compressor.include_checksum(true)?;
    compressor.compress(content)
}

pub(crate) fn decompress(frame: &[u8]) -> Outcome<Vec<u8>> {
    thread_local! {
        static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    }
    let damaged = || Fault::Damaged("compressed content fails its check".into());
    let size = zstd_safe::get_frame_content_size(frame).ok().flatten().and_then(|size| usize::try_from(size).ok());
    let mut content = Vec::new();
    content.try_reserve_exact(size.ok_or_else(damaged)?).map_err(|_| damaged())?;
    CONTEXT.with_borrow_mut(|context| context.decompress(&mut content, frame)).map_err(|_| damaged())?;
    Ok(content)
}
