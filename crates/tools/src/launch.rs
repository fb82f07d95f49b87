//! Starts a permitted command, and words its output.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cairn_workspace::Environment;
use cairn_workspace::process::{Children, Command, ProcessError, Shell};
use cairn_workspace::record::Recording;
use tempfile::TempDir;

use crate::capture::Capture;
use crate::confinement::Confined;
use crate::{ToolFailure, ToolResult};

const MOST_REFUSALS_NAMED: usize = 5;

pub(crate) struct Launch {
    pub command: String,
    pub description: Option<String>,
    pub directory: PathBuf,
    pub limit: Duration,
    pub confined: Option<Confined>,
}

pub(crate) struct Started {
    pub command: Command,
    /// To be kept until the command has ended.
    pub scratch: Option<TempDir>,
}

/// What starts a call's commands.
pub(crate) struct Launcher<'a> {
    pub shell: &'a Shell,
    pub environment: &'a Environment,
    pub children: &'a Children,
    pub recording: Option<Arc<Recording>>,
}

impl Launcher<'_> {
    /// Blocks, since a sandbox that closes a port takes a while to set up.
    pub(crate) fn start(&self, launch: &Launch) -> Result<Started, ToolFailure> {
        let mut program = self.shell.program(&launch.command, &launch.directory, self.environment);
        let opened =
            launch.confined.as_ref().map(|confined| confined.open(self.environment)).transpose().map_err(|error| {
                ToolFailure::new(format!("The sandbox got no temporary folder: {error}.")).with_hint("Check TMPDIR.")
            })?;
        let (sandbox, scratch) = opened.map_or((None, None), |(sandbox, scratch)| (Some(sandbox), scratch));
        if let Some(folder) = scratch.as_ref().map(TempDir::path) {
            // zsh puts here-documents under its own variable.
            let environment = program.environment.with_var("TMPPREFIX", folder.join("zsh"));
            program.environment = environment.with_var("TMPDIR", folder);
        }
        let command =
            Command::start_in(sandbox.as_ref(), self.recording.as_deref(), &program, self.children).map_err(failure)?;
        Ok(Started { command, scratch })
    }
}

impl Launch {
    pub(crate) fn report(&self, output: Capture) -> ToolResult {
        let mut result = output.finish(&self.command);
        if let Some(confined) = &self.confined {
            if let Some(note) = confined.note(&result.output) {
                add_note(&mut result, &note);
            }
            result = result.with("sandbox", confined.name());
        }
        match &self.description {
            Some(description) => result.with("description", description.as_str()),
            None => result,
        }
    }
}

/// Tells the model of the ways in which recording the command's changes has affected it.
pub(crate) fn add_recording_notes(result: &mut ToolResult, recording: &Recording, has_failed: bool) {
    for refused in recording.refused().iter().take(MOST_REFUSALS_NAMED) {
        let (path, cause) = (refused.path.display(), &refused.cause);
        add_note(
            result,
            &format!("A change to {path} was not allowed: no copy could be kept for undo, because {cause}."),
        );
    }
    let mentions = |words: &[&str]| words.iter().any(|word| result.output.contains(word));
    let was_interrupted = recording.was_interrupted() && has_failed && mentions(&["EINTR", "nterrupted"]);
    let lacked_privileges =
        recording.forbids_privileges() && mentions(&["no new privileges", "effective uid is not 0"]);
    if was_interrupted {
        add_note(result, "A signal interrupted a write while Cairn was recording it for undo. Run the command again.");
    }
    if lacked_privileges {
        add_note(result, "A command can use sudo only if it names sudo itself. Start it with `sudo -n true;`.");
    }
}

pub(crate) fn add_note(result: &mut ToolResult, note: &str) {
    let gap = if result.output.is_empty() || result.output.ends_with('\n') { "" } else { "\n" };
    result.output += &format!("{gap}[{note}]");
}

pub(crate) fn failure(error: ProcessError) -> ToolFailure {
    let failure = ToolFailure::new(format!("The command failed to run: {error}."));
    error.hint().into_iter().fold(failure, ToolFailure::with_hint)
}
