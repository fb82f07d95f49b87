//! The state needed to continue a session. It refers to content by sequence number, so it stays small.

use std::ops::Range;

use cairn_protocol::{BudgetLimit, MessageId, Millis, Object, PartId, SessionId};
use serde::{Deserialize, Serialize};

use crate::estimate;
use crate::fact::{Change, Creation, JobEnding, Origin, Prompt, SessionPlace, Totals};
use crate::{Event, Fact, Model, Rule, Seq, Todo, Turn, Usage};

/// The topic of the note that tells the model of [`State::ended_jobs`].
pub const JOBS_TOPIC: &str = "jobs";
/// The topic of the note that gives the model the output of a user's own command that has ended as a job.
pub const JOB_OUTPUT_TOPIC: &str = "job_output";
/// The topic of the note that lists the user's uncommitted files.
pub const GIT_STATUS_TOPIC: &str = "git_status";
const MOST_ENDED_JOBS: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// The number of the last event applied.
    pub seq: Seq,
    pub info: Info,
    pub todos: Vec<Todo>,
    /// Prompts not yet delivered, oldest first.
    pub queue: Vec<Queued>,
    pub turn: Option<Turn>,
    /// `None` if the history has changed since the last epoch began, so that the next request starts a new one.
    pub epoch: Option<Epoch>,
    /// The provider's last count, plus an estimate of what came after.
    pub context_tokens: u64,
    /// All summaries are kept, because an undo can make an earlier one current again.
    pub summaries: Vec<Summary>,
    pub prunes: Vec<Prune>,
    /// The positions of the messages whose attachments a provider has refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Range<Seq>>,
    /// An undo or redo whose files may not all have been written yet.
    pub restoring: Option<Seq>,
    /// The end of an undo or redo that crash recovery finished, until it is reported or the session goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreported_restore: Option<Seq>,
    /// The events about files, so that undo and diffs need not read the others.
    #[serde(default)]
    pub file_events: Vec<Seq>,
    /// The undos that found files already restored by someone else, and that have not been redone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub found_back: Vec<Seq>,
    /// The jobs whose end has not been logged, each with the call that started it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running_jobs: Vec<(Seq, String)>,
    /// The jobs whose end the model has not yet been told of, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended_jobs: Vec<JobEnding>,
    /// The result of the latest check, and whether it passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_check: Option<(Seq, bool)>,
    /// The result of the latest check that passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_pass: Option<Seq>,
    /// The stretches of work in a worktree that have been merged. Their changes were not made to the session's own folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<Range<Seq>>,
    /// Where the work in a worktree began, if it was forked from work in the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    in_worktree_since: Option<Seq>,
    /// The events that mark hunks as kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub review_events: Vec<Seq>,
    /// The last event that may have changed an imported message. `None` if no message was ever imported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imports_changed: Option<Seq>,
    /// The last event of the latest restored branch. Its answers were paid for when they were first logged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    copied_to: Option<Seq>,
    /// The todo list that a redo brings back.
    undone_todos: Option<Vec<Todo>>,
}

/// What a list of sessions shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Info {
    pub id: SessionId,
    pub place: SessionPlace,
    pub slug: String,
    pub version: String,
    pub title: String,
    pub untitled: bool,
    pub parent: Option<SessionId>,
    pub forked_from: Option<Origin>,
    pub rules: Vec<Rule>,
    /// The agent of the latest prompt.
    pub agent: Option<String>,
    /// The model of the latest prompt.
    pub model: Option<Model>,
    pub metadata: Option<Object>,
    pub usage: Usage,
    pub cost: f64,
    pub created: Millis,
    pub updated: Millis,
    pub archived: Option<Millis>,
    /// The link at which it is shared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<String>,
    pub revert: Option<Reverted>,
    pub changed: Option<Totals>,
    pub interrupted: bool,
    /// The limit at which the interrupted turn stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_reached: Option<BudgetLimit>,
    /// The latest turn has ended with a plan.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_plan: bool,
}

