//! `cairn race`

mod board;
mod follow;

use std::sync::atomic::{AtomicBool, Ordering};

use cairn_client::Client;
use cairn_protocol::{ModelRef, Race, RaceState, SessionId, StartRace};
use cairn_render::race::status;
use clap::{ArgGroup, Args};
use jiff::tz::TimeZone;

use self::follow::RaceFollower;
use super::limits::LimitFlags;
use super::run::parse_model;
use super::{Format, merge};
use crate::backend::{LocalWorker, earlier_session};
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Failure, Result};
use crate::signals::Stop;
use crate::table::{local_time, table};
use crate::{detach, output, trust};

const FOR_A_NEW_RACE: [&str; 11] = [
    "attempts",
    "models",
    "check",
    "judge",
    "no_judge",
    "merge",
    "agent",
    "session",
    "max_steps",
    "max_cost",
    "max_time",
];

#[derive(Args)]
#[command(group(ArgGroup::new("action").args(["prompt", "list", "show", "resume", "stop"]).required(true)))]
#[command(group(ArgGroup::new("earlier").args(["list", "show", "resume", "stop"]).conflicts_with_all(FOR_A_NEW_RACE)))]
pub(crate) struct RaceArgs {
    /// What to do
    prompt: Vec<String>,
    /// How many attempts to make [default: 3, or one for each model]
    #[arg(short = 'n', long, value_name = "N")]
    attempts: Option<usize>,
    /// A model, as provider/model. The attempts take the models in turn
    #[arg(short, long = "model", value_name = "MODEL", value_parser = parse_model)]
    models: Vec<ModelRef>,
    /// The command that an attempt must pass, such as "pytest -q"
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// The model that ranks the attempts which pass [default: that of the first attempt]
    #[arg(long, value_name = "MODEL", value_parser = parse_model)]
    judge: Option<ModelRef>,
    /// Rank them by the smaller diff
    #[arg(long, conflicts_with = "judge")]
    no_judge: bool,
    /// Merge the winner into the project
    #[arg(long)]
    merge: bool,
    /// The agent, such as build
    #[arg(long)]
    agent: Option<String>,
    /// Begin each attempt with this session's conversation
    #[arg(short, long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    limits: LimitFlags,
    /// Allow whatever would ask for permission. What is denied stays denied
    #[arg(long)]
    auto: bool,
    /// Print the race's id, and do the work in the background
    #[arg(long, conflicts_with_all = ["list", "show", "stop"])]
    pub(super) detach: bool,
    /// List this project's races
    #[arg(long)]
    list: bool,
    /// Print a race's board as it is now [default: the latest]
    #[arg(long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    show: Option<String>,
    /// Follow a race to its end, and go on with it if it was interrupted [default: the latest]
    #[arg(long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    resume: Option<String>,
    /// Stop a race's attempts, and rank those that have passed [default: the latest]
    #[arg(long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    stop: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl RaceArgs {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        let options = cairn_engine::Options { waits_for_mcp: true, ..context.options() };
        let (local, mut stop) = (LocalWorker::start_with(&context, options)?, Stop::listen()?);
        let has_begun = AtomicBool::new(self.prompt.is_empty());
        let stopped = || match has_begun.load(Ordering::Relaxed) {
            true => Failure::new("Stopped.").hint("`cairn race --resume` goes on with the race."),
            false => Failure::new("Stopped before the race began.").hint("Run the command again to start it."),
        };
        let outcome = tokio::select! {
            outcome = self.perform(&context, &local.client, &has_begun) => outcome,
            () = stop.requested() => Err(stopped().exit(Exit::Interrupted)),
        };
        local.shut_down().await;
        outcome
    }

    async fn perform(&self, context: &Context, client: &Client, has_begun: &AtomicBool) -> ExitResult {
        if self.list {
            return self.print_list(client).await.map(|()| Exit::Finished);
        }
        if let Some(name) = &self.show {
            return self.conclude(&client.race(&find(client, name).await?).await?);
        }
        if let Some(name) = &self.stop {
            return self.conclude(&client.stop_race(&find(client, name).await?).await?);
        }
        let events = client.global_events().await?;
        let (race, is_own) = match &self.resume {
            Some(name) => {
                let found = client.race(&find(client, name).await?).await?;
                trust::ask_or_refuse(context, &client.in_directory(found.directory.as_str()), false).await?;
                (client.resume_race(&found.id).await?, found.state == RaceState::Interrupted)
            }
            None => {
                trust::ask_or_refuse(context, client, false).await?;
                (client.start_race(&self.request(client).await?).await?, true)
            }
        };
        has_begun.store(true, Ordering::Relaxed);
        if self.detach {
            match self.format {
                Format::Json => output::print_json(&race)?,
                Format::Table => output::print(&format!("{}\n", race.id))?,
            }
            output::eprint("The race goes on in the background. `cairn race --resume` follows it.\n");
            detach::leave_terminal()?;
        }
        let follower = RaceFollower {
            client,
            allows_all: self.auto,
            refuses: is_own && !self.detach,
            board: board::LiveBoard::default(),
        };
        self.conclude(&follower.follow(race, events).await?)
    }

    async fn request(&self, client: &Client) -> Result<StartRace> {
        Ok(StartRace {
            prompt: self.prompt.join(" "),
            attempts: self.attempts,
            models: self.models.clone(),
            agent: self.agent.clone(),
            check: self.check.clone(),
            judge: self.judge.clone(),
            no_judge: self.no_judge,
            budget: self.limits.budget(),
            merge: self.merge,
            session_id: earlier_session(client, self.session.as_deref(), false).await?.map(|session| session.id),
        })
    }

    fn conclude(&self, race: &Race) -> ExitResult {
        match self.format {
            Format::Json => output::print_json(race)?,
            Format::Table => {
                output::print(&(board::with_sessions(race) + &race.merge.iter().map(merge::rows).collect::<String>()))?
            }
        }
        let winner = race.attempts.iter().find(|attempt| Some(&attempt.session_id) == race.winner.as_ref());
        match (race.state, winner) {
            (RaceState::Interrupted, _) if race.prompt.is_empty() => {
                Err(Failure::new("The race never began.").hint("`cairn race --resume` removes its unused worktrees."))
            }
            (RaceState::Interrupted, _) => {
                Err(Failure::new(status(race)).hint("`cairn race --resume` goes on with it."))
            }
            (RaceState::Finished, None) => {
                Err(Failure::new(status(race)).hint("`cairn -s ID` opens an attempt, to see why or to go on with it."))
            }
            _ => {
                output::eprint(&format!("{}\n", status(race)));
                match (&race.merge, &race.merge_error, winner) {
                    (Some(report), ..) => return merge::conclude(report),
                    (_, Some(error), _) => return Err(Failure::from_message(error)),
                    (.., Some(best)) => output::eprint(&format!(
                        "`cairn diff {0}` shows it, and `cairn merge {0}` takes it.\n",
                        best.session_id
                    )),
                    _ => {}
                }
                Ok(Exit::Finished)
            }
        }
    }

    async fn print_list(&self, client: &Client) -> Result<()> {
        let (races, zone) = (client.races().await?, TimeZone::system());
        if self.format == Format::Json {
            return output::print_json(&races);
        }
        let rows = races.into_iter().map(|race| {
            let state = if race.is_finished { "finished" } else { "not finished" };
            vec![race.id.to_string(), local_time(race.started, &zone), state.to_owned(), race.prompt]
        });
        output::print(&table(&["Race ID", "Started", "State", "Prompt"], 4, rows))
    }
}

/// An empty name stands for the project's latest race.
async fn find(client: &Client, name: &str) -> Result<SessionId> {
    if !name.is_empty() {
        return Ok(client.session_named(name).await?.id);
    }
    let none = || {
        Failure::new("This project has had no race yet.").hint("Start one with `cairn race --check COMMAND PROMPT`.")
    };
    Ok(client.races().await?.into_iter().next().ok_or_else(none)?.id)
}
