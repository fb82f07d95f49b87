//! Downloads the catalogue into the cache.

use std::fs;
use std::path::Path;
use std::time::Duration;

use cairn_workspace::file::replace_private;

use super::{Catalog, CatalogError, source};
use crate::fetch;

const DEFAULT_SITE: &str = "https://models.dev";
const FRESH_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const TIMEOUT: Duration = Duration::from_secs(30);
/// How long a request waits for the catalogue, and how long after a failure no request does.
const BRIEF_WAIT: Duration = Duration::from_secs(10);
const FAILURE_REMEMBERED_FOR: Duration = Duration::from_secs(60 * 60);
const LARGEST_DOWNLOAD: usize = 32 << 20;
const COMPRESSION_LEVEL: i32 = 3;

impl Catalog {
    /// The cache file is replaced atomically, and only by a valid catalogue.
    pub(crate) async fn refresh(&self, client: &reqwest::Client) -> Result<(), CatalogError> {
        if let Some(setting) = self.forbidding_setting() {
            return Err(CatalogError::Disabled(setting));
        }
        let site = self.env.setting("MODELS_URL").unwrap_or(DEFAULT_SITE).trim_end_matches('/');
        let url = if site.ends_with(".json") { site.to_owned() } else { format!("{site}/api.json") };
        let json = fetch::bytes(client.get(url).timeout(TIMEOUT), LARGEST_DOWNLOAD)
            .await
            .map_err(|error| CatalogError::Download(error.to_string()))?;
        let path = self.cache_file();
        let save = move || {
            let packed = source::compile(&json, COMPRESSION_LEVEL, |_| true)?;
            replace_private(&path, &packed).map_err(|source| CatalogError::Save { path, source })
        };
        tokio::task::spawn_blocking(save).await.map_err(|error| CatalogError::Pack(error.into()))??;
        *self.cached.lock() = None;
        Ok(())
    }

    /// Refreshes a stale catalogue for a request that is waiting. A failure is recorded in the cache folder, so that
    /// where the site cannot be reached, not every run waits for it.
    pub(crate) async fn refresh_briefly(&self, client: &reqwest::Client) {
        let _only_one = self.awaited_download.lock().await;
        let failure_mark = self.cache_file().with_extension("failed");
        if !self.is_stale() || is_newer_than(&failure_mark, FAILURE_REMEMBERED_FOR) {
            return;
        }
        let late = || CatalogError::Download("the site did not answer in time".into());
        let outcome = tokio::time::timeout(BRIEF_WAIT, self.refresh(client)).await.unwrap_or_else(|_| Err(late()));
        if let Err(error) = outcome {
            tracing::warn!(%error, "going on with the catalogue at hand");
            if let Err(error) = replace_private(&failure_mark, b"") {
                tracing::warn!(%error, "the failed download cannot be recorded");
            }
        }
    }

    /// Whether a refresh is both allowed and due.
    pub(crate) fn is_stale(&self) -> bool {
        if self.forbidding_setting().is_some() {
            return false;
        }
        !is_newer_than(&self.cache_file(), FRESH_FOR) || self.cached().is_none()
    }

    pub(crate) fn forbidding_setting(&self) -> Option<&'static str> {
        [
            ("OFFLINE", "--offline"),
            ("DISABLE_MODELS_FETCH", "CAIRN_DISABLE_MODELS_FETCH or OPENCODE_DISABLE_MODELS_FETCH"),
        ]
        .into_iter()
        .find_map(|(setting, shown)| self.env.flag(setting).then_some(shown))
    }
}

fn is_newer_than(file: &Path, limit: Duration) -> bool {
    let saved = fs::metadata(file).and_then(|file| file.modified());
    saved.is_ok_and(|saved| saved.elapsed().is_ok_and(|age| age < limit))
}