/// An undo that can still be redone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reverted {
    /// The first undo since the last redo or prompt. Further undos may have followed it.
    pub first: Seq,
    pub message: MessageId,
    pub part: Option<PartId>,
    pub from: Seq,
    pub conversation: bool,
    /// The changes to files are undone from this event on. `None` if that is `from`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files_from: Option<Seq>,
    pub diff: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub seq: Seq,
    pub prompt: Prompt,
    tokens: u64,
    /// The prompt is from before a restart, and newer work has overtaken it. Only a resume delivers it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) held: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Epoch {
    pub seq: Seq,
    pub hash: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The compaction's message.
    pub at: Seq,
    /// The position from which messages are still sent verbatim.
    pub from: Seq,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prune {
    pub at: Seq,
    pub before: Seq,
    pub time: Millis,
}

impl State {
    /// The state before the first event.
    pub fn new(id: SessionId) -> Self {
        Self {
            seq: 0,
            info: Info::new(id, &Creation::default(), 0),
            todos: Vec::new(),
            queue: Vec::new(),
            turn: None,
            epoch: None,
            context_tokens: 0,
            summaries: Vec::new(),
            prunes: Vec::new(),
            refused: Vec::new(),
            restoring: None,
            unreported_restore: None,
            file_events: Vec::new(),
            found_back: Vec::new(),
            running_jobs: Vec::new(),
            ended_jobs: Vec::new(),
            last_check: None,
            last_pass: None,
            merged: Vec::new(),
            in_worktree_since: None,
            review_events: Vec::new(),
            imports_changed: None,
            copied_to: None,
            undone_todos: None,
        }
    }

    /// The position of the first message that the model's context needs.
    pub fn context_start(&self) -> Seq {
        self.summaries.last().map_or(0, |summary| summary.from)
    }

    /// When the tool output of the step at `position` was pruned.
    pub fn pruned_at(&self, position: Seq) -> Option<Millis> {
        self.prunes.iter().find(|prune| position < prune.before).map(|prune| prune.time)
    }

    /// The prompt that is delivered when the turn has ended.
    pub fn next_prompt(&self) -> Option<&Queued> {
        self.queue.iter().find(|queued| !queued.held)
    }

    /// Whether a prompt is waiting to take over from the running turn.
    pub fn is_steered(&self) -> bool {
        self.queue.iter().any(Queued::steers)
    }

    /// Whether the prompt opened by event `seq` has to wait. The next prompt of an idle session does not.
    pub fn is_waiting(&self, seq: Seq) -> bool {
        let starts_now = self.next_prompt().filter(|_| self.turn.is_none() && !self.info.interrupted);
        self.queue.iter().any(|queued| queued.seq == seq) && starts_now.is_none_or(|next| next.seq != seq)
    }

    /// Whether work has begun and is neither finished nor marked as interrupted. If no process holds the session, that
    /// means a crash.
    pub fn is_open(&self) -> bool {
        let is_working = self.turn.is_some() || !self.queue.is_empty();
        self.restoring.is_some() || (is_working && !self.info.interrupted)
    }

    /// Never fails: an event that makes no sense in this state changes only the sequence number and the time.
    pub fn apply(&mut self, event: &Event) {
        self.seq = event.seq;
        if !matches!(
            event.fact,
            Fact::Interrupted {}
                | Fact::SessionMoved(_)
                | Fact::WorktreeChanged { .. }
                | Fact::Forked { .. }
                | Fact::HookRan(_)
        ) {
            self.info.updated = self.info.updated.max(event.time);
        }
        if matches!(event.fact, Fact::Lost {}) {
            self.forget_work();
        }
        self.count_tokens(event);
        self.apply_to_session(event);
        self.apply_to_history(event);
        self.apply_to_work(event);
        self.apply_to_jobs(event);
        if event.fact.is_about_files() {
            self.file_events.push(event.seq);
        }
    }

    /// A lost event may have ended any work that was under way. Such work must not look unfinished, or an old prompt, call
    /// or undo would be carried out again.
    fn forget_work(&mut self) {
        self.queue.clear();
        self.unreported_restore = None;
        (self.turn, self.restoring, self.epoch, self.info.revert, self.undone_todos) = Default::default();
    }

