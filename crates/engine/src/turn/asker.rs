//! Asks for permissions that a call turns out to need while it is running.

use std::sync::Arc;

use cairn_extensions::hooks::{HookPoint, Hooks};
use cairn_protocol::{CallRef, PermissionId, PermissionRequest, Reply, SessionId};
use cairn_tools::permission::{Need, Policy, Verdict, is_beyond_rules, judge};
use cairn_tools::{Asker, ToolFailure};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::host::CallHost;
use super::waiting::{needs_permission, wait_for_user};
use crate::{Engine, Instance, Origin};

/// It holds no claim on the session, because a job may ask long after its turn has ended.
pub(super) struct CallAsker {
    engine: Engine,
    instance: Arc<Instance>,
    origin: Arc<Origin>,
    session: SessionId,
    call: CallRef,
    policy: Policy,
    hooks: Hooks,
    runtime: Handle,
}

impl CallHost {
    pub(super) fn asker_with(&self, policy: &Policy) -> CallAsker {
        CallAsker {
            engine: self.engine.clone(),
            instance: self.instance.clone(),
            origin: self.claim.log().origin.clone(),
            session: self.claim.id().clone(),
            call: self.reference.clone(),
            policy: policy.clone(),
            hooks: self.setup.hooks.only(HookPoint::Waiting),
            runtime: Handle::current(),
        }
    }
}

impl CallAsker {
    pub(super) async fn permit(&self, need: Need) -> Result<(), ToolFailure> {
        let policy = Policy { remembered: self.instance.remembered.borrow().clone(), ..self.policy.clone() };
        match judge(&policy, &need) {
            Verdict::Allow => return Ok(()),
            Verdict::Deny { message } => return Err(ToolFailure::new(message)),
            Verdict::Ask => {}
        }
        let request = request_for(&need, &policy, &self.engine, &self.session, &self.call);
        let asked = self.engine.pending.permissions.ask(self.engine.bus(), self.origin.clone(), request);
        let message = needs_permission(&need.permission);
        let answer = wait_for_user(&self.engine, &self.hooks, &self.session, &message, asked).await;
        match answer.reply {
            Reply::Once => {}
            Reply::Always => self.instance.remember(&need).await,
            Reply::Reject => {
                let words = answer.message.map(|message| format!(" They say: {message}")).unwrap_or_default();
                return Err(ToolFailure::new(format!("The user refused permission.{words}")));
            }
        }
        Ok(())
    }
}

impl Asker for CallAsker {
    fn allows(&self, need: Need, waiting: &CancellationToken) -> bool {
        let asked = self.instance.closed.run_until_cancelled(waiting.run_until_cancelled(self.permit(need)));
        matches!(self.runtime.block_on(asked), Some(Some(Ok(()))))
    }
}

pub(super) fn request_for(
    need: &Need,
    policy: &Policy,
    engine: &Engine,
    session: &SessionId,
    call: &CallRef,
) -> PermissionRequest {
    PermissionRequest {
        id: PermissionId::new(engine.shared.ids.seed()),
        session_id: session.clone(),
        permission: need.permission.clone(),
        patterns: need.patterns.clone(),
        metadata: need.metadata.clone(),
        always: need.always.clone(),
        beyond_rules: is_beyond_rules(policy, need),
        tool: Some(call.clone()),
    }
}
