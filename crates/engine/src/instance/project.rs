//! Finds the project that a directory belongs to, and keeps its stored record up to date.

use std::sync::Arc;

use cairn_kernel::fact::SessionPlace;
use cairn_protocol::{Project, ProjectDetails, ProjectTime};
use cairn_store::{Store, StoreError};
use cairn_workspace::git::Git;
use cairn_workspace::worktree::Worktree;

use crate::clock::now;
use crate::shared::blocking;
use crate::{EngineError, Instance, Origin, Result};

/// The project of every folder outside git, and of a repository with no commit.
pub(super) const NO_PROJECT: &str = "global";

impl Instance {
    /// The first call also moves here the sessions of a folder that was renamed or became a repository.
    pub async fn origin(&self) -> Result<Arc<Origin>> {
        let find = async || {
            let origin = self.origin_in(&self.project_id().await?);
            let (place, is_git) = (self.place_in(&origin.project), self.repository().is_some());
            let has_moved = self.shared.with_store(move |store| register(store, &place, is_git)).await?;
            let is_project_missing = self.copy.as_ref().is_some_and(|copy| !copy.project.exists());
            if (has_moved || is_project_missing)
                && let Err(error) = self.all_worktrees().await
            {
                tracing::warn!(%error, "the worktrees were not updated with their project's new path");
            }
            Ok(origin)
        };
        // Boxed, so that each caller's future does not include the large future that runs git.
        self.origin.get_or_try_init(|| Box::pin(find())).await.cloned()
    }

    pub async fn project(&self) -> Result<Project> {
        let id = self.origin().await?.project.clone();
        let missing = EngineError::not_found(format!("There is no project {id}."));
        let mut project = self.shared.with_store(move |store| store.project(&id)?.ok_or(missing)).await?;
        // A repository with no commit shares the record of the folders outside git.
        if self.repository().is_some() && project.id == NO_PROJECT {
            project.vcs = Some("git".to_owned());
            project.worktree = self.worktree().to_string_lossy().into_owned();
        }
        Ok(project)
    }

    /// The worktrees of all projects. If a worktree's project has moved, its new path is saved first.
    pub(crate) async fn all_worktrees(&self) -> Result<Vec<Worktree>> {
        let (environment, here) = (self.shared.environment.clone(), self.directory().to_owned());
        blocking(move || {
            let mut all = Worktree::all(&environment)?;
            all.iter_mut().try_for_each(|worktree| worktree.follow_project(&environment, &here))?;
            Ok(all)
        })
        .await
    }

    pub async fn place(&self) -> Result<SessionPlace> {
        Ok(self.place_in(&self.origin().await?.project))
    }

    pub(super) fn origin_in(&self, project: &str) -> Arc<Origin> {
        Arc::new(Origin { directory: self.directory().to_string_lossy().into_owned(), project: project.to_owned() })
    }

    pub(crate) fn place_in(&self, project: &str) -> SessionPlace {
        let [directory, worktree] = [self.directory(), self.worktree()].map(|path| path.to_string_lossy().into_owned());
        SessionPlace { project: project.to_owned(), directory, worktree }
    }

    /// The repository's first commit. Finding that reads all history, so it is done once for each clone.
    async fn project_id(&self) -> Result<String> {
        let Some(repository) = self.repository() else { return Ok(NO_PROJECT.to_owned()) };
        let key = repository.identity().ok().map(|identity| format!("root-commit:{identity}"));
        let stored = |store: &Store, key: String| match store.setting(&key) {
            // The setting is only a cache, so git is asked again below.
            Err(StoreError::Damaged { .. }) => Ok(None),
            stored => Ok(stored?),
        };
        if let Some(key) = key.clone()
            && let Some(known) = self.shared.with_store(move |store| stored(store, key)).await?
        {
            return Ok(known);
        }
        let commit = Git::new(self.shared.environment.clone()).root_commit(repository).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "the repository's first commit is not known, so it counts as no project");
            None
        });
        if let (Some(key), Some(commit)) = (key, commit.clone()) {
            self.shared.with_store(move |store| Ok(store.set_setting(&key, &commit)?)).await?;
        }
        Ok(commit.unwrap_or_else(|| NO_PROJECT.to_owned()))
    }
}

/// Returns whether the folder was last seen under another path.
fn register(store: &Store, place: &SessionPlace, is_git: bool) -> Result<bool> {
    let worktree = std::path::Path::new(&place.worktree);
    let has_moved = worktree.is_dir() && store.remember_folder(worktree)?.is_some();
    store.adopt_sessions(place)?;

    let has_root = is_git && place.project != NO_PROJECT;
    let known = store.project(&place.project)?;
    let mut project = known.clone().unwrap_or_else(|| Project {
        id: place.project.clone(),
        worktree: if has_root { place.worktree.clone() } else { "/".to_owned() },
        vcs: has_root.then(|| "git".to_owned()),
        details: ProjectDetails::default(),
        time: ProjectTime { created: now(), updated: now(), initialized: None },
        sandboxes: Vec::new(),
    });
    if has_root {
        let exists = |folder: &String| std::path::Path::new(folder).is_dir();
        if !exists(&project.worktree) {
            project.worktree.clone_from(&place.worktree);
        }
        project.sandboxes.retain(|folder| exists(folder) && *folder != project.worktree);
        if project.worktree != place.worktree && !project.sandboxes.contains(&place.worktree) {
            project.sandboxes.push(place.worktree.clone());
        }
    }
    if known.as_ref() != Some(&project) {
        store.put_project(&project)?;
    }
    Ok(has_moved)
}
