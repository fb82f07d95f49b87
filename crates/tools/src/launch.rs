//! Starts a permitted command, and words its output.

use std::path::PathBuf;
use std::time::Duration;

use cairn_workspace::process::{Command, ProcessError};
use tempfile::TempDir;

use crate::capture::Capture;
use crate::confinement::Confined;
use crate::{Context, ToolFailure, ToolResult};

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

impl Launch {
    /// Blocks, since a sandbox that closes a port takes a while to set up.
    pub(crate) fn start(&self, context: &Context) -> Result<Started, ToolFailure> {
        let mut program = context.shell.program(&self.command, &self.directory, &context.environment);
        let opened = self.confined.as_ref().map(|confined| confined.open(context)).transpose().map_err(|error| {
            ToolFailure::new(format!("The sandbox got no temporary folder: {error}.")).with_hint("Check TMPDIR.")
        })?;
        let (sandbox, scratch) = opened.map_or((None, None), |(sandbox, scratch)| (Some(sandbox), scratch));
        if let Some(folder) = scratch.as_ref().map(TempDir::path) {
            // zsh puts here-documents under its own variable.
            let environment = program.environment.with_var("TMPPREFIX", folder.join("zsh"));
            program.environment = environment.with_var("TMPDIR", folder);
        }
        let command = Command::start_in(sandbox.as_ref(), &program, &context.children).map_err(failure)?;
        Ok(Started { command, scratch })
    }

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
