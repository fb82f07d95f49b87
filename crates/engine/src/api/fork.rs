//! Forks a session by copying its log, up to a point, under new ids. The store shares large content between the two.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use cairn_kernel::fact::{Change, Creation, Note, Origin, SessionPlace};
use cairn_kernel::{Batch, Event, Fact, Seq, context, conversation};
use cairn_protocol::{ForkSession, ForkedSession, MessageId, Object, Session, SessionId};
use cairn_store::{MessageSelection, SessionFilter, Store};
use cairn_tools::SavedOutputs;
use cairn_workspace::changes::{LeftPath, Reason};
use cairn_workspace::worktree::Worktree;

use crate::changes::{copies, point, stored, turns};
use crate::session::SessionLog;
use crate::shared::{SharedServices, blocking};
use crate::{Engine, EngineError, Result};

const NEWER_FOR_MODEL: &str = "This conversation was forked from an earlier point, and files have been changed since \
    that point. Read a file again before you rely on it.";
const NEWER_FOR_USER: &str = "The files are newer than this fork, since later turns have changed them. A fork in \
    a worktree gets them as they were.";

/// Where a fork works.
pub(super) enum Destination {
    SameFolder,
    /// In a copy of the origin's folder.
    Worktree(SessionPlace),
    /// In the project of which the origin's folder is a copy.
    Project(SessionPlace),
}

impl Engine {
    pub async fn fork(&self, id: &SessionId, request: ForkSession) -> Result<ForkedSession> {
        self.shared.check_running()?;
        self.log_pending_changes(id).await;
        let (state, has_worktree) = (Arc::new(self.sessions.state(id).await?), request.worktree);
        let (source, history) = (id.clone(), state.clone());
        let find = move |store: &Store| {
            let before = match (request.message_id, request.after) {
                (Some(_), Some(_)) => return Err(EngineError::invalid("Give `messageID` or `after`, and not both.")),
                (before, None) => before,
                (None, Some(after)) => message_after(store, &source, &after)?,
            };
            let cut =
                before.as_ref().map(|it| point::entry(store, &history, it)).transpose()?.and_then(|it| it.position);
            Ok((before, cut.unwrap_or(Seq::MAX), copies::has_changes_since(store, &history, cut.unwrap_or(Seq::MAX))?))
        };
        let (before, cut, has_newer_files) = self.shared.with_store(find).await?;
        if !has_worktree {
            let session = self.fork_to(id, before, Destination::SameFolder).await?;
            if has_newer_files {
                let claim = self.sessions.claim(&session.id).await?;
                tell_model(&mut claim.log(), NEWER_FOR_MODEL)?;
                claim.log().notify(NEWER_FOR_USER);
            }
            return Ok(ForkedSession { session, notice: has_newer_files.then(|| NEWER_FOR_USER.to_owned()) });
        }

        self.require_own_folder(id).await?;
        let instance = self.instance(Path::new(&self.sessions.info(id).await?.place.directory))?;
        let (shared, (report, left)) = (self.shared.clone(), tokio::sync::oneshot::channel());
        let rewind = move |root: &Path| {
            let rewound = copies::rewind(shared.store()?, &state, &shared.environment, cut, root)?;
            // Nobody waits for this if the client has disconnected.
            drop(report.send(rewound.left));
            Ok(rewound.applied.into_iter().map(|change| change.path).collect())
        };
        let (_, directory) = self.copy_project(&instance, self.worktree_name("fork"), rewind).await?;
        let place = self.instance(&directory)?.place().await?;
        let session = self.fork_to(id, before, Destination::Worktree(place)).await?;
        let describe = |file: &LeftPath| match file.reason {
            Reason::Conflict => {
                format!("\n{}: it lacks your later edits of the lines that were taken back", file.path.display())
            }
            _ => format!("\n{}: {}", file.path.display(), file.reason),
        };
        let left: Vec<_> = left.await.unwrap_or_default().iter().map(describe).collect();
        let notice = (!left.is_empty()).then(|| format!("Check these files in the fork:{}", left.concat()));
        Ok(ForkedSession { session, notice })
    }

