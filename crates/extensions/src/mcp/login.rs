//! Signing in to a server, from making the authorization URL to reconnecting with the token.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Query;
use cairn_protocol::{McpLogin, McpStatus};
use rmcp::transport::auth::{AuthError, AuthorizationManager, OAuthClientConfig};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use url::Url;

use super::endpoint::McpEndpoint;
use super::error::root_cause;
use super::oauth::{
    CallbackListener, LoginResult, LoginStore, PendingLogin, Redirect, failed, is_signed_in, manager, settings,
};
use super::server::{LISTING_WAIT, Server};
use super::{Mcp, McpError};

const USER_WAIT: Duration = Duration::from_secs(5 * 60);
/// The time limit for discovery and registration together.
const PREPARATION: Duration = Duration::from_secs(60);

impl Mcp {
    /// Returns the address that the user must open. If a sign-in is already waiting, it returns that one's address.
    pub async fn begin_login(&self, name: &str) -> Result<McpLogin, McpError> {
        let server = self.server(name)?;
        if !server.endpoint.uses_oauth() {
            return Err(McpError::NoOAuth { server: server.endpoint.name.clone() });
        }
        let mut slot = server.login.lock().await;
        if let Some(login) = slot.as_ref().filter(|login| !login.stop.is_cancelled()) {
            return Ok(login.shown.clone());
        }
        server.wait_for_start(LISTING_WAIT).await;
        let begun = timeout(PREPARATION, PendingLogin::begin(&server)).await;
        let login = begun.map_err(|_| no_page(&server, "its authorization server does not answer"))??;
        Ok(slot.insert(login).shown.clone())
    }

    /// Waits for the sign-in that was begun, and for the connection after it. `pasted` is the code, or the whole
    /// address that the browser was sent to, for a browser that cannot reach this machine.
    pub async fn finish_login(&self, name: &str, pasted: Option<&str>) -> LoginResult {
        let server = self.server(name)?;
        let mut login =
            server.login.lock().await.clone().ok_or_else(|| failed(&server.endpoint, "no sign-in was begun"))?;
        if let Some(pasted) = pasted.map(str::trim) {
            let answer = read_pasted(pasted, &login.shown.oauth_state);
            let answer =
                answer.ok_or_else(|| failed(&server.endpoint, "that address does not belong to this sign-in"))?;
            login.answers.try_send(answer).map_err(|_| failed(&server.endpoint, "the sign-in is already over"))?;
        }
        let outcome = login.outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(failed(&server.endpoint, "it was cancelled")))
    }

    /// Deletes the saved sign-in, and reconnects so that the server's session no longer uses it.
    pub async fn log_out(&self, name: &str) -> Result<(), McpError> {
        let server = self.server(name)?;
        if let Some(login) = server.login.lock().await.take() {
            login.stop.cancel();
        }
        let was_signed_in = is_signed_in(&server.endpoint);
        let removed = LoginStore::of(&server.endpoint).remove();
        removed.map_err(|error| McpError::Invalid(format!("cannot delete the sign-in for `{name}`: {error}")))?;
        if was_signed_in && server.status() != McpStatus::Disabled {
            server.reconnect().await;
        }
        Ok(())
    }
}

fn read_pasted(pasted: &str, state: &str) -> Option<Redirect> {
    if !pasted.starts_with("http://") && !pasted.starts_with("https://") {
        return Some(Redirect { state: state.to_owned(), code: Some(pasted.to_owned()), ..Redirect::default() });
    }
    let Query(answer) = Query::<Redirect>::try_from_uri(&pasted.parse().ok()?).ok()?;
    (answer.state == state).then_some(answer)
}

fn no_page(server: &Server, reason: &str) -> McpError {
    McpError::NoSignInPage { server: server.endpoint.name.clone(), reason: reason.to_owned() }
}

impl PendingLogin {
    async fn begin(server: &Arc<Server>) -> Result<Self, McpError> {
        let endpoint = &server.endpoint;
        let callback = CallbackListener::bind(&settings(endpoint)).await.map_err(|reason| failed(endpoint, reason))?;
        let (manager, url) = prepare(endpoint, &callback.redirect_uri).await.map_err(|error| match error {
            AuthError::RegistrationFailed(reason) => {
                server.registration_refused(reason.clone());
                McpError::NeedsRegistration { server: endpoint.name.clone(), reason }
            }
            error => no_page(server, &root_cause(&error)),
        })?;
        // The address is handed to the system's opener, which would start other programs for other schemes.
        let is_web = matches!(url.scheme(), "http" | "https");
        let state = url.query_pairs().find(|(name, _)| name == "state").filter(|_| is_web);
        let state = state.ok_or_else(|| no_page(server, "its sign-in page is not a web address"))?.1.into_owned();

        let (answers, received) = mpsc::channel(1);
        let (report, outcome) = watch::channel(None);
        let stop = server.stop.child_token();
        tokio::spawn(callback.serve(state.clone(), answers.clone(), stop.clone()));
        let completing = stop.clone().run_until_cancelled_owned(complete(server.clone(), manager, received));
        let when_done = stop.clone().drop_guard();
        tokio::spawn(async move {
            let outcome = completing.await;
            drop(when_done);
            report.send_replace(outcome);
        });
        Ok(Self { shown: McpLogin { authorization_url: url.into(), oauth_state: state }, answers, outcome, stop })
    }
}

/// Finds the authorization server, and registers with it unless the config names a client.
async fn prepare(endpoint: &McpEndpoint, redirect_uri: &str) -> Result<(AuthorizationManager, Url), AuthError> {
    let settings = settings(endpoint);
    let mut manager = manager(endpoint).await?;
    let challenge = endpoint.challenge.lock().clone();
    let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await?;
    manager.set_metadata(found.metadata);
    let scopes = match &settings.scope {
        Some(scope) => scope.split_whitespace().map(str::to_owned).collect(),
        None => manager.select_initial_scopes(&[]).await,
    };
    let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
    let issued_secret = match settings.client_id {
        Some(id) => {
            let mut client = OAuthClientConfig::new(id, redirect_uri);
            client.client_secret = settings.client_secret;
            manager.configure_client(client)?;
            None
        }
        None => manager.register_client("Cairn", redirect_uri, &scopes).await?.client_secret,
    };
    let url = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
    manager.set_credential_store(LoginStore::of(endpoint).with_secret(issued_secret));
    Ok((manager, url))
}

async fn complete(
    server: Arc<Server>,
    manager: AuthorizationManager,
    mut answers: mpsc::Receiver<Redirect>,
) -> LoginResult {
    let answer = timeout(USER_WAIT, answers.recv()).await.ok().flatten();
    let answer = answer.ok_or_else(|| failed(&server.endpoint, "nobody signed in within five minutes"))?;
    drop(answers);
    let Some(code) = answer.code else {
        let reason = answer.error_description.or(answer.error);
        return Err(failed(&server.endpoint, reason.as_deref().unwrap_or("no code came back")));
    };
    let exchanged = manager.exchange_code_for_token_with_issuer(&code, &answer.state, answer.iss.as_deref()).await;
    exchanged.map_err(|error| failed(&server.endpoint, root_cause(&error)))?;
    Ok(server.reconnect().await)
}
