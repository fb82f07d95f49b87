//! Sends the task, and follows its turn's events to the end.

use std::collections::HashSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use cairn_client::{Client, Events, Update, if_found};
use cairn_protocol::{
    EventKind, GlobalEvent, Message, MessageError, MessageId, MessageWithParts, Part, SessionId, SessionStatus,
    Submitted,
};
use cairn_render::{job, session};
use futures_util::FutureExt;
use tokio::time::timeout;

use super::Run;
use super::requests::{RequestHandler, was_rejected};
use super::task::{ChosenSession, RunTask, not_for_run};
use super::view::TurnPrinter;
use crate::failure::{Exit, ExitResult, Failure, Result};

/// How long to wait for an event after the turn's response has arrived, before fetching the messages instead.
const LAG: Duration = Duration::from_secs(1);
/// How long a server may stay out of reach.
const OUTAGE: Duration = Duration::from_secs(30);
const EVENTS_PER_WRITE: usize = 256;
/// After a write, events are left to collect for this long. Handling many at once takes less work than waking for each.
/// A turn that asks for permissions gets no pauses, since it waits for each answer.
const PAUSE: Duration = Duration::from_millis(20);

pub(super) struct TurnFollower<'a> {
    client: &'a Client,
    chosen: ChosenSession,
    view: TurnPrinter,
    requests: RequestHandler<'a>,
    /// Whether to leave the terminal once the work is accepted.
    will_detach: bool,
    /// When `--max-time` runs out.
    deadline: Option<Instant>,
    first_message: Option<MessageId>,
    completed: HashSet<MessageId>,
    outage: Option<cairn_client::Error>,
}

impl<'a> TurnFollower<'a> {
    pub(super) fn new(client: &'a Client, chosen: ChosenSession, view: TurnPrinter, run: &Run) -> Self {
        Self {
            client,
            view,
            requests: RequestHandler::new(client, &chosen.session, run),
            will_detach: run.detach,
            deadline: run.limits.time().and_then(|time| Instant::now().checked_add(time)),
            chosen,
            first_message: None,
            completed: HashSet::new(),
            outage: None,
        }
    }

    fn id(&self) -> &SessionId {
        &self.chosen.session.id
    }

    pub(super) async fn follow(mut self, task: &RunTask, mut events: Events<GlobalEvent>) -> ExitResult {
        let last = self.last_message(task, &mut events).await;
        // A request that was refused may have been for a session that an earlier limit has stopped.
        let limits = if matches!(last, Ok(Some(_))) || self.first_message.is_some() {
            self.check_limits().await
        } else {
            Ok(())
        };
        let outcome = match limits.and(last) {
            Ok(Some(last)) => self.exit_status(&last),
            Ok(None) => Ok(Exit::Finished),
            Err(failure) => {
                self.view.error(&MessageError::Unknown { message: failure.message() });
                Err(failure)
            }
        };
        let written = self.view.finish().await;
        outcome.and_then(|exit| written.map(|()| exit))
    }

    /// Fails if the turn has stopped at a limit.
    async fn check_limits(&self) -> Result<()> {
        let stored = if self.outage.is_none() { if_found(self.client.session(self.id()).await)? } else { None };
        let Some(stopped) = stored.filter(|stored| stored.limit_reached.is_some()) else { return Ok(()) };
        let hint = format!("`cairn run --session {}` resumes it.", stopped.id);
        Err(Failure::new(session::interruption(&stopped)).hint(hint).exit(Exit::LimitReached))
    }