    /// The copy stops before the message `before`, or at the end. A turn that is unfinished there is abandoned.
    pub(super) async fn fork_to(&self, id: &SessionId, before: Option<MessageId>, to: Destination) -> Result<Session> {
        let origin = self.sessions.state(id).await?.info;
        let (source, stop) = (id.clone(), before.clone());
        let read = move |store: &Store| {
            let forks =
                store.sessions(&SessionFilter { forked_from: Some(source.clone()), ..SessionFilter::default() })?;
            Ok((events_before(store, &source, stop)?, forks.len() + 1))
        };
        let (mut events, number) = self.shared.with_store(read).await?;
        let is_in_project = Worktree::containing(self.environment(), Path::new(&origin.place.directory)).is_none();
        let marker = match to {
            Destination::SameFolder => None,
            Destination::Worktree(_) => is_in_project.then_some(Fact::WorktreeEntered {}),
            Destination::Project(_) => Some(Fact::WorktreeMerged {}),
        };
        if matches!(to, Destination::Worktree(_)) {
            let changes = events.iter_mut().flat_map(|event| event.fact.file_changes_mut());
            changes.for_each(|changes| changes.retain(|change| copies::is_copied(&stored::path(&change.path))));
        }
        let place = match to {
            Destination::SameFolder => origin.place.clone(),
            Destination::Worktree(place) | Destination::Project(place) => place,
        };

        let (fork, usual) = self.new_session(place);
        self.keep_saved_outputs(&fork, &events).await?;
        let title = format!("{} (fork #{number})", without_fork_number(&origin.title));
        let forked_from = Some(Origin { session: id.clone(), before: before.clone() });
        let creation = Creation { title, untitled: false, forked_from, ..usual };
        let mut copier = Copier { shared: self.shared.clone(), new_ids: HashMap::new() };
        let copy = move |batch: &mut Batch| {
            copier.copy(batch, creation, events);
            batch.push_all(None, marker);
        };
        let info = match self.sessions.create(&fork, copy).await {
            Ok(info) => info,
            Err(error) => {
                let outputs = SavedOutputs::new(self.environment().dirs().tool_output(), &fork);
                if let Err(error) = blocking(move || Ok(outputs.delete())).await? {
                    tracing::warn!(%error, "a failed fork's references to saved outputs were not deleted");
                }
                return Err(error);
            }
        };

        if info.place != origin.place {
            let (old, new) = (&origin.place.worktree, &info.place.worktree);
            let moved =
                format!("The work goes on in {new}. Use that folder in place of {old}, and leave that one alone.");
            tell_model(&mut self.sessions.claim(&fork).await?.log(), &moved)?;
        }
        // The fork records its origin itself, so this event can be skipped if another process holds the origin.
        match self.sessions.claim(id).await {
            Ok(claim) => drop(claim.log().push(None, Fact::Forked { session: fork, before })?),
            Err(error) => tracing::info!(%error, "the origin does not log its fork"),
        }
        self.shared.flush().await?;
        Ok(conversation::session(&info))
    }

    /// Makes the saved outputs that these events name outlast the deletion of the fork's source.
    async fn keep_saved_outputs(&self, fork: &SessionId, events: &[Event]) -> Result<()> {
        let texts = events.iter().flat_map(|event| match &event.fact {
            Fact::ToolFinished(outcome) => {
                [Some(&*outcome.output), outcome.metadata.get("outputPath").and_then(|path| path.as_str())]
            }
            Fact::JobEnded(ending) => [Some(ending.output.as_str()), None],
            _ => [None, None],
        });
        let names: BTreeSet<_> = texts.flatten().flat_map(SavedOutputs::names_in).map(str::to_owned).collect();
        let outputs = SavedOutputs::new(self.environment().dirs().tool_output(), fork);
        let failed = |folder: &Path, error| {
            EngineError::internal(format!(
                "Cannot keep the saved outputs in {} for the fork: {error}.",
                folder.display()
            ))
            .with_hint("Check that this folder can be written to, and try again.".to_owned())
        };
        blocking(move || outputs.keep(&names).map_err(|error| failed(&outputs.folder, error))).await
    }
}

fn tell_model(log: &mut SessionLog, text: &str) -> Result<()> {
    let last = context::verbatim(log.state(), log.transcript()).last().map(|entry| entry.seq);
    let note = Note { topic: "fork".to_owned(), text: text.into(), reply: false };
    log.commit(|batch| batch.push_all(last, last.map(|_| Fact::Noted(note))))
}

/// The message that follows a step, or the turn of a prompt. `None` at the end of the session.
fn message_after(store: &Store, id: &SessionId, message: &MessageId) -> Result<Option<MessageId>> {
    let turns = turns::read(store, id)?;
    if let Some(turn) = turns.iter().position(|turn| turn.message == *message) {
        return Ok(turns.get(turn + 1).map(|next| next.message.clone()));
    }
    let found = store.transcript(id, MessageSelection::One(message.clone()))?;
    let position =
        found.find(message).ok_or_else(|| EngineError::no_message(message))?.position.unwrap_or(Seq::MAX - 1);
    let later = store.transcript(id, MessageSelection::From(position + 1))?;
    Ok(later.within(position + 1..Seq::MAX).first().map(|next| next.id.clone()))
}

