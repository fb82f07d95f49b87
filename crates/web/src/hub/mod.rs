//! The share service. All of its state is in storage or in signed cookies, so replicas need not know of each other.

mod api;
mod api_error;
mod body;
mod credentials;
mod error;
mod rate;
mod requests;
mod sign_on;
mod storage;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, middleware};
use cairn_share::wire::{HubRefusal, Reason};
use serde_json::json;
use url::Url;

use self::api_error::ApiError;
use self::credentials::Digest;
pub use self::error::HubError;
use self::sign_on::SignOn;
pub use self::sign_on::SignOnSettings;
use self::storage::Storage;
use crate::{links, notice, shared};

const SHORTEST_TOKEN: usize = 16;
const SWEEP_PAUSE: Duration = Duration::from_secs(60 * 60);

/// It has no `Debug`, since it holds secrets.
pub struct Settings {
    pub storage: StorageLocation,
    /// The token that publishers must present.
    pub token: String,
    /// Where visitors reach the hub.
    pub public_url: Url,
    /// How long a new share lasts.
    pub expiry: Option<Duration>,
    /// The limit per minute on new shares, and also on chunks for each share.
    pub rate: NonZeroU32,
    pub sign_on: Option<SignOnSettings>,
}

pub enum StorageLocation {
    Folder(PathBuf),
    /// Only the environment `variables` that belong to the URL's cloud provider are used.
    Bucket {
        url: Url,
        variables: Vec<(String, String)>,
    },
}

pub struct Hub {
    router: Router,
    storage: Arc<Storage>,
    sweep_pause: Duration,
}

impl Hub {
    /// Fails unless the storage and the sign-on provider answer.
    pub async fn open(settings: Settings) -> Result<Self, HubError> {
        let Settings { storage, token, public_url, expiry, rate, sign_on } = settings;
        // A token that was read from a file often ends with a line break.
        let token = token.trim();
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(HubError::Token);
        }
        let origin = origin_of(&public_url).ok_or(HubError::PublicUrl)?;
        let storage = Arc::new(Storage::open(storage).await?);

        let mut pages = shared::router(storage.clone());
        if let Some(settings) = sign_on {
            pages = SignOn::discover(settings, &origin, token).await?.guard(pages);
        }
        let home = async || notice(StatusCode::OK, "This is a Cairn hub", "Open a shared session by its link.");
        let router = Router::new()
            .route("/", get(home))
            .route("/health", get(health).with_state(storage.clone()))
            .merge(api::router(storage.clone(), Digest::of(token), origin, expiry, rate))
            .merge(pages)
            .fallback(no_route)
            .method_not_allowed_fallback(wrong_method)
            .layer(middleware::from_fn(requests::log_and_add_headers));
        Ok(Self { router, storage, sweep_pause: expiry.map_or(SWEEP_PAUSE, |expiry| expiry.min(SWEEP_PAUSE)) })
    }

    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// The response for a connection beyond the server's limit.
    pub fn busy(cause: &str) -> Response {
        ApiError::new(Reason::Unavailable, cause).hint("Try again later.").into_response()
    }

    /// Periodically removes expired shares and the remains of failed deletions. The future can be dropped at any time.
    pub async fn keep_sweeping(&self) {
        loop {
            match self.storage.sweep().await {
                Ok(0) => {}
                Ok(shares) => tracing::info!(shares, "swept"),
                Err(error) => tracing::warn!(%error, "could not sweep everything"),
            }
            tokio::time::sleep(self.sweep_pause).await;
        }
    }
}

/// `None` unless the URL is only an origin. Routes and cookies start at the root, so the hub needs its own host.
fn origin_of(url: &Url) -> Option<String> {
    let origin = url.origin().ascii_serialization();
    (matches!(url.scheme(), "http" | "https") && url.as_str() == format!("{origin}/")).then_some(origin)
}

async fn health(State(storage): State<Arc<Storage>>) -> Result<Response, ApiError> {
    storage.check().await?;
    Ok(Json(json!({ "healthy": true })).into_response())
}

async fn no_route(headers: HeaderMap) -> Response {
    if wants_page(&headers) {
        return links::no_page().await;
    }
    (StatusCode::NOT_FOUND, Json(HubRefusal::new(Reason::Invalid, "The hub has no such route."))).into_response()
}

async fn wrong_method() -> Response {
    let refusal = HubRefusal::new(Reason::Invalid, "This route does not take that HTTP method.");
    (StatusCode::METHOD_NOT_ALLOWED, Json(refusal)).into_response()
}

/// Whether the request comes from a browser that will show the answer.
fn wants_page(headers: &HeaderMap) -> bool {
    headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).is_some_and(|kinds| kinds.contains("text/html"))
}

/// In milliseconds since 1970.
pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, milliseconds)
}

/// The value that [`now`] will have after `wait`.
fn after(wait: Duration) -> u64 {
    now().saturating_add(milliseconds(wait))
}

fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
