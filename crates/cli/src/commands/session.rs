//! `cairn session`

use cairn_client::Client;
use cairn_protocol::{ListSessions, ResolveNames};
use cairn_render::session::Activity;
use clap::Subcommand;
use jiff::tz::TimeZone;
use serde_json::json;

use super::Format;
use super::ps::Work;
use crate::backend::with_worker;
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Result};
use crate::output;
use crate::table::{local_time, table};

const USUAL_ROWS: u32 = 100;

#[derive(Subcommand)]
pub(crate) enum SessionCommand {
    /// List this project's sessions, the latest first
    #[command(visible_alias = "ls")]
    List {
        /// List only so many [default: 100 in a table, all in JSON]
        #[arg(short = 'n', long, value_name = "N")]
        max_count: Option<u32>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Copy a session up to a turn or a step, with its files if you wish
    Fork(super::fork::ForkArgs),
    /// List the turns that an undo and a new prompt have replaced, and return to them
    #[command(visible_alias = "branches")]
    Branch(super::branch::BranchArgs),
    /// Delete a session, with those of its subagents and its share
    Delete { id: String },
    #[command(flatten)]
    Find(super::find::FindCommand),
    #[command(flatten)]
    Maintenance(super::maintenance::MaintenanceCommand),
    #[command(flatten)]
    Changes(super::undo::ChangesCommand),
    /// List the copies of what undo and redo replaced
    Saved(super::undo::SavedArgs),
    #[command(flatten)]
    Sharing(super::share::ShareCommand),
}

impl SessionCommand {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        match self {
            Self::List { max_count, format } => {
                with_worker(&context, async |client| list(&context, client, max_count, format).await).await?
            }
            Self::Fork(command) => with_worker(&context, async |client| command.run(client).await).await?,
            Self::Branch(command) => return with_worker(&context, async |client| command.run(client).await).await,
            Self::Delete { id } => with_worker(&context, async |client| delete(&context, client, id).await).await?,
            Self::Find(command) => with_worker(&context, async |client| command.run(client).await).await?,
            Self::Sharing(command) => command.run(&context).await?,
            Self::Maintenance(command) => command.run(&context).await?,
            Self::Changes(command) => return command.run(context).await,
            Self::Saved(command) => with_worker(&context, async |client| command.run(client).await).await?,
        }
        Ok(Exit::Finished)
    }
}

async fn delete(context: &Context, client: &Client, name: String) -> Result<()> {
    let id = client.resolve_names(&ResolveNames { session: Some(name), message: None }).await?.session_id;
    client.delete_session(&id).await?;
    output::eprint(&format!("Deleted session {id}.\n"));
    let state = context.environment.dirs().state;
    if let Err(error) = cairn_tui::delete_comments(&state, &id) {
        output::warn(format!("Its unsent comments stay in {}: {error}.", state.display()));
    }
    Ok(())
}

async fn list(context: &Context, client: &Client, limit: Option<u32>, format: Format) -> Result<()> {
    // Outside git all folders share one project, whose sessions have nothing to do with each other.
    let scope = client.project().await?.vcs.map(|_| cairn_protocol::ListScope::Project);
    let is_capped = limit.is_none() && format == Format::Table;
    let limit = limit.unwrap_or(if is_capped { USUAL_ROWS + 1 } else { u32::MAX });
    let filter = ListSessions { scope, roots: Some(true), limit: Some(limit), ..ListSessions::default() };
    let mut sessions = client.sessions(&filter).await?;
    let work = Work::fetch(client).await?;
    if is_capped && sessions.len() > USUAL_ROWS as usize {
        sessions.pop();
        output::eprint(&format!("These are the {USUAL_ROWS} latest. `-n N` lists more.\n"));
    }
    if format == Format::Json {
        let rows = sessions.iter().map(|session| {
            json!({
                "id": session.id,
                "title": session.title,
                "updated": session.time.updated,
                "created": session.time.created,
                "projectId": session.project_id,
                "directory": session.directory,
                "status": work.activity(session).word(),
            })
        });
        return output::print_json(&rows.collect::<Vec<_>>());
    }
    if sessions.is_empty() {
        output::eprint("There are no sessions here yet.\n");
        crate::history::advice(&context.environment).for_each(|advice| output::eprint(&format!("{advice}\n")));
        return Ok(());
    }
    let zone = TimeZone::system();
    let rows = sessions.into_iter().map(|session| {
        let activity = work.activity(&session);
        let mark = if activity == Activity::Done { String::new() } else { format!(" ({})", activity.word()) };
        vec![session.id.to_string(), session.title, local_time(session.time.updated, &zone) + &mark]
    });
    output::print(&table(&["Session ID", "Title", "Updated"], 3, rows))
}
