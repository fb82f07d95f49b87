//! Creates, lists, updates and deletes sessions.

use std::collections::BTreeMap;
use std::path::Path;

use cairn_config::ShareMode;
use cairn_extensions::hooks::EndCause;
use cairn_kernel::fact::{Change, Creation, SessionPlace};
use cairn_kernel::{Fact, Info, conversation};
use cairn_protocol::{
    CreateSession, EventKind, ListScope, ListSessions, Session, SessionId, SessionStatus, Todo, UpdateSession, VERSION,
};
use cairn_store::SessionFilter;
use cairn_tools::SavedOutputs;

use crate::session::{Claim, DEEPEST_NESTING};
use crate::shared::blocking;
use crate::{Engine, EngineError, Instance, Origin, Removal, Result};

const USUAL_LIST_LENGTH: usize = 100;
/// In characters.
pub const LONGEST_TITLE: usize = 1000;

impl Engine {
    pub async fn create_session(&self, instance: &Instance, request: CreateSession) -> Result<Session> {
        self.shared.check_running()?;
        let title = checked_title(request.title)?;
        if let Some(parent) = &request.parent_id
            && self.sessions.lineage(parent).await?.len() >= DEEPEST_NESTING
        {
            return Err(EngineError::invalid(format!("Sessions nest at most {DEEPEST_NESTING} deep.")));
        }
        // Loading the setup starts plugins, which must get the session's event. A broken config does not stop this.
        let (place, setup) = tokio::join!(instance.place(), instance.setup());
        let (id, usual) = self.new_session(place?);
        let is_shared = request.parent_id.is_none() && setup.is_ok_and(|it| it.config().share() == ShareMode::Auto);
        let creation = Creation {
            untitled: title.is_none(),
            title: title.unwrap_or(usual.title),
            parent: request.parent_id,
            rules: request.permission.into_iter().map(Into::into).collect(),
            agent: request.agent,
            model: request.model.map(Into::into),
            metadata: request.metadata,
            ..usual
        };
        let create = |batch: &mut cairn_kernel::Batch| {
            batch.push(None, Fact::SessionCreated(Box::new(creation)));
        };
        let info = self.sessions.create(&id, create).await?;
        if is_shared && let Some(publisher) = self.shared.publisher() {
            publisher.share_new_session(&id).await?;
        }
        Ok(conversation::session(&info))
    }

    pub async fn session(&self, id: &SessionId) -> Result<Session> {
        self.follow_folder(id).await?;
        let state = self.sessions.state(id).await?;
        let busy_elsewhere = state.is_open() && self.sessions.busy_elsewhere().await?.contains(id);
        Ok(Session { busy_elsewhere, ..conversation::session(&state.info) })
    }

    /// Sorted by latest activity, in the order in which it was stored and not by clock time.
    pub async fn sessions(&self, instance: &Instance, query: ListSessions) -> Result<Vec<Session>> {
        let place = instance.place().await?;
        let limit = query.limit.map_or(USUAL_LIST_LENGTH, |limit| limit as usize);
        let mut filter = SessionFilter {
            roots: query.roots == Some(true),
            since: query.start,
            search: query.search,
            ..SessionFilter::default()
        };
        // Outside git, unrelated folders share one project.
        let path = query.path.filter(|_| instance.repository().is_some());
        if path.is_some() || query.scope == Some(ListScope::Project) {
            filter.project = Some(place.project);
        } else if query.scope != Some(ListScope::All) {
            filter.directory = Some(place.directory);
        }
        let path = path.filter(|path| !path.is_empty());
        filter.limit = path.is_none().then_some(limit);

        let mut sessions = self.list(filter).await?;
        sessions.retain(|session| path.as_ref().is_none_or(|path| Path::new(&session.path).starts_with(path)));
        sessions.truncate(limit);
        Ok(sessions)
    }

    /// The sessions of its subagents, and its forks.
    pub async fn children(&self, id: &SessionId) -> Result<Vec<Session>> {
        self.sessions.info(id).await?;
        let mut children = self.list(SessionFilter { parent: Some(id.clone()), ..SessionFilter::default() }).await?;
        children.extend(self.list(SessionFilter { forked_from: Some(id.clone()), ..SessionFilter::default() }).await?);
        Ok(children)
    }

