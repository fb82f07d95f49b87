//! The catalogue of providers and models. A downloaded copy in the cache takes priority over the built-in one.
//!
//! The data is from [models.dev](https://models.dev), under the MIT licence.

mod pack;
mod refresh;
mod source;
mod spec;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use cairn_workspace::Environment;
use parking_lot::Mutex;

use pack::Pack;
pub(crate) use spec::{CostSpec, Endpoint, ModalitySpec, ModelSpec, Models, ProviderSpec, Rates, ReasoningOption};

const BUILT_IN: &[u8] = include_bytes!("builtin.bin");

/// Loads lazily, and decodes only the models of the provider that is requested.
pub struct Catalog {
    env: Environment,
    /// The outer `None` means that the cache file has not been read yet.
    cached: Mutex<Option<Option<Arc<Pack>>>>,
    /// Held during a download that a request waits for, so that concurrent requests share it.
    awaited_download: tokio::sync::Mutex<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error("the model catalogue is not refreshed while {0} is on")]
    Disabled(&'static str),
    #[error("cannot download the model catalogue: {0}")]
    Download(String),
    #[error("this is not a model catalogue: {0}")]
    Invalid(String),
    #[error("cannot pack the model catalogue: {0}")]
    Pack(#[source] io::Error),
    #[error("cannot save the model catalogue as {}: {source}", path.display())]
    Save { path: PathBuf, source: io::Error },
}

impl CatalogError {
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Disabled(setting) => return Some(format!("Leave out --refresh, or turn {setting} off.")),
            Self::Download(_) => {
                "Check the network, or name a mirror in CAIRN_MODELS_URL. The known models still work."
            }
            Self::Invalid(_) => "CAIRN_MODELS_URL must name a site that serves models.dev's api.json.",
            Self::Save { .. } => "Make the folder writable, or move it with XDG_CACHE_HOME.",
            Self::Pack(_) => return None,
        };
        Some(hint.to_owned())
    }
}

impl Catalog {
    pub(crate) fn new(env: Environment) -> Self {
        Self { env, cached: Mutex::default(), awaited_download: tokio::sync::Mutex::default() }
    }

    /// Reads the index of the built-in table, which otherwise happens at its first use.
    pub fn load_built_in() {
        built_in();
    }

    /// Packs models.dev's `api.json` as the built-in table, with the models of the chosen providers.
    pub fn compile(api_json: &[u8], with_models: impl Fn(&str) -> bool) -> Result<Vec<u8>, CatalogError> {
        source::compile(api_json, 19, with_models)
    }

    pub(crate) fn ids(&self) -> BTreeSet<String> {
        let cached = self.cached();
        built_in().ids().chain(cached.iter().flat_map(|pack| pack.ids())).map(str::to_owned).collect()
    }

    pub(crate) fn provider(&self, id: &str) -> Option<ProviderSpec> {
        self.find(id, Pack::provider)
    }

    pub(crate) fn models(&self, id: &str) -> Models {
        self.find(id, Pack::models).unwrap_or_default()
    }

    fn find<T>(&self, id: &str, read: impl Fn(&Pack, &str) -> Option<io::Result<T>>) -> Option<T> {
        let warn = |error: &io::Error| tracing::warn!(provider = id, %error, "a catalogue entry is damaged");
        let find_in = |pack: &Pack| read(pack, id)?.inspect_err(warn).ok();
        self.cached().as_deref().and_then(find_in).or_else(|| find_in(built_in()))
    }

    fn cache_file(&self) -> PathBuf {
        self.env.dirs().cache.join("catalog.bin")
    }

    fn cached(&self) -> Option<Arc<Pack>> {
        let read = || match fs::read(self.cache_file()).and_then(|bytes| Pack::open(bytes.into())) {
            // A cache saved by another release may be older than this release's built-in catalogue.
            Ok(pack) => (pack.written_by() == cairn_protocol::VERSION).then(|| Arc::new(pack)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                tracing::warn!(%error, "the cached catalogue cannot be read; using the built-in one");
                None
            }
        };
        self.cached.lock().get_or_insert_with(read).clone()
    }
}

fn built_in() -> &'static Pack {
    static PACK: OnceLock<Pack> = OnceLock::new();
    PACK.get_or_init(|| {
        Pack::open(BUILT_IN.into()).unwrap_or_else(|error| {
            tracing::error!(%error, "the built-in catalogue is damaged");
            Pack::default()
        })
    })
}
