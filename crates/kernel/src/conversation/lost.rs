//! Shows a step as ended if the event that ended it was lost to damage.

use cairn_protocol::{Message, MessageWithParts, Object, PartBody, Span, ToolState};

use crate::{MessageRecord, State};

const LOST_RESULT: &str = "The result of this call was lost to damage in storage.";

/// `state` must not be newer than the transcript that `entry` is from.
pub(super) fn end_if_lost(state: &State, entry: &MessageRecord, message: &mut MessageWithParts) {
    let Message::Assistant(info) = &mut message.info else { return };
    let is_open = state.turn.as_ref().is_some_and(|turn| turn.last_step == Some(entry.seq));
    if info.time.completed.is_some() || entry.step().is_none() || is_open || state.seq <= entry.updated {
        return;
    }
    info.time.completed = Some(entry.created);
    for part in &mut message.parts {
        if let PartBody::Tool(tool) = &mut part.body
            && let ToolState::Pending { input, .. } | ToolState::Running { input, .. } = &mut tool.state
        {
            let (input, time) = (input.take(), Span::new(entry.created, Some(entry.created)));
            tool.state = ToolState::Error { input, error: LOST_RESULT.into(), metadata: Object::new(), time };
        }
    }
}
