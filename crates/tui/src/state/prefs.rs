//! What the interface remembers between runs.

use std::collections::BTreeMap;

use cairn_protocol::SessionId;
use serde::{Deserialize, Serialize};

use crate::editor::Draft;
use crate::theme::Mode;

const MOST_RECENT_MODELS: usize = 10;

/// Models are named as `provider/model`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Prefs {
    pub theme: Option<String>,
    /// Set once the user has chosen; until then the terminal's background decides.
    pub mode: Option<Mode>,
    /// The mode that the config sets. It takes the place of the terminal's.
    #[serde(skip)]
    pub configured_mode: Option<Mode>,
    /// What the terminal answered last time, so that the first frame has the right colours.
    pub terminal_mode: Mode,
    /// Whether to show the sidebar. With `None`, the window's width decides.
    pub sidebar: Option<bool>,
    pub details: bool,
    pub thinking: bool,
    pub timestamps: bool,
    pub markers: bool,
    /// Newest first.
    pub recent_models: Vec<String>,
    pub favorite_models: Vec<String>,
    pub variants: BTreeMap<String, String>,
    pub pinned_sessions: Vec<SessionId>,
}

impl Prefs {
    pub(crate) fn mode(&self) -> Mode {
        self.mode.unwrap_or(self.default_mode())
    }

    pub(crate) fn default_mode(&self) -> Mode {
        self.configured_mode.unwrap_or(self.terminal_mode)
    }

    pub(crate) fn use_model(&mut self, model: String) {
        self.recent_models.retain(|recent| *recent != model);
        self.recent_models.insert(0, model);
        self.recent_models.truncate(MOST_RECENT_MODELS);
    }
}

/// Earlier prompts, and where the user is among them.
#[derive(Debug, Default)]
pub(crate) struct History {
    /// Oldest first.
    prompts: Vec<Draft>,
    /// The prompt that is shown, and the draft that was there before the first step back.
    browsing: Option<(usize, Draft)>,
    /// The recalled prompts as the user has left them, by their index. They are kept until a prompt is sent.
    edited: BTreeMap<usize, Draft>,
}

impl History {
    pub(crate) const MOST_KEPT: usize = 500;

    pub(crate) fn new(prompts: Vec<Draft>) -> Self {
        Self { prompts, ..Self::default() }
    }

    /// Returns false, and adds nothing, if the prompt equals the last one.
    pub(crate) fn add(&mut self, prompt: Draft) -> bool {
        self.browsing = None;
        self.edited.clear();
        if self.prompts.last() == Some(&prompt) {
            return false;
        }
        self.prompts.push(prompt);
        self.prompts.drain(..self.prompts.len().saturating_sub(Self::MOST_KEPT));
        true
    }

    pub(crate) fn newest_first(&self) -> impl Iterator<Item = &Draft> {
        self.prompts.iter().rev()
    }

    pub(crate) fn previous(&mut self, present: &Draft) -> Option<Draft> {
        let at = self.browsing.as_ref().map_or(self.prompts.len(), |(at, _)| *at).checked_sub(1)?;
        self.edited.extend(self.browsing.as_ref().map(|(shown, _)| (*shown, present.clone())));
        self.browsing.get_or_insert_with(|| (at, present.clone())).0 = at;
        self.get(at)
    }

    pub(crate) fn next(&mut self, present: &Draft) -> Option<Draft> {
        let (at, unsent) = self.browsing.take()?;
        self.edited.insert(at, present.clone());
        let Some(prompt) = self.get(at + 1) else { return Some(unsent) };
        self.browsing = Some((at + 1, unsent));
        Some(prompt)
    }

    fn get(&self, at: usize) -> Option<Draft> {
        self.edited.get(&at).filter(|edited| !edited.text.is_empty()).or(self.prompts.get(at)).cloned()
    }

    /// The draft that was set aside while the user browses the history.
    pub(crate) fn unsent(&self) -> Option<&Draft> {
        self.browsing.as_ref().map(|(_, unsent)| unsent).filter(|unsent| !unsent.text.is_empty())
    }
}
