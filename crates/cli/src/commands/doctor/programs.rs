//! Checks the other programs that Cairn works with.

use cairn_config::{Loaded, SandboxMode};
use cairn_engine::{Engine, Instance};
use cairn_protocol::{Event, EventKind, McpStatus};
use cairn_workspace::git::{Git, Repository};
use cairn_workspace::process::find_program;
use cairn_workspace::record::check_journal;
use cairn_workspace::sandbox::Sandbox;
use futures_util::FutureExt;

use super::report::Finding;
use crate::commands::mcp::trouble;
use crate::context::Context;
use crate::failure::{Failure, Result};

pub(super) async fn git(context: &Context) -> Result<Vec<Finding>> {
    let environment = &context.environment;
    let Some(program) = find_program("git", environment.cwd(), environment) else {
        let cause = Failure::new("git is not installed. Undo works without it, but not the working tree's diff.");
        return Ok(vec![Finding::Warning(cause.hint("Install git, or add its folder to PATH."))]);
    };
    if let Some(repository) = Repository::discover(environment.cwd()) {
        Git::new(environment.clone()).worktrees(&repository).await.map_err(|error| {
            Failure::new(&error).hint(error.hint().unwrap_or_else(|| "Get `git status` to work in this folder.".into()))
        })?;
    }
    Ok(vec![Finding::Fine(program.display().to_string())])
}

pub(super) fn undo(context: &Context, loaded: &Loaded) -> Vec<Finding> {
    if loaded.config.snapshot == Some(false) {
        let cause = Failure::new("Changes to files are not recorded, because `snapshot` is false in the config.");
        return vec![Finding::Warning(cause.hint("Remove that key to have undo restore files."))];
    }
    vec![Finding::Fine(match check_journal(&context.environment) {
        Ok(()) => "The journal records each change that a command makes.".into(),
        Err(reason) => format!("Snapshots find a command's changes afterwards, since {reason}."),
    })]
}

pub(super) fn sandbox(context: &Context, loaded: &Loaded) -> Vec<Finding> {
    if loaded.agents().default_agent().is_some_and(|agent| agent.sandbox.mode == SandboxMode::Off) {
        return vec![Finding::Fine("The config turns it off, so commands have all of your rights.".into())];
    }
    if let Err(missing) = Sandbox::check() {
        let cause = Failure::new(format!("Commands cannot be confined: {missing}."));
        let hint = "Cairn asks once for each project before it runs commands without a sandbox.";
        return vec![Finding::Warning(cause.hint(hint))];
    }
    vec![Finding::Fine(match check_journal(&context.environment) {
        Ok(()) => "Commands are confined.".into(),
        Err(reason) => format!(
            "Commands are confined to folders. Changes to hooks and config are found afterwards, since {reason}."
        ),
    })]
}

/// Checks the configured shell. Without one Cairn chooses an installed shell, so there is nothing to check.
pub(super) fn shell(context: &Context, loaded: &Loaded) -> Result<Vec<Finding>> {
    let Some(shell) = loaded.config.shell.as_deref().filter(|shell| !shell.is_empty()) else { return Ok(Vec::new()) };
    let found = find_program(shell, context.environment.cwd(), &context.environment).ok_or_else(|| {
        Failure::new(format!("The shell {shell} was not found.")).hint("Correct `shell` in the config, or remove it.")
    })?;
    Ok(vec![Finding::Fine(found.display().to_string())])
}

/// Starts the plugins and collects the notices that report their failures. It must be the instance's first use, or
/// those notices have already been sent.
pub(super) async fn plugins(engine: &Engine, instance: &Instance) -> Result<Vec<Finding>> {
    let mut events = engine.bus().subscribe();
    let setup = instance.setup().await?;
    let (about_config, mut findings) = (setup.warnings(), Vec::new());
    while let Some(Ok(batch)) =
        events.next().now_or_never().filter(|batch| batch.as_ref().is_ok_and(|it| !it.is_empty()))
    {
        for event in batch.iter().filter_map(|envelope| serde_json::from_str::<Event>(&envelope.json).ok()) {
            if let EventKind::Notice { message, .. } = event.kind
                && !about_config.contains(&message)
            {
                findings.push(Finding::Warning(Failure::from_message(&message)));
            }
        }
    }
    let count = setup.loaded.plugins().items.len() + setup.loaded.tool_files().items.len();
    Ok(or_else(findings, if count == 0 { "None is set up." } else { "None failed to load." }))
}

pub(super) async fn mcp(instance: &Instance) -> Result<Vec<Finding>> {
    let setup = instance.setup().await?;
    let finding = |(name, status): (String, McpStatus)| match trouble(&setup.loaded, &name, &status) {
        Some(failure) => Finding::Fault(failure),
        None if status == McpStatus::Disabled => Finding::Fine(format!("{name} is disabled.")),
        None => Finding::Fine(format!("{name} is connected.")),
    };
    Ok(or_else(instance.mcp_status().await?.into_iter().map(finding).collect(), "No server is configured."))
}

pub(super) async fn lsp(instance: &Instance) -> Result<Vec<Finding>> {
    let Some(tried) = instance.try_language_servers().await? else {
        return Ok(vec![Finding::Fine("Off. `\"lsp\": true` in the config turns language servers on.".into())]);
    };
    let finding = |(id, started): (String, std::result::Result<(), String>)| match started {
        Ok(()) => Finding::Fine(format!("{id} starts.")),
        Err(cause) => Finding::Fault(
            Failure::new(format!("{id} does not start: {cause}"))
                .hint(format!("Reinstall it, or set `lsp.{id}.disabled` in the config.")),
        ),
    };
    Ok(or_else(tried.into_iter().map(finding).collect(), "No language server is installed."))
}

fn or_else(findings: Vec<Finding>, if_none: &str) -> Vec<Finding> {
    if findings.is_empty() { vec![Finding::Fine(if_none.into())] } else { findings }
}
