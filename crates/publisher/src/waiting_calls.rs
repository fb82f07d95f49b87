//! Finds the calls whose hooks have not run yet.
//!
//! A hook can make a call name a credential file, and the share must then withhold the call's arguments. So the share
//! ends before the first such call, until a later event shows that its hooks have run.

use std::collections::{BTreeMap, BTreeSet};

use cairn_kernel::{Event, Fact, Seq};
use cairn_protocol::SessionId;

use super::publication::Cursor;

#[derive(Default)]
pub(super) struct WaitingCalls(BTreeMap<SessionId, BTreeSet<Seq>>);

impl WaitingCalls {
    pub(super) fn add(&mut self, event: &Event) {
        let calls = self.0.entry(event.session.clone()).or_default();
        match event.fact {
            Fact::ToolCalled(_) => calls.extend([event.seq]),
            Fact::PermissionAsked { .. } | Fact::ToolStarted {} | Fact::ToolFinished(_) => {
                calls.retain(|call| Some(*call) != event.parent);
            }
            // These calls will never run.
            Fact::StepFailed(_) | Fact::TurnEnded(_) => calls.clear(),
            _ => {}
        }
    }

    /// Moves `end` back to just before each session's first waiting call.
    pub(super) fn limit(&self, mut end: Cursor) -> Cursor {
        end.extend(self.0.iter().filter_map(|(session, calls)| Some((session.clone(), calls.first()? - 1))));
        end
    }
}