    fn may_change_imports(&self, fact: &Fact) -> bool {
        match fact {
            Fact::MessageImported(_) | Fact::PartImported(_) => true,
            Fact::Dropped { from } => self.imports_changed >= Some(*from),
            Fact::MessageRemoved {} | Fact::PartReplaced { .. } | Fact::PartRemoved { .. } => {
                self.imports_changed.is_some()
            }
            _ => false,
        }
    }

    fn apply_to_session(&mut self, event: &Event) {
        if self.may_change_imports(&event.fact) {
            self.imports_changed = Some(event.seq);
        }
        let info = &mut self.info;
        match &event.fact {
            Fact::SessionCreated(creation) if event.seq == 1 => {
                *info = Info::new(info.id.clone(), creation, event.time)
            }
            Fact::SessionChanged(change) => info.change(change),
            Fact::SessionMoved(place) => info.place = place.clone(),
            Fact::PromptQueued(prompt) if prompt.reply => {
                info.agent = Some(prompt.agent.clone());
                info.model = Some(prompt.model.clone());
                info.has_plan = false;
            }
            Fact::PlanFinished {} => info.has_plan = true,
            Fact::Dropped { .. } => info.has_plan = false,
            Fact::LimitReached { limit } => info.limit_reached = Some(*limit),
            Fact::WorktreeEntered {} => self.in_worktree_since = self.in_worktree_since.or(Some(event.seq)),
            Fact::WorktreeMerged {} => {
                self.merged.push(self.in_worktree_since.take().unwrap_or(0)..event.seq);
                // A check in the worktree says nothing about the merged files.
                (self.last_check, self.last_pass) = (None, None);
            }
            Fact::HunksKept { .. } => self.review_events.push(event.seq),
            Fact::ToolFinished(outcome) if self.turn.as_ref().is_some_and(Turn::is_checking) => {
                self.last_check = outcome.has_passed().map(|has_passed| (event.seq, has_passed)).or(self.last_check);
                self.last_pass = self.last_check.filter(|check| check.1).map(|check| check.0).or(self.last_pass);
            }
            Fact::BranchRestored { events, .. } => {
                self.copied_to = Some(event.seq.saturating_add(*events));
                self.epoch = None;
            }
            Fact::Answered(_) | Fact::MessageImported(_) if Some(event.seq) <= self.copied_to => {}
            Fact::SubagentSpent { cost } => info.spend(&Usage::default(), *cost),
            Fact::Answered(answer) => info.spend(&answer.usage, answer.cost),
            Fact::MessageImported(imported) => {
                let (usage, cost) = imported.spending();
                info.spend(&usage, cost);
            }
            Fact::SessionCounted(totals) => info.changed = Some(*totals),
            Fact::TodosSet { todos } => self.todos.clone_from(todos),
            _ => {}
        }
    }

