//! `cairn` without a subcommand: the terminal interface, with a worker in the same process.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use cairn_client::Client;
use cairn_config::{LoadedTui, Trust};
use cairn_protocol::{ForkSession, ModelRef, Session, nearest};
use cairn_tui::{ColorDepth, Host, Options, Outcome, Start};
use cairn_workspace::Environment;
use clap::{ArgGroup, Args, CommandFactory};

use super::run::parse_model;
use super::worktree::WorktreeFlag;
use crate::backend::{LocalWorker, UPGRADE_CHECK_DELAY};
use crate::context::Context;
use crate::desktop::{browser, desktop};
use crate::failure::{Exit, ExitResult, Failure, Result};
use crate::network::Network;
use crate::{Cli, output, text};

#[derive(Args)]
pub(crate) struct Tui {
    /// The folder to work in [default: the working directory]
    project: Option<PathBuf>,
    #[command(flatten)]
    start_flags: StartFlags,
    #[command(flatten)]
    worktree: WorktreeFlag,
    #[command(flatten, next_help_heading = "Also serve the HTTP API")]
    network: Network,
}

// The flags that `cairn attach` has too.
#[derive(Args, Default, PartialEq)]
#[command(group(ArgGroup::new("earlier").args(["continue_", "session"]).multiple(true)))]
pub(super) struct StartFlags {
    /// Open this folder's latest session
    #[arg(short, long = "continue")]
    continue_: bool,
    /// Open this session
    #[arg(short, long, value_name = "ID")]
    session: Option<String>,
    /// Open a copy of that session
    #[arg(long, requires = "earlier")]
    fork: bool,
    /// Send this prompt at once
    #[arg(long)]
    prompt: Option<String>,
    /// The model, as provider/model
    #[arg(short, long, value_parser = parse_model)]
    model: Option<ModelRef>,
    /// The agent, such as build or plan
    #[arg(long)]
    agent: Option<String>,
    /// Allow whatever would ask for permission. What is denied stays denied
    #[arg(long)]
    auto: bool,
}

impl Tui {
    /// Whether the user gave any of these flags, which mean nothing before a subcommand.
    pub(crate) fn is_used(&self) -> bool {
        self.project.is_some()
            || self.worktree != WorktreeFlag::default()
            || self.start_flags != StartFlags::default()
            || self.network != Network::default()
    }

    pub(crate) async fn run(self, mut context: Context) -> ExitResult {
        if let Some(project) = &self.project {
            context = context.enter(project).map_err(|failure| suggest_subcommand(failure, project))?;
        }
        require_terminal()?;
        let context = self.worktree.enter(context, false).await?;
        let settings = settings(&context)?;
        let local = LocalWorker::start(&context)?;
        let work = async {
            // Only flags open a port here: a project's config is not trusted yet.
            if self.network != Network::default() {
                local.listen(self.network.over(Default::default())).await?;
            }
            local.worker.resume_shares();
            local.worker.check_upgrade(UPGRADE_CHECK_DELAY);
            let client = local.client.in_directory(context.environment.cwd().to_string_lossy());
            let welcome = crate::history::take_offer(&context.environment);
            self.start_flags.run_interface(&context, client, settings, None, welcome.as_deref()).await
        };
        let outcome = work.await;
        match outcome {
            Ok(Outcome::Detach) => local.detach().await?,
            _ => local.shut_down().await,
        }
        outcome.map(exit)
    }
}

impl StartFlags {
    /// Runs the interface on the remote server at `address`.
    pub(super) async fn show(
        self,
        context: &Context,
        client: Client,
        settings: LoadedTui,
        address: Option<&str>,
        welcome: Option<&str>,
    ) -> ExitResult {
        self.run_interface(context, client, settings, address, welcome).await.map(exit)
    }

