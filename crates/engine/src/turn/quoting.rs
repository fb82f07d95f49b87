//! Decides which files Cairn's own messages to a model may quote: those that the agent may read without asking.

use std::path::Path;
use std::sync::Arc;

use cairn_protocol::SessionId;
use cairn_tools::{Context, Target, Unattended};

use super::config::{confinement_of, policy_of};
use super::tool_context;
use crate::{Engine, Result};

pub(crate) struct QuotableFiles(Context);

impl QuotableFiles {
    /// By the rules of the session and of its agent, or of the default agent if that is no longer defined.
    pub(crate) async fn of(engine: &Engine, id: &SessionId) -> Result<Self> {
        let state = engine.sessions.state(id).await?;
        let instance = engine.instance(Path::new(&state.info.place.directory))?;
        let setup = instance.setup().await?;
        let agent = setup.agent(state.info.agent.as_deref()).or_else(|_| setup.agent(None))?;
        Ok(Self(Context {
            policy: Arc::new(policy_of(&instance, agent, &state)),
            confinement: confinement_of(&instance, &setup, agent),
            ..tool_context(&instance, &setup, id, Arc::new(Unattended))
        }))
    }

    /// A relative path starts at the session's worktree.
    pub(crate) fn contains(&self, file: impl AsRef<Path>) -> bool {
        Target::at(self.0.worktree.join(file)).is_freely_readable(&self.0)
    }
}
