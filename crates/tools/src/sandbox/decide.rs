//! Decides whether a command runs in a sandbox, and what the user is asked before it starts.

use std::path::PathBuf;

use cairn_protocol::PermissionAction::Deny;
use cairn_workspace::record::check_journal;
use cairn_workspace::sandbox::Sandbox;

use super::access::{Grants, SandboxAccess};
use super::{Confined, PERMISSION, SandboxMode};
use crate::permission::{Need, Policy, RuleScope, Verdict, judge};
use crate::shell::Analysis;
use crate::{Context, ToolFailure};

const MOST_ALLOWED: usize = 20;

pub(crate) struct CommandRequest<'a> {
    pub command: &'a str,
    pub analysis: &'a Analysis,
    /// The paths, and the variables as `$NAME`, that the model asks for.
    pub allow: &'a [String],
    pub wants_unsandboxed: bool,
}

/// Returns the sandbox for a command, if it gets one. A command that runs with a weaker sandbox than the configured one
/// needs the user's permission, which is added to `needs`.
pub(crate) fn decide(
    request: &CommandRequest<'_>,
    needs: &mut Vec<Need>,
    context: &Context,
) -> Result<Option<Confined>, ToolFailure> {
    // opencode's users deny `edit` and allow commands by name. Such commands still work if they write no content.
    let (is_edit_denied, named) = (context.policy.is_wholly_denied("edit"), context.policy.named("bash"));
    let is_no_edit = is_edit_denied
        && request.analysis.writes_no_content()
        && needs.iter().all(|need| need.permission != "bash" || judge(&named, need) == Verdict::Allow);
    let denies_edits = !is_no_edit && context.policy.strictest_possible("edit", "") == Deny;
    let mode = match context.confinement.mode {
        SandboxMode::Workspace if is_edit_denied && !is_no_edit => SandboxMode::ReadOnly,
        mode => mode,
    };
    if mode != SandboxMode::Off && request.wants_unsandboxed {
        let need = Need { always: Vec::new(), scope: RuleScope::Always, ..Need::new("unsandboxed", request.command) };
        let reason = "The agent asks to run this once outside the sandbox, with all of your rights.";
        needs.push(need.with("command", request.command).with("reason", reason));
        return Ok(None);
    }
    let lack = (mode != SandboxMode::Off).then(Sandbox::check).and_then(Result::err);
    let enforced = if lack.is_some() { SandboxMode::Off } else { mode };
    let unwatched = check_journal(&context.environment).err();

    let (confined, exposes_keys) = match enforced {
        SandboxMode::Off if lack.is_some() => {
            let keys = SandboxAccess::new(context, mode, &Grants::default(), false).unreadable;
            (None, keys.iter().any(|key| context.contains(key)))
        }
        SandboxMode::Off => (None, false),
        _ => {
            let grants = grants(request, needs, context)?;
            let access =
                SandboxAccess { denies_edits, ..SandboxAccess::new(context, enforced, &grants, unwatched.is_none()) };
            let exposes_keys = access.exposes_keys();
            (Some(Confined::new(access, request.analysis.programs(), context)), exposes_keys)
        }
    };
    let missing_protection = match (lack, unwatched) {
        (Some(lack), _) => Some(format!("Commands would run with all of your rights. There is no sandbox: {lack}.")),
        (_, Some(cause)) if exposes_keys => {
            Some(format!("Commands could read the keys that lie in folders which they may change, because {cause}."))
        }
        (_, Some(cause)) if enforced == SandboxMode::Workspace && denies_edits => {
            Some(format!("Commands could change the files that `edit` rules deny, because {cause}."))
        }
        _ => None,
    };
    let may_write = !request.analysis.is_read_only() && enforced != SandboxMode::ReadOnly;
    let is_read_only_agent = !context.confinement.guards.is_empty();
    if may_write && is_read_only_agent {
        ask_before_writing(needs, context);
    }
    // Exposed keys need a question even for a read-only command or agent, since either can read them.
    if let Some(reason) = missing_protection.filter(|_| exposes_keys || (may_write && !is_read_only_agent)) {
        let need = Need { is_asked_once: true, ..Need::named(PERMISSION, "none") };
        let reason = format!("{reason} Your answer holds for this project.");
        needs.push(need.with("command", request.command).with("reason", reason));
    }
    Ok(confined)
}

/// Makes sure that the user is asked before a read-only agent runs a command that may change files, unless the agent's
/// own rules allow that command.
fn ask_before_writing(needs: &mut [Need], context: &Context) {
    let guards = Policy { layers: context.confinement.guards.clone(), ..Policy::default() };
    if let Some(need) = needs.iter_mut().find(|it| it.permission == "bash" && judge(&guards, it) != Verdict::Allow) {
        let reason = "This agent may not change files unasked, and no read-only sandbox holds the command.";
        (need.scope, need.always) = (RuleScope::Always, Vec::new());
        need.metadata.insert("reason".to_owned(), reason.into());
    }
}

/// The extra access that the command gets, provided that all of `needs` are granted.
fn grants(request: &CommandRequest<'_>, needs: &mut Vec<Need>, context: &Context) -> Result<Grants, ToolFailure> {
    if request.allow.len() > MOST_ALLOWED {
        return Err(
            ToolFailure::new(format!("`allow` takes at most {MOST_ALLOWED} entries.")).with_hint("Name a folder.")
        );
    }
    let is_asked = |need: &&Need| {
        let is_outside = need.permission == "external_directory" && need.scope == RuleScope::Full;
        is_outside
            && !request.analysis.is_read_only()
            && judge(&context.policy.without_remembered(), need) == Verdict::Ask
    };
    let patterns = needs.iter().filter(is_asked).flat_map(|need| &need.patterns);
    let folders = patterns.filter_map(|pattern| pattern.strip_suffix('*')).map(PathBuf::from).collect();
    let mut grants = Grants {
        folders,
        publisher: request.analysis.sole_publisher(),
        uses_git_keys: request.analysis.uses_git_keys(),
        ..Grants::default()
    };

    for given in request.allow {
        let (pattern, reason) = match given.strip_prefix('$').filter(|name| !name.contains('/')) {
            Some(name) => {
                grants.variables.push(name.to_owned());
                (given.clone(), format!("The command needs the variable {name}, which holds a key."))
            }
            None => {
                let path = context.resolve(given)?;
                let shown = path.to_string_lossy().into_owned();
                grants.paths.push(path);
                let reason = format!("The sandbox closes {shown}. The command needs to read, change or connect to it.");
                (shown, reason)
            }
        };
        if pattern.contains(['*', '?']) {
            return Err(ToolFailure::new("`allow` takes no patterns.").with_hint("Name a file or a folder."));
        }
        needs.push(Need::named(PERMISSION, pattern).with("command", request.command).with("reason", reason));
    }
    Ok(grants)
}
