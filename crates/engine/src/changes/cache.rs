//! Keeps results that are slow to compute in the store. A failure only means that they are computed again.

use cairn_store::Store;
use cairn_workspace::blob::Blobs;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) fn load<T: DeserializeOwned>(store: &Store, name: &str) -> Option<T> {
    serde_json::from_slice(&store.load_cache(name).ok()??).ok()
}

pub(super) fn save(store: &Store, name: &str, value: &impl Serialize) {
    let json = serde_json::to_vec(value).map_err(Into::into);
    if let Err(error) = json.and_then(|json| store.save_cache(name, &json, &[])) {
        tracing::warn!(%error, name, "a result was not cached");
    }
}
