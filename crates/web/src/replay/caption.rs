//! The caption below the replay slider.

use cairn_kernel::fact::{JobEnding, TurnOutcome};
use cairn_kernel::{Event, Fact};
use cairn_protocol::BudgetLimit;
use cairn_render::text::one_line;
use maud::{Markup, html};

use crate::html::time;

/// Describes the last event in `past`. `events` is the total number of events.
pub(crate) fn caption(past: &[Event], events: usize) -> Markup {
    html! {
        p.facts {
            span { "Event " (past.len()) " of " (events) }
            @if let (Some(first), Some(last)) = (past.first(), past.last()) {
                span { @if first.session != last.session { "Subagent: " } (words(&last.fact)) }
                (time(last.time))
            }
        }
    }
}

fn words(fact: &Fact) -> String {
    let words = match fact {
        Fact::ToolCalled(call) => return format!("Called {}", one_line(&call.tool)),
        Fact::JobEnded(JobEnding { exit: Some(code), .. }) => return format!("Job exited with code {code}"),
        Fact::HookRan(run) => return format!("{} hook {}", one_line(&run.event), run.outcome.word()),
        Fact::JobEnded(_) => "Job stopped",
        Fact::SessionCreated(_) => "Session created",
        Fact::PromptQueued(_) | Fact::PromptPart(_) => "Prompt received",
        Fact::PromptDelivered(_) => "Turn started",
        Fact::Noted(_) | Fact::EpochStarted { .. } => "Model briefed",
        Fact::StepStarted(_) => "Model asked",
        Fact::Retried { .. } => "Request retried",
        Fact::Said(_) => "Model spoke",
        Fact::Thought(_) => "Model reasoned",
        Fact::Answered(_) | Fact::Structured { .. } => "Answer complete",
        Fact::StepFailed(_) => "Step failed",
        Fact::ArgumentsChanged { arguments: Some(_) } => "Arguments changed by a hook",
        Fact::ArgumentsChanged { arguments: None } => "Model's arguments restored",
        Fact::PermissionAsked { .. } => "Permission asked",
        Fact::PermissionAnswered { .. } => "Permission answered",
        Fact::ToolStarted {} => "Tool started",
        Fact::ToolFinished(_) => "Tool finished",
        Fact::FilesChanged { .. } | Fact::FilesUntracked { .. } | Fact::RebuildableChanged { .. } => "Files changed",
        Fact::TodosSet { .. } => "Plan changed",
        Fact::TurnCounted { .. } | Fact::SessionCounted(_) => "Changes counted",
        Fact::SubagentSpent { .. } => "Subagent's cost added",
        Fact::SideRequestAnswered { .. } => "Request outside the conversation answered",
        Fact::TurnEnded(TurnOutcome::Steered) => "Turn steered by a new prompt",
        Fact::TurnEnded(_) => "Turn ended",
        Fact::PlanFinished {} => "Plan ready",
        Fact::LimitReached { limit: BudgetLimit::Steps } => "Limit on steps reached",
        Fact::LimitReached { limit: BudgetLimit::Cost } => "Limit on cost reached",
        Fact::LimitReached { limit: BudgetLimit::Time } => "Limit on time reached",
        Fact::LimitReached { limit: BudgetLimit::Checks } => "Limit on failed checks reached",
        Fact::Interrupted {} => "Interrupted",
        Fact::Resumed {} => "Resumed",
        Fact::CompactionStarted(_) | Fact::Compacted(_) | Fact::Pruned { .. } => "Context compacted",
        Fact::AttachmentsRefused { .. } => "Attachments left out",
        Fact::MessageImported(_) | Fact::PartImported(_) => "Message imported",
        Fact::PartReplaced { .. } | Fact::PartRemoved { .. } | Fact::MessageRemoved {} => "Message edited",
        Fact::Reverted(_) => "Undone",
        Fact::Unreverted { .. } => "Redone",
        Fact::FilesRestored { .. } => "Files restored",
        Fact::Forked { .. } => "Forked",
        Fact::WorktreeEntered {} => "Moved to a worktree",
        Fact::WorktreeMerged {} => "Worktree merged",
        Fact::HunksKept { .. } => "Changes kept in a review",
        Fact::Lost {} => "Lost to damage in storage",
        Fact::BranchRestored { .. } => "Returned to a branch",
        _ => "Session changed",
    };
    words.to_owned()
}
