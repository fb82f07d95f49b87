//! Converts a reasoning effort level to a model's thinking settings. Also decides how Claude's signed thinking is sent
//! back, which the Messages and Converse protocols both need.

use cairn_kernel::model::Opaque;
use serde_json::{Value, json};

use super::body::{opaque_field, opaque_text, output_cap};
use crate::Target;
use crate::quirks::USUAL_OUTPUT_CAP;
use crate::repair::RepairedRequest;

/// Claude refuses a smaller thinking budget. At least this many tokens are also left for the answer.
const LEAST_BUDGET: u64 = 1024;

/// The thinking budget in tokens, either set directly or derived from the effort level.
pub(super) fn budget(target: &Target) -> Option<u64> {
    target.thinking_budget.or_else(|| {
        Some(match target.effort.as_deref()? {
            "none" => 0,
            "minimal" => LEAST_BUDGET,
            "low" => 4096,
            "medium" => 8192,
            "high" => 16_384,
            // The most that every model with a budget accepts.
            _ => 24_576,
        })
    })
}

/// The output limit for a protocol that requires one. Thinking counts towards it, so if the model's limit is unknown,
/// `budget` is added to the usual one.
pub(super) fn cap_with_budget(target: &Target, prompt: &RepairedRequest<'_>, budget: u64) -> u64 {
    output_cap(target, prompt, prompt.max_output.unwrap_or(USUAL_OUTPUT_CAP.saturating_add(budget)))
}

/// Claude's thinking settings for one request.
pub(super) struct Thinking<'a> {
    /// The field `thinking`, or null.
    pub(super) setting: Value,
    pub(super) effort: Option<&'a str>,
    pub(super) max_tokens: u64,
    /// Claude refuses sampling fields such as `temperature` while thinking is on.
    pub(super) is_on: bool,
}

impl<'a> Thinking<'a> {
    pub(super) fn of(target: &'a Target, prompt: &RepairedRequest<'_>) -> Self {
        let quirks = &target.quirks;
        let max_tokens = cap_with_budget(target, prompt, 0);
        let omitted = Self { setting: Value::Null, effort: None, max_tokens, is_on: false };
        // Without `display`, the newest models send their remarks between calls as empty blocks.
        let setting = json!({"type": "adaptive", "display": quirks.thinking_display.then_some("summarized")});
        let has_levels = quirks.effort_levels || quirks.signed_reasoning;
        let adaptive =
            |effort: Option<&'a str>| Self { setting, effort: effort.filter(|_| has_levels), max_tokens, is_on: true };
        // Most servers of other vendors support only the older form, which has a budget.
        let is_adaptive = quirks.signed_reasoning || quirks.thinks_unasked;
        let by_budget = quirks.thinks_by_budget || !is_adaptive || target.thinking_budget.is_some();
        match (budget(target), quirks.thinking_off) {
            (None, _) if quirks.thinks_unasked => adaptive(None),
            (None, _) => omitted,
            (Some(0), Some(off)) => Self { setting: json!({"type": off}), ..omitted },
            (Some(0), None) => adaptive(Some("low")),
            (Some(_), _) if !by_budget => {
                adaptive(target.effort.as_deref().map(|effort| if effort == "minimal" { "low" } else { effort }))
            }
            (Some(budget), _) => {
                let max_tokens = cap_with_budget(target, prompt, budget);
                let budget = budget.max(LEAST_BUDGET).min(max_tokens.saturating_sub(LEAST_BUDGET));
                // A budget cannot be turned on in the middle of a run of tool calls.
                if budget < LEAST_BUDGET || (quirks.signed_reasoning && prompt.calls_began_without_thinking) {
                    return omitted;
                }
                let setting = json!({"type": "enabled", "budget_tokens": budget});
                Self { setting, effort: None, max_tokens, is_on: true }
            }
        }
    }
}

/// How a block of earlier reasoning is sent back to the model.
pub(super) enum ReplayedThinking<'a> {
    Signed(&'a str),
    Redacted(&'a str),
    /// From a model that signs nothing.
    Unsigned,
}

impl<'a> ReplayedThinking<'a> {
    /// `None` if the block must be left out, because it was cut short or its opaque data was dropped.
    pub(super) fn of(target: &Target, text: &str, opaque: &'a Option<Opaque>) -> Option<Self> {
        let is_whole = opaque_field(opaque, "signature").is_some() && !text.trim().is_empty();
        (opaque_text(opaque, "redacted").map(Self::Redacted))
            .or_else(|| opaque_text(opaque, "signature").map(Self::Signed))
            .or_else(|| (is_whole && !target.quirks.signed_reasoning).then_some(Self::Unsigned))
    }
}