    pub async fn update_session(&self, id: &SessionId, request: UpdateSession) -> Result<Session> {
        let change = Change {
            title: checked_title(request.title)?,
            metadata: request.metadata,
            added_rules: request.permission.into_iter().flatten().map(Into::into).collect(),
            archived: request.time.and_then(|time| time.archived),
            share: None,
        };
        let claim = self.sessions.claim(id).await?;
        let mut log = claim.log();
        log.push(None, Fact::SessionChanged(Box::new(change)))?;
        Ok(conversation::session(&log.state().info))
    }

    /// Stops the session, and deletes it with its subagents' sessions. Forks are kept. Fails if unsharing it fails.
    pub async fn delete_session(&self, id: &SessionId) -> Result<()> {
        let claim = self.sessions.claim(id).await?;
        claim.stop().await;
        let family = self.sessions.family(id).await?;
        for child in family.iter().skip(1).filter_map(|info| self.sessions.held(&info.id)) {
            child.stop().await;
        }
        if let Some(publisher) = self.shared.publisher() {
            publisher.before_removal(id, Removal::Deletion).await?;
        }
        self.started.end(&self.sessions, EndCause::Deleted, |session| session.id == *id).await;
        self.forget_undone_merges(id).await?;
        let holder = claim.clone();
        // The log stays locked, so that no prompt slips in between the check and the deletion.
        self.shared.with_store(move |store| Ok(holder.idle_log().map(|log| store.delete(log.id()))??)).await?;
        self.shared.flush().await?;
        for instance in self.instances.all() {
            instance.jobs.stop_where(|job| family.iter().any(|info| info.id == job.session_id)).await;
        }
        for info in family.iter().rev() {
            self.sessions.forget(&info.id);
            let origin = Origin { directory: info.place.directory.clone(), project: info.place.project.clone() };
            self.bus().publish(Some(&origin.into()), [EventKind::SessionDeleted(conversation::session(info).into())]);
        }
        let folder = self.environment().dirs().tool_output();
        blocking(move || {
            family.iter().try_for_each(|info| SavedOutputs::new(folder.clone(), &info.id).delete()).map_err(|error| {
                let folder = folder.display();
                EngineError::internal(format!(
                    "The session is deleted, but its saved outputs in {folder} stay: {error}."
                ))
            })
        })
        .await
    }

    pub async fn todos(&self, id: &SessionId) -> Result<Vec<Todo>> {
        Ok(self.sessions.state(id).await?.todos.iter().map(Into::into).collect())
    }

    /// The status of each session in this directory that is not idle.
    pub fn statuses(&self, instance: &Instance) -> BTreeMap<SessionId, SessionStatus> {
        let directory = instance.directory().to_string_lossy();
        let status = |claim: &Claim| {
            let log = claim.log();
            let work = log.work.as_ref().filter(|_| log.origin.directory == directory)?;
            (work.status != SessionStatus::Idle).then(|| (claim.id().clone(), work.status.clone()))
        };
        self.sessions.all_held().iter().filter_map(status).collect()
    }

    /// A new id, and the first event of an untitled session.
    pub(crate) fn new_session(&self, place: SessionPlace) -> (SessionId, Creation) {
        let id = SessionId::new(self.shared.ids.seed());
        let slug = id.as_str().chars().rev().take(8).map(|letter| letter.to_ascii_lowercase()).collect();
        let (version, title) = (VERSION.to_owned(), "New session".to_owned());
        (id, Creation { place, slug, version, title, untitled: true, ..Creation::default() })
    }

    async fn list(&self, filter: SessionFilter) -> Result<Vec<Session>> {
        self.sessions.recover_all().await?;
        let listed = self.shared.with_store(move |store| Ok(store.sessions(&filter)?)).await?;
        let busy = self.sessions.busy_elsewhere().await?;
        let session = |info: &Info| Session { busy_elsewhere: busy.contains(&info.id), ..conversation::session(info) };
        Ok(listed.iter().map(session).collect())
    }
}

/// A blank title becomes `None`.
fn checked_title(title: Option<String>) -> Result<Option<String>> {
    match title.filter(|title| !title.trim().is_empty()) {
        Some(title) if title.chars().count() > LONGEST_TITLE => {
            Err(EngineError::invalid(format!("`title` is longer than {LONGEST_TITLE} characters.")))
        }
        title => Ok(title),
    }
}
