//! Creates, lists and removes the worktrees of a project.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cairn_kernel::Info;
use cairn_protocol::{self as wire, ChosenWorktree, EventKind, SessionId, WorktreeStatus};
use cairn_store::{FolderLocation, SessionFilter, Store};
use cairn_workspace::Environment;
use cairn_workspace::worktree::{Worktree, WorktreeError};

use crate::changes::copies;
use crate::shared::blocking;
use crate::{Engine, EngineError, Instance, Result};

const MOST_FILES_NAMED: usize = 5;

impl Engine {
    /// The answer's `directory` is the folder of the copy that corresponds to the instance's.
    pub async fn create_worktree(&self, instance: &Instance, name: Option<String>) -> Result<wire::Worktree> {
        let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| self.worktree_name("try"));
        let (worktree, directory) = self.copy_project(instance, name, |_| Ok(Vec::new())).await?;
        Ok(wire::Worktree { directory: directory.to_string_lossy().into_owned(), ..describe(&worktree) })
    }

    pub(super) fn worktree_name(&self, purpose: &str) -> String {
        format!("{purpose}-{:06x}", self.shared.ids.seed().random as u32 >> 8)
    }

    /// Also returns the folder of the copy that corresponds to the instance's. See [`Worktree::create`] for `prepare`.
    pub(super) async fn copy_project(
        &self,
        instance: &Instance,
        name: String,
        prepare: impl FnOnce(&Path) -> Result<Vec<PathBuf>> + Send + 'static,
    ) -> Result<(Worktree, PathBuf)> {
        self.shared.check_running()?;
        let (shared, source, shutdown_waits) =
            (self.shared.clone(), instance.worktree().to_owned(), self.shared.tasks.token());
        let create = move || {
            let _waits = shutdown_waits;
            Worktree::create(&shared.environment, &source, &name, &shared.shutdown, prepare)
        };
        let worktree = blocking(create).await?;
        instance.publish(EventKind::WorktreeReady { name: worktree.name.clone(), branch: worktree.branch() }).await;
        let inside = instance.directory().strip_prefix(instance.worktree()).unwrap_or(Path::new(""));
        let directory = worktree.root.join(inside).components().collect();
        Ok((worktree, directory))
    }

    pub async fn worktrees(&self, instance: &Instance) -> Result<Vec<wire::Worktree>> {
        Ok(self.worktrees_of(instance).await?.iter().map(describe).collect())
    }

    /// Reads every file of every worktree.
    pub async fn worktree_statuses(&self, instance: &Instance) -> Result<Vec<WorktreeStatus>> {
        let (worktrees, environment) = (self.worktrees_of(instance).await?, self.environment().clone());
        let status = move |store: &Store, worktree: &Worktree| {
            let latest = latest_session(store, worktree)?;
            let unmerged = unmerged(store, &environment, worktree);
            let unmerged = unmerged.inspect_err(|error| tracing::warn!(%error, "a worktree cannot be compared")).ok();
            let (session_id, title) = latest.map(|info| (info.id, info.title)).unzip();
            Ok(WorktreeStatus { worktree: describe(worktree), session_id, title, unmerged })
        };
        self.shared.with_store(move |store| worktrees.iter().map(|it| status(store, it)).collect()).await
    }

    /// Returns the worktree's branch if that stays, because it has commits of its own.
    pub async fn remove_worktree(&self, instance: &Instance, chosen: ChosenWorktree) -> Result<Option<String>> {
        let (worktree, environment) =
            (self.find_worktree(instance, &chosen.directory).await?, self.environment().clone());
        let root = worktree.root.clone();
        let remove = move |store: &Store| {
            // The locks show that no turn or job runs there, and keep one from starting.
            let lock = |info: &Info| {
                let cause = format!("The session {} is at work in the worktree {}.", info.id, worktree.name);
                store.lock(&info.id)?.ok_or_else(|| EngineError::invalid(cause).with_hint("Stop it first.".to_owned()))
            };
            let _locks = sessions_in(store, &worktree)?.iter().map(lock).collect::<Result<Vec<_>>>()?;
            if !chosen.force && worktree.root.exists() {
                require_project(&worktree)?;
                refuse_to_drop(&worktree, &unmerged(store, &environment, &worktree)?)?;
            }
            Ok(worktree.remove(&environment)?)
        };
        let branch = self.shared.with_store(remove).await?;
        for instance in self.instances.all().iter().filter(|it| it.directory().starts_with(&root)) {
            self.dispose(instance).await;
        }
        Ok(branch)
    }

    /// Removes the worktree that `inside` is in, unless it has a session. Returns whether it did. Fails if it has
    /// changes.
    pub async fn remove_unused_worktree(&self, inside: &Path) -> Result<bool> {
        let instance = self.instance(inside)?;
        let Some(worktree) = instance.copy.clone() else { return Ok(false) };
        let chosen = ChosenWorktree { directory: worktree.name.clone(), force: false };
        if self.shared.with_store(move |store| latest_session(store, &worktree)).await?.is_some() {
            return Ok(false);
        }
        self.remove_worktree(&instance, chosen).await.map(|_| true)
    }

    /// Replaces a worktree with a new copy of the same name.
    pub async fn reset_worktree(&self, instance: &Instance, chosen: ChosenWorktree) -> Result<()> {
        let worktree = self.find_worktree(instance, &chosen.directory).await?;
        if let Some(branch) = self.remove_worktree(instance, chosen).await? {
            let cause = format!("The worktree is removed, and was not made again: its branch {branch} has commits.");
            return Err(EngineError::invalid(cause).with_hint("Create a worktree of another name.".to_owned()));
        }
        self.create_worktree(&*self.instance(&worktree.project)?, Some(worktree.name)).await.map(drop)
    }

    /// See [`copies::forget_undone_merges`].
    pub(super) async fn forget_undone_merges(&self, id: &SessionId) -> Result<()> {
        let (state, environment) = (self.sessions.state(id).await?, self.environment().clone());
        if state.merged.is_empty() {
            return Ok(());
        }
        self.shared.with_store(move |store| copies::forget_undone_merges(store, &environment, &state.info.id)).await
    }

    async fn worktrees_of(&self, instance: &Instance) -> Result<Vec<Worktree>> {
        let mut all = instance.all_worktrees().await?;
        all.retain(|worktree| worktree.project == instance.project_root());
        Ok(all)
    }

    /// A name finds another project's worktree only if that project is gone, so that the worktree can still be removed.
    async fn find_worktree(&self, instance: &Instance, named: &str) -> Result<Worktree> {
        let (all, path, is_path) =
            (instance.all_worktrees().await?, instance.directory().join(named), named.contains('/'));
        let is_own = |it: &&Worktree| it.project == instance.project_root();
        match all.iter().find(|it| if is_path { path.starts_with(&it.root) } else { it.name == named }) {
            Some(found) if is_path || is_own(&found) || !found.project.exists() => Ok(found.clone()),
            Some(other) => {
                Err(WorktreeError::OfOtherProject { name: other.name.clone(), project: other.project.clone() }.into())
            }
            None => Err(EngineError::unknown("worktree", named, all.iter().filter(is_own).map(|it| it.name.as_str()))),
        }
    }
}

