//! A session's state and recent messages in memory. Every change is stored first, then applied, then published.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use cairn_kernel::{Batch, Fact, Seq, State, Transcript, conversation};
use cairn_protocol::{EventKind, MessageId, MessageWithParts, Millis, SessionId, SessionStatus};
use cairn_store::MessageSelection;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::unlogged::Live;
use crate::budget::BudgetCounter;
use crate::changes::count::{ChangeCount, CountCache};
use crate::clock::now;
use crate::shared::SharedServices;
use crate::{EngineError, Origin, Result};

pub(crate) struct SessionLog {
    pub(super) shared: Arc<SharedServices>,
    pub(crate) origin: Arc<Origin>,
    pub(super) state: State,
    pub(super) transcript: Transcript,
    /// `transcript` holds every message from this position on.
    window: Seq,
    pub(crate) live: Live,
    /// Present while a driver runs.
    pub(crate) work: Option<ActiveDriver>,
    /// An undo or redo is under way in this process.
    pub(crate) is_restoring: bool,
    /// Cancels the prompts that are being prepared and are not stored yet.
    pub(crate) preparing: CancellationToken,
    /// For each file that has not changed since the model saw it: when the model saw it, and the file's stamp.
    pub(crate) unchanged_files: HashMap<PathBuf, (Millis, u64)>,
    /// The session's changes and their counts, as of its last turn or undo in this process.
    pub(crate) counts: CountCache,
}

pub(crate) struct ActiveDriver {
    pub(crate) status: SessionStatus,
    /// Ends the running turn and the driver.
    pub(crate) stop: CancellationToken,
    /// Ends the running turn, or the one that is about to start.
    pub(crate) abort: CancellationToken,
    pub(crate) turn_ended: CancellationToken,
    pub(crate) ended: CancellationToken,
    /// Cancelled, and replaced, when a prompt arrives that steers the turn.
    pub(crate) steered: CancellationToken,
    /// The budget of a resume. It applies to each turn whose prompt has none of its own.
    pub(crate) budget: Option<Arc<BudgetCounter>>,
    pub(crate) waiters: Vec<Waiter>,
}

/// Waits for the last message that answers a prompt.
pub(crate) struct Waiter {
    pub(crate) prompt: MessageId,
    pub(crate) budget: Option<Arc<BudgetCounter>>,
    pub(crate) answer: oneshot::Sender<Result<MessageWithParts>>,
}

impl ActiveDriver {
    pub(crate) fn new(stop: CancellationToken) -> Self {
        let ended = CancellationToken::new();
        let (abort, turn_ended) = (stop.child_token(), ended.child_token());
        let (steered, budget, waiters) = Default::default();
        Self { status: SessionStatus::Idle, stop, abort, turn_ended, ended, steered, budget, waiters }
    }

    /// Replaces the abort token, so that an abort affects only one turn.
    pub(crate) fn end_turn(&mut self) {
        self.abort = self.stop.child_token();
        std::mem::replace(&mut self.turn_ended, self.ended.child_token()).cancel();
    }
}

impl SessionLog {
    pub(super) fn new(id: SessionId, shared: Arc<SharedServices>) -> Self {
        let state = State::new(id);
        let origin = origin_of(&state);
        Self {
            shared,
            origin,
            state,
            transcript: Transcript::default(),
            window: 0,
            live: Live::default(),
            work: None,
            is_restoring: false,
            preparing: CancellationToken::new(),
            unchanged_files: HashMap::new(),
            counts: CountCache::default(),
        }
    }

