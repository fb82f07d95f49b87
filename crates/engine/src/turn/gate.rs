//! Decides whether a call may run, by the rules or by asking the user.

use cairn_kernel::Fact;
use cairn_kernel::fact::{ToolOutcome, ToolStatus};
use cairn_protocol::{PermissionReply, Reply};
use cairn_tools::Prepared;
use cairn_tools::permission::{Need, Verdict, judge};
use tokio_util::sync::CancellationToken;

use super::asker::request_for;
use super::scheduled::{PermissionDecision, ScheduledCall};
use super::waiting::{needs_permission, wait_for_user};
use super::{RunningTurn, notes};
use crate::Result;

/// The same call this many times in a row counts as a loop.
const LOOP_LENGTH: u32 = 3;

impl RunningTurn<'_> {
    /// `prepared` is absent for a call that has failed already, which may still be part of a loop.
    pub(super) async fn permit(
        &self,
        scheduled: &ScheduledCall,
        prepared: Option<&Prepared>,
        ending: &CancellationToken,
    ) -> Result<PermissionDecision> {
        if scheduled.is_direct || scheduled.is_check {
            return Ok(PermissionDecision::Allow);
        }
        let tool = &*scheduled.made.tool;
        let input = || serde_json::from_str::<serde_json::Value>(&scheduled.made.arguments).unwrap_or_default();
        let is_waiting = prepared.is_some_and(|prepared| prepared.is_waiting);
        let looping = (scheduled.repeats >= LOOP_LENGTH && !is_waiting)
            .then(|| Need::new("doom_loop", tool).with("tool", tool).with("input", input()));
        let needs: Vec<_> = looping.iter().chain(prepared.iter().flat_map(|prepared| &prepared.needs)).collect();

        // Denials are checked first, so that the user is not asked about a call that a rule would then stop.
        let policy = self.policy();
        for need in &needs {
            if let Verdict::Deny { message } = judge(&policy, need) {
                let mode = if notes::is_planning(&self.config) {
                    " Plan mode is on, and only the user can end it."
                } else {
                    ""
                };
                return Ok(PermissionDecision::Deny(ToolOutcome::new(ToolStatus::Failed, message + mode)));
            }
        }
        let of_hook = prepared.and_then(|_| scheduled.need_of_hook());
        if let Some(need) = &of_hook {
            let Some(reply) = ending.run_until_cancelled(self.ask_permission(scheduled, need, || false)).await else {
                return Ok(PermissionDecision::Withdrawn);
            };
            if let Some(outcome) = self.refusal(reply?) {
                return Ok(PermissionDecision::Deny(outcome));
            }
        }
        for need in needs {
            let is_allowed = || matches!(judge(&self.policy(), need), Verdict::Allow);
            if is_allowed() || scheduled.is_granted_by_hook(&self.policy(), need) {
                continue;
            }
            match self.permission_hook(scheduled, need).await {
                Some(PermissionDecision::Allow) => continue,
                Some(closed) => return Ok(closed),
                None => {}
            }
            let Some(reply) = ending.run_until_cancelled(self.ask_permission(scheduled, need, is_allowed)).await else {
                return Ok(PermissionDecision::Withdrawn);
            };
            if let Some(outcome) = self.refusal(reply?) {
                return Ok(PermissionDecision::Deny(outcome));
            }
        }
        Ok(if ending.is_cancelled() { PermissionDecision::Withdrawn } else { PermissionDecision::Allow })
    }

    async fn ask_permission(
        &self,
        scheduled: &ScheduledCall,
        need: &Need,
        is_allowed: impl Fn() -> bool,
    ) -> Result<PermissionReply> {
        let (engine, remembered) = (self.engine, &self.config.instance.remembered);
        let request = request_for(need, &self.policy(), engine, self.claim.id(), &scheduled.host.reference);
        let origin = {
            let mut log = self.claim.log();
            let (permission, patterns) = (need.permission.clone(), need.patterns.clone());
            log.push(Some(scheduled.seq), Fact::PermissionAsked { permission, patterns })?;
            log.origin.clone()
        };
        // An "always" for another call may cover this one too.
        let (id, mut news) = (request.id.clone(), remembered.subscribe());
        let covered = async {
            while !is_allowed() && news.changed().await.is_ok() {}
            let always = PermissionReply { reply: Reply::Always, message: None };
            engine.pending.permissions.answer(engine.bus(), id.as_str(), always);
            std::future::pending().await
        };
        let (asked, message) =
            (engine.pending.permissions.ask(engine.bus(), origin, request), needs_permission(&need.permission));
        let reply = tokio::select! {
            biased;
            reply = wait_for_user(engine, &self.config.setup.hooks, self.claim.id(), &message, asked) => reply,
            never = covered => never,
        };
        if (reply.reply == Reply::Always || (reply.reply == Reply::Once && need.is_asked_once)) && !is_allowed() {
            self.config.instance.remember(need).await;
        }
        self.claim.log().push(Some(scheduled.seq), Fact::PermissionAnswered { reply: reply.reply.into() })?;
        Ok(reply)
    }

    fn refusal(&self, reply: PermissionReply) -> Option<ToolOutcome> {
        const REFUSED: &str = "The user refused permission for this call, so it was not run.";
        let goes_on = self.config.setup.config().experimental.continue_loop_on_deny == Some(true);
        Some(match (reply.reply, reply.message.filter(|message| !message.trim().is_empty())) {
            (Reply::Once | Reply::Always, _) => return None,
            (Reply::Reject, Some(message)) => {
                ToolOutcome::new(ToolStatus::Failed, format!("{REFUSED} They say: {message}"))
            }
            (Reply::Reject, None) => {
                ToolOutcome::new(if goes_on { ToolStatus::Failed } else { ToolStatus::Rejected }, REFUSED)
            }
        })
    }
}
