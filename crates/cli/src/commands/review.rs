//! `cairn review`

use std::path::Path;

use cairn_client::Client;
use cairn_protocol::{LineComment, ResolveNames, Review, ReviewComments, ReviewDecision};
use cairn_render::figures::counted;
use cairn_render::text::visible;
use cairn_workspace::path;
use clap::Args;

use super::Format;
use crate::backend::LocalWorker;
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Failure, Result};
use crate::output;

#[derive(Args)]
pub(crate) struct ReviewArgs {
    /// The session [default: this folder's latest]
    id: Option<String>,
    /// Mark a hunk, or all hunks of a file, as kept
    #[arg(long, value_name = "HUNK|FILE")]
    keep: Vec<String>,
    /// Reverse a hunk, or all hunks of a file. `cairn undo` brings them back
    #[arg(long, value_name = "HUNK|FILE")]
    take_back: Vec<String>,
    /// Send a comment on a line to the agent, which answers in the background. All go in one prompt
    #[arg(long, value_name = "FILE:LINE:TEXT", value_parser = parse_comment)]
    pub(super) comment: Vec<LineComment>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl ReviewArgs {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        let local = LocalWorker::start(&context)?;
        let outcome = self.review(&context, &local.client).await;
        if outcome.is_ok() && !self.comment.is_empty() {
            local.detach().await?;
        } else {
            local.worker.flush_shares().await.iter().for_each(output::warn);
            local.shut_down().await;
        }
        outcome.map(|()| Exit::Finished)
    }

    async fn review(&self, context: &Context, client: &Client) -> Result<()> {
        let id = client.resolve_names(&ResolveNames { session: self.id.clone(), message: None }).await?.session_id;
        let (mut review, root) = (client.review(&id).await?, client.paths().await?.worktree);
        // A review names files from the project's root, and the user may be in a folder below that.
        let named = |name: &String| {
            let from_here = path::absolute(name, context.environment.cwd(), context.environment.home());
            let from_here = path::relative(&from_here, Path::new(&root)).to_string_lossy().into_owned();
            if review.files.iter().any(|it| it.file == from_here) { from_here } else { name.clone() }
        };
        let [keep, take_back] = [&self.keep, &self.take_back].map(|names| Vec::from_iter(names.iter().map(named)));
        let comments =
            Vec::from_iter(self.comment.iter().map(|it| LineComment { file: named(&it.file), ..it.clone() }));
        let decision = ReviewDecision { keep: hunks_of(&review, &keep)?, take_back: hunks_of(&review, &take_back)? };
        let only_lists = decision == ReviewDecision::default() && self.comment.is_empty();
        if !self.comment.is_empty() {
            crate::trust::ask_or_refuse(context, &client.in_directory(client.session(&id).await?.directory), false)
                .await?;
        }
        if decision != ReviewDecision::default() {
            review = client.decide_review(&id, &decision).await?;
            let [kept, taken] = [&decision.keep, &decision.take_back].map(|hunks| counted(hunks.len(), "hunk"));
            output::eprint(&format!("Kept {kept}, and took back {taken}.\n"));
        }
        if !self.comment.is_empty() {
            client.send_comments(&id, &ReviewComments { comments, ..Default::default() }).await?;
            output::eprint(&format!(
                "Sent {}. `cairn -s {id}` shows the answer.\n",
                counted(self.comment.len(), "comment")
            ));
        }
        match self.format {
            Format::Json => output::print_json(&review)?,
            Format::Table if only_lists && review == Review::default() => {
                output::eprint("This session has no changes to review.\n")
            }
            Format::Table if only_lists => output::print(&listing(&review))?,
            Format::Table => {}
        }
        Ok(())
    }
}

fn parse_comment(given: &str) -> Result<LineComment, &'static str> {
    let at_colon = |(at, _): (usize, &str)| {
        let (line, text) = given[at + 1..].split_once(':')?;
        Some(LineComment {
            file: given[..at].to_owned(),
            line: line.parse().ok()?,
            removed: false,
            text: text.to_owned(),
        })
    };
    given.match_indices(':').find_map(at_colon).ok_or("write it as FILE:LINE:TEXT")
}

/// The ids of the hunks that `names` stand for.
fn hunks_of(review: &Review, names: &[String]) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for name in names {
        let all = review.files.iter().flat_map(|file| file.hunks.iter().map(move |hunk| (file, hunk)));
        let named = all.filter(|(file, hunk)| hunk.id == *name || file.file == name.trim_start_matches("./"));
        let named: Vec<_> = named.map(|(_, hunk)| hunk.id.clone()).collect();
        if named.is_empty() {
            return Err(
                Failure::new(format!("The changes have no hunk or file {name}.")).hint("`cairn review` lists them.")
            );
        }
        ids.extend(named);
    }
    Ok(ids)
}

fn listing(review: &Review) -> String {
    let mut text = String::new();
    for (file, hunk) in review.files.iter().flat_map(|file| file.hunks.iter().map(move |hunk| (file, hunk))) {
        let marks = [(hunk.kept, "  (kept)"), (hunk.unchecked, "  (changed since the last passing check)")];
        let marks: String = marks.into_iter().filter_map(|(is_set, mark)| is_set.then_some(mark)).collect();
        let patch = if hunk.patch.is_empty() { "This change cannot be shown as lines.\n" } else { &hunk.patch };
        text += &visible(&format!("{}  {}{marks}\n{patch}\n", hunk.id, file.file));
    }
    for left in &review.left {
        text += &visible(&format!("{} has changes that cannot be shown: {}.\n", left.file, left.reason));
    }
    text
}
