//! A bounded GET that stays on the host that was permitted.

use std::error::Error;

use cairn_protocol::PermissionAction::Deny;
use cairn_workspace::Environment;
use mime::Mime;
use reqwest::{Client, NoProxy, Proxy, Response, header, redirect};
use url::Url;

use crate::{Context, ToolFailure};

const LARGEST_BODY: usize = 5 << 20;
const MOST_REDIRECTS: usize = 10;

pub(crate) enum Fetched {
    Body {
        mime: Option<Mime>,
        content: Vec<u8>,
    },
    /// A redirect that would need a permission of its own.
    Moved(Url),
}

pub(crate) async fn get(mut url: Url, accept: &str, context: &Context) -> Result<Fetched, ToolFailure> {
    for _ in 0..=MOST_REDIRECTS {
        let is_secure = url.scheme() == "https";
        let client = context.blocking(move |context| client(is_secure, &context.environment)).await?;
        let response = client.get(url.clone()).header(header::ACCEPT, accept).send().await.map_err(failed)?;
        let status = response.status();
        let location = header_text(&response, header::LOCATION).filter(|_| status.is_redirection());
        let Some(next) = location.and_then(|location| url.join(location).ok()) else {
            if !status.is_success() {
                return Err(ToolFailure::new(format!("The server answered {status}.")));
            }
            return body(response).await;
        };
        if !is_same_site(&url, &next) || context.policy.decide("webfetch", next.as_str()) == Deny {
            return Ok(Fetched::Moved(next));
        }
        url = next;
    }
    Err(ToolFailure::new(format!("The server redirected more than {MOST_REDIRECTS} times.")))
}

fn is_same_site(from: &Url, to: &Url) -> bool {
    let is_upgrade = to.scheme() == "https" && from.host() == to.host() && from.port().or(to.port()).is_none();
    from.origin() == to.origin() || is_upgrade
}

fn header_text(response: &Response, name: header::HeaderName) -> Option<&str> {
    str::from_utf8(response.headers().get(name)?.as_bytes()).ok()
}

async fn body(mut response: Response) -> Result<Fetched, ToolFailure> {
    let too_large = || ToolFailure::new("The response is larger than 5 MB.").with_hint("Download it with a command.");
    if response.content_length().is_some_and(|length| length > LARGEST_BODY as u64) {
        return Err(too_large());
    }
    let mime = header_text(&response, header::CONTENT_TYPE).and_then(|text| text.parse().ok());
    let mut content = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        if content.len() + chunk.len() > LARGEST_BODY {
            return Err(too_large());
        }
        content.extend(&chunk);
    }
    Ok(Fetched::Body { mime, content })
}

/// Blocks, since a secure client reads the system's roots.
fn client(is_secure: bool, environment: &Environment) -> Result<Client, ToolFailure> {
    #[allow(deprecated, reason = "it lacks only post-quantum key exchange, and the alternative needs a large C build")]
    let _already_installed = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("Mozilla/5.0 (compatible; cairn/", env!("CARGO_PKG_VERSION"), ")"))
        .redirect(redirect::Policy::none())
        .no_proxy();
    match proxy(is_secure, environment)? {
        Some(proxy) => builder = builder.proxy(proxy),
        None if !is_secure => builder = builder.tls_certs_only([]),
        None => {}
    }
    builder.build().map_err(failed)
}

fn proxy(is_secure: bool, environment: &Environment) -> Result<Option<Proxy>, ToolFailure> {
    let var = |name: &str| environment.var(&name.to_ascii_lowercase()).or_else(|| environment.var(name));
    let direct = var("NO_PROXY").unwrap_or_default();
    let names = [if is_secure { "HTTPS_PROXY" } else { "HTTP_PROXY" }, "ALL_PROXY"];
    let set = names.into_iter().find_map(|name| Some((name, var(name)?)));
    let Some((name, address)) = set.filter(|_| direct.trim() != "*") else { return Ok(None) };
    // The address is not quoted, since it may hold a password.
    let proxy = Proxy::all(address).map_err(|_| ToolFailure::new(format!("{name} is not a valid proxy address.")))?;
    Ok(Some(proxy.no_proxy(NoProxy::from_string(&format!("localhost,127.0.0.0/8,::1,{direct}")))))
}

/// The innermost cause is the one that says what happened.
fn failed(error: reqwest::Error) -> ToolFailure {
    let error: &dyn Error = &error.without_url();
    let cause = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    ToolFailure::new(format!("The request failed: {cause}."))
}
