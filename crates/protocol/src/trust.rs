//! Whether a project's own files may start programs, name addresses and loosen permissions.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Trust {
    pub state: TrustState,
    /// What takes effect only in a trusted project.
    pub items: Vec<TrustItem>,
    /// Changes with the items.
    pub fingerprint: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TrustState {
    /// Nothing is withheld: the user has agreed, nothing needs it, or this process does not ask.
    Trusted,
    /// The items are withheld, and the user should be asked.
    Undecided,
    /// The items are withheld, since the user said no or the process trusts nothing.
    Untrusted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TrustItem {
    /// The file that holds it.
    pub source: String,
    /// A config key, `script` for a plugin or tool, or `code` for what language servers and formatters would run.
    pub key: String,
    /// As written, less any secrets.
    pub value: serde_json::Value,
}

impl TrustItem {
    /// The key of the item that stands for the project's source code, which language servers and formatters run.
    pub const CODE: &str = "code";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TrustDecision {
    pub trusted: bool,
    /// Of the items that the user was shown.
    pub fingerprint: String,
}
