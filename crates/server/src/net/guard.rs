//! Checks the host, origin and credentials of each request from a socket, and adds CORS headers to its response.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use cairn_workspace::peer::Peer;
use http::header::{self, AsHeaderName};
use http::{HeaderValue, Method, StatusCode};

use super::access::Access;
use super::browser::{Browser, BrowserToken};
use crate::app::App;
use crate::extract::query_value;
use crate::failure::{Failure, Result};
use crate::service::Service;

pub(super) async fn answer(service: Service, access: &Access, request: Request) -> Response {
    let is_preflight = request.method() == Method::OPTIONS;
    let mut checked = check_source(access, &request);
    if checked.is_ok() && access.is_for_own_user_only() && !crate::shares::is_for_a_page(&request) {
        checked = check_user(request.extensions().get().cloned()).await;
    }
    let origin = request.headers().get(header::ORIGIN).filter(|_| checked.is_ok()).cloned();
    let token = access.browser.as_ref().and_then(|browser| browser.token.as_ref());
    let mut response = match checked {
        // A refused preflight gets no allowed origin below, so the browser does not send the real request.
        _ if is_preflight => preflight(&request),
        Err(failure) => failure.into_response(),
        Ok(()) if let Some(secret) = token.and_then(|token| token.exchange(&request, &service.app.tickets)) => secret,
        Ok(()) if !is_authorized(&service.app, access, &request) => {
            let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"Secure Area\"")];
            if token.is_some() {
                BrowserToken::refusal(&request)
            } else {
                let hint = "Send the server's CAIRN_SERVER_PASSWORD with basic auth.";
                (challenge, Failure::unauthorized("The password is missing or wrong.", hint)).into_response()
            }
        }
        Ok(()) if let Some(browser) = access.browser.as_ref().filter(|_| Browser::serves(&request)) => {
            browser.answer(request).await
        }
        Ok(()) => service.answer(request).await,
    };
    let headers = response.headers_mut();
    headers.append(header::VARY, HeaderValue::from_static("Origin"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Link, X-Next-Cursor"));
    }
    response
}

fn text(request: &Request, name: impl AsHeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

fn check_source(access: &Access, request: &Request) -> Result<()> {
    let host = text(request, header::HOST).unwrap_or_default();
    if !access.admits_host(host) {
        let hint = "Call the server by its address, or start it with --cors and the origin of your proxy.";
        return Err(Failure::forbidden("The request's Host is not a name of this server.", Some(hint)));
    }
    let is_admitted = match text(request, header::ORIGIN) {
        Some(origin) => {
            access.admits_origin(origin, host)
                || access.admits_with_password(origin) && !may_use_saved_password(request)
        }
        None => !is_embedded_elsewhere(request),
    };
    if !is_admitted {
        let hint = "If the page is yours, start the server with --cors and its origin.";
        return Err(Failure::forbidden("The request comes from a page of another origin.", Some(hint)));
    }
    Ok(())
}

/// Whether another site's page caused a request that has no `Origin`, as for an image, a frame or a link. A link is
/// allowed, unless it names a directory, whose config could start programs.
fn is_embedded_elsewhere(request: &Request) -> bool {
    // A page on another port of the same host counts as the same site.
    matches!(text(request, "sec-fetch-site"), Some("cross-site" | "same-site")) && !is_plain_link(request)
}

fn is_plain_link(request: &Request) -> bool {
    text(request, "sec-fetch-dest") == Some("document")
        && ["directory", "location[directory]"].iter().all(|name| query_value(request.uri(), name).is_none())
}

/// A browser adds a password that it has saved to a form's `POST` and to a WebSocket, whichever page sends them. Any other
/// request that changes something needs a preflight, whose answer does not allow saved passwords.
fn may_use_saved_password(request: &Request) -> bool {
    let is_json = text(request, header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("application/json"));
    let is_upgrade = request.headers().contains_key(header::UPGRADE);
    request.method() == Method::POST && !is_json || is_upgrade && query_value(request.uri(), "ticket").is_none()
}

async fn check_user(peer: Option<Arc<Peer>>) -> Result<()> {
    let is_own_user = match peer {
        Some(peer) => peer.is_own_user().await,
        None => Ok(false),
    };
    let cause = match is_own_user {
        Ok(true) => return Ok(()),
        Ok(false) => "The server has no password, so it answers only the user who started it.".to_owned(),
        Err(error) => format!("The server has no password, and cannot tell which user is calling: {error}."),
    };
    Err(Failure::forbidden(&cause, Some("Start the server with CAIRN_SERVER_PASSWORD, and give that password.")))
}

fn is_authorized(app: &App, access: &Access, request: &Request) -> bool {
    if crate::shares::is_for_a_page(request) {
        return true;
    }
    let terminal = request.uri().path().strip_prefix("/pty/").and_then(|rest| rest.strip_suffix("/connect"));
    if let Some((terminal, ticket)) = terminal.zip(query_value(request.uri(), "ticket")) {
        return app.tickets.redeem(&ticket, terminal);
    }
    let Some(login) = &access.login else { return true };
    let in_header = text(request, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    if let Some((token, ("Bearer", given))) = access.browser.as_ref().and_then(|it| it.token.as_ref()).zip(in_header) {
        return token.is(given);
    }
    in_header.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("basic") && login.accepts(token.trim()))
        || query_value(request.uri(), "auth_token").is_some_and(|token| login.accepts(&token))
}

fn preflight(request: &Request) -> Response {
    let fixed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, HEAD, POST, PUT, PATCH, DELETE"),
        (header::ACCESS_CONTROL_MAX_AGE, "86400"),
        (header::VARY, "Access-Control-Request-Headers"),
    ];
    let mut response = (StatusCode::NO_CONTENT, fixed).into_response();
    if let Some(asked) = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    response
}