/// The events before `message`, and the later events that affect that part of the log.
fn events_before(store: &Store, id: &SessionId, message: Option<MessageId>) -> Result<Vec<Event>> {
    let mut cut = Seq::MAX;
    if let Some(message) = message {
        let found = store.transcript(id, MessageSelection::One(message.clone()))?;
        cut = found.find(&message).ok_or_else(|| EngineError::no_message(&message))?.position.unwrap_or(cut);
    }
    let mut events = Vec::new();
    store.for_each_event(id, .., |event| {
        let is_edit =
            matches!(event.fact, Fact::MessageRemoved {} | Fact::PartReplaced { .. } | Fact::PartRemoved { .. });
        if event.seq < cut
            || matches!(event.fact, Fact::WorktreeChanged { .. })
            || (is_edit && event.parent < Some(cut))
        {
            events.push(event);
        }
        Ok::<_, EngineError>(())
    })?;
    Ok(events)
}

fn without_fork_number(title: &str) -> &str {
    let numbered = title.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (fork #"));
    numbered.filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(title, |(base, _)| base)
}

struct Copier {
    shared: Arc<SharedServices>,
    new_ids: HashMap<MessageId, MessageId>,
}

impl Copier {
    /// Every event keeps its number, since later ones refer to it by that.
    fn copy(&mut self, batch: &mut Batch, creation: Creation, events: Vec<Event>) {
        for Event { time, parent, mut fact, .. } in events {
            match &mut fact {
                Fact::SessionCreated(original) => {
                    let Creation { rules, agent, model, metadata, .. } = std::mem::take(&mut **original);
                    **original = Creation { rules, agent, model, metadata, ..creation.clone() };
                    batch.push(None, fact);
                    continue;
                }
                Fact::SessionChanged(change) => (change.title, change.archived, change.share) = (None, None, None),
                Fact::SessionMoved(_) | Fact::Forked { .. } => fact = Fact::SessionChanged(Box::<Change>::default()),
                Fact::FilesRestored { unreported, .. } => *unreported = false,
                fact => self.rename_messages(fact),
            }
            batch.push_at(time, parent, fact);
        }
        self.close_open_work(batch);
    }

    fn close_open_work(&self, batch: &mut Batch) {
        batch.abandon(self.shared.message_id());
        for queued in batch.state().queue.clone() {
            batch.push(Some(queued.seq), Fact::MessageRemoved {});
        }
        if let Some(restoring) = batch.state().restoring {
            batch.push(Some(restoring), Fact::FilesRestored { left: Vec::new(), unreported: false });
        }
        if let Some(revert) = batch.state().info.revert.clone() {
            batch.push(
                None,
                Fact::Dropped { from: if revert.conversation { revert.from } else { batch.state().seq + 1 } },
            );
        }
    }

    fn rename_messages(&mut self, fact: &mut Fact) {
        match fact {
            Fact::PromptQueued(prompt) => {
                self.rename(&mut prompt.message);
                prompt.part_ids.clear();
            }
            Fact::StepStarted(step) => {
                self.rename(&mut step.prompt);
                self.rename(&mut step.message);
            }
            Fact::CompactionStarted(start) => self.rename(&mut start.message),
            Fact::Compacted(compaction) => compaction.tail.iter_mut().for_each(|tail| self.rename(&mut tail.message)),
            Fact::MessageImported(imported) => {
                self.rename_field(&mut imported.info, "parentID");
                self.rename(&mut imported.message);
                imported.part_ids.clear();
            }
            Fact::PartImported(part) | Fact::PartReplaced { part, .. } => self.rename_field(part, "tail_start_id"),
            Fact::Reverted(revert) => {
                self.rename(&mut revert.message);
                revert.part = None;
            }
            _ => {}
        }
    }

    fn rename(&mut self, id: &mut MessageId) {
        *id = self.new_ids.entry(id.clone()).or_insert_with(|| self.shared.message_id()).clone();
    }

    fn rename_field(&mut self, json: &mut Object, key: &str) {
        if let Some(mut id) = json.get(key).and_then(|id| id.as_str()?.parse().ok()) {
            self.rename(&mut id);
            json.insert(key.to_owned(), id.as_str().into());
        }
    }
}