    fn apply_to_history(&mut self, event: &Event) {
        match &event.fact {
            Fact::EpochStarted { hash, .. } => self.epoch = Some(Epoch { seq: event.seq, hash: hash.clone() }),
            Fact::Compacted(compaction) => {
                let Some(at) = event.parent else { return };
                let from = compaction.tail.as_ref().map_or(at, |tail| tail.position.min(at));
                self.summaries.push(Summary { at, from });
                self.epoch = None;
            }
            Fact::Pruned { before, .. } => {
                self.prunes.push(Prune { at: event.seq, before: *before, time: event.time });
                self.epoch = None;
            }
            Fact::AttachmentsRefused { from } => {
                self.refused.push(*from..event.seq);
                self.epoch = None;
            }
            // The step also failed without the attachments, so they were not the cause.
            Fact::StepFailed(_) => {
                let step = event.parent.unwrap_or(Seq::MAX);
                if self.refused.extract_if(.., |refused| refused.end > step).count() > 0 {
                    self.epoch = None;
                }
            }
            // Withdrawing or editing a prompt that the model never saw does not change its context.
            Fact::MessageRemoved {} | Fact::PartReplaced { .. } | Fact::PartRemoved { .. }
                if self.queue.iter().any(|queued| Some(queued.seq) == event.parent) => {}
            Fact::MessageRemoved {} => {
                self.summaries.retain(|summary| Some(summary.at) != event.parent);
                self.epoch = None;
            }
            Fact::PartReplaced { .. } | Fact::PartRemoved { .. } => self.epoch = None,
            Fact::Reverted(revert) => {
                self.info.revert = Some(Reverted {
                    first: self.info.revert.as_ref().map_or(event.seq, |earlier| earlier.first),
                    message: revert.message.clone(),
                    part: revert.part.clone(),
                    from: revert.from,
                    conversation: revert.conversation,
                    files_from: revert.files_from,
                    diff: revert.diff.clone(),
                });
                self.found_back.extend((!revert.found_back.is_empty()).then_some(event.seq));
                let todos = std::mem::replace(&mut self.todos, revert.todos.clone());
                self.undone_todos.get_or_insert(todos);
                self.restoring = Some(event.seq);
            }
            Fact::Unreverted { .. } => {
                if let Some(undone) = self.info.revert.take() {
                    self.found_back.retain(|undo| *undo < undone.first);
                }
                if let Some(todos) = self.undone_todos.take() {
                    self.todos = todos;
                }
                self.restoring = Some(event.seq);
            }
            Fact::FilesRestored { unreported, .. } => {
                (self.restoring, self.unreported_restore) = (None, unreported.then_some(event.seq));
            }
            Fact::PromptQueued(_) => self.unreported_restore = None,
            Fact::Dropped { from } => {
                self.unreported_restore = None;
                self.info.revert = None;
                self.undone_todos = None;
                self.summaries.retain(|summary| summary.at < *from);
                self.prunes.retain(|prune| prune.at < *from);
                self.refused.retain(|refused| refused.end < *from);
                self.epoch.take_if(|epoch| epoch.seq >= *from);
            }
            _ => {}
        }
    }

    fn apply_to_work(&mut self, event: &Event) {
        let queued_at = self.queue.iter().position(|queued| Some(queued.seq) == event.parent);
        let is_new_work = matches!(event.fact, Fact::PromptQueued(_) | Fact::CompactionStarted(_));
        if is_new_work && self.info.interrupted && self.turn.is_none() {
            self.queue.iter_mut().for_each(|queued| queued.held = true);
            self.info.interrupted = false;
        }
        match (&event.fact, queued_at) {
            (Fact::PromptQueued(prompt), _) => {
                self.queue.push(Queued { seq: event.seq, prompt: Prompt::clone(prompt), tokens: 0, held: false });
            }
            (Fact::PromptPart(input), Some(at)) => self.queue[at].tokens += estimate::input(input),
            (Fact::MessageRemoved {}, Some(at)) => drop(self.queue.remove(at)),
            (Fact::PromptDelivered(limits), Some(at)) if self.turn.is_none() => {
                let Queued { seq, prompt, tokens, .. } = self.queue.remove(at);
                self.context_tokens = self.context_tokens.saturating_add(tokens);
                self.turn = prompt.starts_turn().then(|| Turn::new(seq, prompt, *limits));
            }
            (Fact::CompactionStarted(start), _) if self.turn.is_none() => {
                self.turn = Some(Turn::for_compaction(event.seq, start));
            }
            (Fact::Interrupted {}, _) => self.info.interrupted = true,
            (Fact::Resumed {}, _) => {
                self.queue.iter_mut().for_each(|queued| queued.held = false);
                self.info.interrupted = false;
            }
            (Fact::TurnEnded(outcome), _) => {
                // The sort is stable, so prompts of each kind stay in the order in which they were sent.
                self.queue.sort_by_key(|queued| !queued.steers());
                if let Some((turn, next)) = self.turn.take().zip(self.queue.first_mut().filter(|next| next.steers())) {
                    next.prompt.continue_from(&turn.prompt, outcome);
                }
                self.info.interrupted = false;
            }
            _ => {}
        }
        if let Some(turn) = &mut self.turn {
            turn.apply(event);
        }
        if self.turn.is_none() && self.next_prompt().is_none() {
            self.info.interrupted = !self.queue.is_empty();
        }
        self.info.limit_reached.take_if(|_| !self.info.interrupted || self.turn.is_none());
    }

