//! One instance for each directory that is worked in. Each of its services starts on first use.

mod library;
mod pool;
mod project;
mod services;
mod setup;
mod trust;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cairn_protocol::{AgentMode, EventKind, Paths, PermissionAction, PermissionRule, SessionId};
use cairn_tools::permission::Policy;
use cairn_tools::{Jobs, Skills, Task, Toolbox};
use cairn_workspace::git::Repository;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use tokio_util::sync::CancellationToken;

pub(crate) use pool::Instances;
use services::Services;
pub use services::{ApplyRefusal, Output, Terminal, Viewer, for_plugin};
pub use setup::Setup;
pub(crate) use trust::load_config;

use crate::changes::snapshots::{Snapshots, job_changed};
use crate::commons::Commons;
use crate::{Origin, Result};

pub struct Instance {
    pub(crate) commons: Arc<Commons>,
    directory: PathBuf,
    repository: Option<Repository>,
    origin: Arc<OnceCell<Arc<Origin>>>,
    pub(crate) jobs: Jobs,
    snapshots: Arc<OnceLock<Arc<Snapshots>>>,
    setup: Mutex<Arc<OnceCell<Arc<Setup>>>>,
    /// What the user has allowed with "always".
    pub(crate) remembered: watch::Sender<Vec<PermissionRule>>,
    /// Cancelled when the instance is disposed of, or the engine shuts down.
    pub(crate) closed: CancellationToken,
    services: Services,
}

impl Instance {
    fn new(commons: Arc<Commons>, directory: PathBuf) -> Self {
        let origin = Arc::new(OnceCell::new());
        let (bus, known) = (commons.bus.clone(), origin.clone());
        let snapshots = Arc::<OnceLock<_>>::default();
        let watched = snapshots.clone();
        Self {
            repository: Repository::discover(&directory),
            directory,
            origin,
            jobs: Jobs::new(move |info| {
                job_changed(watched.get(), &info);
                bus.publish(known.get(), [EventKind::JobUpdated { info }]);
            }),
            snapshots,
            setup: Mutex::default(),
            remembered: watch::Sender::default(),
            closed: commons.shutdown.child_token(),
            services: Services::default(),
            commons,
        }
    }

    /// A real path, which need not exist.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn repository(&self) -> Option<&Repository> {
        self.repository.as_ref()
    }

    /// The root of the repository, or the directory outside git.
    pub fn worktree(&self) -> &Path {
        self.repository().map_or(&self.directory, Repository::root)
    }

    pub fn paths(&self) -> Paths {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let dirs = self.commons.environment.dirs();
        Paths {
            home: text(self.commons.environment.home()),
            state: text(&dirs.state),
            config: text(&dirs.config),
            worktree: text(self.repository().map_or(Path::new("/"), Repository::root)),
            directory: text(&self.directory),
        }
    }

    /// Config, agents and models. A failure is not kept, so a mended file counts at once.
    pub async fn setup(&self) -> Result<Arc<Setup>> {
        let cell = self.setup.lock().clone();
        let load = async || {
            let setup = Setup::load(self).await?;
            for warning in setup.warnings() {
                self.notify(None, warning).await;
            }
            Ok(Arc::new(setup))
        };
        let written: Result<_> = cell.get_or_try_init(|| Box::pin(load())).await.cloned();
        self.extended(written?).await
    }

    /// Every tool that there is here now, whatever the permissions say.
    pub async fn toolbox(&self, setup: &Setup) -> Toolbox {
        let mut toolbox = setup.builtin_tools.clone();
        self.add_lsp_tool(setup, &mut toolbox).await;
        if let Some(plugins) = &setup.plugins {
            toolbox.add_all(plugins.tools());
        }
        toolbox
    }

    /// The tools that start subagents and load skills, offering those that `policy` does not deny.
    pub(crate) async fn listing_tools(&self, setup: &Arc<Setup>, policy: &Policy) -> Result<Toolbox> {
        let is_offered = |tool, name: &str| policy.decide(tool, name) != PermissionAction::Deny;
        let mut toolbox = Toolbox::default();
        let agents = setup.agents().filter(|agent| agent.mode != AgentMode::Primary && is_offered("task", &agent.name));
        toolbox.add(Task::new(agents.map(|agent| (&*agent.name, agent.description.as_deref().unwrap_or_default()))));
        let skills: Vec<_> =
            self.library(setup).await?.skill_entries().filter(|it| is_offered("skill", &it.name)).collect();
        if !skills.is_empty() {
            toolbox.add(Skills::new(skills));
        }
        Ok(toolbox)
    }

    pub(crate) fn snapshots(&self) -> Result<Arc<Snapshots>> {
        let (commons, store) = (&self.commons, self.commons.store()?);
        let shared = || commons.snapshots.get_or_make(&commons.environment, store, self.worktree());
        Ok(self.snapshots.get_or_init(shared).clone())
    }

    /// Starts the first snapshot, so that it is ready when a command needs it.
    pub(crate) fn prepare_snapshots(&self, setup: &Setup) {
        if let Some(Ok(snapshots)) = setup.takes_snapshots().then(|| self.snapshots()) {
            snapshots.start(&self.commons.tasks, self.closed.clone());
        }
    }

    /// For when a request has been answered: the download must never delay one, nor the program's exit.
    pub(crate) fn refresh_catalog_once(&self, setup: &Arc<Setup>) {
        let (closed, owned) = (self.closed.clone(), setup.clone());
        let refresh = async move {
            if let Some(Err(error)) = closed.run_until_cancelled(owned.registry.refresh_if_stale()).await {
                tracing::info!(%error, "the model catalogue was not refreshed");
            }
        };
        setup.catalog_refresh.call_once(|| drop(tokio::spawn(refresh)));
    }

    /// Forgets the set-up, so that the next request reads it anew.
    pub fn reload(&self) {
        *self.setup.lock() = Arc::default();
    }

    pub async fn publish(&self, kind: EventKind) {
        let origin = self.origin().await.unwrap_or_else(|_| self.origin_in(project::NO_PROJECT));
        self.commons.bus.publish(Some(&origin), [kind]);
    }

    /// Tells the user of something that stops nothing.
    pub(crate) async fn notify(&self, session_id: Option<SessionId>, message: String) {
        tracing::warn!("{message}");
        self.publish(EventKind::Notice { session_id, message }).await;
    }

    /// Ends the services, within two seconds, or four if plugins have yet to take leave.
    pub(crate) async fn close(&self) {
        self.closed.cancel();
        tokio::join!(self.jobs.stop_where(|_| true), self.end_mcp(), self.end_lsp(), self.end_plugins());
    }
}