fn describe(worktree: &Worktree) -> wire::Worktree {
    let directory = worktree.root.to_string_lossy().into_owned();
    wire::Worktree { name: worktree.name.clone(), branch: worktree.branch(), directory }
}

/// The latest first.
pub(super) fn sessions_in(store: &Store, worktree: &Worktree) -> Result<Vec<Info>> {
    let mut sessions = store.sessions(&SessionFilter::default())?;
    sessions.retain(|info| Path::new(&info.place.directory).starts_with(&worktree.root));
    Ok(sessions)
}

fn latest_session(store: &Store, worktree: &Worktree) -> Result<Option<Info>> {
    // An earlier worktree may have had the same name.
    let is_own = |info: &Info| matches!(store.locate(&info.id, &worktree.root), Ok(Some(FolderLocation::InPlace)));
    Ok(sessions_in(store, worktree)?.into_iter().find(|info| info.parent.is_none() && is_own(info)))
}

fn unmerged(store: &Store, environment: &Environment, worktree: &Worktree) -> Result<Vec<String>> {
    if worktree.is_temporary() {
        return Ok(Vec::new());
    }
    let merge =
        worktree.plan_merge(environment, store, &HashSet::new(), &|label| copies::is_merge_in_effect(store, label))?;
    Ok(worktree.unmerged(environment, &merge).into_iter().map(|path| path.to_string_lossy().into_owned()).collect())
}

fn require_project(worktree: &Worktree) -> Result<()> {
    if worktree.project.exists() {
        return Ok(());
    }
    let (name, project, root) = (&worktree.name, worktree.project.display(), worktree.root.display());
    let cause = format!("The project at {project} is gone, so Cairn cannot tell whether {name} has unmerged changes.");
    let hint = format!("Copy what you need from {root}. Then run `cairn worktree remove --force {name}`.");
    Err(EngineError::invalid(cause).with_hint(hint))
}

fn refuse_to_drop(worktree: &Worktree, files: &[String]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let (name, named) = (&worktree.name, files[..files.len().min(MOST_FILES_NAMED)].join(", "));
    let more = files.len().checked_sub(MOST_FILES_NAMED + 1).map(|more| format!(" and {} more", more + 1));
    let cause = format!("The worktree {name} has changes that the project lacks: {named}{}.", more.unwrap_or_default());
    let hint = format!(
        "`cairn merge {name}` brings over all but ignored files and the commits in a `.git`. \
         `cairn worktree remove --force {name}` drops them."
    );
    Err(EngineError::invalid(cause).with_hint(hint))
}