    /// `None` if the task needed no turn.
    async fn last_message(
        &mut self,
        task: &RunTask,
        events: &mut Events<GlobalEvent>,
    ) -> Result<Option<MessageWithParts>> {
        let (client, id) = (self.client, self.id().clone());
        if self.chosen.session.busy_elsewhere {
            self.requests.warn_of_open_requests(&mut self.view).await?;
        }
        let mut answer = pin!(task.send(client, &id, self.requests.is_attended));
        let mut is_pausing = false;
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut answer => break answer,
                () = tokio::time::sleep(PAUSE), if is_pausing => is_pausing = false,
                update = events.recv(), if !is_pausing => {
                    let has_taken_all = self.take(update, events).await?;
                    is_pausing = has_taken_all && !self.requests.has_been_asked;
                }
                () = tokio::time::sleep(OUTAGE), if self.outage.is_some() => {
                    self.outage.take().map_or(Ok(()), Err)?;
                }
            }
        };
        let last = match answer {
            Ok(Submitted::Answered { message }) => *message,
            Ok(Submitted::Btw { answer, .. }) => {
                self.view.answer(&answer);
                return Ok(None);
            }
            Ok(Submitted::Action { action }) => return Err(self.refusal(not_for_run(action), true, events).await),
            Ok(Submitted::Accepted { .. } | Submitted::Race { .. }) => {
                return Err(Failure::new("The server did not wait for the turn."));
            }
            Err(error) => {
                let was_refused = error.status().is_some_and(|status| status.is_client_error());
                let is_late = was_refused && self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
                let failure = if is_late { Failure::from(error).exit(Exit::LimitReached) } else { error.into() };
                return Err(self.refusal(failure, was_refused, events).await);
            }
        };
        self.detach().await?;
        while last.info.as_assistant().is_some() && !self.completed.contains(last.info.id()) {
            match timeout(LAG, events.recv()).await {
                Ok(update) => _ = self.take(update, events).await?,
                Err(_) => {
                    self.catch_up().await?;
                    break;
                }
            }
        }
        self.view.whole(&last);
        self.take_ready(events).await?;
        Ok(Some(last))
    }

    /// Prints the session's id and leaves the terminal, if that is still to be done.
    async fn detach(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.will_detach) {
            return Ok(());
        }
        self.view.session_id();
        self.view.flush().await;
        crate::detach::leave_terminal()
    }

    /// Deletes the session if it was created for a task that the server refused. Returns `failure`.
    async fn refusal(&mut self, failure: Failure, was_refused: bool, events: &mut Events<GlobalEvent>) -> Failure {
        if was_refused
            && self.chosen.is_new
            && let Err(error) = self.client.delete_session(self.id()).await
        {
            self.view.warn(&format!("The unused session {} remains. {error}", self.id()));
        }
        // A warning about the config may explain the refusal.
        if let Err(failure) = self.take_ready(events).await {
            self.view.warn(&failure.message());
        }
        failure
    }

    /// Handles an update and those that are already waiting. Returns whether that was all of them.
    async fn take(&mut self, update: Update<GlobalEvent>, events: &mut Events<GlobalEvent>) -> Result<bool> {
        self.update(update).await?;
        self.take_ready(events).await
    }

    /// Handles the updates that are waiting. Returns whether that was all of them.
    async fn take_ready(&mut self, events: &mut Events<GlobalEvent>) -> Result<bool> {
        let mut count = 0;
        while count < EVENTS_PER_WRITE
            && let Some(update) = tokio::task::unconstrained(events.recv()).now_or_never()
        {
            self.update(update).await?;
            count += 1;
        }
        self.view.flush().await;
        Ok(count < EVENTS_PER_WRITE)
    }

    async fn update(&mut self, update: Update<GlobalEvent>) -> Result<()> {
        match update {
            Update::Event(event) => return self.event(event).await,
            // Only note it: if the server is really gone, the request that waits for the turn fails too.
            Update::Lost(error) => self.outage = Some(error),
            Update::Restored => self.outage = None,
        }
        Ok(())
    }

    async fn event(&mut self, event: GlobalEvent) -> Result<()> {
        let is_here = event.directory.is_none_or(|its| its == "global" || its == self.chosen.session.directory);
        match event.payload.kind {
            EventKind::ServerReload {} => self.catch_up().await?,
            EventKind::MessageUpdated { session_id, info } if session_id == *self.id() => {
                if self.is_copy(&info) {
                    return Ok(());
                }
                if info.as_assistant().is_none() || !self.chosen.session.busy_elsewhere {
                    self.detach().await?;
                }
                self.first_message.get_or_insert_with(|| info.id().clone());
                if info.as_assistant().is_some_and(|message| message.time.completed.is_some()) {
                    self.completed.insert(info.id().clone());
                }
                self.view.message(&info);
            }
            EventKind::PartUpdated { part, .. } => self.part(&part),
            EventKind::PartDelta { part_id, delta, .. } => self.view.delta(&part_id, &delta),
            EventKind::SessionStatus { session_id, status: SessionStatus::Retry { attempt, message, next } }
                if self.requests.is_ours(&session_id).await? =>
            {
                self.view.retry(attempt, &message, next);
            }
            EventKind::Notice { session_id: None, message } if is_here => self.view.warn(&message),
            EventKind::Notice { session_id: Some(id), message } if self.requests.is_ours(&id).await? => {
                self.view.warn(&message)
            }
            EventKind::JobUpdated { info }
                if info.exit.is_some() && self.requests.is_ours(&info.session_id).await? =>
            {
                self.view.job_ended(&job::ending(&info).unwrap_or_default(), job::has_failed(&info));
            }
            EventKind::PermissionAsked(request) => self.requests.answer(request, &mut self.view).await?,
            EventKind::QuestionAsked(request) => self.requests.dismiss(request, &mut self.view).await?,
            _ => {}
        }
        Ok(())
    }

    fn part(&mut self, part: &Part) {
        self.requests.forget_refusal_if_rejected(part);
        if part.session_id == *self.id() {
            self.view.part(part);
        }
    }

    /// Whether a fork copied the message. Such messages are reported as events too, with their original times.
    fn is_copy(&self, message: &Message) -> bool {
        self.chosen.session.forked_from.is_some() && message.created() < self.chosen.session.time.created
    }

    /// Fetches the messages and open requests, after events were missed. The view skips what it has already shown.
    async fn catch_up(&mut self) -> Result<()> {
        if let Some(first) = &self.first_message {
            let messages = self.client.messages_back_to(self.id(), |message| message.id() == first).await?;
            let start = messages.iter().position(|message| message.info.id() == first);
            for message in &messages[start.unwrap_or(0)..] {
                message.parts.iter().for_each(|part| self.requests.forget_refusal_if_rejected(part));
                self.view.whole(message);
            }
        }
        for request in self.client.permissions().await? {
            self.requests.answer(request, &mut self.view).await?;
        }
        for request in self.client.questions().await? {
            self.requests.dismiss(request, &mut self.view).await?;
        }
        Ok(())
    }

    fn exit_status(&mut self, last: &MessageWithParts) -> ExitResult {
        if let Some(error) = last.info.as_assistant().and_then(|message| message.error.as_ref()) {
            self.view.error(error);
            let exit = if matches!(error, MessageError::Aborted { .. }) { Exit::Interrupted } else { Exit::Failed };
            return Err(Failure::from_message(error.message()).exit(exit));
        }
        if !last.parts.iter().any(was_rejected) {
            self.view.final_answer(last);
        }
        self.requests.exit_status(last)
    }
}
