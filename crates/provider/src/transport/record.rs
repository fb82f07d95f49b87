//! Records raw requests and responses. Exchange `N` is three files: `N.meta.json`, `N.request.json` and `N.response`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cairn_workspace::file::private_options;
use http::HeaderMap;
use serde_json::{Map, Value, json};

use super::secrets::{REMOVED, RequestSecrets, is_secret};
use crate::codec::classify;
use crate::{Chunk, Decoder, Encoded, ErrorKind, Protocol, ProviderError, Target};

pub(super) struct ExchangeRecorder {
    /// The path of the three files, without their extensions.
    stem: PathBuf,
    meta: Value,
    response: File,
    /// The last bytes received, not yet written because they may be the start of a secret.
    held: Vec<u8>,
    secrets: Arc<RequestSecrets>,
}

impl ExchangeRecorder {
    pub(super) fn start(
        dir: &Path,
        target: &Target,
        request: &Encoded,
        secrets: Arc<RequestSecrets>,
    ) -> Result<Self, ProviderError> {
        let (stem, response) = claim(dir).map_err(|error| failed(dir, &error))?;
        let meta = json!({
            "model": target.model.to_string(),
            "protocol": target.protocol.name(),
            "url": super::address(&request.url),
            "request_headers": listed(&request.headers),
        });
        let recorder = Self { stem, meta, response, held: Vec::new(), secrets };
        recorder.save("request.json", request.body.to_vec())?;
        recorder.save("meta.json", format!("{:#}\n", recorder.meta).into())?;
        Ok(recorder)
    }

    pub(super) fn head(&mut self, status: u16, headers: &HeaderMap) -> Result<(), ProviderError> {
        self.meta["status"] = status.into();
        self.meta["response_headers"] = listed(headers).into();
        self.save("meta.json", format!("{:#}\n", self.meta).into())
    }

    pub(super) fn body(&mut self, bytes: &[u8]) -> Result<(), ProviderError> {
        self.held.extend_from_slice(bytes);
        self.secrets.remove_from(&mut self.held);
        let sure = self.held.len().saturating_sub(self.secrets.longest());
        self.response.write_all(self.held.drain(..sure).as_slice()).map_err(|error| failed(&self.stem, &error))
    }

    fn save(&self, ending: &str, mut bytes: Vec<u8>) -> Result<(), ProviderError> {
        self.secrets.remove_from(&mut bytes);
        let path = self.stem.with_extension(ending);
        let written =
            private_options().create(true).truncate(true).open(&path).and_then(|mut file| file.write_all(&bytes));
        written.map_err(|error| failed(&path, &error))
    }
}

impl Drop for ExchangeRecorder {
    fn drop(&mut self) {
        if let Err(error) = self.response.write_all(&self.held) {
            tracing::warn!("{}", failed(&self.stem, &error));
        }
    }
}

/// Creates the response file with the next free number, safely even if other processes record to the same folder.
fn claim(dir: &Path) -> io::Result<(PathBuf, File)> {
    fs::create_dir_all(dir)?;
    let mut number = 1u64;
    loop {
        let stem = dir.join(format!("{number:04}"));
        match private_options().create_new(true).open(stem.with_extension("response")) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            opened => return Ok((stem, opened?)),
        }
    }
}

fn listed(headers: &HeaderMap) -> Map<String, Value> {
    let entries = headers.iter().map(|(name, value)| {
        let text = if is_secret(name, value) { REMOVED.into() } else { String::from_utf8_lossy(value.as_bytes()) };
        (name.to_string(), text.into())
    });
    entries.collect()
}

fn failed(path: &Path, error: &dyn std::error::Error) -> ProviderError {
    ProviderError::new(ErrorKind::Setup, format!("cannot use the recording {}: {error}", path.display()))
        .with_hint("Check the folder given to `--record`.")
}

/// Decodes the recorded exchange `number` in `dir` again. The first is number 1.
pub fn play_back(dir: &Path, number: u64) -> Result<Vec<Chunk>, ProviderError> {
    let stem = dir.join(format!("{number:04}"));
    let read = |ending| fs::read(stem.with_extension(ending)).map_err(|error| failed(&stem, &error));
    let meta: Value = serde_json::from_slice(&read("meta.json")?).map_err(|error| failed(&stem, &error))?;
    let body = read("response")?;
    if let Some(status @ 300..) = meta["status"].as_u64().and_then(|status| u16::try_from(status).ok()) {
        let text = String::from_utf8_lossy(&body);
        return Err(classify::in_reply(status, &HeaderMap::new(), &text, jiff::Timestamp::now()));
    }
    let protocol: Option<Protocol> = meta["protocol"].as_str().and_then(|name| name.parse().ok());
    let mut decoder =
        Decoder::new(protocol.ok_or_else(|| failed(&stem, &io::Error::other("its protocol is unknown")))?);
    decoder.push(&body)?;
    decoder.end()?;
    Ok(decoder.take_chunks())
}
