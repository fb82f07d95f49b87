//! Checks the request for a race, and makes a worktree and a session for each attempt.

use std::sync::Arc;

use cairn_kernel::Fact;
use cairn_kernel::fact::Change;
use cairn_protocol::{ModelRef, PartInputBody, Race, SessionId, StartRace};
use cairn_store::{StoredAttempt, StoredRace};
use cairn_workspace::worktree::Worktree;
use futures_util::future::{join_all, try_join_all};

use super::run::{FirstPrompts, prompt_for};
use crate::api::fork::Destination;
use crate::clock::now;
use crate::shared::blocking;
use crate::{Engine, EngineError, Instance, Result};

const USUAL_ATTEMPTS: usize = 3;
const MOST_ATTEMPTS: usize = 16;
const LONGEST_TITLE: usize = 60;

impl Engine {
    /// Returns once the attempts have begun. If that fails, no worktree is left behind.
    pub async fn start_race(&self, instance: &Arc<Instance>, request: StartRace) -> Result<Race> {
        self.shared.check_running()?;
        if request.prompt.trim().is_empty() {
            return Err(EngineError::invalid("A race needs a prompt.").with_hint("Say what to do.".to_owned()));
        }
        let (agent, models) = self.race_models(instance, &request).await?;
        // This task finishes even if the client disconnects.
        let (engine, instance) = (self.clone(), instance.clone());
        let task = self.shared.tasks.spawn(async move {
            let (mut worktrees, mut attempts) = (Vec::new(), Vec::new());
            let prepare = async {
                engine.make_attempts(&instance, &request, models, &mut worktrees, &mut attempts).await?;
                // The claims show other requests that the race is still starting.
                let claims = try_join_all(attempts.iter().map(|it| engine.sessions.claim(&it.session))).await?;
                let typed = request.prompt.clone();
                let mut race = record_without_prompt(&instance, request, agent, attempts.clone())?;
                engine.store_race(&race).await?;
                let first_prompts = engine.run_hooks_of_race(&mut race, &typed).await?;
                engine.give_titles(&race).await?;
                engine.store_race(&race).await?;
                Ok((race, first_prompts, claims))
            };
            let (race, first_prompts, _claims) = match prepare.await {
                Ok(prepared) => prepared,
                Err(error) => {
                    engine.discard(worktrees, attempts).await;
                    return Err(error);
                }
            };
            let key = race.key.clone();
            engine.run_race(race, first_prompts, false).await?;
            engine.race(&key).await
        });
        task.await.map_err(|error| EngineError::internal(format!("A task stopped unexpectedly: {error}.")))?
    }

    /// The agent, and the model of each attempt. Fails if any model cannot be used.
    async fn race_models(&self, instance: &Instance, request: &StartRace) -> Result<(String, Vec<ModelRef>)> {
        let (setup, mut models) = (instance.setup().await?, request.models.clone());
        let origin = if let Some(id) = &request.session_id { Some(self.sessions.info(id).await?) } else { None };
        let (own_agent, own_model) = origin.map(|info| (info.agent, info.model)).unwrap_or_default();
        let agent = &setup.agent(request.agent.as_deref().or(own_agent.as_deref()))?.agent;
        if models.is_empty() {
            models.push(match agent.model.clone().or(own_model.as_ref().map(Into::into)) {
                Some(model) => model,
                None => setup.registry.default_model().await.map_err(|error| setup.explain(error))?,
            });
        }
        for model in models.iter().chain(&request.judge) {
            setup.registry.resolve(model).await.map_err(|error| setup.explain(error))?;
        }
        let count = request.attempts.unwrap_or(if models.len() > 1 { models.len() } else { USUAL_ATTEMPTS });
        if !(models.len()..=MOST_ATTEMPTS).contains(&count) {
            let cause = format!("A race has at most {MOST_ATTEMPTS} attempts, and at least one for each model.");
            return Err(EngineError::invalid(cause));
        }
        Ok((agent.name.clone(), models.into_iter().cycle().take(count).collect()))
    }

