//! Ranks the attempts that passed: by a model that sees the task and their diffs, or else by the smaller diff.

use std::path::Path;
use std::time::Duration;

use cairn_kernel::model::{Block, Message};
use cairn_protocol::{Attempt, ModelRef, Race, SessionDiffQuery};
use cairn_provider::{Chunk, ProviderRequest};
use cairn_store::{RaceOutcome, Store, StoredRace};
use serde::Deserialize;

use super::board::{LastCheck, end_of_work};
use crate::budget::BudgetCounter;
use crate::turn::{ModelReply, QuotableFiles};
use crate::{Engine, EngineError, Result};

const PROMPT: &str = include_str!("../../prompts/judge.md");
const TIMEOUT: Duration = Duration::from_secs(300);
/// The bytes of all diffs together, unless the model's context is smaller.
const LONGEST_DIFFS: usize = 200 << 10;
const LONGEST_REASON: usize = 600;
const SMALLEST_DIFF: &str = "It has the smallest diff of those that passed.";
const SMALLEST_CHANGE: &str = "It has the smallest diff of those that passed and changed something.";

#[derive(Deserialize)]
struct Verdict {
    ranking: Vec<usize>,
    #[serde(default)]
    reason: String,
}

impl Engine {
    pub(super) async fn rank(&self, race: &StoredRace, board: &Race, budget: &BudgetCounter) -> Result<RaceOutcome> {
        let mut passed: Vec<_> = board.attempts.iter().filter(|attempt| attempt.passed).collect();
        // An attempt that changed nothing has the smallest diff, and has not done the task.
        passed.sort_by_key(|it| (it.changes.files == 0, it.changes.additions + it.changes.deletions, it.changes.files));
        let is_empty = |attempt: Option<&&Attempt>| attempt.is_some_and(|it| it.changes.files == 0);
        let smallest =
            if is_empty(passed.last()) && !is_empty(passed.first()) { SMALLEST_CHANGE } else { SMALLEST_DIFF };
        let mut outcome = RaceOutcome::default();
        outcome.reason = match (passed.len(), &race.judge) {
            (0, _) => None,
            (1, _) => Some("It is the only one that passed.".to_owned()),
            (_, None) => Some(smallest.to_owned()),
            (_, Some(_)) if !budget.allows_request(1) => Some(format!("{smallest} No budget was left for the judge.")),
            (_, Some(judge)) => {
                let asked =
                    tokio::time::timeout(TIMEOUT, self.ask_judge(race, judge, &passed, &mut outcome.judge_cost)).await;
                match asked.unwrap_or_else(|_| Err(EngineError::internal("it took too long"))) {
                    Ok(Verdict { ranking, reason }) => {
                        passed.sort_by_key(|it| {
                            ranking.iter().position(|number| *number == it.number).unwrap_or(usize::MAX)
                        });
                        outcome.judge = Some(judge.to_string());
                        Some(reason.chars().take(LONGEST_REASON).collect())
                    }
                    Err(error) => {
                        Some(format!("{smallest} The judge failed: {}.", error.to_string().trim_end_matches('.')))
                    }
                }
            }
        };
        Ok(RaceOutcome { ranking: passed.iter().map(|attempt| attempt.session_id.clone()).collect(), ..outcome })
    }

    /// The judge is not told which model made which attempt.
    async fn ask_judge(
        &self,
        race: &StoredRace,
        judge: &ModelRef,
        passed: &[&Attempt],
        cost: &mut f64,
    ) -> Result<Verdict> {
        let model = self.instance(Path::new(&race.directory))?.setup().await?.registry.resolve(judge).await?;
        let room = model.limits().context.map_or(LONGEST_DIFFS, |tokens| LONGEST_DIFFS.min(tokens as usize * 2))
            / passed.len();
        let mut text = format!("<task>\n{}\n</task>\n", race.prompt);
        text.extend(race.check.iter().map(|check| format!("\nEach attempt has passed this check: {check}\n")));
        let mut by_number = passed.to_vec();
        by_number.sort_by_key(|attempt| attempt.number);
        for attempt in by_number {
            let (id, from) = (&attempt.session_id, attempt.from);
            let (state, quotable) = (self.sessions.state(id).await?, QuotableFiles::of(self, id).await?);
            let end = move |store: &Store| end_of_work(store, &state, LastCheck::read(store, &state, from)?);
            let to = self.shared.with_store(end).await?;
            let files =
                self.diff(id, SessionDiffQuery { from: Some(from), to: Some(to), ..Default::default() }).await?;
            let patch = |file: cairn_protocol::FileDiff| {
                let is_quoted = !file.patch.is_empty() && quotable.contains(&file.file);
                if is_quoted { file.patch } else { format!("{} is changed.\n", file.file) }
            };
            let mut patches: String = files.into_iter().map(patch).collect();
            if patches.len() > room {
                patches.replace_range(patches.floor_char_boundary(room).., "\n[The rest of this diff is left out.]\n");
            }
            let tests = Some(attempt.changed_tests.join(", ")).filter(|names| !names.is_empty());
            let tests = tests.map(|names| format!("It changed these tests: {names}\n")).unwrap_or_default();
            text += &format!("\n<attempt number=\"{}\">\n{tests}{patches}</attempt>\n", attempt.number);
        }
        let request = ProviderRequest {
            system: PROMPT,
            tools: &[],
            messages: vec![Message::user_text(text).into()],
            session_id: race.key.as_str(),
            max_output: None,
            temperature: None,
            top_p: None,
        };
        let failed = |error: cairn_provider::ProviderError| EngineError::internal(error.to_string());
        let mut stream = self.shared.transport.stream(&model.target, request).await.map_err(failed)?;
        let mut said = String::new();
        while let Some(mut chunks) = stream.next().await.map_err(failed)? {
            if let Some(Chunk::Done(answer)) = chunks.pop() {
                let reply = ModelReply { answer, model: model.into() };
                *cost = reply.fact().cost;
                let blocks = reply.answer.blocks.iter();
                said.extend(
                    blocks.filter_map(|it| if let Block::Text { text, .. } = it { Some(&**text) } else { None }),
                );
                match self.sessions.claim(&race.key).await {
                    Ok(claim) => reply.log_side_request(&mut claim.log()),
                    Err(error) => tracing::warn!(%error, "the judge's request is missing from the statistics"),
                }
                break;
            }
        }
        let names_an_attempt =
            |verdict: &Verdict| verdict.ranking.first().is_some_and(|best| passed.iter().any(|it| it.number == *best));
        verdict_in(&said)
            .filter(names_an_attempt)
            .ok_or_else(|| EngineError::internal("its answer has no ranking of these attempts"))
    }
}

/// The last JSON object in the answer that is a verdict. Models often put words or a code fence around it.
fn verdict_in(answer: &str) -> Option<Verdict> {
    answer
        .rmatch_indices('{')
        .find_map(|(at, _)| serde_json::Deserializer::from_str(&answer[at..]).into_iter().next()?.ok())
}
