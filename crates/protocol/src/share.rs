//! Shared sessions.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::Session;

/// A session that was just shared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SharedSession {
    #[serde(flatten)]
    pub session: Session,
    /// How many different secrets are masked in it so far.
    pub masked: u64,
    /// What the user should know, such as who can open the link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RecordQuery {
    /// Mask likely secrets, as a share does.
    #[serde(default)]
    pub masked: bool,
}
