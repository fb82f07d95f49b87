//! Removes a race whose process died while the prompt hooks ran.
//!
//! A prompt is stored only once the hooks have accepted it. Until then the race's record has an empty one, so such a
//! race cannot be resumed.

use std::path::Path;

use cairn_protocol::ChosenWorktree;
use cairn_store::{Store, StoredRace};

use crate::{Engine, EngineError, Result};

impl Engine {
    /// Fails if the race has no prompt. Unless it is still starting, this removes the attempts that nobody has used.
    pub(super) async fn require_started(&self, race: &StoredRace) -> Result<()> {
        if !race.prompt.is_empty() {
            return Ok(());
        }
        let (key, attempts) = (race.key.clone(), race.attempts.clone());
        let find_unused = move |store: &Store| {
            let locks = attempts.iter().map(|it| Ok(store.lock(&it.session)?)).collect::<Result<Option<Vec<_>>>>()?;
            // It may have begun since it was read.
            if locks.is_none() || store.race_of(&key)?.is_some_and(|race| !race.prompt.is_empty()) {
                let hint = "Try again once its prompt hooks have ended.".to_owned();
                return Err(EngineError::invalid("The race is still starting.").with_hint(hint));
            }
            let mut unused = Vec::new();
            for attempt in attempts {
                if store.info(&attempt.session)?.is_some()
                    && store.user_messages(&attempt.session)?.ordered().iter().all(|it| it.seq < attempt.from)
                {
                    unused.push(attempt);
                }
            }
            Ok(unused)
        };
        let instance = self.instance(Path::new(&race.directory))?;
        let worktrees = self.worktrees(&instance).await?;
        let mut cause =
            "Cairn ended before the race began, while the prompt hooks ran, so the prompt was not stored.".to_owned();
        for attempt in self.shared.with_store(find_unused).await? {
            let chosen = ChosenWorktree { directory: attempt.worktree.clone(), force: false };
            // A hook may have changed files in the worktree.
            if worktrees.iter().any(|it| it.name == attempt.worktree)
                && let Err(refusal) = self.remove_worktree(&instance, chosen).await
            {
                cause += &format!(" {refusal}");
                continue;
            }
            self.delete_session(&attempt.session).await?;
        }
        let hint = "Start the race again. Its unchanged worktrees have been removed, and `cairn worktree list` shows any others.";
        Err(EngineError::invalid(cause).with_hint(hint.to_owned()))
    }
}
