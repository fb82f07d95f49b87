//! The wording of a traced step, and of a branch.

use cairn_protocol::{Branch, TracedStep};

use crate::figures::counted;
use crate::text::one_line;
use crate::tool::CHANGED_BY_HOOK;

pub const NOT_BY_AGENT: &str = "The agent did not write this line: no step in Cairn's log did.";
pub const UNCERTAIN: &str = "The line appeared during this step, but someone else may have written it.";

/// What is known of a step, as labels and values.
pub fn step_rows(step: &TracedStep) -> Vec<(&'static str, String)> {
    let turn = step.turn.map_or_else(|| "an undone turn".to_owned(), |turn| format!("turn {turn}"));
    let note = if step.changed_by_hook { format!(" ({CHANGED_BY_HOOK})") } else { String::new() };
    let rows = [
        ("Prompt", Some(step.prompt.clone()).filter(|prompt| !prompt.is_empty())),
        ("Intent", step.intent.clone()),
        ("Call", step.call.as_ref().map(|call| format!("{call}{note}"))),
        ("Model", step.model.clone()),
        ("Session", Some(format!("{} ({})", step.title, step.session_id))),
        ("Step", Some(format!("{} in {turn}", step.message_id))),
    ];
    rows.into_iter().filter_map(|(label, value)| Some((label, one_line(&value?)))).collect()
}

/// Such as `Branch 1, 2 turns from turn 3: use a queue`.
pub fn branch(branch: &Branch) -> String {
    let (turns, first) = (counted(branch.prompts.len(), "turn"), branch.prompts.first().map_or("", String::as_str));
    one_line(&format!("Branch {}, {turns} from turn {}: {first}", branch.number, branch.turn))
}
