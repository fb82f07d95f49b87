//! Asks the user before a command changes a file of which no copy can be kept.

use std::sync::Arc;

use cairn_protocol::{CallRef, PermissionId, PermissionRequest, PermissionRule, Reply, SessionId};
use cairn_tools::permission::{Need, Policy, Verdict, judge};
use cairn_workspace::record::NotKept;
use tokio_util::sync::CancellationToken;

use crate::{Engine, Instance, Origin};

const PERMISSION: &str = "irreversible";

pub(super) struct Asker {
    pub(super) engine: Engine,
    pub(super) instance: Arc<Instance>,
    pub(super) origin: Arc<Origin>,
    pub(super) session: SessionId,
    pub(super) call: CallRef,
    pub(super) policy: Arc<Policy>,
    pub(super) runtime: tokio::runtime::Handle,
    /// Cancelled when nothing of the call is left to wait for an answer.
    pub(super) withdrawn: CancellationToken,
}

impl Asker {
    /// Whether the change may go ahead. It blocks, and so is for a thread outside the runtime.
    pub(super) fn allows(&self, not_kept: &NotKept) -> bool {
        let path = not_kept.path.strip_prefix(self.instance.worktree()).unwrap_or(&not_kept.path).to_string_lossy();
        let reason =
            format!("The command is about to change {path}. Undo could not bring it back, because {}.", not_kept.cause);
        let need = Need::new(PERMISSION, path).with("filepath", not_kept.path.to_string_lossy()).with("reason", reason);
        // Allowing everything is no consent to a loss, so only rules that name this permission count.
        let named =
            |rules: &Vec<PermissionRule>| rules.iter().filter(|it| it.permission == PERMISSION).cloned().collect();
        let layers = self.policy.layers.iter().map(named).collect();
        match judge(&Policy { layers, remembered: self.instance.remembered.borrow().clone() }, &need) {
            Verdict::Allow => return true,
            Verdict::Deny { .. } => return false,
            Verdict::Ask => {}
        }
        let request = PermissionRequest {
            id: PermissionId::new(self.engine.commons.ids.seed()),
            session_id: self.session.clone(),
            permission: need.permission.clone(),
            patterns: need.patterns.clone(),
            metadata: need.metadata.clone(),
            always: need.always.clone(),
            tool: Some(self.call.clone()),
        };
        let asked = self.engine.asks.permissions.ask(self.engine.bus(), self.origin.clone(), request);
        let reply = self.runtime.block_on(self.withdrawn.run_until_cancelled(asked)).map(|answer| answer.reply);
        if reply == Some(Reply::Always) {
            self.instance.remember(&need);
        }
        matches!(reply, Some(Reply::Once | Reply::Always))
    }
}
