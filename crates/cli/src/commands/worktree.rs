//! `cairn worktree`, and the flag `--worktree`.

use std::path::Path;

use cairn_client::Client;
use cairn_engine::Engine;
use cairn_protocol::{ChosenWorktree, CreateWorktree};
use cairn_render::figures::counted;
use clap::{Args, Subcommand};

use super::Format;
use crate::backend::{with_engine, with_worker};
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Result};
use crate::output;
use crate::table::table;

#[derive(Subcommand)]
pub(crate) enum WorktreeCommand {
    /// List this project's worktrees, and how many of their files are not merged
    #[command(visible_alias = "ls")]
    List {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Delete worktrees whose changes have been merged
    #[command(visible_alias = "rm")]
    Remove {
        /// Their names or folders
        #[arg(required = true)]
        names: Vec<String>,
        /// Delete them even with changes that are not merged. Those are lost
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args, Default, PartialEq)]
pub(super) struct WorktreeFlag {
    /// Work in a new copy of the project. `cairn merge` brings the changes back
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    #[arg(conflicts_with = "earlier")]
    worktree: Option<String>,
}

impl WorktreeFlag {
    /// Makes the worktree, if one is asked for, and returns the context for working in it. With `needs_trust`, the
    /// project's trust is settled first, so that a refusal leaves no worktree behind.
    pub(super) async fn enter(&self, context: Context, needs_trust: bool) -> Result<Context> {
        let Some(name) = self.worktree.clone() else { return Ok(context) };
        let request = CreateWorktree { name: Some(name), start_command: None };
        let create = async |client: &Client| {
            if needs_trust {
                crate::trust::ask_or_refuse(&context, client, false).await?;
            }
            Ok(client.create_worktree(&request).await?)
        };
        let made = with_worker(&context, create).await?;
        output::eprint(&format!(
            "Working in {}. `cairn merge {}` brings the changes here.\n",
            made.directory, made.name
        ));
        context.enter(Path::new(&made.directory))
    }

    /// Removes the worktree that [`enter`](Self::enter) made for `context`, if it has no session and no changes.
    pub(super) async fn remove_if_unused(&self, context: &Context, engine: &Engine) {
        if self.worktree.is_none() {
            return;
        }
        match engine.remove_unused_worktree(context.environment.cwd()).await {
            Ok(true) => output::eprint("Removed that worktree again, since nothing was done in it.\n"),
            Ok(false) => {}
            Err(error) => output::warn(format!("The unused worktree remains. {error}")),
        }
    }
}

impl WorktreeCommand {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        match self {
            Self::List { format } => with_worker(&context, async |client| list(client, format).await).await?,
            Self::Remove { names, force } => {
                for name in names {
                    remove(&context, name, force).await?;
                }
            }
        }
        Ok(Exit::Finished)
    }
}

async fn list(client: &Client, format: Format) -> Result<()> {
    let worktrees = client.worktrees().await?;
    if format == Format::Json {
        return output::print_json(&worktrees);
    }
    if worktrees.is_empty() {
        output::eprint("This project has no worktrees. `cairn --worktree` makes one.\n");
        return Ok(());
    }
    let rows = worktrees.into_iter().map(|it| {
        let unmerged = it.unmerged.map_or_else(|| "not known".to_owned(), |files| counted(files.len(), "file"));
        let session = it.session_id.map(|id| id.to_string()).unwrap_or_default();
        vec![it.worktree.name, unmerged, session, it.title.unwrap_or_default(), it.worktree.directory]
    });
    output::print(&table(&["Name", "Unmerged", "Session ID", "Title", "Folder"], 5, rows))
}

async fn remove(context: &Context, name: String, force: bool) -> Result<()> {
    let (chosen, directory) = (ChosenWorktree { directory: name.clone(), force }, context.environment.cwd());
    let branch =
        with_engine(context, async |engine| Ok(engine.remove_worktree(&*engine.instance(directory)?, chosen).await?));
    let kept = branch.await?.map(|branch| format!(" Its commits are still on the branch {branch}."));
    output::eprint(&format!("Removed the worktree {name}.{}\n", kept.unwrap_or_default()));
    Ok(())
}
