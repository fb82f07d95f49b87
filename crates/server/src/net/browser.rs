//! The browser client, and the token that stands in for a password there.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use cairn_web::client::HOME;
use http::{Method, StatusCode, header};
use tower::ServiceExt;

use crate::extract::query_value;
use crate::tickets::Tickets;

/// What a ticket is issued for, in place of a terminal's id.
const PURPOSE: &str = "the browser client";

pub(super) struct Browser {
    pub(super) pages: Router,
    pub(super) token: Option<Token>,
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
    /// Good for as long as the server runs.
    pub lasting: String,
    /// Good for one visit within a minute, and so fit for a command line, which other users can read.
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
        token: Option<&Token>,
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

pub(super) struct Token {
    pub(super) secret: String,
    /// A browser keeps one set of cookies for all ports of a host, so the port is in the cookie's name.
    pub(super) port: u16,
}

impl Token {
    pub(super) fn random() -> Result<Self, getrandom::Error> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)?;
        Ok(Self { secret: URL_SAFE_NO_PAD.encode(random), port: 0 })
    }

    /// Answers a visit to a link with the cookie, and takes the token out of the address bar.
    pub(super) fn exchange(&self, request: &Request, tickets: &Tickets) -> Option<Response> {
        let is_link = request.method() == Method::GET && request.uri().path() == "/";
        let given = query_value(request.uri(), "token").filter(|_| is_link)?;
        let cookie = format!("{}={}; Path=/; HttpOnly; SameSite=Lax", self.cookie_name(), self.secret);
        let headers = [(header::SET_COOKIE, cookie), (header::CACHE_CONTROL, "no-store".to_owned())];
        (self.is(&given) || tickets.redeem(&given, PURPOSE)).then(|| (headers, Redirect::to(HOME)).into_response())
    }

    pub(super) fn is_in_cookie(&self, request: &Request) -> bool {
        let name = self.cookie_name();
        let lines =
            request.headers().get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let is_ours = |cookie: &str| cookie.trim().split_once('=').is_some_and(|it| it.0 == name && self.is(it.1));
        lines.into_iter().any(|line| line.split(';').any(is_ours))
    }

    /// With no challenge, which would make the browser ask for a password that nobody was given.
    pub(super) fn refusal() -> Response {
        let text = "Open the link that `cairn web` printed. It holds a token, which is new at each start.";
        cairn_web::notice(StatusCode::UNAUTHORIZED, "This browser is not signed in", text)
    }

    fn cookie_name(&self) -> String {
        format!("cairn-{}", self.port)
    }

    /// Digests compare in constant time.
    fn is(&self, given: &str) -> bool {
        blake3::hash(given.as_bytes()) == blake3::hash(self.secret.as_bytes())
    }
}
