//! Expands a command's template: its arguments, the output of its shell inserts, and the files and agents it mentions.

use std::time::Duration;

use cairn_protocol::{AgentMode, AgentPart, FilePart, PartInput, PartInputBody};
use cairn_workspace::path;
use cairn_workspace::process::{Command, CommandOutcome};
use url::Url;

use super::template::{Arguments, Segment, Template};
use crate::api::ClaimedSession;
use crate::{EngineError, Result};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const LONGEST_OUTPUT: usize = 256 << 10;

pub(super) struct Expanded {
    pub(super) text: String,
    /// The parts for its mentions.
    pub(super) parts: Vec<PartInput>,
    /// The shell inserts whose output is in the text, with the arguments that they were given.
    pub(super) commands: Vec<String>,
}

pub(super) async fn expand(claimed: &ClaimedSession, template: &str, arguments: &str) -> Result<Expanded> {
    let template = Template::parse(template.trim());
    let arguments = template.arguments(arguments);
    let (mut text, mut parts, mut commands) = (String::new(), Vec::new(), Vec::new());
    for segment in &template.segments {
        match segment {
            Segment::Text(words) => text += &arguments.fill(words),
            Segment::Shell(command) => {
                text += &output_of(claimed, command, &arguments).await?;
                commands.push(arguments.fill(command));
            }
            Segment::Mention(name) => {
                let name = arguments.fill(name);
                parts.extend(mentioned(claimed, &name).filter(|part| !parts.contains(part)));
                text.extend(["@", &name]);
            }
        }
    }
    let text = if template.hints().is_empty() { with_appended(text, arguments.all) } else { text };
    Ok(Expanded { text, parts, commands })
}

pub(super) fn with_appended(text: String, arguments: &str) -> String {
    if arguments.trim().is_empty() { text } else { format!("{text}\n\n{arguments}") }
}

/// The shell gets the arguments as its own `$1` and `$ARGUMENTS`, so it never reads them as code.
async fn output_of(claimed: &ClaimedSession, command: &str, arguments: &Arguments<'_>) -> Result<String> {
    let failed =
        |cause: &dyn std::fmt::Display| EngineError::invalid(format!("The insert `{command}` failed: {cause}."));
    let shared = &claimed.instance.shared;
    let environment = shared.environment.clone().with_var("ARGUMENTS", arguments.all);
    let mut program = claimed.setup.shell.program(command, claimed.instance.directory(), &environment);
    program.args.push(claimed.setup.shell.name().into());
    program.args.extend(arguments.positions.iter().map(Into::into));

    let (mut output, mut is_cut) = (Vec::new(), false);
    let keep = |bytes: &[u8]| {
        let room = LONGEST_OUTPUT - output.len();
        is_cut |= bytes.len() > room;
        output.extend_from_slice(&bytes[..bytes.len().min(room)]);
    };
    let running = Command::start(&program, &shared.children).map_err(|error| failed(&error))?;
    match running.finish(TIME_LIMIT, &claimed.instance.closed, keep).await.map_err(|error| failed(&error))? {
        // The exit status is ignored, because many templates want the output of a failing test run.
        CommandOutcome::Exited(_) => {
            // The cut may have split a character, which is no sign of another encoding.
            let split = str::from_utf8(&output).err().filter(|error| is_cut && error.error_len().is_none());
            output.truncate(split.map_or(output.len(), |error| error.valid_up_to()));
            Ok(cairn_protocol::text::decode_for_model(&output).into_owned() + if is_cut { "\n[cut]" } else { "" })
        }
        CommandOutcome::TimedOut => Err(failed(&format_args!("it took more than {} s", TIME_LIMIT.as_secs()))),
        CommandOutcome::Cancelled => Err(EngineError::shutting_down()),
    }
}

/// The part for an `@name` mention. `None` if the name is neither a file nor a subagent.
fn mentioned(claimed: &ClaimedSession, name: &str) -> Option<PartInput> {
    let home = claimed.instance.shared.environment.home();
    let bases = [claimed.instance.directory(), claimed.instance.worktree()];
    let mut places = bases.into_iter().map(|base| path::absolute(name, base, home));
    let body = match places.find(|path| !name.is_empty() && path.exists()) {
        Some(path) => PartInputBody::File(FilePart {
            mime: if path.is_dir() { "application/x-directory" } else { "text/plain" }.to_owned(),
            filename: Some(name.to_owned()),
            url: Url::from_file_path(path).ok()?.as_str().into(),
            source: None,
        }),
        None => {
            claimed.setup.agents().find(|agent| agent.name == name && agent.mode != AgentMode::Primary)?;
            PartInputBody::Agent(AgentPart { name: name.to_owned(), source: None })
        }
    };
    Some(body.into())
}
