//! What `run` was asked to do, and in which session.

use std::collections::BTreeMap;

use cairn_client::Client;
use cairn_protocol::{
    CreateSession, Delivery, ForkSession, ParsedInput, PartInput, Prompt, ResumeSession, RunCommand, Session,
    SessionAction, SessionId, Submission, Submitted, UpdateSession,
};
use cairn_server::Worker;

use super::stdin::{self, StdinNeed};
use super::{Run, files, schema};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::trust;

pub(super) enum RunTask {
    /// The message was given as arguments, and may be a slash command.
    Typed(Submission),
    /// Piped text alone is never taken for a command.
    Prompt(Prompt),
    Command(RunCommand),
    /// Carry on with a turn that a crash or a limit cut off.
    Resume(ResumeSession),
}

impl RunTask {
    pub(super) fn read(run: &Run, context: &Context) -> Result<Self> {
        let directory = context.environment.cwd();
        let mut words = run.message.clone();
        let paths = run.files.clone().paths(directory, &mut words);
        let attach = |path: &String| files::attach(directory, path, run.attach.is_some());
        let mut parts = paths.iter().map(attach).collect::<Result<Vec<_>>>()?;

        let names_command = |word: &String| word.strip_prefix('/').is_some_and(|name| !name.contains(['/', ' ']));
        let typed = if run.command.is_some() || words.first().is_some_and(names_command) {
            arguments(&words)
        } else {
            words.join(" ")
        };
        let is_typed = !typed.trim().is_empty();
        let is_complete = is_typed || run.command.is_some() || run.has_session();
        let piped = match (run.no_stdin, run.stdin) {
            (true, _) => String::new(),
            (_, true) => stdin::read(StdinNeed::Demanded)?,
            _ => stdin::read(if is_complete { StdinNeed::Optional } else { StdinNeed::Required })?,
        };
        let pieces: Vec<_> = [typed, piped].into_iter().filter(|piece| !piece.trim().is_empty()).collect();
        let text = pieces.join("\n");

        let (agent, variant) = (run.agent.clone(), run.variant.clone());
        let format = run.schema.as_deref().map(schema::read).transpose()?;
        let (delivery, budget) = (run.queue.then_some(Delivery::Queue), run.limits.budget());
        let until = run.until.clone();
        if let Some(command) = &run.command {
            let command = command.trim_start_matches('/').to_owned();
            let model = run.model.as_ref().map(ToString::to_string);
            let options = RunCommand { format, delivery, budget, until, ..RunCommand::default() };
            return Ok(Self::Command(RunCommand { agent, model, variant, command, arguments: text, parts, ..options }));
        }
        if text.is_empty() {
            return if run.has_session() && parts.is_empty() && !run.fork && until.is_none() {
                Ok(Self::Resume(ResumeSession { budget, wait: None }))
            } else {
                Err(no_message())
            };
        }
        parts.push(PartInput::text(text.as_str()));
        let model = run.model.clone();
        Ok(match is_typed {
            true => {
                let (shell, wait) = (Some(false), true);
                Self::Typed(Submission {
                    text,
                    parts,
                    shell,
                    agent,
                    model,
                    variant,
                    format,
                    delivery,
                    budget,
                    until,
                    wait,
                    ..Submission::default()
                })
            }
            false => Self::Prompt(Prompt {
                model,
                agent,
                variant,
                parts,
                format,
                delivery,
                budget,
                until,
                ..Prompt::default()
            }),
        })
    }

    /// Sending `/race` would start the race, so it is refused beforehand. The worker decides what the text means, since
    /// the user may have a command of that name. Any other fault in the text is reported when it is sent.
    async fn refuse_race(&self, client: &Client) -> Result<()> {
        if let Self::Typed(input) = self
            && input.text.starts_with("/race")
            && let Ok(ParsedInput::Race { .. }) = client.parse_input(input).await
        {
            return Err(not_carried_out("race", "race"));
        }
        Ok(())
    }

