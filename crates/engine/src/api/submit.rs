//! Decides what a line of input means, for every client, and starts the work that it asks for.

use std::path::Path;

use cairn_protocol::{
    ModelRef, ParsedInput, PartInput, PartInputBody, Prompt, RunCommand, SessionAction, SessionId, ShellCommand,
    Submission, Submitted, TEXT_COMMANDS, nearest,
};

use super::prompts::Accepted;
use crate::{Engine, EngineError, Instance, Result, turn};

const AS_TEXT: &str = "To send it as a prompt, put a space before it.";
const APPROVED: &str = "The plan is approved. Carry it out.";
const WITH_CHANGES: &str = "Where the following differs from the plan, it takes precedence:";

impl Engine {
    pub async fn submit(&self, id: &SessionId, input: Submission) -> Result<Submitted> {
        let session = self.session(id).await?;
        let parsed = self.instance(Path::new(&session.directory))?.parse_input(&input).await?;
        let Submission { text, mut parts, agent, model, variant, format, delivery, budget, until, wait, .. } = input;
        let tools = input.tools;
        let accepted = match parsed {
            ParsedInput::Prompt => {
                parts.extend(parts.is_empty().then(|| PartInput::text(text)));
                let prompt =
                    Prompt { agent, model, variant, parts, format, delivery, budget, until, ..Prompt::default() };
                self.accept(id, Prompt { tools, ..prompt }).await?
            }
            ParsedInput::Until { command } => {
                let parts = vec![PartInput::text(format!("Go on until this command passes: {command}"))];
                let (typed, until) = (Some(format!("/until {command}")), Some(command));
                let prompt =
                    Prompt { agent, model, variant, parts, format, delivery, budget, until, ..Prompt::default() };
                self.accept_prompt(self.claim_session(id).await?, Prompt { tools, ..prompt }, typed).await?
            }
            ParsedInput::Race { .. } if wait => {
                let hint = "Use `cairn race`, or type /race in the terminal interface or the browser.".to_owned();
                return Err(EngineError::invalid("/race needs a client that can show its board.").with_hint(hint));
            }
            ParsedInput::Race { arguments } => {
                let race =
                    self.race_command(&session, &arguments, agent, model.map(|it| ModelRef { variant, ..it })).await?;
                return Ok(Submitted::Race { race: Box::new(race) });
            }
            ParsedInput::Approve { changes } => {
                let prompt = Prompt { agent, model, variant, parts, format, budget, until, ..Prompt::default() };
                self.approve_plan(id, Prompt { tools, ..prompt }, &changes).await?
            }
            ParsedInput::Btw { question } => {
                let claimed = self.claim_session(id).await?;
                claimed.claim.announce_owner();
                let agent = claimed.last_agent()?;
                let model = claimed.usable_model(&agent, model, variant).await?;
                let prompt = Prompt { parts: vec![PartInput::text(question.as_str())], ..Prompt::default() };
                let parts = claimed.with_prompt_hooks(Prompt { agent: Some(agent.clone()), ..prompt }).await?.parts;
                let texts = parts.iter().filter_map(|part| match &part.body {
                    PartInputBody::Text(text) => Some(&*text.text),
                    _ => None,
                });
                let asked = texts.collect::<Vec<_>>().join("\n\n");
                let answer = turn::answer_side_question(self, &claimed.claim, agent, model, &asked).await?;
                return Ok(Submitted::Btw { question, answer });
            }
            ParsedInput::Shell { command } => {
                self.accept_shell(id, ShellCommand { message_id: None, agent, model, command }).await?
            }
            ParsedInput::Command { command, arguments } => {
                parts.retain(|part| !matches!(part.body, PartInputBody::Text(_)));
                let model = model.map(|model| model.to_string());
                let options = RunCommand { tools, format, delivery, budget, until, ..RunCommand::default() };
                let request = RunCommand { agent, model, variant, command, arguments, parts, ..options };
                self.accept_command(id, request).await?
            }
            ParsedInput::Action { action: SessionAction::Compact } => self.accept_summary(id, model).await?,
            ParsedInput::Action { action } => return Ok(Submitted::Action { action }),
        };
        Ok(match wait {
            true => Submitted::Answered { message: Box::new(accepted.answer.await?) },
            false => Submitted::Accepted { message_id: accepted.prompt },
        })
    }

