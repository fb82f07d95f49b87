//! Shared by all of Cairn's HTTP clients: the user's proxy settings, and a limit on the size of a response.

use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::{Body, NoProxy, Proxy, Response};

use crate::Environment;

/// Names the variable but not its value, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not a valid proxy address")]
pub struct BadProxy(&'static str);

/// The proxies that the usual variables name, in either letter case. Loopback addresses are reached directly.
pub fn proxies(environment: &Environment) -> Result<Vec<Proxy>, BadProxy> {
    let var = |name: &str| environment.var(&name.to_ascii_lowercase()).or_else(|| environment.var(name));
    let listed = var("NO_PROXY").unwrap_or_default();
    if listed.trim() == "*" {
        return Ok(Vec::new());
    }
    let direct = NoProxy::from_string(&format!("localhost,127.0.0.0/8,0.0.0.0,::1,{listed}"));
    let proxies = [
        ("HTTPS_PROXY", var("HTTPS_PROXY").map(Proxy::https)),
        ("HTTP_PROXY", var("HTTP_PROXY").map(Proxy::http)),
        ("ALL_PROXY", var("ALL_PROXY").map(Proxy::all)),
    ];
    let set = proxies.into_iter().filter_map(|(name, proxy)| Some(proxy?.map_err(|_| BadProxy(name))));
    set.map(|proxy| Ok(proxy?.no_proxy(direct.clone()))).collect()
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the answer is larger than {}", crate::size::describe(*.0 as u64))]
    TooLarge(usize),
    #[error(transparent)]
    Interrupted(Box<dyn std::error::Error + Send + Sync>),
}

/// The whole body of a response, if it has at most `limit` bytes.
pub async fn read_body(response: Response, limit: usize) -> Result<Vec<u8>, BodyError> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(BodyError::TooLarge(limit));
    }
    match Limited::new(Body::from(response), limit).collect().await {
        Ok(body) => Ok(body.to_bytes().into()),
        Err(error) if error.is::<LengthLimitError>() => Err(BodyError::TooLarge(limit)),
        Err(error) => Err(BodyError::Interrupted(error)),
    }
}
