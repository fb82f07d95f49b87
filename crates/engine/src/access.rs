//! Engine methods for the crates that implement sharing, import and export, and terminals.
//!
//! Clients use none of these. Their methods are in `api`.

use std::path::Path;
use std::sync::Weak;

use cairn_config::{Loaded, ShareMode};
use cairn_kernel::Fact;
use cairn_kernel::fact::Change;
use cairn_protocol::{IdSeed, SessionId};
use cairn_store::Store;
use cairn_workspace::process::Children;
use futures_util::FutureExt;

use crate::{Claim, Engine, Instance, Publisher, Result, Sessions};

impl Engine {
    /// Only the first call has an effect. Without a publisher, nothing is shared.
    pub fn set_publisher(&self, publisher: Weak<dyn Publisher>) {
        self.shared.publisher.get_or_init(|| publisher);
    }

    /// Runs `work` on a thread that may block. To append to a stored session, `work` must hold that session's lock.
    pub fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        self.shared.with_store(work)
    }

    /// For reading sessions, and for claiming them.
    pub fn logs(&self) -> &Sessions {
        &self.sessions
    }

    /// The config of a session's folder, as it is on disk now.
    pub async fn read_session_config(&self, id: &SessionId) -> Result<Loaded> {
        self.read_folder_config(&*self.instance(Path::new(&self.sessions.info(id).await?.place.directory))?).await
    }

    /// In a worktree, `share: disabled` in the project's config applies too, since that config may have changed after the
    /// copy was made.
    pub(crate) async fn read_folder_config(&self, instance: &Instance) -> Result<Loaded> {
        let mut loaded = instance.read_config().await?;
        if let Some(original) = instance.copy.as_ref().and_then(|copy| copy.in_project(instance.directory()))
            && self.instance(&original)?.read_config().await?.config.share() == ShareMode::Disabled
        {
            loaded.config.share = Some(ShareMode::Disabled);
        }
        Ok(loaded)
    }

    pub async fn is_sharing_disabled(&self, id: &SessionId) -> bool {
        disables_sharing(self.read_session_config(id).await)
    }

    /// The seed for an id that sorts after every id that this process has made so far.
    pub fn id_seed(&self) -> IdSeed {
        self.shared.ids.seed()
    }

    /// The child processes that a shutdown ends.
    pub fn children_to_end(&self) -> &Children {
        &self.shared.children
    }

    /// Fails once the shutdown has begun.
    pub fn check_running(&self) -> Result<()> {
        self.shared.check_running()
    }

    /// Starts work that is dropped when the shutdown begins.
    pub fn spawn_until_shutdown(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.shared.shutdown.clone().run_until_cancelled_owned(work.boxed()));
    }

    /// Starts work that a shutdown waits for, before it ends the child processes.
    pub fn spawn_awaited(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.shared.tasks.spawn(work.boxed());
    }
}

impl Claim {
    /// Logs the link of the session's share, or that it has none, unless the log already has that value.
    pub fn set_share_link(&self, link: Option<String>) -> Result<()> {
        let mut log = self.log();
        if log.state().info.share != link {
            let change = Change { share: Some(link.unwrap_or_default()), ..Change::default() };
            log.push(None, Fact::SessionChanged(Box::new(change)))?;
        }
        Ok(())
    }
}

/// Returns false if the config cannot be read. Such a config makes every upload fail instead.
pub(crate) fn disables_sharing(config: Result<Loaded>) -> bool {
    config.is_ok_and(|loaded| loaded.config.share() == ShareMode::Disabled)
}
