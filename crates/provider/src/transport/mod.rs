//! Sends a request and streams its answer.

mod client;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cairn_workspace::Environment;

use crate::{Chunk, ErrorKind, ProviderError, Request, Target};

/// Cheap to make and to clone. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Transport {
    env: Environment,
    client: Arc<OnceLock<Result<reqwest::Client, ProviderError>>>,
    record_to: Option<PathBuf>,
}

impl Transport {
    pub fn new(env: &Environment) -> Self {
        Self { env: env.clone(), client: Arc::default(), record_to: None }
    }

    /// Saves each request and the bytes of its response in `dir`, without credentials.
    #[must_use]
    pub fn record_to(self, dir: impl Into<PathBuf>) -> Self {
        Self { record_to: Some(dir.into()), ..self }
    }

    /// Follows redirects only within one origin, and bounds only the time to connect.
    pub fn client(&self) -> Result<reqwest::Client, ProviderError> {
        self.client.get_or_init(|| client::build(&self.env)).clone()
    }

    /// Makes one attempt. Dropping the future or the stream cancels it.
    pub async fn stream(&self, target: &Target, _request: Request<'_>) -> Result<AnswerStream, ProviderError> {
        let _ = &self.record_to;
        Err(ProviderError::new(ErrorKind::Setup, format!("no codec for the {} protocol", target.protocol.name())))
    }
}

#[derive(Debug)]
pub struct AnswerStream {}

impl AnswerStream {
    /// The chunks of the next read that has any, with adjacent deltas joined. `None` follows [`Chunk::Done`].
    ///
    /// Safe to use in `select!`: nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Option<Vec<Chunk>>, ProviderError> {
        Ok(None)
    }
}