    fn apply_to_jobs(&mut self, event: &Event) {
        match &event.fact {
            Fact::JobStarted { job } => self.running_jobs.extend(event.parent.map(|call| (call, job.clone()))),
            Fact::JobEnded(ending) => {
                self.running_jobs.retain(|(_, job)| *job != ending.job);
                self.ended_jobs.drain(..self.ended_jobs.len().saturating_sub(MOST_ENDED_JOBS - 1));
                self.ended_jobs.push(JobEnding { output: String::new(), ..ending.clone() });
            }
            Fact::Noted(note) if note.topic == JOBS_TOPIC => self.ended_jobs.clear(),
            // A result that has a job's exit status has told the model of its end.
            Fact::ToolFinished(outcome) if outcome.metadata.contains_key("exit") => {
                self.ended_jobs.retain(|ending| outcome.metadata.get("job").is_none_or(|job| *job != ending.job));
            }
            _ => {}
        }
    }

    fn count_tokens(&mut self, event: &Event) {
        if self.turn.as_ref().is_some_and(Turn::is_summarising) && !matches!(event.fact, Fact::Compacted(_)) {
            return;
        }
        let more = |tokens| self.context_tokens.saturating_add(tokens);
        self.context_tokens = match &event.fact {
            // Some servers report no usage. Then the count consists only of estimates.
            Fact::Answered(answer) if answer.usage.prompt() > 0 => answer.usage.total(),
            Fact::Said(passage) => more(estimate::text(&passage.text)),
            Fact::ToolCalled(call) => more(estimate::text(&call.arguments)),
            Fact::ToolFinished(outcome) => more(estimate::result(&outcome.output, &outcome.attachments)),
            Fact::MessageImported(imported) => {
                Some(imported.spending().0.total()).filter(|&n| n > 0).unwrap_or(more(0))
            }
            Fact::Compacted(compaction) => compaction.tokens,
            Fact::Pruned { tokens, .. } => *tokens,
            Fact::Dropped { from } if *from < event.seq => 0,
            _ => return,
        };
    }
}

impl Queued {
    pub fn steers(&self) -> bool {
        self.prompt.steers && !self.held
    }
}

impl Info {
    fn new(id: SessionId, creation: &Creation, time: Millis) -> Self {
        Self {
            id,
            place: creation.place.clone(),
            slug: creation.slug.clone(),
            version: creation.version.clone(),
            title: creation.title.clone(),
            untitled: creation.untitled,
            parent: creation.parent.clone(),
            forked_from: creation.forked_from.clone(),
            rules: creation.rules.clone(),
            agent: creation.agent.clone(),
            model: creation.model.clone(),
            metadata: creation.metadata.clone(),
            usage: Usage::default(),
            cost: 0.0,
            created: time,
            updated: time,
            archived: None,
            share: None,
            revert: None,
            changed: None,
            interrupted: false,
            limit_reached: None,
            has_plan: false,
        }
    }

    fn change(&mut self, change: &Change) {
        if let Some(title) = &change.title {
            self.title.clone_from(title);
            self.untitled = false;
        }
        if change.metadata.is_some() {
            self.metadata.clone_from(&change.metadata);
        }
        if let Some(archived) = change.archived {
            self.archived = (archived > 0).then_some(archived);
        }
        if let Some(url) = &change.share {
            self.share = Some(url.clone()).filter(|url| !url.is_empty());
        }
        self.rules.extend_from_slice(&change.added_rules);
    }

    fn spend(&mut self, usage: &Usage, cost: f64) {
        self.usage.add(usage);
        // JSON has no infinity, so a checkpoint could not hold one.
        if (self.cost + cost).is_finite() {
            self.cost += cost;
        }
    }
}
