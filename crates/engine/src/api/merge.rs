//! Merges a session's worktree into the project.
//!
//! The conversation goes on in a fork of that session in the project. The merge is that fork's last turn, so an undo takes
//! it back like any other change.

use std::path::Path;

use cairn_kernel::conversation;
use cairn_protocol::{MergeConflict, MergeReport, MergeSession, SessionId};
use cairn_store::{FolderLocation, Store};
use cairn_workspace::changes::{LeftPath, Reason};
use cairn_workspace::worktree::Worktree;

use super::file_turn::summary;
use super::fork::Destination;
use super::undo::Restoring;
use crate::changes::copies;
use crate::shared::blocking;
use crate::{Engine, EngineError, Result};

const MOST_TRIES: u32 = 3;

impl Engine {
    /// If any file conflicts, or the changes differ from those that were previewed, nothing is changed.
    pub async fn merge(&self, id: &SessionId, request: MergeSession) -> Result<MergeReport> {
        // A file that changes in the project while the merge is being made calls for a new plan.
        let mut tries = 1..MOST_TRIES;
        loop {
            match self.try_merge(id, &request).await? {
                Err(_) if tries.next().is_some() => {}
                Ok(report) | Err(report) => return Ok(report),
            }
        }
    }

    /// The inner error is the report of a merge that was planned, and whose files could not all be written.
    async fn try_merge(&self, id: &SessionId, request: &MergeSession) -> Result<Result<MergeReport, MergeReport>> {
        if matches!(self.follow_folder(id).await?, Some(FolderLocation::Missing(_) | FolderLocation::Replaced(_))) {
            return Err(EngineError::invalid(format!("The folder that the session {id} worked in has been removed.")));
        }
        let attempt = self.claim_for_work(id).await?;
        self.log_pending_changes(id).await;
        let state = attempt.idle_log()?.state().clone();
        let directory = Path::new(&state.info.place.directory).to_owned();
        let mut worktree = Worktree::containing(self.environment(), &directory).ok_or_else(|| {
            EngineError::invalid(format!("The session {id} does not work in a worktree, so it has nothing to merge."))
                .with_hint("`cairn worktree list` shows the sessions that do.".to_owned())
        })?;
        let environment = self.environment().clone();
        let follow = move || Ok(worktree.follow_project(&environment, environment.cwd()).map(|()| worktree)?);
        let worktree = blocking(follow).await?;
        let target = worktree.in_project(&directory).filter(|it| it.is_dir()).unwrap_or(worktree.project.clone());
        if !target.is_dir() {
            let hint = format!(
                "If you have moved it, merge from its new folder. Otherwise, copy the files from {}.",
                worktree.root.display()
            );
            return Err(
                EngineError::invalid(format!("The project is no longer at {}.", target.display())).with_hint(hint)
            );
        }
        let (environment, planned) = (self.environment().clone(), worktree.clone());
        let plan = move |store: &Store| {
            let wanted = copies::shown_paths(store, &state, ..)?;
            Ok(planned.plan_merge(&environment, store, &wanted, &|label| copies::is_merge_in_effect(store, label))?)
        };
        let merge = self.shared.with_store(plan).await?;

        let name = |path: &Path| path.to_string_lossy().into_owned();
        let files = merge.plan.changes.iter().filter(|it| it.is_of_file()).map(|it| name(&it.path));
        let (files, left_out) = (files.collect(), merge.left_out.iter().map(|path| name(path)).collect());
        let (conflicts_now, fingerprint) = (conflicts(&merge.plan.left), Some(merge.fingerprint()));
        let differs_from_preview = request.previewed.is_some() && request.previewed != fingerprint;
        let mut report =
            MergeReport { files, conflicts: conflicts_now, left_out, session: None, fingerprint, differs_from_preview };
        if request.dry_run || differs_from_preview || merge.plan.changes.is_empty() || !report.conflicts.is_empty() {
            return Ok(Ok(report));
        }
        // The plan's paths are relative to the project's root, which outside git is the session's own folder.
        let mut place = self.instance(&target)?.place().await?;
        if Path::new(&place.worktree) != worktree.project {
            place = self.instance(&worktree.project)?.place().await?;
        }
        let fork = self.fork_to(id, None, Destination::Project(place)).await?.id;
        let restoring = Restoring::begin(self.sessions.claim(&fork).await?)?;
        let (engine, shutdown_waits, is_private) =
            (self.clone(), self.shared.tasks.token(), self.is_sharing_disabled(&fork).await);
        let apply = move |store: &Store| {
            let (_waits, text) = (shutdown_waits, format!("Merged the worktree {} into the project.", worktree.name));
            let message = engine.shared.message_id();
            let label = format!("{}.{message}", restoring.0.id());
            let failed =
                engine.apply_as_turn(store, &restoring, &merge.plan, (message, vec![summary(text)]), is_private)?;
            if failed.is_empty() {
                worktree.note_merge(&merge, &label)?;
            }
            Ok((failed, conversation::session(&restoring.0.log().state().info)))
        };
        let (failed, session) = self.shared.with_store(apply).await?;
        if failed.is_empty() {
            report.session = Some(session);
            return Ok(Ok(report));
        }
        self.delete_session(&fork).await?;
        Ok(Err(MergeReport { conflicts: conflicts(&failed), ..report }))
    }
}

fn conflicts(left: &[LeftPath]) -> Vec<MergeConflict> {
    let reason = |reason: &Reason| match reason {
        Reason::Conflict => "both the project and the worktree have changed it".to_owned(),
        other => other.to_string(),
    };
    left.iter()
        .map(|it| MergeConflict { file: it.path.to_string_lossy().into_owned(), reason: reason(&it.reason) })
        .collect()
}
