//! What waits for the user's answer. All that is up for approval is shown, with nothing cut or hidden.

use cairn_protocol::{PermissionRequest, PermissionRule, QuestionRequest, Reply, Trust, TrustState};
use cairn_render::diff::parse;
use cairn_render::permission::{NONE_SAVED, question, reason};
use cairn_render::text::{exact, one_line, relative, visible};
use maud::{Markup, html};

use super::actions::Action;
use crate::html::code;
use crate::html::diff::diff;

pub(super) fn permission(request: &PermissionRequest, is_subagents: bool, directory: &str) -> Markup {
    let noted = |key: &str| request.metadata.get(key).and_then(|value| value.as_str());
    let (files, command) = (noted("diff").map(parse).unwrap_or_default(), noted("command"));
    let is_covered =
        !files.is_empty() && request.patterns.len() <= 1 || command.is_some() && request.permission == "bash";
    let patterns: Vec<_> = request.patterns.iter().filter(|pattern| !is_covered && *pattern != "*").collect();
    let reply = |reply| Action::Permit { request: request.id.clone(), reply, reason: String::new() };
    html! {
        section.ask aria-label="Permission" {
            h2 { (question(request)) @if is_subagents { span.badge { "Subagent" } } }
            @if let Some(reason) = reason(request) { p.scope { (reason) } }
            div.subjects tabindex="0" {
                @if request.metadata.get("diffTruncated").is_some_and(|is_cut| *is_cut == true) {
                    p.error { "The change is too large to show in full." }
                }
                @for pattern in &patterns { pre.output { (exact(pattern)) } }
                @for file in &files { p.path { (exact(&file.name(directory))) } (diff(file, usize::MAX)) }
                @if let Some(command) = command { (code::block("bash", &exact(command))) }
                // What a tool that Cairn does not know is given is all that there is to judge it by.
                @if patterns.is_empty() && files.is_empty() && command.is_none() {
                    @for (key, value) in &request.metadata { pre.output { (exact(&format!("{key}: {value}"))) } }
                }
            }
            div.buttons {
                button.primary type="button" data-action=(reply(Reply::Once)) { "Allow once" }
                @if !request.always.is_empty() {
                    button.outlined type="button" data-action=(reply(Reply::Always)) { "Allow always" }
                }
                form data-action=(reply(Reply::Reject)) {
                    input name="reason" placeholder="Tell the agent why (optional)" aria-label="Reason" autocomplete="off";
                    button.outlined { "Reject" }
                }
            }
            @match &request.always[..] {
                [] => {},
                [only] if only == "*" => p.scope { "Always covers every use of " (exact(&request.permission)) },
                patterns => p.scope { "Always covers " code { (exact(&patterns.join(", "))) } },
            }
        }
    }
}

/// What was allowed with "always", each with a button that revokes it.
pub(super) fn saved(rules: &[PermissionRule]) -> Markup {
    html! {
        section.ask aria-label="Saved permissions" {
            h2 { "Always allowed in this project" }
            div.subjects tabindex="0" {
                @if rules.is_empty() { p.scope { (NONE_SAVED) } }
                @for PermissionRule { permission, pattern, .. } in rules {
                    @let action = Action::Revoke { permission: permission.clone(), pattern: pattern.clone() };
                    p.path {
                        strong { (exact(permission)) } " " code { (exact(pattern)) } " "
                        button.outlined type="button" data-action=(action) { "Revoke" }
                    }
                }
            }
            div.buttons { button.outlined type="button" data-cancel { "Close" } }
        }
    }
}

pub(super) fn questions(request: &QuestionRequest) -> Markup {
    html! {
        form.ask aria-label="Question" data-action=(Action::Answer { request: request.id.clone(), answers: Vec::new() }) {
            div.questions {
                @for (number, question) in request.questions.iter().enumerate() {
                    fieldset {
                        legend { (visible(&question.question)) }
                        @for option in &question.options {
                            label {
                                input type=(if question.multiple { "checkbox" } else { "radio" }) name=(number) value=(option.label);
                                span { (one_line(&option.label)) " " span.outcome { (one_line(&option.description)) } }
                            }
                        }
                        input type="text" placeholder="Your own answer" aria-label="Your own answer" autocomplete="off";
                    }
                }
            }
            div.buttons {
                button.primary { "Answer" }
                button.outlined type="button" data-action=(Action::Dismiss { request: request.id.clone() }) { "Dismiss" }
            }
        }
    }
}

pub(super) fn trust(trust: &Trust, directory: &str) -> Markup {
    let decide = |trusted| Action::Trust { trusted, fingerprint: trust.fingerprint.clone() };
    html! {
        section.ask aria-label="Trust" {
            h2 { "Trust this project?" }
            p.scope {
                "Its files can start programs, send your code to an address, or loosen permissions. "
                "Unless you trust it, Cairn works without these settings:"
            }
            div.subjects tabindex="0" {
                @for item in &trust.items {
                    p.path { strong { (exact(&item.key)) } " in " (exact(relative(&item.source, directory))) }
                    @if !item.value.is_null() { pre.output { (exact(&item.value.to_string())) } }
                }
            }
            div.buttons {
                button.primary type="button" data-action=(decide(true)) { "Trust" }
                button.outlined type="button" data-action=(decide(false)) { "Work without them" }
                @if trust.state != TrustState::Undecided { button.outlined type="button" data-cancel { "Cancel" } }
            }
        }
    }
}
