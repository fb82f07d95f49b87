use std::time::Duration;

use cairn_protocol::JobInput;
use cairn_workspace::process::SHELLS;
use futures_util::future::OptionFuture;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::launch::announce_refusals;
use crate::permission::{Need, RuleScope};
use crate::shell::Analysis;
use crate::{Context, Footprint, JobHandle, Prepared, SandboxMode, Tool, ToolFailure, ToolResult};

const SHORTEST_REAL_WAIT: Duration = Duration::from_secs(1);
/// For a call that has `input` or `until`, and no `wait`.
const USUAL_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);
const CTRL_C_AND_D: [char; 2] = ['\u{3}', '\u{4}'];

pub(super) struct JobTool;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    id: String,
    /// For a tty job. \n is Enter, \u0003 Ctrl-C, \u001b Escape
    input: Option<String>,
    /// Wait for new output that matches this regex
    until: Option<String>,
    /// Most milliseconds to wait
    wait: Option<u64>,
    #[serde(default)]
    stop: bool,
}

impl Tool for JobTool {
    type Args = Args;

    fn name(&self) -> &str {
        "job"
    }

    fn description(&self) -> &str {
        include_str!("job.md")
    }

    fn permission(&self) -> &str {
        "bash"
    }

    /// This call changes no file, and what the job changes meanwhile is not attributed to it.
    fn footprint(&self, _: &Args, _: &Context) -> Footprint {
        Footprint::Session
    }

    /// Only typing needs a permission, since the session was permitted to start the job.
    async fn prepare(&self, args: Args, context: &Context) -> Result<Prepared, ToolFailure> {
        let job = context.jobs.find(&args.id)?;
        let until = args.until.as_deref().filter(|it| !it.is_empty()).map(pattern).transpose()?;
        let input = args.input.filter(|input| !input.is_empty());
        let (needs, types_into) = match input.clone().map(|input| (input, job.clone())) {
            Some((input, target)) => (
                context.blocking(move |context| needs_to_type(&input, &target, context)).await?,
                job.recording.upgrade(),
            ),
            None => (Vec::new(), None),
        };
        let usual = if input.is_some() || until.is_some() { USUAL_WAIT } else { Duration::ZERO };
        let timeout = args.wait.map_or(usual, Duration::from_millis).min(LONGEST_WAIT);
        let is_waiting = (timeout >= SHORTEST_REAL_WAIT || input.is_some()) && !job.has_ended();
        let mut prepared = Prepared::new(needs, async move |context| {
            context.host.progress(Some(&job.launch.spec().line), "");
            if let Some(text) = input.clone() {
                context.cancellable(job.type_input(&JobInput { text, size: None })).await??;
            }
            let typed = input.unwrap_or_default();
            let result = context.cancellable(wait_and_read(&job, until, &typed, timeout, args.stop, &context)).await?;
            Ok(announce_refusals(result, &*context.host))
        });
        (prepared.is_waiting, prepared.types_into) = (is_waiting, types_into);
        Ok(prepared)
    }
}

fn pattern(until: &str) -> Result<Regex, ToolFailure> {
    RegexBuilder::new(until).multi_line(true).build().map_err(|error| {
        ToolFailure::new(format!("`until` is not a regular expression: {error}"))
            .with_hint("Put a backslash before a character such as ( or [ to match it.")
    })
}

/// Waits for the job's end or for `until`. Without that pattern, it also stops waiting when the job waits for input,
/// except at a prompt that the model has already read and has left for the user to answer.
async fn wait_and_read(
    job: &JobHandle,
    until: Option<Regex>,
    typed: &str,
    timeout: Duration,
    stop: bool,
    context: &Context,
) -> ToolResult {
    let matches = OptionFuture::from(until.as_ref().map(|pattern| job.output.matches(pattern, typed)));
    let mut is_left_to_user = false;
    let asks_model = async {
        let answered = job.output.next_enter();
        job.output.waits_for_input().await;
        if typed.is_empty() && !job.output.has_unread() {
            is_left_to_user = true;
            answered.await;
            is_left_to_user = false;
            job.output.waits_for_input().await;
        }
    };
    let (has_matched, is_waiting) = tokio::select! {
        biased;
        Some(()) = matches => (true, false),
        () = job.ended.cancelled() => (until.iter().any(|pattern| job.output.has_unread_match(pattern, typed)), false),
        () = asks_model, if until.is_none() => (false, true),
        () = context.host.steered() => (false, false),
        () = tokio::time::sleep(timeout) => (false, false),
    };
    if stop {
        job.stop().await;
    }
    let mut result = job.read(is_waiting || (is_left_to_user && !job.output.has_unread()), context.truncation);
    if until.is_some() && !has_matched {
        result.add_note("Nothing has matched `until`");
    }
    result
}

/// Typing must not get around the rules for commands, nor around the sandbox. Blocks.
fn needs_to_type(input: &str, job: &JobHandle, context: &Context) -> Result<Vec<Need>, ToolFailure> {
    let launch = job.launch.spec();
    if !launch.has_terminal {
        return Err(ToolFailure::new("This job has no terminal to type into.").with_hint("Start it with `tty`."));
    }
    let text = input.trim_matches(CTRL_C_AND_D);
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let in_shell = job.output.process.interactive_shell_directory();
    let directory = in_shell.as_ref().unwrap_or(&launch.directory);
    let analyse = |text| Analysis::of(text, context.shell.name(), directory, &context.environment);
    let started = analyse(&launch.line);
    let reason = format!("The agent asks to type this into the running command: {input:?}");
    let mut needs = if in_shell.is_some() || started.programs().iter().any(|program| SHELLS.contains(&program.as_str()))
    {
        if !text.ends_with('\n') || text.ends_with("\\\n") || text.contains(|it: char| it.is_control() && it != '\n') {
            return Err(ToolFailure::new("A shell takes only whole lines of text, so that the rules can check them.")
                .with_hint("End the line with \\n. Start a program that needs other keys as a job of its own."));
        }
        analyse(text).needs(context)
    } else {
        let needs = started.needs(context).into_iter().filter(|need| need.permission == "bash");
        needs.map(|need| need.with("reason", reason.as_str())).collect()
    };
    if context.confinement.mode != SandboxMode::Off && launch.confinement.as_ref() != Some(&context.confinement) {
        let need = Need { always: Vec::new(), scope: RuleScope::Always, ..Need::new("unsandboxed", &launch.line) };
        let reason = format!("{reason} That command has more rights than the sandbox gives.");
        needs.push(need.with("command", launch.line.as_str()).with("reason", reason));
    }
    Ok(needs)
}
