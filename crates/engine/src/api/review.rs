//! Review by hunk: keeping hunks, taking them back, and sending comments on lines.

use std::collections::HashSet;
use std::path::Path;

use cairn_kernel::Fact;
use cairn_kernel::fact::{Input, quoting};
use cairn_protocol::text::decode;
use cairn_protocol::{
    LineComment, PartInputBody, Prompt, Review, ReviewComments, ReviewDecision, SessionId, Submitted, TextPart,
};
use cairn_store::Store;
use cairn_workspace::changes::{FileHunks, MAX_TEXT_BYTES};

use super::undo::Restoring;
use crate::changes::restore::Planner;
use crate::changes::review::SessionHunks;
use crate::turn::QuotableFiles;
use crate::{Engine, EngineError, Result};

const MOST_COMMENTS: usize = 200;
/// How many bytes of the hunks that were taken back the model is shown.
const LONGEST_QUOTE: usize = 16 << 10;
const LONGEST_QUOTED_LINE: usize = 300;
const MOST_FILES_NAMED: usize = 10;
const TAKEN_BACK: &str = "The user has reversed the following changes of yours, so they are no longer in the files. Do not \
    make them again unless you are asked to, and read these files again before you edit them.";

impl Engine {
    pub async fn review(&self, id: &SessionId) -> Result<Review> {
        self.with_hunks(id, |hunks, planner| hunks.describe(planner)).await
    }

    pub async fn decide_review(&self, id: &SessionId, decision: ReviewDecision) -> Result<Review> {
        self.shared.check_running()?;
        self.require_own_folder(id).await?;
        let (claim, ReviewDecision { keep, take_back }) = (self.sessions.claim(id).await?, decision);
        let (engine, shutdown_waits) = (self.clone(), self.shared.tasks.token());
        let taking_back = if take_back.is_empty() {
            None
        } else {
            let restoring = Restoring::begin(claim.clone())?;
            Some((restoring, QuotableFiles::of(self, id).await?, self.is_sharing_disabled(id).await))
        };
        self.with_hunks(id, move |hunks, planner| {
            let _waits = shutdown_waits;
            hunks.require(&keep, &take_back)?;
            if let Some((restoring, quotable, is_private)) = taking_back {
                let ids = HashSet::from_iter(take_back);
                let plan = hunks.taking_back(planner, &ids)?;
                let failed = engine.apply_as_turn(
                    planner.store,
                    &restoring,
                    &plan,
                    (engine.shared.message_id(), taken_back(&hunks.files, &ids, &quotable)),
                    is_private,
                )?;
                if let Some(file) = failed.first() {
                    let cause = format!(
                        "Nothing was taken back, since {} cannot be written: {}.",
                        file.path.display(),
                        file.reason
                    );
                    return Err(EngineError::invalid(cause));
                }
            }
            claim
                .log()
                .commit(|batch| batch.push_all(None, (!keep.is_empty()).then_some(Fact::HunksKept { hunks: keep })))
        })
        .await?;
        self.review(id).await
    }

    /// Sends the comments as one prompt, which quotes the line of each.
    pub async fn send_comments(&self, id: &SessionId, request: ReviewComments) -> Result<Submitted> {
        let ReviewComments { mut comments, agent, model } = request;
        comments.retain(|comment| !comment.text.trim().is_empty());
        if !(1..=MOST_COMMENTS).contains(&comments.len()) {
            return Err(EngineError::invalid(format!("Give from 1 to {MOST_COMMENTS} comments, each with some text.")));
        }
        let metadata = quoting(comments.iter().map(|comment| comment.file.clone()).collect());
        let quotable = QuotableFiles::of(self, id).await?;
        let write = move |hunks: SessionHunks, planner: Planner<'_>| {
            let written = comments.iter().map(|comment| written(comment, &hunks.files, planner, &quotable));
            Ok(written.collect::<Result<Vec<_>>>()?.join("\n\n"))
        };
        let text = format!(
            "I have reviewed your changes. Please deal with these comments.\n\n{}",
            self.with_hunks(id, write).await?
        );
        let parts = vec![PartInputBody::Text(TextPart { text: text.into(), metadata, ..TextPart::default() }).into()];
        let accepted = self.accept(id, Prompt { agent, model, parts, ..Prompt::default() }).await?;
        Ok(Submitted::Accepted { message_id: accepted.prompt })
    }

    async fn with_hunks<T: Send + 'static>(
        &self,
        id: &SessionId,
        work: impl FnOnce(SessionHunks, Planner<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.follow_folder(id).await?;
        self.log_pending_changes(id).await;
        let (state, environment) = (self.sessions.state(id).await?, self.environment().clone());
        let read = move |store: &Store| {
            let planner = Planner { store, state: &state, environment: &environment };
            work(SessionHunks::read(planner)?, planner)
        };
        self.shared.with_store(read).await
    }
}

/// The message of the turn that takes back these hunks.
fn taken_back(files: &[FileHunks], ids: &HashSet<String>, quotable: &QuotableFiles) -> Vec<Input> {
    let (mut named, mut patches, mut sources) = (Vec::new(), String::new(), Vec::new());
    for file in files {
        let (path, chosen) =
            (file.change.path.display(), Vec::from_iter(file.hunks.iter().filter(|hunk| ids.contains(&hunk.id))));
        match chosen.len() {
            0 => continue,
            count if count == file.hunks.len() => named.push(format!("the changes to {path}")),
            count => named.push(format!("{count} of the {} hunks in {path}", file.hunks.len())),
        }
        let quoted: String = chosen.iter().map(|hunk| hunk.patch.as_str()).collect();
        let is_quoted = patches.len() + quoted.len() <= LONGEST_QUOTE && quotable.contains(&file.change.path);
        sources.extend(is_quoted.then(|| path.to_string()));
        patches += &format!("\n\n{path}\n{}", if is_quoted { &quoted } else { "" });
    }
    if named.len() > MOST_FILES_NAMED {
        named = vec![format!("changes to {} files", named.len())];
    }
    let (text, metadata) = (format!("{TAKEN_BACK}{patches}").into(), quoting(sources));
    vec![
        super::file_turn::summary(format!("Took back {}.", named.join(", "))),
        Input::Text { text, synthetic: true, ignored: false, metadata },
    ]
}

fn written(
    comment: &LineComment,
    files: &[FileHunks],
    planner: Planner<'_>,
    quotable: &QuotableFiles,
) -> Result<String> {
    let LineComment { file, line, removed, text } = comment;
    let Some(change) = files.iter().map(|it| &it.change).find(|change| change.path == Path::new(file)) else {
        // Its changes may have been taken back since the comment was written.
        return Ok(format!("{file}:{line}\n{}", text.trim()));
    };
    let version = if *removed { &change.before } else { &change.after };
    let is_small = matches!(version, cairn_workspace::changes::Version::File { size, .. } if *size <= MAX_TEXT_BYTES);
    let content = version
        .blob()
        .filter(|_| is_small && quotable.contains(file))
        .and_then(|blob| cairn_workspace::blob::Blobs::get(planner.store, blob).ok());
    let content = decode(content.as_deref().unwrap_or_default());
    let code = (*line as usize).checked_sub(1).and_then(|index| content.lines().nth(index));
    let quote = code.map(|code| format!("> {}\n", String::from_iter(code.trim().chars().take(LONGEST_QUOTED_LINE))));
    let side = if *removed { " (a line that you removed)" } else { "" };
    Ok(format!("{file}:{line}{side}\n{}{}", quote.unwrap_or_default(), text.trim()))
}