    pub(crate) fn id(&self) -> &SessionId {
        &self.state.info.id
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    /// The budget of the running turn, or else of the next one.
    pub(crate) fn budget(&self) -> Option<Arc<BudgetCounter>> {
        let running = self.state.turn.as_ref().map(|turn| &turn.prompt);
        let prompt = running.or(self.state.next_prompt().map(|next| &next.prompt))?;
        let work = self.work.as_ref()?;
        let own = work.waiters.iter().rev().filter(|waiter| waiter.prompt == prompt.message);
        own.map(|waiter| &waiter.budget).chain([&work.budget]).find_map(Clone::clone)
    }

    /// At least the messages that the model's context needs.
    pub(crate) fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// Stores the events that `write` pushes, all or none, and tells the clients. It does not flush.
    pub(crate) fn commit<T>(&mut self, write: impl FnOnce(&mut Batch) -> T) -> Result<T> {
        let mut batch = Batch::new(self.state.clone(), now());
        let written = write(&mut batch);
        let (state, events) = batch.finish();
        if events.is_empty() {
            return Ok(written);
        }
        self.shared.store()?.append(&state, &events)?;
        if state.info.place != self.state.info.place {
            self.origin = origin_of(&state);
        }
        self.state = state;
        if let Some(publisher) = self.shared.publisher() {
            publisher.committed(&self.state.info, &events);
        }
        let news = events.iter().flat_map(|event| conversation::announce(&self.state, &mut self.transcript, event));
        // The failures in a fork, an import or a branch are history, which no client should report as news.
        let is_copy = matches!(events[0].fact, Fact::SessionCreated(_) | Fact::BranchRestored { .. });
        let news = news.filter(|kind| !(is_copy && matches!(kind, EventKind::SessionError { .. })));
        self.shared.bus.publish(Some(&self.origin), news);
        // Dropping a summary brings older messages back into the context.
        self.load_from(self.state.context_start())?;
        Ok(written)
    }

    pub(crate) fn push(&mut self, parent: Option<Seq>, fact: Fact) -> Result<Seq> {
        self.commit(|batch| batch.push(parent, fact))
    }

    pub(crate) fn publish(&self, kinds: impl IntoIterator<Item = EventKind>) {
        self.shared.bus.publish(Some(&self.origin), kinds);
    }

    /// Shows the user a notice, and writes it to the log file.
    pub(crate) fn notify(&self, message: impl Into<String>) {
        let message = message.into();
        tracing::warn!(session = %self.id(), "{message}");
        self.publish([EventKind::Notice { session_id: Some(self.id().clone()), message }]);
    }

    pub(crate) fn set_status(&mut self, status: SessionStatus) {
        if let Some(work) = self.work.as_mut().filter(|work| work.status != status) {
            work.status = status.clone();
            self.publish([EventKind::SessionStatus { session_id: self.id().clone(), status }]);
        }
    }

    /// Tells the clients which files the session has changed, and logs the totals if they are new.
    pub(crate) fn announce_count(&mut self, count: Option<ChangeCount>) -> Result<()> {
        let Some(ChangeCount { files, totals }) = count else { return Ok(()) };
        let diff = files.iter().map(Into::into).collect();
        self.publish([EventKind::SessionDiff { session_id: self.id().clone(), diff }]);
        if self.state.info.changed.unwrap_or_default() != totals {
            self.push(None, Fact::SessionCounted(totals))?;
        }
        Ok(())
    }

    /// Loads the messages from `position` on. Clients are told only of changes to loaded messages.
    pub(crate) fn load_from(&mut self, position: Seq) -> Result<()> {
        if position < self.window {
            self.transcript = self.shared.store()?.transcript(self.id(), MessageSelection::From(position))?;
            self.window = position;
        }
        Ok(())
    }

    /// Loads a message, and returns the event that opened it.
    pub(crate) fn load_message(&mut self, message: &MessageId) -> Result<Seq> {
        if let Some(entry) = self.transcript.find(message) {
            return Ok(entry.seq);
        }
        let found = self.shared.store()?.transcript(self.id(), MessageSelection::One(message.clone()))?;
        let entry = found.find(message).ok_or_else(|| EngineError::no_message(message))?;
        self.load_from(entry.position.unwrap_or(entry.seq))?;
        Ok(entry.seq)
    }

    /// Frees the messages that the model's context does not need.
    pub(crate) fn unload_old(&mut self) {
        self.window = self.state.context_start();
        self.transcript.forget_before(self.window);
    }

    /// Reloads the session if other processes have appended to it.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        let store = self.shared.store()?;
        if store.last_seq(self.id())? == Some(self.state.seq) {
            return Ok(());
        }
        let state = store.state(self.id())?.ok_or_else(|| EngineError::no_session(self.id()))?;
        self.transcript = store.transcript(self.id(), MessageSelection::From(state.context_start()))?;
        self.window = state.context_start();
        self.origin = origin_of(&state);
        self.state = state;
        Ok(())
    }
}

fn origin_of(state: &State) -> Arc<Origin> {
    let place = &state.info.place;
    Arc::new(Origin { directory: place.directory.clone(), project: place.project.clone() })
}
