//! Runs a step's calls: concurrently where they cannot interfere, and otherwise in the model's order.

use std::sync::Arc;
use std::time::Duration;

use cairn_kernel::{Fact, Failure, Seq};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::RunningTurn;
use super::scheduled::ScheduledCall;
use crate::Result;

const MOST_AT_ONCE: usize = 16;
/// After an abort, a call that takes longer than this is dropped. A command gets a second and a half to end.
const ABORT_GRACE: Duration = Duration::from_secs(2);

impl RunningTurn<'_> {
    /// Calls that are left without a result, after a refusal or an abort, get theirs when the turn ends.
    pub(super) async fn run_tools(&self, calls: Vec<Seq>) -> Result<()> {
        let Some(toolbox) = self.abort.run_until_cancelled(self.toolbox()).await.map(Arc::new) else { return Ok(()) };
        // Withdraws the other calls' questions once the turn is going to end.
        let ending = self.abort.child_token();
        let calls = calls.into_iter().map(|call| self.schedule_call(call, &toolbox, &ending)).collect::<Result<_>>()?;
        let work = self.schedule(calls, &ending);
        tokio::pin!(work);
        tokio::select! {
            biased;
            () = self.abort.cancelled() => {}
            done = &mut work => return done,
        }
        // The abort is logged on the step, whatever its calls report from now on. A step that is only out of time stays
        // open for a resume.
        if !self.is_out_of_time() {
            let mut log = self.claim.log();
            let step = log.state().turn.as_ref().and_then(|turn| turn.last_step);
            log.push(step, Fact::StepFailed(Failure::aborted()))?;
        }
        tokio::time::timeout(ABORT_GRACE, work).await.unwrap_or(Ok(()))
    }

    async fn schedule(&self, mut waiting: Vec<ScheduledCall>, ending: &CancellationToken) -> Result<()> {
        let mut running = FuturesUnordered::new();
        let mut touched = Vec::new();
        let mut failure = None;
        loop {
            let mut at = 0;
            while at < waiting.len() && touched.len() < MOST_AT_ONCE && !ending.is_cancelled() {
                let earlier = waiting[..at].iter().map(|scheduled| &scheduled.footprint);
                if earlier.chain(touched.iter().map(|(_, it)| it)).any(|other| waiting[at].footprint.conflicts(other)) {
                    at += 1;
                    continue;
                }
                let scheduled = waiting.remove(at);
                touched.push((scheduled.seq, scheduled.footprint.clone()));
                running.push(async move { (scheduled.seq, self.run_call(scheduled, ending).await) });
            }
            let Some((seq, done)) = running.next().await else { return failure.map_or(Ok(()), Err) };
            touched.retain(|(running, _)| *running != seq);
            failure = failure.or(done.err());
            if failure.is_some()
                || self.config.ended_by_hook.is_cancelled()
                || self.claim.log().state().turn.as_ref().is_none_or(|turn| turn.stop.is_some())
            {
                ending.cancel();
            }
        }
    }
}