    /// `address` is that of the remote server, if there is one.
    async fn run_interface(
        self,
        context: &Context,
        mut client: Client,
        settings: LoadedTui,
        address: Option<&str>,
        welcome: Option<&str>,
    ) -> Result<Outcome> {
        let environment = &context.environment;
        let session = self.session(&client).await?;
        if let Some(session) = &session {
            client = client.in_directory(session.directory.as_str());
        }
        let Self { prompt, model, agent, auto: auto_approve, .. } = self;
        let prompt = prompt.filter(|prompt| !prompt.trim().is_empty());
        let welcome = welcome.map(str::to_owned);
        let worker_pid = address.is_none().then(std::process::id);
        let start = Start { session, prompt, model, agent, auto_approve, welcome, worker_pid };
        let ending = cairn_tui::run(client, Options { start, settings, host: host(environment) }).await?;
        if let Some(session) = ending.session {
            let program = address.map_or("cairn".to_owned(), |it| format!("cairn attach {}", without_login(it)));
            let id = session.parent_id.as_ref().unwrap_or(&session.id);
            let verb = if ending.outcome == Outcome::Detach { "Join" } else { "Resume" };
            output::eprint(&format!("{}\n{verb} it with: {program} -s {id}\n", text::one_line(&session.title, 100)));
        }
        if ending.outcome == Outcome::Detach {
            output::eprint("The agent goes on working. See how far it is with: cairn ps\n");
        }
        Ok(ending.outcome)
    }

    async fn session(&self, client: &Client) -> Result<Option<Session>> {
        match crate::backend::earlier_session(client, self.session.as_deref(), self.continue_).await? {
            Some(session) if self.fork => Ok(Some(client.fork(&session.id, &ForkSession::default()).await?.session)),
            None if self.fork => {
                Err(Failure::new("There is no session here to fork.").hint("Leave out --fork to start one."))
            }
            earlier => Ok(earlier),
        }
    }
}

fn exit(outcome: Outcome) -> Exit {
    if outcome == Outcome::Signal { Exit::Interrupted } else { Exit::Finished }
}

/// Loads the interface's own settings. The worker reports errors in the rest of the config.
pub(super) fn settings(context: &Context) -> Result<LoadedTui> {
    let load = |trust| cairn_config::load_tui(&context.environment, &context.place(), trust);
    let guarded = load(Trust::Untrusted)?;
    // Each setting that needs trust causes a warning. If there is none, skip reading the trust from the database.
    if guarded.warnings.is_empty() || !context.config().is_ok_and(|loaded| loaded.is_trusted()) {
        return Ok(guarded);
    }
    Ok(load(Trust::Trusted)?)
}

pub(super) fn require_terminal() -> Result<()> {
    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        return Ok(());
    }
    Err(Failure::usage("The interface needs a terminal for its input and its output.")
        .hint("In a script or a pipe, use `cairn run`. `cairn --help` lists the commands."))
}

/// Adds a hint for a folder that does not exist, since its name may be a mistyped subcommand or a prompt.
fn suggest_subcommand(failure: Failure, project: &Path) -> Failure {
    let (cli, written) = (Cli::command(), project.to_string_lossy());
    if let Some(failure) = crate::missing::command(&written) {
        return failure;
    }
    match nearest(&written, cli.get_subcommands().map(clap::Command::get_name)) {
        Some(name) => failure.hint(format!("Did you mean `cairn {name}`?")),
        None if written.contains(' ') => {
            failure.hint("Name a folder that exists. For a prompt, use `cairn run TEXT` or `cairn --prompt TEXT`.")
        }
        None => failure,
    }
}

fn without_login(address: &str) -> String {
    let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
    format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or(rest))
}

fn host(environment: &Environment) -> Host {
    let has = |name| environment.var(name).is_some();
    let colors = match (environment.var("COLORTERM"), environment.var("TERM")) {
        _ if has("NO_COLOR") => ColorDepth::None,
        (Some("truecolor" | "24bit"), _) => ColorDepth::True,
        // SSH passes on TERM, and not COLORTERM.
        (_, Some("xterm-kitty" | "xterm-ghostty" | "alacritty" | "wezterm" | "foot")) => ColorDepth::True,
        _ if has("WT_SESSION") => ColorDepth::True,
        _ => ColorDepth::Indexed,
    };
    Host {
        directory: environment.cwd().to_owned(),
        state: environment.dirs().state,
        editor: environment.var("VISUAL").or_else(|| environment.var("EDITOR")).unwrap_or("vi").to_owned(),
        colors,
        in_tmux: has("TMUX"),
        desktop: desktop(environment),
        browser: browser(environment),
    }
}