    /// Has the plan carried out by the prompt's agent. If that is the plan agent, the default agent takes over.
    async fn approve_plan(&self, id: &SessionId, mut prompt: Prompt, changes: &str) -> Result<Accepted> {
        let claimed = self.claim_session(id).await?;
        if !turn::ends_with_plan(&claimed.claim.log()) {
            let hint = "Ask the plan agent for one first.".to_owned();
            return Err(EngineError::invalid("There is no finished plan to approve.").with_hint(hint));
        }
        if prompt.agent.as_ref().is_none_or(|agent| agent == turn::PLAN_AGENT) {
            let usual = claimed.setup.agent(None)?;
            let builder =
                if usual.agent.name == turn::PLAN_AGENT { claimed.setup.agent(Some("build"))? } else { usual };
            // A model that is configured for the plan agent was not chosen for the work.
            let planner = &claimed.setup.agent(Some(turn::PLAN_AGENT))?.agent;
            if builder.agent.model.is_some() || planner.model.is_some() {
                let usual_model = || claimed.setup.registry.default_model();
                let model = if let Some(own) = &builder.agent.model { own.clone() } else { usual_model().await? };
                (prompt.model, prompt.variant) = (Some(model), None);
            }
            prompt.agent = Some(builder.agent.name.clone());
        }
        let text =
            if changes.is_empty() { APPROVED.to_owned() } else { format!("{APPROVED} {WITH_CHANGES}\n\n{changes}") };
        prompt.parts.retain(|part| !matches!(part.body, PartInputBody::Text(_)));
        prompt.parts.insert(0, PartInput::text(text));
        self.accept_prompt(claimed, prompt, Some(format!("/approve {changes}").trim_end().to_owned())).await
    }
}

impl Instance {
    /// Text that begins with `/` and names no command is a prompt if it begins with a path or is a sentence. A single
    /// word, or a word that is close to a command's name, is refused as a mistyped command.
    pub async fn parse_input(&self, input: &Submission) -> Result<ParsedInput> {
        let text = input.text.as_str();
        if text.trim().is_empty() && input.parts.is_empty() {
            return Err(EngineError::invalid("The prompt is empty.").with_hint("Say what to do.".to_owned()));
        }
        let for_shell = input.shell.map_or_else(|| text.strip_prefix('!'), |is_shell| is_shell.then_some(text));
        if let Some(command) = for_shell.map(str::trim).filter(|command| !command.is_empty()) {
            return Ok(ParsedInput::Shell { command: command.to_owned() });
        }
        let Some(line) = text.strip_prefix('/') else { return Ok(ParsedInput::Prompt) };
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let arguments = arguments.trim();

        let commands = self.command_entries_for(name).await?;
        if commands.iter().any(|command| command.name == name) {
            return Ok(ParsedInput::Command { command: name.to_owned(), arguments: arguments.to_owned() });
        }
        match name {
            "btw" if arguments.is_empty() => {
                let hint = "Put one after it, as in `/btw which tests have failed?`".to_owned();
                return Err(EngineError::invalid("/btw needs a question.").with_hint(hint));
            }
            "btw" => return Ok(ParsedInput::Btw { question: arguments.to_owned() }),
            "until" if arguments.is_empty() => {
                let hint = "Put one after it, as in `/until pytest -q`.".to_owned();
                return Err(EngineError::invalid("/until needs a command.").with_hint(hint));
            }
            "until" => return Ok(ParsedInput::Until { command: arguments.to_owned() }),
            "race" => return Ok(ParsedInput::Race { arguments: arguments.to_owned() }),
            "approve" => return Ok(ParsedInput::Approve { changes: arguments.to_owned() }),
            _ => {}
        }
        if let Some(action) = SessionAction::ALL.into_iter().find(|action| action.name() == name) {
            let refusal = EngineError::invalid(format!("/{name} takes no arguments.")).with_hint(AS_TEXT.to_owned());
            return if arguments.is_empty() { Ok(ParsedInput::Action { action }) } else { Err(refusal) };
        }
        let names = commands.iter().map(|command| command.name.as_str()).chain(TEXT_COMMANDS.map(|(name, _)| name));
        let near = nearest(name, names.chain(SessionAction::ALL.iter().map(|action| action.name())));
        let is_typo = near.is_some_and(|near| near.len().abs_diff(name.len()) <= 1);
        let is_path = name.contains(['/', '.', '*']) || Path::new("/").join(name).exists();
        if is_path || (!arguments.is_empty() && !is_typo) {
            return Ok(ParsedInput::Prompt);
        }
        let suggestion = near.map(|near| format!("Did you mean /{near}? ")).unwrap_or_default();
        Err(EngineError::invalid(format!("There is no command /{name}.")).with_hint(suggestion + AS_TEXT))
    }
}
