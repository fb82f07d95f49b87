//! Store maintenance: verifying, archiving and garbage collection.

use cairn_protocol::SessionId;
use cairn_store::{Archive, GcOptions, GcReport, Restored, Store, VerifyReport};
use cairn_tools::SavedOutputs;
use cairn_workspace::worktree::Worktree;

use crate::shared::blocking;
use crate::{Engine, Removal, Result};

impl Engine {
    /// Checks one session or the whole database. Nothing else in this process may use the store during a repair.
    pub async fn verify(&self, only: Option<SessionId>, repair: bool) -> Result<VerifyReport> {
        if !repair {
            return self.shared.with_store(move |store| Ok(store.verify(only.as_ref())?)).await;
        }
        self.shared.opened_store().inspect(|store| store.close());
        let path = self.environment().dirs().database();
        blocking(move || Ok(Store::repair(&path, only.as_ref())?)).await
    }

    /// The warnings about the damage that this process has met.
    pub fn damage_warnings(&self) -> Vec<String> {
        self.shared.opened_store().map(|store| store.damage_warnings()).unwrap_or_default()
    }

    /// The archives that fail their checksums, or that lack some of their saved files.
    pub async fn damaged_archives(&self) -> Result<Vec<Archive>> {
        self.shared.with_store(|store| Ok(store.damaged_archives()?)).await
    }

    /// Whether the caller should start an automatic garbage collection now. A process that has not used the store never should.
    pub fn take_automatic_gc(&self) -> bool {
        let is_due = self.shared.opened_store().map_or(Ok(false), |store| store.take_automatic_gc());
        is_due.inspect_err(|error| tracing::info!(%error, "garbage is not collected automatically")).unwrap_or(false)
    }

    /// Moves a session and those of its subagents out of the database, into a compressed file.
    pub async fn archive(&self, id: &SessionId) -> Result<Archive> {
        self.log_pending_changes(id).await;
        let id = self.sessions.state(id).await?.info.id;
        if let Some(publisher) = self.shared.publisher() {
            publisher.before_removal(&id, Removal::Archiving).await?;
        }
        self.forget_undone_merges(&id).await?;
        self.sessions.forget(&id);
        self.shared.with_store(move |store| Ok(store.archive(&id)?)).await
    }

    pub async fn restore(&self, id: SessionId) -> Result<Restored> {
        let archived = id.clone();
        let restored = self.shared.with_store(move |store| Ok(store.restore(&archived)?)).await?;
        self.follow_folder(&id).await?;
        Ok(restored)
    }

    pub async fn archives(&self) -> Result<Vec<Archive>> {
        self.shared.with_store(|store| Ok(store.archives()?)).await
    }

    /// The sessions of all projects, except those of subagents, that have not changed since `time`.
    pub async fn unchanged_since(&self, time: cairn_protocol::Millis) -> Result<Vec<SessionId>> {
        let filter = cairn_store::SessionFilter { roots: true, before: Some(time), ..Default::default() };
        self.shared
            .with_store(move |store| Ok(store.sessions(&filter)?.into_iter().map(|info| info.id).collect()))
            .await
    }

    pub async fn collect_garbage(&self, mut options: GcOptions) -> Result<GcReport> {
        // Until crashed sessions are recovered, nothing refers to the saved files that their calls overwrote.
        self.sessions.recover_all().await?;
        let environment = self.environment().clone();
        let collect = move |store: &Store| {
            if let Err(error) = SavedOutputs::prune(&environment.dirs().tool_output()) {
                tracing::warn!(%error, "old outputs were not deleted");
            }
            options.needed.extend(Worktree::contents_for_merges(&environment)?);
            Ok(store.gc(&options)?)
        };
        self.shared.with_store(collect).await
    }
}