    /// Sends the task, and waits for its outcome. Unless it `is_attended`, the model cannot ask questions. That holds
    /// for this task alone, since the user may later open the session.
    pub(super) async fn send(
        &self,
        client: &Client,
        session: &SessionId,
        is_attended: bool,
    ) -> cairn_client::Result<Submitted> {
        let tools = BTreeMap::from_iter((!is_attended).then(|| ("question".to_owned(), false)));
        let message = match self {
            Self::Typed(input) => return client.submit(session, &Submission { tools, ..input.clone() }).await,
            Self::Prompt(prompt) => client.prompt(session, &Prompt { tools, ..prompt.clone() }).await?,
            Self::Command(command) => client.command(session, &RunCommand { tools, ..command.clone() }).await?,
            Self::Resume(request) => client.resume(session, request).await?.ok_or_else(|| {
                let (route, reason) = ("POST resume".to_owned(), "it did not wait for the turn".to_owned());
                cairn_client::Error::Answer { route, reason }
            })?,
        };
        Ok(Submitted::Answered { message: Box::new(message) })
    }
}

pub(super) fn not_for_run(action: SessionAction) -> Failure {
    let instead = match action {
        SessionAction::Undo | SessionAction::Redo => action.name().to_owned(),
        SessionAction::Share | SessionAction::Unshare => format!("session {}", action.name()),
        SessionAction::Fork => "run --continue --fork MESSAGE".to_owned(),
        SessionAction::New | SessionAction::Compact => "run MESSAGE".to_owned(),
    };
    not_carried_out(action.name(), &instead)
}

fn not_carried_out(command: &str, instead: &str) -> Failure {
    Failure::usage(format!("`run` does not carry out /{command}.")).hint(format!("Use `cairn {instead}`."))
}

/// Joins the words, and quotes those with blanks, since a command's template splits its arguments again.
fn arguments(words: &[String]) -> String {
    let quoted = |word: &String| match (word.contains(char::is_whitespace), word.contains('"')) {
        (true, false) => format!("\"{word}\""),
        (true, true) if !word.contains('\'') => format!("'{word}'"),
        _ => word.clone(),
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

fn no_message() -> Failure {
    Failure::usage("There is no message.")
        .hint("Say what to do, as in `cairn run \"fix the failing test\"`, or pipe it in.")
}

pub(super) struct ChosenSession {
    pub(super) session: Session,
    /// The session was created or forked for this task.
    pub(super) is_new: bool,
}

pub(super) async fn choose_session(
    context: &Context,
    client: &Client,
    worker: Option<&Worker>,
    run: &Run,
    task: &RunTask,
) -> Result<ChosenSession> {
    let earlier = crate::backend::earlier_session(client, run.session.as_deref(), run.continue_).await?;
    if matches!(task, RunTask::Resume(_)) && !earlier.as_ref().is_some_and(|session| session.interrupted) {
        return Err(Failure::usage("There is no message, and no interrupted turn to resume.")
            .hint("Say what to do next, as in `cairn run --continue \"now add a test\"`."));
    }
    // An earlier session goes on in its own folder, which may be in another project.
    let there = earlier.as_ref().map(|session| client.in_directory(session.directory.as_str()));
    let there = there.as_ref().unwrap_or(client);
    trust::ask_or_refuse(context, there, run.attach.is_some()).await?;
    task.refuse_race(there).await?;
    if let Some((worker, session)) = worker.zip(earlier.as_ref().filter(|it| !run.fork && !it.busy_elsewhere)) {
        worker.expect_session(session);
    }
    let title = run.title.clone().filter(|title| !title.trim().is_empty());
    let mut session = match earlier {
        Some(session) if run.fork => client.fork(&session.id, &ForkSession::default()).await?.session,
        Some(session) => return Ok(ChosenSession { session, is_new: false }),
        None if run.fork => {
            return Err(Failure::new("There is no session here to fork.").hint("Leave out --fork to start one."));
        }
        None => {
            let session = client.create_session(&CreateSession { title, ..CreateSession::default() }).await?;
            return Ok(ChosenSession { session, is_new: true });
        }
    };
    if title.is_some() {
        session = client.update_session(&session.id, &UpdateSession { title, ..UpdateSession::default() }).await?;
    }
    Ok(ChosenSession { session, is_new: true })
}
