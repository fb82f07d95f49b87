//! Connects a command to its back end: a worker in this process, or a remote server.

use std::sync::Arc;
use std::time::Duration;

use cairn_client::{Client, Http};
use cairn_engine::{Engine, Options, TrustMode};
use cairn_protocol::{ListSessions, Session, SessionId};
use cairn_publisher::Shares;
use cairn_server::{Listen, Listening, Worker};
use clap::Args;

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::signals::Stop;
use crate::{automatic_gc, detach, output};

/// Delays the check for a newer release, so that it does not slow the start and clients can subscribe to events first.
pub(crate) const UPGRADE_CHECK_DELAY: Duration = Duration::from_secs(2);

/// A worker in this process. End it with [`LocalWorker::shut_down`], or its child processes may outlive the program.
pub(crate) struct LocalWorker {
    pub(crate) worker: Worker,
    pub(crate) client: Client,
    gc_timer: tokio::task::JoinHandle<()>,
}

impl LocalWorker {
    pub(crate) fn start(context: &Context) -> Result<Self> {
        Self::start_with(context, context.options())
    }

    pub(crate) fn start_with(context: &Context, options: Options) -> Result<Self> {
        let worker = Worker::start(context.environment.clone(), options).map_err(Failure::cannot_start)?;
        let gc_timer = tokio::spawn(automatic_gc::keep_checking(worker.engine().clone()));
        Ok(Self { client: worker.client(), worker, gc_timer })
    }

    pub(crate) async fn listen(&self, options: Listen) -> Result<Listening> {
        let listening = self.worker.listen(options).await?;
        listening.warnings.iter().for_each(output::warn);
        Ok(listening)
    }

    /// Gives the terminal back, and shuts down when the running turns have ended or a signal asks for it.
    pub(crate) async fn detach(self) -> Result<()> {
        let finish = async {
            let mut stop = Stop::listen()?;
            detach::leave_terminal()?;
            self.finish_turns(&mut stop).await;
            Ok(())
        };
        let outcome = finish.await;
        self.shut_down().await;
        outcome
    }

    /// Waits for the turns that run here, which other processes may have started, and for their shares.
    pub(crate) async fn finish_turns(&self, stop: &mut Stop) {
        let finish = async {
            if self.worker.engine().turns_ended().await {
                self.worker.flush_shares().await.iter().for_each(output::warn);
            }
        };
        tokio::select! {
            () = finish => {}
            () = stop.requested() => {}
        }
    }

    pub(crate) async fn shut_down(self) {
        let engine = self.worker.engine().clone();
        self.gc_timer.abort();
        self.worker.shutdown().await;
        automatic_gc::start_if_due(&engine);
    }
}

/// Runs `work` with a temporary worker. For a short command that starts no turn.
pub(crate) async fn with_worker<T>(context: &Context, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
    let local = LocalWorker::start(context)?;
    let outcome = work(&local.client).await;
    local.worker.flush_shares().await.iter().chain(&local.worker.engine().damage_warnings()).for_each(output::warn);
    local.shut_down().await;
    outcome
}

/// Runs `work` on an engine directly, for work on the store itself or data too large to pass through the API.
pub(crate) async fn with_engine<T>(context: &Context, work: impl AsyncFnOnce(&Engine) -> Result<T>) -> Result<T> {
    with_shares(context, untrusting(), async |engine, _| work(engine).await).await
}

/// Options under which a project's own files can start nothing.
pub(crate) fn untrusting() -> Options {
    Options { trust: TrustMode::Never, ..Options::default() }
}

/// As [`with_engine`], with sharing. Pass `context.options()` to publish: the project's config can then choose the hub
/// that gets the session and the token, but only if the user has trusted the project.
pub(crate) async fn with_shares<T>(
    context: &Context,
    options: Options,
    work: impl AsyncFnOnce(&Engine, &Arc<Shares>) -> T,
) -> T {
    let engine = Engine::new(context.environment.clone(), options);
    let shares = Shares::attach(&engine);
    let outcome = work(&engine, &shares).await;
    engine.damage_warnings().iter().for_each(output::warn);
    engine.shutdown().await;
    outcome
}

/// The session with this id or unique prefix of an id, or else the latest one in the working directory.
pub(crate) async fn given_or_latest(engine: &Engine, name: Option<String>) -> Result<SessionId> {
    Ok(match name {
        Some(name) => engine.find_session(&name).await?,
        None => engine.latest_session(&*engine.instance(engine.environment().cwd())?).await?,
    })
}

/// The session that `--session` names or, with `--continue`, the latest one in the client's directory.
pub(crate) async fn earlier_session(client: &Client, name: Option<&str>, continue_: bool) -> Result<Option<Session>> {
    let latest = ListSessions { roots: Some(true), limit: Some(1), ..ListSessions::default() };
    Ok(match name {
        Some(name) => Some(client.session_named(name).await?),
        None if continue_ => client.sessions(&latest).await?.pop(),
        None => None,
    })
}

// The credentials for a remote server.
#[derive(Args)]
pub(crate) struct ServerLogin {
    /// The server's password [default: $CAIRN_SERVER_PASSWORD]
    // A random token may begin with a hyphen.
    #[arg(short, long, allow_hyphen_values = true)]
    password: Option<String>,
    /// The server's user [default: $CAIRN_SERVER_USERNAME, or opencode]
    #[arg(short, long)]
    username: Option<String>,
}

/// A client of the server at `address`. Without `directory` it works in the server's own.
pub(crate) fn attach(context: &Context, address: &str, login: &ServerLogin, directory: Option<&str>) -> Result<Client> {
    let environment = &context.environment;
    let mut http = Http::new(address).map_err(|error| Failure::usage(&error).maybe_hint(error.hint()))?;
    if let Some(password) = login.password.as_deref().or_else(|| environment.setting("SERVER_PASSWORD")) {
        // Both Cairn and opencode accept the user name `opencode`.
        let username = login.username.as_deref().or_else(|| environment.setting("SERVER_USERNAME"));
        http = http.with_basic_auth(username.unwrap_or("opencode"), password);
    }
    let client = Client::new(http);
    // A relative path that exists on this machine is resolved here, as in `--dir .`.
    Ok(match directory.map(|given| (given, environment.cwd().join(given).canonicalize())) {
        Some((given, Ok(real))) if !given.starts_with('/') => client.in_directory(real.to_string_lossy()),
        Some((given, _)) => client.in_directory(given),
        None => client,
    })
}
