//! Runs one tool call, from its arguments to its logged result. A tool's failure becomes a result for the model.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use cairn_kernel::fact::{Purpose, ToolOutcome, ToolStatus};
use cairn_kernel::{Fact, Finish, Seq};
use cairn_protocol::{CallRef, EventKind, Millis};
use cairn_provider::prepare_attachment;
use cairn_tools::{Confinement, Context, Footprint, Prepared, Status, ToolFailure, ToolResult, Toolbox};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::host::CallHost;
use super::scheduled::{PermissionDecision, ScheduledCall};
use super::{RunningTurn, bug, plan, stale_write, structured, tool_context, unread_lines};
use crate::Result;
use crate::shared::blocking;
use crate::undo::{Watch, WatchedCall, work_of};

const CUT_ARGUMENTS: &str =
    "This call was not run: your answer reached the output limit in the middle of its arguments.";

impl RunningTurn<'_> {
    pub(super) fn schedule_call(
        &self,
        seq: Seq,
        toolbox: &Arc<Toolbox>,
        ending: &CancellationToken,
    ) -> Result<ScheduledCall> {
        let (made, message_id, step, repeats) = {
            let log = self.claim.log();
            let found = || {
                let (entry, open) = (log.transcript().owner(seq)?, log.state().turn.as_ref()?.call(seq)?);
                Some((log.transcript().call(seq)?.made.clone(), entry.id.clone(), entry.step()?.clone(), open.repeats))
            };
            found().ok_or_else(|| bug("an open call is not in the history"))?
        };
        let reference = CallRef { message_id, call_id: made.id.to_string() };
        let host = Arc::new(CallHost::new(self, seq, reference, ending.clone()));
        let is_direct = step.start.purpose == Purpose::Direct;
        let context = Context {
            policy: self.policy().into(),
            confinement: if is_direct { Confinement::default() } else { self.config.confinement() },
            is_users_own: is_direct,
            cancel: self.abort.clone(),
            limits: self.config.output_limits(),
            ..tool_context(&self.config.instance, &self.config.setup, self.claim.id(), host.clone())
        };

        let was_cut = step.answer.is_some_and(|answer| answer.finish == Finish::Length)
            && serde_json::from_str::<serde::de::IgnoredAny>(&made.arguments).is_err();
        let call = match was_cut {
            true => Err(ToolFailure::new(CUT_ARGUMENTS).with_hint("Do the work in smaller calls.")),
            false => toolbox.call(&made.tool, &made.arguments),
        };
        let footprint = call.as_ref().map_or(Footprint::Nothing, |call| call.footprint(&context));
        Ok(ScheduledCall {
            seq,
            arguments: made.arguments.clone(),
            made,
            toolbox: toolbox.clone(),
            footprint,
            context,
            host,
            repeats,
            is_direct,
            is_check: step.start.purpose == Purpose::Check,
            hooked: None,
            call: Some(call),
        })
    }

    /// Fails only for an internal error, such as one of the store. That ends the turn.
    pub(super) async fn run_call(&self, mut scheduled: ScheduledCall, ending: &CancellationToken) -> Result<()> {
        if let Some(format) = self.config.prompt.format.as_ref().filter(|_| *scheduled.made.tool == *structured::TOOL) {
            return structured::take(&mut self.claim.log(), scheduled.seq, format, &scheduled.made.arguments);
        }
        let call = scheduled.call.take().ok_or_else(|| bug("a call was run twice"))?;
        let prepare = unpanicked(async {
            let call = self.before_call(&mut scheduled, call?).await?;
            let is_write = call.name() == "write";
            let prepared = call.prepare(&scheduled.context).await?;
            if let Some(file) = prepared.writes.first().filter(|_| is_write) {
                stale_write::check(self.claim, file, &scheduled.context).await?;
                unread_lines::check(self.claim, file, &scheduled.arguments, &scheduled.context).await?;
            }
            Ok(prepared)
        });
        let Some(prepared) = ending.run_until_cancelled(prepare).await else { return Ok(()) };
        let prepared = prepared.flatten();

        let outcome = match (self.permit(&scheduled, prepared.as_ref().ok(), ending).await?, prepared) {
            (PermissionDecision::Withdrawn, _) => return Ok(()),
            (PermissionDecision::Deny(outcome), _) => outcome,
            (PermissionDecision::Allow, Ok(prepared)) => self.execute(&scheduled, prepared).await?,
            (PermissionDecision::Allow, Err(failure)) => outcome_of(failure.into()),
        };
        let mut log = self.claim.log();
        log.call_ended(scheduled.seq);
        log.push(Some(scheduled.seq), Fact::ToolFinished(Box::new(outcome))).map(drop)
    }

    async fn execute(&self, scheduled: &ScheduledCall, prepared: Prepared) -> Result<ToolOutcome> {
        let call = WatchedCall {
            engine: self.engine,
            claim: self.claim,
            instance: &self.config.instance,
            setup: &self.config.setup,
            seq: scheduled.seq,
            arguments: &scheduled.arguments,
            asker: Arc::new(scheduled.host.asker_with(&scheduled.context.policy)),
            is_direct: scheduled.is_direct,
            abort: &self.abort,
        };
        if let Err(error) = plan::hide_new_folder_from_git(&prepared.writes) {
            self.claim.log().notify(format!("Git will list the plan as a new file: {error}."));
        }
        if let Some(recording) = &prepared.types_into {
            call.take_over(recording).await?;
        }
        let watch = Watch::begin(call, work_of(&scheduled.made.tool, &scheduled.footprint, &prepared)).await?;
        *scheduled.host.recording.lock() = watch.recording();
        self.claim.log().push(Some(scheduled.seq), Fact::ToolStarted {})?;
        // If a power cut lost the start event, a resume would run the call again.
        if scheduled.footprint.may_write() && !prepared.is_read_only {
            self.engine.shared.flush().await?;
        }
        let written = prepared.writes.clone();
        let mut result = unpanicked(prepared.run(&scheduled.context)).await.unwrap_or_else(Into::into);
        *scheduled.host.recording.lock() = None;
        let is_completed = result.status == Status::Completed;
        result = self.after_call(scheduled, result, watch.recording(), &written).await?;
        watch.end().await?;
        if is_completed {
            let edited = written.iter().map(|file| EventKind::FileEdited { file: file.to_string_lossy().into_owned() });
            self.claim.log().publish(edited);
        }
        scheduled.hooked.iter().flat_map(|call| &call.context).for_each(|text| result.output.extend(["\n\n", text]));
        if !result.attachments.is_empty() {
            result = self.fit_attachments(result).await?;
        }
        let mut outcome = outcome_of(result);
        outcome.metadata.extend(scheduled.host.take_metadata());
        if scheduled.host.was_dismissed() {
            outcome.status = ToolStatus::Rejected;
        }
        Ok(outcome)
    }

    /// Scales images to the limits. One that cannot be used becomes a line of the output.
    async fn fit_attachments(&self, mut result: ToolResult) -> Result<ToolResult> {
        let limits = self.config.setup.image_limits();
        blocking(move || {
            for attachment in std::mem::take(&mut result.attachments) {
                let bytes = BASE64_STANDARD.decode(&*attachment.base64).unwrap_or_default();
                match prepare_attachment(&bytes, attachment.filename, &limits) {
                    Ok(fitted) => result.attachments.push(fitted),
                    Err(error) => result.output += &format!("\n[An attachment is left out: {error}.]"),
                }
            }
            Ok(result)
        })
        .await
    }
}

async fn unpanicked<T>(work: impl Future<Output = T>) -> Result<T, ToolFailure> {
    let panicked = |_| ToolFailure::new("The tool stopped because of a bug in Cairn.").with_hint("Try another way.");
    AssertUnwindSafe(work).catch_unwind().await.map_err(panicked)
}

fn outcome_of(result: ToolResult) -> ToolOutcome {
    let ToolResult { status, title, mut output, metadata, attachments, duration } = result;
    let status = match status {
        Status::Completed => ToolStatus::Completed,
        Status::Failed => ToolStatus::Failed,
        Status::Cancelled => {
            output.insert_str(0, "Interrupted: this call was stopped. It may have done some of its work.\n");
            ToolStatus::Interrupted
        }
    };
    let duration = Millis::try_from(duration.as_millis()).unwrap_or(Millis::MAX);
    ToolOutcome { status, title, output: output.into(), metadata, attachments, duration }
}
