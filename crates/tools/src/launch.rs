//! Starts a command that has been permitted, and turns its output into a tool result.

use std::sync::Arc;
use std::time::Duration;

use cairn_workspace::process::{Command, ProcessError};
use cairn_workspace::record::Recording;

use crate::capture::Capture;
use crate::jobs::{CleanUp, CommandSpec, JobHandle, Reporter, RunningCommand, TERMINAL_SIZE};
use crate::sandbox::Confined;
use crate::{Context, Host, ToolFailure, ToolResult, Truncation};

/// The key of a result's metadata that says what the sandbox refused.
const REFUSED: &str = "refused";
const MOST_REFUSALS_NAMED: usize = 5;

pub(crate) struct Launch {
    pub spec: CommandSpec,
    pub description: Option<String>,
    pub limit: Duration,
    pub confined: Option<Confined>,
}

impl Launch {
    /// The command is ended after `limit`. Blocks.
    pub(crate) fn start(&self, limit: Duration, context: &Context) -> Result<RunningCommand, ToolFailure> {
        let Context { shell, environment, children, .. } = context;
        let CommandSpec { line, directory, has_terminal, .. } = &self.spec;
        let mut program = match (context.is_users_own, has_terminal) {
            (true, _) => shell.users_program(line, directory, environment),
            (false, true) => shell.program_in_terminal(line, directory, environment),
            (false, false) => shell.program(line, directory, environment),
        };
        let opened = self.confined.as_ref().map(|confined| confined.open(context, &mut program.environment));
        let sandbox = opened.transpose().map_err(|error| {
            ToolFailure::new(format!("The sandbox got no temporary folder: {error}.")).with_hint("Check TMPDIR.")
        })?;
        let (rules, recording) = (sandbox.as_ref().map(|opened| &opened.sandbox), context.host.recording());
        let command = match has_terminal {
            true => Command::start_in_terminal(TERMINAL_SIZE, rules, recording.as_deref(), &program, children),
            false => Command::start_in(rules, recording.as_deref(), &program, children),
        };
        let keys = self.confined.as_ref().map(|confined| confined.keys.clone()).unwrap_or_default();
        let unread = Capture::new(context.limits, context.saved_outputs.clone(), keys);
        let clean_up: CleanUp = Box::new(|waiting| {
            Box::pin(async move { if let Some(sandbox) = sandbox { sandbox.close(waiting).await } else { Vec::new() } })
        });
        Ok(RunningCommand::new(command.map_err(failure)?, limit, clean_up, unread))
    }

    pub(crate) fn into_job(self, command: RunningCommand, context: &Context) -> Arc<JobHandle> {
        context.jobs.add(Box::new(self), command, context.host.clone())
    }
}

impl Reporter for Launch {
    fn spec(&self) -> &CommandSpec {
        &self.spec
    }

    fn mask(&self, output: &mut String) {
        self.confined.iter().for_each(|confined| *output = confined.keys.apply(std::mem::take(output)));
    }

    fn report(&self, output: Capture, truncation: Truncation) -> ToolResult {
        let mut result = output.finish(&self.spec.line, truncation);
        if let Some(confined) = &self.confined {
            if let Some(refusals) = confined.take_refusals(&result.output) {
                result = result.with(REFUSED, refusals.sentence.as_str());
                result.add_note(format!("{} {}", refusals.sentence, refusals.next_step.unwrap_or_default()).trim_end());
            } else if let Some(note) = confined.possible_refusal(&self.spec.line, &result.output) {
                result.add_note(&note);
            }
            result = result.with("sandbox", confined.name());
        }
        match &self.description {
            Some(description) => result.with("description", description.as_str()),
            None => result,
        }
    }
}

/// The user sees a command's output only in part, so they are told of a refusal separately.
pub(crate) fn announce_refusals(result: ToolResult, host: &dyn Host) -> ToolResult {
    result.metadata.get(REFUSED).and_then(|sentence| sentence.as_str()).into_iter().for_each(|it| host.notify(it));
    result
}

/// Tells the model of the ways in which recording the command's changes has affected it.
pub(crate) fn add_recording_notes(result: &mut ToolResult, recording: &Recording, has_failed: bool) {
    for refused in recording.refused().iter().take(MOST_REFUSALS_NAMED) {
        let (path, cause) = (refused.path.display(), &refused.cause);
        result
            .add_note(&format!("A change to {path} was not allowed: no copy could be kept for undo, because {cause}."));
    }
    let mentions = |words: &[&str]| words.iter().any(|word| result.output.contains(word));
    let was_interrupted = recording.was_interrupted() && has_failed && mentions(&["EINTR", "nterrupted"]);
    let is_confined = result.metadata.contains_key("sandbox");
    let lacked_privileges = has_failed && !is_confined && mentions(&["no new privileges", "effective uid is not 0"]);
    if was_interrupted {
        result.add_note("A signal interrupted a write while Cairn was recording it for undo. Run the command again.");
    }
    if lacked_privileges {
        result.add_note("A command can use sudo only if it names sudo itself. Start it with `sudo -n true;`.");
    }
}

pub(crate) fn failure(error: ProcessError) -> ToolFailure {
    let failure = ToolFailure::new(format!("The command failed to run: {error}."));
    error.hint().into_iter().fold(failure, ToolFailure::with_hint)
}

impl crate::jobs::JobHost for std::sync::Arc<dyn crate::Host> {
    fn recording(&self) -> Option<std::sync::Arc<cairn_workspace::record::Recording>> {
        (**self).recording()
    }

    fn job_started(&self, job: String) -> Box<dyn FnOnce(cairn_kernel::fact::JobEnding) + Send> {
        (**self).job_started(job)
    }

    fn notify(&self, message: &str) {
        (**self).notify(message);
    }
}
