//! Follows the open session into its folder, and keeps track of the other folders in which the user has work.

use cairn_protocol::RaceState;

use super::App;
use crate::effect::{Effect, Folders, Request, Resource};
use crate::screen::Screen;

/// Beyond this many folders besides the first, the oldest is no longer followed.
const MOST_FOLLOWED: usize = 64;

pub(super) struct Whereabouts {
    folders: Folders,
    /// The folder for a new session.
    pub home: String,
}

impl Whereabouts {
    pub(super) fn new(first: &str) -> Self {
        let folders = Folders { first: first.to_owned(), current: first.to_owned(), others: Vec::new() };
        Self { folders, home: first.to_owned() }
    }
}

impl App {
    pub(super) fn has_other_folders(&self) -> bool {
        self.whereabouts.as_ref().is_some_and(|it| !it.folders.others.is_empty())
    }

    /// Runs after each input, once the first folder is known.
    pub(super) fn follow_folders(&mut self) {
        let Some(Whereabouts { folders, home }) = &self.whereabouts else { return };
        // A step that is only looked at may be of a session whose worktree is gone.
        let is_tracing = matches!(&self.screen, Some(Screen::Timeline(timeline)) if timeline.trace.is_some());
        let current = match self.session() {
            _ if self.conversation.is_none() => home,
            Some(session) if !is_tracing => &session.directory,
            _ => &folders.current,
        };
        let running = self.ui.races.all().rfind(|known| known.is_seen && known.race.state == RaceState::Running);
        let attempts = running.into_iter().flat_map(|known| {
            known.race.attempts.iter().map(|attempt| &attempt.directory).chain([&known.race.directory])
        });
        let is_new = |folder: &&String| **folder != folders.first && !folders.others.contains(folder);
        let mut added: Vec<String> = attempts.chain([current]).filter(is_new).cloned().collect();
        let has_moved = *current != folders.current;
        if added.is_empty() && !has_moved {
            return;
        }
        added.sort();
        added.dedup();
        let mut folders = Folders { current: current.clone(), ..folders.clone() };
        folders.others.extend(added);
        folders.others.drain(..folders.others.len().saturating_sub(MOST_FOLLOWED));
        // It goes before this input's requests, so that no event is lost between their replies and the following.
        self.effects.insert(0, Effect::Follow(folders.clone()));
        self.ui.sessions.note_missed_events();
        self.whereabouts.iter_mut().for_each(|it| it.folders = folders.clone());
        if !has_moved {
            return self.load(&[Resource::Status, Resource::Permissions, Resource::Questions]);
        }
        self.load_setup();
        let is_page =
            |it: &Effect| matches!(it, Effect::Request(request) if matches!(**request, Request::Messages { .. }));
        if !self.effects.iter().any(is_page) {
            self.fetch_session();
        }
    }
}
