//! A tool call that is ready to run, and the decision on whether it may.

use std::sync::Arc;

use cairn_extensions::hooks::HookCall;
use cairn_kernel::fact::{ToolCall, ToolOutcome};
use cairn_kernel::{Seq, Text};
use cairn_tools::{Context, Footprint, ParsedCall, ToolFailure, Toolbox};

use super::host::CallHost;

pub(super) struct ScheduledCall {
    pub(super) seq: Seq,
    pub(super) made: ToolCall,
    /// The arguments that it runs with. They differ from the model's if a hook has changed them.
    pub(super) arguments: Text,
    /// The tools as they were when the step's calls began.
    pub(super) toolbox: Arc<Toolbox>,
    pub(super) footprint: Footprint,
    pub(super) context: Context,
    pub(super) host: Arc<CallHost>,
    /// How many times in a row the model has made this exact call.
    pub(super) repeats: u32,
    /// The user made it, so it needs no permission.
    pub(super) is_direct: bool,
    /// The user chose the command, so it needs no permission. It runs the agent's code, so it stays in the sandbox.
    pub(super) is_check: bool,
    /// The call as the hooks before it have left it. `None` if hooks are not told of it.
    pub(super) hooked: Option<HookCall>,
    pub(super) call: Option<Result<ParsedCall, ToolFailure>>,
}

pub(super) enum PermissionDecision {
    Allow,
    Deny(ToolOutcome),
    /// The turn is ending, and the call has not started.
    Withdrawn,
}
