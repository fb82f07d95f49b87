//! Starts a permitted command, and words its output.

use std::path::PathBuf;
use std::time::Duration;

use cairn_workspace::Environment;
use cairn_workspace::process::{Children, Command, ProcessError, Shell};
use tempfile::TempDir;

use crate::capture::Capture;
use crate::confinement::Confined;
use crate::{ToolFailure, ToolResult};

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
        let command = Command::start_in(sandbox.as_ref(), &program, self.children).map_err(failure)?;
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

pub(crate) fn add_note(result: &mut ToolResult, note: &str) {
    let gap = if result.output.is_empty() || result.output.ends_with('\n') { "" } else { "\n" };
    result.output += &format!("{gap}[{note}]");
}

pub(crate) fn failure(error: ProcessError) -> ToolFailure {
    let failure = ToolFailure::new(format!("The command failed to run: {error}."));
    error.hint().into_iter().fold(failure, ToolFailure::with_hint)
}
