//! Serves the browser client, and checks the token that replaces a password there.
//!
//! The token is never a cookie, since a browser sends cookies to every port of a host. The page keeps it in the storage
//! of its own origin, and sends it with each request.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use cairn_web::client::HOME;
use http::{Method, header};
use tower::ServiceExt;

use crate::extract::query_value;
use crate::failure::Failure;
use crate::tickets::Tickets;

/// The purpose of a sign-in ticket. Other tickets have a terminal's id as their purpose.
const PURPOSE: &str = "the browser client";

pub(super) struct Browser {
    pub(super) pages: Router,
    pub(super) token: Option<BrowserToken>,
}

impl Browser {
    pub(super) fn serves(request: &Request) -> bool {
        let path = request.uri().path();
        path == "/" || path.strip_prefix(HOME).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub(super) async fn answer(&self, request: Request) -> Response {
        self.pages.clone().oneshot(request).await.into_response()
    }
}

/// Where to open the browser client.
#[derive(Clone)]
pub struct Links {
    /// A link that is valid for as long as the server runs.
    pub lasting: String,
    /// A link that is valid for one visit within a minute. It is safe on a command line, which other users can read.
    pub once: String,
    /// As `lasting`, for other machines, if the server listens on all addresses.
    pub outside: Vec<String>,
}

/// Leaves the token out.
impl std::fmt::Debug for Links {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Links").finish_non_exhaustive()
    }
}

impl Links {
    pub(super) fn new(
        origin: &str,
        outside: &[SocketAddr],
        token: Option<&BrowserToken>,
        tickets: &Tickets,
    ) -> Result<Self, getrandom::Error> {
        let path = |secret: Option<&str>| secret.map_or("/".to_owned(), |secret| format!("/?token={secret}"));
        let ticket = token.map(|_| tickets.issue(PURPOSE)).transpose()?;
        let (lasting, once) = (path(token.map(|token| &*token.secret)), path(ticket.as_deref()));
        Ok(Self {
            outside: outside.iter().map(|address| format!("http://{address}{lasting}")).collect(),
            lasting: format!("{origin}{lasting}"),
            once: format!("{origin}{once}"),
        })
    }
}

pub(super) struct BrowserToken {
    pub(super) secret: String,
}

impl BrowserToken {
    pub(super) fn random() -> Result<Self, getrandom::Error> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)?;
        Ok(Self { secret: URL_SAFE_NO_PAD.encode(random) })
    }

    /// Responds with the token to a `POST /` that carries a link's token or ticket. `None` for other requests.
    pub(super) fn exchange(&self, request: &Request, tickets: &Tickets) -> Option<Response> {
        let is_sign_in = request.method() == Method::POST && request.uri().path() == "/";
        let given = query_value(request.uri(), "token").filter(|_| is_sign_in)?;
        let is_valid = self.is(&given) || tickets.redeem(&given, PURPOSE);
        is_valid.then(|| ([(header::CACHE_CONTROL, "no-store")], self.secret.clone()).into_response())
    }

    /// The response to a request without the token. It has no `WWW-Authenticate` header, since the browser would then
    /// ask for a password that the user does not have.
    pub(super) fn refusal(request: &Request) -> Response {
        if Browser::serves(request) {
            return cairn_web::client::sign_in_page();
        }
        let hint =
            "Send the token in the link that `cairn web` printed, as a bearer token or as basic auth's password.";
        Failure::unauthorized("The token is missing or wrong.", hint).into_response()
    }

    /// Compares digests, which takes constant time.
    pub(super) fn is(&self, given: &str) -> bool {
        blake3::hash(given.as_bytes()) == blake3::hash(self.secret.as_bytes())
    }
}
