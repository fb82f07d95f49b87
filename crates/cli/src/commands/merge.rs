//! `cairn merge`

use cairn_client::Client;
use cairn_protocol::{CreateSession, MergeReport, MergeSession, SessionId};
use cairn_render::race::{merge_rows, merge_summary};
use clap::Args;

use super::Format;
use crate::backend::with_worker;
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Failure, Result};
use crate::output;

#[derive(Args)]
pub(crate) struct MergeArgs {
    /// The worktree's name, or a session that works in it
    id: String,
    /// Only show what would be changed, and any conflicts
    #[arg(long)]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl MergeArgs {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        let request = MergeSession { dry_run: self.dry_run, previewed: None };
        let merge = async |client: &Client| Ok(client.merge(&self.session(client).await?, &request).await?);
        let report = with_worker(&context, merge).await?;
        match self.format {
            Format::Json => output::print_json(&report)?,
            Format::Table => output::print(&rows(&report))?,
        }
        conclude(&report)
    }

    async fn session(&self, client: &Client) -> Result<SessionId> {
        let worktrees = if self.id.starts_with("ses_") { Vec::new() } else { client.worktrees().await? };
        let Some(named) = worktrees.into_iter().find(|it| it.worktree.name == self.id) else {
            return Ok(client.session_named(&self.id).await?.id);
        };
        // Work that was done by hand has no session yet.
        let (there, title) = (client.in_directory(named.worktree.directory), Some(named.worktree.name));
        Ok(match named.session_id {
            Some(id) => id,
            None => there.create_session(&CreateSession { title, ..CreateSession::default() }).await?.id,
        })
    }
}

pub(super) fn rows(report: &MergeReport) -> String {
    merge_rows(report).into_iter().map(|(word, text)| format!("{word:<12}{text}\n")).collect()
}

/// Says what to do next. It fails if the merge had conflicts.
pub(super) fn conclude(report: &MergeReport) -> ExitResult {
    if !report.conflicts.is_empty() {
        let hint = "Edit those places in the project or in the worktree until they agree, and merge again.";
        return Err(Failure::new(merge_summary(report)).hint(hint));
    }
    let next =
        report.session.as_ref().map(|_| " `cairn undo` takes that back, and `cairn --continue` goes on from it.");
    output::eprint(&format!("{}{}\n", merge_summary(report), next.unwrap_or_default()));
    Ok(Exit::Finished)
}
