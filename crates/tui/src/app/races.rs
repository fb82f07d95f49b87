//! Races: opening a board, acting on it, and following the attempts.

use cairn_protocol::{MergeSession, Millis, Race, RaceState, SessionId, ToastVariant};
use cairn_render::race::status;

use super::{App, PendingKey};
use crate::action::Action;
use crate::editor::Draft;
use crate::effect::Request;
use crate::screen::{Board, Screen};
use crate::state::KnownRace;

pub(super) const RACE: &str = "race";
const NO_RACE: &str = "This project has had no race yet. Start one as in:\n/race -n 3 --check \"pytest -q\" PROMPT";
const CLOCK_MILLIS: Millis = 1000;

impl App {
    /// The race in which the open session is an attempt, or else the latest whose board was opened from it.
    pub(crate) fn related_race(&self) -> Option<&KnownRace> {
        let (races, open) = (&self.ui.races, self.ui.sessions.lineage(self.session_id()?).last()?);
        let own = races.attempt(open).map(|(known, _)| known);
        own.or_else(|| races.all().rfind(|known| known.origin.as_ref() == Some(open)))
    }

    pub(super) fn board_race(&self) -> Option<&Race> {
        if let Some(Screen::Board(board)) = &self.screen { self.ui.races.get(&board.race) } else { None }
    }

    /// Whether a race that was started or resumed here is still running.
    pub(super) fn runs_race(&self) -> bool {
        self.ui.races.all().any(|known| known.is_own && known.race.state == RaceState::Running)
    }

    /// Whether the session is an attempt of a race that was started or resumed here, or whose board is open.
    pub(super) fn is_users_attempt(&self, session: &SessionId) -> bool {
        let is_shown = |race: &Race| self.board_race().is_some_and(|shown| shown.id == race.id);
        self.ui.races.attempt(session).is_some_and(|(known, _)| known.is_own || is_shown(&known.race))
    }

    /// When the board's running times change next.
    pub(super) fn board_tick(&self) -> Option<Millis> {
        let race = self.board_race().filter(|race| race.state == RaceState::Running)?;
        Some(self.ui.now + CLOCK_MILLIS - self.ui.now.saturating_sub(race.started) % CLOCK_MILLIS)
    }

    pub(super) fn find_race(&mut self) {
        match self.related_race().map(|known| known.race.id.clone()) {
            Some(id) => {
                self.open_board(&id);
                self.request_race(Request::Race(id));
            }
            None => self.request_race(Request::FindRace(self.session_id().cloned())),
        }
    }

    pub(super) fn take_found_race(&mut self, race: Option<Race>) {
        let Some(race) = race else {
            self.offer(self.prompt.is_empty().then(|| Draft::plain(&format!("/{RACE} "))));
            return self.inform(NO_RACE);
        };
        let id = race.id.clone();
        self.ui.races.take_reply(race);
        self.open_board(&id);
    }

    pub(super) fn take_started_race(&mut self, race: Race) {
        let id = race.id.clone();
        self.take_found_race(Some(race));
        self.ui.races.get_mut(&id).into_iter().for_each(|known| known.is_own = true);
    }

    pub(super) fn take_race_event(&mut self, race: Race) {
        let was_running =
            self.ui.races.get_mut(&race.id).is_some_and(|it| it.is_seen && it.race.state == RaceState::Running);
        if was_running && race.state == RaceState::Finished {
            self.alert("The race has finished.".into());
            if self.board_race().is_none_or(|shown| shown.id != race.id) {
                self.inform(format!("The race has finished. {}", status(&race)));
            }
        }
        self.ui.races.take_event(race);
    }

    /// After events were missed. A race whose process has died sends none.
    pub(super) fn reload_races(&mut self) {
        let unfinished = self.ui.races.all().filter(|known| known.is_seen && known.race.state != RaceState::Finished);
        for id in unfinished.map(|known| known.race.id.clone()).collect::<Vec<_>>() {
            self.request_race(Request::Race(id));
        }
    }

    fn request_race(&mut self, request: Request) {
        self.ui.races.expect_reply();
        self.request(request);
    }

    fn open_board(&mut self, id: &SessionId) {
        let open = self.session_id().and_then(|open| self.ui.sessions.lineage(open).last()).cloned();
        let Some(known) = self.ui.races.get_mut(id) else { return };
        let selected = known.race.attempts.iter().position(|attempt| Some(&attempt.session_id) == open.as_ref());
        // If the first thing that is seen of a race is an attempt, closing the board returns to that.
        if selected.is_none() || !known.is_seen {
            known.origin.clone_from(&open);
        }
        known.is_seen = true;
        let origin = known.origin.clone();
        // The board lies over the session that it was first opened from.
        if origin != open {
            self.open_or_go_home(origin);
        }
        self.screen = Some(Screen::Board(Box::new(Board::new(id.clone(), selected))));
    }

    pub(super) fn act_on_board(&mut self, action: Action) -> bool {
        let Some(Screen::Board(board)) = &mut self.screen else { return false };
        if self.ui.races.get(&board.race).is_some_and(|race| board.act(action, race)) {
            return true;
        }
        let race = self.ui.races.get(&board.race).cloned();
        let attempt = race.as_ref().and_then(|race| board.attempt(race)).map(|it| it.session_id.clone());
        match (action, race, attempt) {
            (Action::Close | Action::CloseBoard, ..) => self.screen = None,
            (Action::OpenAttempt, _, Some(attempt)) => self.request(Request::Open(attempt)),
            (Action::PickAttempt, Some(race), Some(attempt)) => {
                // The race may have merged its winner by itself.
                match race.merge.and_then(|report| report.session).filter(|_| race.winner.as_ref() == Some(&attempt)) {
                    Some(merged) => {
                        // They are moved and not copied, since the winner can be picked again.
                        self.change_comments(|comments| {
                            let unsent = comments.iter_mut().filter(|comment| comment.session == attempt);
                            unsent.for_each(|comment| comment.session = merged.id.clone());
                        });
                        self.request(Request::Open(merged.id));
                    }
                    None => self.merge(attempt, MergeSession::DRY_RUN),
                }
            }
            (Action::StopRace, Some(race), _) if race.state != RaceState::Finished => {
                if self.confirm(PendingKey::StopRace) {
                    self.toasts.clear();
                    self.request_race(Request::StopRace(race.id));
                } else {
                    let key = self.ui.keymap.label(Action::StopRace);
                    let message =
                        format!("Press {key} again to stop the race. The attempts that have passed are ranked.");
                    self.toast_for(ToastVariant::Info, message, super::CONFIRM_MILLIS);
                }
            }
            (Action::ResumeRace, Some(race), _) if race.state == RaceState::Interrupted => {
                self.ui.races.get_mut(&race.id).into_iter().for_each(|known| known.is_own = true);
                self.request_race(Request::ResumeRace(race.id));
            }
            _ => return false,
        }
        true
    }
}
