//! Turns a slash command into a prompt, and runs it.

use cairn_config::CommandConfig;
use cairn_kernel::fact::quoting;
use cairn_protocol::{
    AgentMode, EventKind, FilePart, MessageWithParts, ModelRef, PartInput, PartInputBody, Prompt, RunCommand,
    SessionId, SubtaskPart, TextPart,
};
use futures_util::{FutureExt, TryFutureExt};

use super::inserts::{Expanded, expand, with_appended};
use super::registry::{CommandBody, INIT};
use super::template::Arguments;
use crate::api::{Accepted, ClaimedSession};
use crate::clock::now;
use crate::shared::blocking;
use crate::{Engine, EngineError, Instance, Result};

impl Engine {
    /// Returns the same as [`Engine::prompt`].
    pub async fn command(&self, id: &SessionId, request: RunCommand) -> Result<MessageWithParts> {
        self.accept_command(id, request).await?.answer.await
    }

    pub(crate) async fn accept_command(&self, id: &SessionId, request: RunCommand) -> Result<Accepted> {
        let claimed = self.claim_session(id).await?;
        let (name, arguments) = (request.command.trim_start_matches('/').to_owned(), request.arguments.clone());
        let prepare = async {
            let entry = claimed.instance.command_named(&name).await?;
            let prompt = prompt_for(&claimed, &name, entry.body, request).await?;
            claimed.with_command_hooks(&name, &arguments, prompt).await
        };
        let prepared = claimed.stopped.run_until_cancelled(Box::pin(prepare)).await;
        let prompt = prepared.ok_or_else(EngineError::stopped_before_sending)??;
        let (instance, typed) = (claimed.instance.clone(), format!("/{name} {arguments}").trim_end().to_owned());
        let accepted = self.accept_prompt(claimed, prompt, Some(typed)).await?;

        // This runs in its own task, so that it finishes even if the client disconnects.
        let session_id = id.clone();
        let finish = self.shared.tasks.spawn(async move {
            let answer = accepted.answer.await?;
            if name == INIT && answer.info.as_assistant().is_some_and(|message| message.error.is_none()) {
                mark_initialised(&instance).await?;
            }
            let message_id = answer.info.id().clone();
            instance.publish(EventKind::CommandExecuted { name, session_id, arguments, message_id }).await;
            Ok(answer)
        });
        let failed = |error| Err(EngineError::internal(format!("The command stopped unexpectedly: {error}.")));
        Ok(Accepted { answer: finish.unwrap_or_else(failed).boxed(), ..accepted })
    }
}

async fn prompt_for(claimed: &ClaimedSession, name: &str, body: CommandBody, request: RunCommand) -> Result<Prompt> {
    let RunCommand { message_id, agent, variant, arguments, parts: attached, format, delivery, budget, until, .. } =
        request;
    let model = parsed(request.model.as_deref())?;
    let mut prompt = Prompt { message_id, agent, model, variant, format, delivery, budget, until, ..Prompt::default() };
    prompt.tools = request.tools;
    match body {
        CommandBody::Template(config) => fill_in(claimed, name, &config, &arguments, &mut prompt).await?,
        // A skill is not a template: it may show `$1` or shell syntax, and may come from an untrusted project.
        CommandBody::Skill(skill) => {
            let folder = skill.folder().display().to_string();
            let body = blocking(move || Ok(skill.body()?)).await?;
            let text = format!("{}\n\nPaths in this skill start from {folder}", body.trim());
            let takes_arguments = text.contains("$ARGUMENTS");
            let text =
                if takes_arguments { text.replace("$ARGUMENTS", &arguments) } else { with_appended(text, &arguments) };
            prompt.parts.push(PartInput::text(text));
        }
        CommandBody::Mcp(listed) => {
            let values = Arguments::split(&arguments, listed.arguments.len()).positions;
            // The server's text is not expanded as a template.
            let content = claimed.instance.mcp().await?.prompt(name, &values).await?;
            let text = if values.is_empty() { with_appended(content.text, &arguments) } else { content.text };
            prompt.parts.push(PartInput::text(text));
            prompt.parts.extend(content.attachments.into_iter().map(|file| {
                let url = file.data_url().into();
                PartInputBody::File(FilePart { mime: file.mime, filename: file.filename, url, source: None }).into()
            }));
        }
    }
    prompt.parts.extend(attached);
    Ok(prompt)
}

/// The command's own agent and model override those that the client has selected.
async fn fill_in(
    claimed: &ClaimedSession,
    name: &str,
    config: &CommandConfig,
    arguments: &str,
    prompt: &mut Prompt,
) -> Result<()> {
    let agent = claimed.agent(config.agent.as_deref().or(prompt.agent.as_deref()))?;
    let agent = &claimed.setup.agent(Some(&agent))?.agent;
    let own_model = parsed(config.model.as_deref())?.or(config.agent.as_ref().and(agent.model.clone()));
    // A request that is going to be refused must not run the inserts.
    if let Some(model) = own_model.as_ref().or(prompt.model.as_ref()) {
        claimed.setup.registry.resolve(model).await?;
    }
    let Expanded { text, parts: mentioned, commands } = expand(claimed, &config.template, arguments).await?;

    if config.subtask.unwrap_or(agent.mode == AgentMode::Subagent) {
        // A subtask has no metadata, so a hidden part lists the commands whose output it quotes.
        let note = quoting(commands).map(|it| TextPart {
            text: text.as_str().into(),
            synthetic: true,
            ignored: true,
            metadata: Some(it),
            ..TextPart::default()
        });
        let subtask = SubtaskPart {
            prompt: text,
            description: config.description.clone().unwrap_or_else(|| name.to_owned()),
            agent: agent.name.clone(),
            model: own_model.map(|model| ModelRef { variant: config.variant.clone(), ..model }),
            command: Some(name.to_owned()),
        };
        prompt.parts.push(PartInputBody::Subtask(subtask).into());
        prompt.parts.extend(note.map(|note| PartInputBody::Text(note).into()));
        return Ok(());
    }
    prompt.agent = Some(agent.name.clone());
    if own_model.is_some() || config.variant.is_some() {
        prompt.variant.clone_from(&config.variant);
    }
    prompt.model = own_model.or(prompt.model.take());
    let text = TextPart { text: text.into(), metadata: quoting(commands), ..TextPart::default() };
    prompt.parts.extend(std::iter::once(PartInputBody::Text(text).into()).chain(mentioned));
    Ok(())
}

fn parsed(model: Option<&str>) -> Result<Option<ModelRef>> {
    let malformed = |name| EngineError::invalid(format!("The model {name:?} is not of the form provider/model."));
    model.filter(|name| !name.is_empty()).map(|name| ModelRef::parse(name).ok_or_else(|| malformed(name))).transpose()
}

async fn mark_initialised(instance: &Instance) -> Result<()> {
    let mut project = instance.project().await?;
    project.time.initialized = Some(now());
    let stored = project.clone();
    instance.shared.with_store(move |store| Ok(store.put_project(&stored)?)).await?;
    instance.shared.bus.publish(None, [EventKind::ProjectUpdated(project)]);
    Ok(())
}