    /// Only the first worktree is copied from the project, so that all begin with the same files.
    async fn make_attempts(
        &self,
        instance: &Arc<Instance>,
        request: &StartRace,
        models: Vec<ModelRef>,
        worktrees: &mut Vec<Worktree>,
        attempts: &mut Vec<StoredAttempt>,
    ) -> Result<()> {
        let (name, mut source) = (self.worktree_name("race"), instance.clone());
        for (model, number) in models.into_iter().zip(1..) {
            let (worktree, directory) =
                self.copy_project(&source, format!("{name}-{number}"), |_| Ok(Vec::new())).await?;
            worktrees.push(worktree.clone());
            source = self.instance(&directory)?;
            let session = self.attempt_session(&source, request.session_id.as_ref()).await?;
            let state = self.sessions.state(&session).await?;
            attempts.push(StoredAttempt {
                session,
                worktree: worktree.name,
                model,
                from: state.seq + 1,
                cost_before: state.info.cost,
            });
        }
        Ok(())
    }

    async fn attempt_session(&self, copy: &Instance, origin: Option<&SessionId>) -> Result<SessionId> {
        let place = copy.place().await?;
        let Some(origin) = origin else {
            let (id, creation) = self.new_session(place);
            let created = Fact::SessionCreated(Box::new(creation));
            return Ok(self.sessions.create(&id, |batch| batch.push_all(None, [created])).await?.id);
        };
        Ok(self.fork_to(origin, None, Destination::Worktree(place)).await?.id)
    }

    /// Runs each attempt's prompt hooks, and fails if any refuses. Call it before any part of the prompt is stored. The
    /// race's prompt becomes the text that the first attempt gets, since a hook may have removed a secret from it.
    async fn run_hooks_of_race(&self, race: &mut StoredRace, typed: &str) -> Result<FirstPrompts> {
        let asked = &*race;
        let runs = asked.attempts.iter().map(|attempt| async move {
            let claimed = self.claim_session(&attempt.session).await?;
            let prompt = self.run_prompt_hooks(&claimed, prompt_for(asked, attempt, typed)).await?;
            Ok((attempt.session.clone(), prompt))
        });
        let first_prompts = join_all(runs).await.into_iter().collect::<Result<FirstPrompts>>()?;
        let parts = first_prompts.get(&race.key).into_iter().flat_map(|prompt| &prompt.parts);
        let texts = parts.filter_map(|part| match &part.body {
            PartInputBody::Text(text) if !text.synthetic => Some(&*text.text),
            _ => None,
        });
        race.prompt = texts.collect::<Vec<_>>().join("\n\n");
        if race.prompt.is_empty() {
            let hint = "Change the prompt, or the plugin that rewrites it.".to_owned();
            return Err(EngineError::invalid("A hook has removed all text from the race's prompt.").with_hint(hint));
        }
        Ok(first_prompts)
    }

    async fn store_race(&self, race: &StoredRace) -> Result<()> {
        let race = race.clone();
        self.shared.with_store(move |store| Ok(store.put_race(&race)?)).await
    }

    async fn give_titles(&self, race: &StoredRace) -> Result<()> {
        let task: String = race.prompt.trim().lines().next().unwrap_or_default().chars().take(LONGEST_TITLE).collect();
        for (attempt, number) in race.attempts.iter().zip(1..) {
            let titled = Change { title: Some(format!("Attempt {number}: {task}")), ..Change::default() };
            self.sessions.claim(&attempt.session).await?.log().push(None, Fact::SessionChanged(Box::new(titled)))?;
        }
        Ok(())
    }

    async fn discard(&self, worktrees: Vec<Worktree>, attempts: Vec<StoredAttempt>) {
        for attempt in attempts {
            if let Err(error) = self.delete_session(&attempt.session).await {
                tracing::warn!(%error, "the session of a race that did not start is left");
            }
        }
        let environment = self.environment().clone();
        let remove = move || worktrees.iter().try_for_each(|it| Ok(it.remove(&environment).map(drop)?));
        if let Err(error) = blocking(remove).await {
            tracing::warn!(%error, "the worktree of a race that did not start is left");
        }
    }
}

/// The race's record as it is stored while the prompt hooks run.
fn record_without_prompt(
    instance: &Instance,
    request: StartRace,
    agent: String,
    attempts: Vec<StoredAttempt>,
) -> Result<StoredRace> {
    let first = attempts.first().ok_or_else(|| EngineError::internal("The race has no attempts."))?;
    Ok(StoredRace {
        key: first.session.clone(),
        directory: instance.directory().to_string_lossy().into_owned(),
        root: instance.project_root().to_string_lossy().into_owned(),
        started: now(),
        prompt: String::new(),
        agent: Some(agent),
        check: request.check.filter(|check| !check.trim().is_empty()),
        judge: (!request.no_judge).then(|| request.judge.unwrap_or(first.model.clone())),
        budget: request.budget.unwrap_or_default(),
        merges: request.merge,
        attempts,
        outcome: None,
    })
}
