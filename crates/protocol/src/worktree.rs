//! Worktrees, and merging one into its project.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Session, SessionId};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Worktree {
    pub name: String,
    pub branch: Option<String>,
    pub directory: String,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct WorktreeStatus {
    #[serde(flatten)]
    pub worktree: Worktree,
    /// The latest session in it.
    #[serde(rename = "sessionID")]
    pub session_id: Option<SessionId>,
    pub title: Option<String>,
    /// The files whose changes the project does not have. It is absent if the two cannot be compared.
    pub unmerged: Option<Vec<String>>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreateWorktree {
    pub name: Option<String>,
    /// Refused, since a worktree is ready to run as it is.
    pub start_command: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ChosenWorktree {
    /// Its folder, or its name.
    pub directory: String,
    /// Go ahead even if that drops changes which are not merged.
    #[serde(default)]
    pub force: bool,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MergeSession {
    pub dry_run: bool,
    /// The `fingerprint` of the report that the user has agreed to. If the changes differ by now, nothing is merged.
    pub previewed: Option<String>,
}

impl MergeSession {
    pub const DRY_RUN: Self = Self { dry_run: true, previewed: None };
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MergeReport {
    /// The files that are changed in the project, or that would be if there were no conflicts.
    pub files: Vec<String>,
    /// If there are any, nothing has been changed.
    pub conflicts: Vec<MergeConflict>,
    /// Ignored files that commands have changed in the worktree. They are not merged.
    pub left_out: Vec<String>,
    /// The session in the project that goes on with the conversation. Its last turn is the merge.
    pub session: Option<Session>,
    /// Identifies `files` and what each of them holds in the worktree.
    pub fingerprint: Option<String>,
    /// The request's `previewed` is not this `fingerprint`, so nothing has been changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub differs_from_preview: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MergeConflict {
    pub file: String,
    pub reason: String,
}
