//! Renders a race's board.

use std::collections::BTreeSet;

use cairn_protocol::{Attempt, AttemptState, FileDiff, Race, RaceState};
use cairn_render::figures::{counted, dollars};
use cairn_render::race::{merge_summary, row, status};
use cairn_render::text::{one_line, visible};
use maud::{Markup, html};

use super::SESSION_LINK;
use super::action::Action;
use super::board::Board;
use crate::html::blocks::{Block, Regions, hash};
use crate::html::changes::{self, MOST_FILES};
use crate::html::time;
use crate::hub::now;

const SIDES: [(&str, &str); 2] = [("left", "First attempt to compare"), ("right", "Second attempt to compare")];

pub(super) fn frame(regions: &Regions) -> Markup {
    html! { div #board { (regions.draw("race")) (regions.draw("attempts")) (regions.draw("comparison")) } }
}

pub(super) fn title(prompt: &str) -> String {
    format!("Race: {}", one_line(prompt))
}

pub(super) fn heading(race: &Race) -> Markup {
    html! {
        h1 { (title(&race.prompt)) }
        p.facts {
            (time(race.started)) span { (counted(race.attempts.len(), "attempt")) } span { (dollars(race.cost)) }
        }
    }
}

/// Buttons are blocks of their own, so that the clock and the figures change without replacing one under a finger.
pub(super) fn add_regions<'a>(regions: &mut Regions<'a>, board: &'a Board) {
    let race = &board.race;
    regions.add("race", [task(race), outcome(race)]);
    regions.add("attempts", race.attempts.iter().flat_map(|attempt| [facts(race, attempt), buttons(race, attempt)]));
    regions.add("comparison", comparison(board));
}

fn task(race: &Race) -> Markup {
    html! {
        p.task tabindex="0" { (visible(&race.prompt)) }
        p.scope {
            @if let Some(check) = &race.check { "Each attempt must pass " code { (visible(check)) } ". " }
            "Each works in its own copy of the project. Your files change only when one is merged."
        }
    }
}

fn outcome(race: &Race) -> Markup {
    let id = || race.id.clone();
    html! {
        p.banner {
            span role="status" { (status(race)) }
            @match race.state {
                RaceState::Running => button.outlined type="button" data-action=(Action::StopRace { race: id() }) {
                    "Stop the race"
                },
                RaceState::Interrupted => button.primary type="button" data-action=(Action::ResumeRace { race: id() }) {
                    "Resume the race"
                },
                RaceState::Finished => {},
            }
        }
        @if let Some(report) = &race.merge {
            p.banner {
                span { (merge_summary(report)) }
                @if let Some(session) = &report.session {
                    a.button.outlined href={ (SESSION_LINK) (session.id) }
                        data-merged=[race.winner.as_ref().map(|winner| format!("{SESSION_LINK}{winner}"))] { "Go on" }
                }
            }
        }
        @if let Some(error) = &race.merge_error { p.error { "The winner was not merged. " (visible(error)) } }
    }
}

fn is_winner(race: &Race, attempt: &Attempt) -> bool {
    race.winner.as_ref() == Some(&attempt.session_id)
}

fn facts(race: &Race, attempt: &Attempt) -> Markup {
    let [number, model, state, changes, cost, took, _] = row(race, attempt, now());
    let mark = match attempt.state {
        AttemptState::Working | AttemptState::Checking => "running",
        AttemptState::Passed => "done",
        AttemptState::Failed => "failed",
        _ => "other",
    };
    html! {
        section.attempt aria-label={ "Attempt " (number) } {
            div.buttons {
                h2 { "Attempt " (number) }
                span.mark data-status=(mark) {}
                span { (state) }
                @if is_winner(race, attempt) { span.badge.good { "winner" } }
                @else if let Some(rank) = attempt.rank { span.badge { "ranked " (rank) } }
            }
            p.facts {
                span { (model) }
                span { @if attempt.changes.files == 0 { "no changes" } @else { (changes) } }
                span { (cost) }
                span { (took) }
            }
            @if !attempt.changed_tests.is_empty() {
                p.scope.tests {
                    span.badge.warning { "changed tests" } " " (one_line(&attempt.changed_tests.join(", ")))
                }
            }
            @if let Some(error) = &attempt.error { p.scope.failure { (visible(error)) } }
        }
    }
}

fn buttons(race: &Race, attempt: &Attempt) -> Markup {
    let (number, is_waiting) = (attempt.number, attempt.state == AttemptState::Waiting);
    let (open, is_winner) = (if is_waiting { "Answer" } else { "Open" }, is_winner(race, attempt));
    html! {
        div.buttons {
            a.button.primary[is_waiting].outlined[!is_waiting] href={ (SESSION_LINK) (attempt.session_id) }
                aria-label={ (open) " attempt " (number) } { (open) }
            button.primary[is_winner].outlined[!is_winner] type="button" aria-label={ "Merge attempt " (number) }
                data-action=(Action::AskToMerge { source: attempt.session_id.clone() })
                disabled[attempt.state.is_at_work() || attempt.changes.files == 0] { "Merge" }
        }
    }
}

/// A row for each file that either attempt has changed.
fn comparison(board: &Board) -> Vec<Block<'_>> {
    let choices = html! {
        h2 { "Changes" }
        div.sides.choices {
            @for ((shown, _), (side, label)) in board.compared.iter().zip(SIDES) {
                select id={ "compare-" (side) } name=(side) aria-label=(label) {
                    @for attempt in &board.race.attempts {
                        option value=(attempt.number) selected[attempt.number == shown.number] {
                            "Attempt " (attempt.number)
                        }
                    }
                }
            }
        }
        @for (attempt, diff) in &board.compared {
            @if let Err(cause) = diff {
                p.error { "The changes of attempt " (attempt.number) " cannot be shown. " (visible(cause)) }
            }
        }
    };
    let diffs = || board.compared.iter().filter_map(|(attempt, diff)| Some((attempt.number, diff.as_ref().ok()?)));
    let names: BTreeSet<_> = diffs().flat_map(|(_, files)| files).map(|file| &file.file).collect();
    let rows = names.iter().take(MOST_FILES).map(|&name| {
        file_row(name, diffs().map(|(number, files)| (number, files.iter().find(|it| it.file == *name))).collect())
    });
    [choices.into()].into_iter().chain(rows).chain(changes::note(names.len(), MOST_FILES).map(Block::from)).collect()
}

fn file_row<'a>(name: &'a str, sides: Vec<(usize, Option<&'a FileDiff>)>) -> Block<'a> {
    let patches: Vec<_> = sides.iter().map(|(number, file)| (number, file.map(|file| &file.patch))).collect();
    Block::lazy(hash((name, patches)), u64::MAX, move || {
        html! {
            div.sides {
                @for (number, file) in &sides {
                    div {
                        p.side { "Attempt " (number) }
                        @match file {
                            Some(file) => (changes::file(number, file).draw()),
                            None => p.unchanged { code { (one_line(name)) } " is not changed" },
                        }
                    }
                }
            }
        }
    })
}
