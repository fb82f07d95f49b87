//! The cards that ask the user something. Whatever needs approval is shown in full.

use cairn_protocol::{
    ForkSession, MergeReport, PermissionRequest, PermissionRule, QuestionRequest, Reply, Session, Trust, TrustState,
    UndoQuestion,
};
use cairn_render::permission::{
    ALLOW_ALWAYS, ALLOW_ONCE, ALWAYS_COVERS, NONE_SAVED, REJECT, TRUST_EXPLANATION, TRUST_QUESTION, card,
};
use cairn_render::race::{merge_rows, merge_summary};
use cairn_render::session::PLAN_READY;
use cairn_render::text::{exact, one_line, relative, visible};
use cairn_render::undo::{CANCEL, EXPLANATION, KEEP_THESE, QUESTION, UNDO_ALL, question_rows};
use maud::{Markup, html};

use super::action::{Action, PromptForm};
use crate::html::code;
use crate::html::diff::diff;

pub(super) fn permission(request: &PermissionRequest, is_subagents: bool, directory: &str) -> Markup {
    let card = card(request);
    let reply = |reply| Action::Permit { request: request.id.clone(), reply, reason: String::new() };
    html! {
        section.ask aria-label="Permission" {
            h2 { (card.question) @if is_subagents { span.badge { "Subagent" } } }
            @for note in &card.notes { p.scope { (note) } }
            div.subjects tabindex="0" {
                @for subject in &card.subjects { pre.output { (subject) } }
                @for file in &card.files { p.path { (exact(&file.name(directory))) } (diff(file, usize::MAX)) }
                @if let Some(command) = &card.command { (code::block("bash", command)) }
            }
            div.buttons {
                button.primary type="button" data-action=(reply(Reply::Once)) { (ALLOW_ONCE) }
                @if card.always.is_some() {
                    button.outlined type="button" data-action=(reply(Reply::Always)) { (ALLOW_ALWAYS) }
                }
                form data-action=(reply(Reply::Reject)) {
                    input name="reason" placeholder="Tell the agent why (optional)" aria-label="Reason" autocomplete="off";
                    button.outlined { (REJECT) }
                }
            }
            @if let Some(covered) = &card.always { p.scope { (ALWAYS_COVERS) code { (covered) } } }
        }
    }
}

pub(super) fn undo(question: UndoQuestion) -> Markup {
    html! {
        section.ask aria-label="Undo" {
            h2 { (QUESTION) }
            p { (EXPLANATION) }
            ul.subjects.files tabindex="0" {
                @for row in question_rows(&question.files) { li { span { (row.planned_verb()) } " " code { (row.subject) } } }
            }
            div.buttons {
                button.primary type="button" data-action=(Action::Undo(question.undo_all)) { (UNDO_ALL) }
                button.outlined type="button" data-action=(Action::Undo(question.keep_these)) { (KEEP_THESE) }
                button.outlined type="button" data-cancel { (CANCEL) }
            }
        }
    }
}

pub(super) fn fork(point: ForkSession) -> Markup {
    let title = match (&point.message_id, &point.after) {
        (Some(_), _) => "Fork from before this prompt",
        (_, Some(_)) => "Fork from after this point",
        _ => "Fork the session",
    };
    let fork = |worktree| Action::Fork(ForkSession { worktree, ..point.clone() });
    html! {
        section.ask aria-label="Fork" {
            h2 { (title) }
            p.scope {
                "The conversation goes on in a new session. In place, it works on your files as they are now. "
                "A worktree is a copy of the project, with the files as they were at that point."
                @if point.after.is_none() { " To fork from a single step, open Execution." }
            }
            div.buttons {
                button.primary type="button" data-action=(fork(false)) { "In place" }
                button.outlined type="button" data-action=(fork(true)) { "In a worktree" }
                button.outlined type="button" data-cancel { (CANCEL) }
            }
        }
    }
}

/// `report` is of a merge that has changed nothing.
pub(super) fn merge(source: &Session, report: &MergeReport) -> Markup {
    let can_merge = report.conflicts.is_empty() && !report.files.is_empty();
    let agreed = Action::Merge { source: source.id.clone(), previewed: report.fingerprint.clone() };
    let mut rows = merge_rows(report);
    rows.sort_by_key(|(verb, _)| *verb != "conflict");
    html! {
        section.ask aria-label="Merge" {
            h2 { @if can_merge { "Merge into the project?" } @else { (merge_summary(report)) } }
            p.facts { strong { (one_line(&source.title)) } }
            @if can_merge {
                p.scope {
                    (merge_summary(report))
                    " The conversation then goes on in the project, where Undo takes the merge back."
                }
            }
            @if !report.conflicts.is_empty() {
                p.scope { "Resolve each conflict in the project or in the worktree, and merge again." }
            }
            @if !rows.is_empty() {
                ul.subjects.files.merged tabindex="0" {
                    @for (verb, file) in rows { li { span { (verb) } " " code { (file) } } }
                }
            }
            div.buttons {
                @if can_merge {
                    button.primary type="button" data-action=(agreed) { "Merge" }
                }
                button.outlined type="button" data-cancel { @if can_merge { (CANCEL) } @else { "Close" } }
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
            h2 { (TRUST_QUESTION) }
            p.scope { (TRUST_EXPLANATION) }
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

pub(super) fn plan(text: &str) -> Markup {
    html! {
        p.banner {
            span { (PLAN_READY) }
            button.primary type="button" data-with-choices data-action=(Action::Send(PromptForm::saying("/approve"))) {
                "Approve"
            }
            button.outlined type="button" data-draft={ "/approve " (text.trim()) } { "Edit" }
            button.outlined type="button" data-draft="" { "Discuss" }
        }
    }
}

pub(super) fn title(session: &Session) -> Markup {
    html! {
        form.ask aria-label="Rename" data-action=(Action::Rename { title: String::new() }) {
            h2 { "Rename the session" }
            input name="title" value=(session.title) aria-label="Title" autocomplete="off" required;
            div.buttons { button.primary { "Rename" } button.outlined type="button" data-cancel { (CANCEL) } }
        }
    }
}

/// Cancel comes first, so that it gets the focus.
pub(super) fn deletion(session: &Session) -> Markup {
    html! {
        section.ask aria-label="Delete" {
            h2 { "Delete this session?" }
            p.scope { strong { (one_line(&session.title)) } }
            p { "Its messages and its subagents are deleted permanently. Your files stay as they are." }
            div.buttons {
                button.outlined type="button" data-cancel { (CANCEL) }
                button.outlined.failure type="button" data-action=(Action::Delete) { "Delete" }
            }
        }
    }
}
