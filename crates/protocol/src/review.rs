//! Reviewing a session's changes hunk by hunk.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{FileStatus, ModelRef};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Review {
    pub files: Vec<ReviewedFile>,
    /// The files with changes that have no hunks, because an undo could not reverse them.
    #[serde(default)]
    pub left: Vec<UnreviewedFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UnreviewedFile {
    pub file: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReviewedFile {
    pub file: String,
    pub status: FileStatus,
    /// Never empty. A change that cannot be shown as lines is one hunk with an empty `patch`.
    pub hunks: Vec<ReviewedHunk>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReviewedHunk {
    /// It stays the same for as long as the hunk does.
    pub id: String,
    /// The hunk of a unified diff, from its `@@` line on.
    pub patch: String,
    pub kept: bool,
    /// It was made or changed after the last check that passed. It is never set before any check has passed.
    pub unchecked: bool,
}

/// To decide on a whole file, name all of its hunks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ReviewDecision {
    /// The hunks to mark as kept.
    pub keep: Vec<String>,
    /// The hunks to reverse in the files. That is a turn of its own, which the model sees and an undo takes back.
    pub take_back: Vec<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReviewComments {
    pub comments: Vec<LineComment>,
    pub agent: Option<String>,
    pub model: Option<ModelRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LineComment {
    pub file: String,
    /// Its number in the new version, or in the old one if it was `removed`.
    pub line: u32,
    #[serde(default)]
    pub removed: bool,
    pub text: String,
}
