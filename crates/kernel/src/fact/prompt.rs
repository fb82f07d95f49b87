//! Facts about what the user asks for.

use std::collections::BTreeMap;

use cairn_protocol::{MessageId, Object, PartId};
use serde::{Deserialize, Serialize};

use crate::model::Text;
use crate::{Attachment, Failure, Model};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub message: MessageId,
    pub agent: String,
    pub model: Model,
    /// Whether the model should answer this prompt.
    pub reply: bool,
    /// Calls that the user makes, before the model says anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub direct: Vec<DirectCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    /// Ids that the client chose for parts. They are kept here so that a fork can share the parts, which hold no ids.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub part_ids: Vec<Option<PartId>>,
    /// Sharing was disabled when the prompt was given, so its turn never appears in a share.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    /// The slash command that it was made from, with its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// A command that is run whenever the model stops. The turn goes on until it passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// The turn ends after one run of that command, even if it fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checks_once: bool,
    /// It was sent during a turn, and takes over from that turn before the model's next step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub steers: bool,
}

impl Prompt {
    /// A prompt for the model to answer, with no options.
    pub fn new(message: MessageId, agent: String, model: Model) -> Self {
        Self {
            message,
            agent,
            model,
            reply: true,
            direct: Vec::new(),
            system: None,
            tools: BTreeMap::new(),
            format: None,
            part_ids: Vec::new(),
            private: false,
            command: None,
            until: None,
            checks_once: false,
            steers: false,
        }
    }

    /// Takes the options that this prompt does not set from the prompt whose turn it steers. The system prompt and the
    /// tools then stay the same, and so does the provider's cache. The format is taken only if its answer is still due.
    pub(crate) fn continue_from(&mut self, steered: &Self, outcome: &TurnOutcome) {
        self.system = self.system.take().or_else(|| steered.system.clone());
        self.format =
            self.format.take().or_else(|| steered.format.clone().filter(|_| *outcome == TurnOutcome::Steered));
        if self.until.is_none() {
            (self.until, self.checks_once) = (steered.until.clone(), steered.checks_once);
        }
        self.tools = steered.tools.clone().into_iter().chain(std::mem::take(&mut self.tools)).collect();
    }

    pub fn starts_turn(&self) -> bool {
        self.reply || !self.direct.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirectCall {
    pub tool: Text,
    pub arguments: Text,
}

/// The answer must be JSON that fits `schema`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Format {
    pub schema: Object,
    pub retries: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Input {
    Text {
        text: Text,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        synthetic: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        ignored: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<Object>,
    },
    Media {
        attachment: Attachment,
        #[serde(skip_serializing_if = "Option::is_none")]
        source: Option<Object>,
    },
    /// A mention of a text file, whose content at the time is in a synthetic text part.
    File {
        mime: String,
        url: Text,
        #[serde(skip_serializing_if = "Option::is_none")]
        filename: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        source: Option<Object>,
    },
    Agent {
        name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        source: Option<Object>,
    },
    Subtask {
        prompt: String,
        description: String,
        agent: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        model: Option<Model>,
        #[serde(skip_serializing_if = "Option::is_none")]
        command: Option<String>,
    },
}

/// The key in a text part's metadata that lists the files, and the commands, whose content Cairn has quoted in the
/// text.
pub const QUOTED: &str = "quoted";

/// The metadata for a text that quotes these files or commands.
pub fn quoting(sources: Vec<String>) -> Option<Object> {
    (!sources.is_empty()).then(|| Object::from_iter([(QUOTED.to_owned(), sources.into())]))
}

impl Input {
    pub fn text(text: impl Into<Text>) -> Self {
        Self::Text { text: text.into(), synthetic: false, ignored: false, metadata: None }
    }

    /// Text that the program adds for the model.
    pub fn synthetic(text: impl Into<Text>) -> Self {
        Self::Text { text: text.into(), synthetic: true, ignored: false, metadata: None }
    }
}

/// The limits of a turn. They are logged when it starts, so that a replay makes the same decisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The most requests that the turn may make.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<u32>,
    /// The number of tokens at which the context counts as full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<u64>,
    /// Whether a full or overflowing context is compacted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub compact: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// A later note on the same topic outdates this one.
    pub topic: String,
    pub text: Text,
    /// The model must answer this note, even though it had finished.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reply: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum TurnOutcome {
    Finished,
    /// The model had more to do, and the work goes on in the turn of a prompt that steers it.
    Steered,
    /// The user refused a permission or dismissed a question, or a hook ended the turn.
    Refused,
    /// The turn was interrupted and a new prompt replaced it, or a fork was made in the middle of it.
    Abandoned,
    /// This includes a turn that the user aborted.
    Failed(Failure),
}
