//! The wire protocols. Each reads a request, holds it to the provider's rules and frames an answer.

mod chat;
mod rules;

use serde_json::Value;

use self::rules::{Checked, ensure};
use crate::json::text;
use crate::request::{Reading, Request};
use crate::step::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Chat,
}

/// Whose rules Chat Completions follows, beyond those that all servers share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Compatible,
    OpenAi,
    DeepSeek,
    Mistral,
    Groq,
    /// A local server whose chat template wants one leading system message, and roles that alternate.
    Template,
}

impl Dialect {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Compatible => "compatible",
            Self::OpenAi => "openai",
            Self::DeepSeek => "deepseek",
            Self::Mistral => "mistral",
            Self::Groq => "groq",
            Self::Template => "template",
        }
    }

    pub(crate) fn at(path: &str) -> Self {
        let all = [Self::OpenAi, Self::DeepSeek, Self::Mistral, Self::Groq, Self::Template];
        all.into_iter().find(|dialect| path.split('/').nth(1) == Some(dialect.name())).unwrap_or(Self::Compatible)
    }
}

/// An answer on the wire. A stream that is cut or held stops between the two.
#[derive(Default)]
pub(crate) struct Frames {
    pub(crate) content: Vec<Vec<u8>>,
    pub(crate) finish: Vec<Vec<u8>>,
}

impl Protocol {
    pub(crate) fn at(path: &str) -> Option<Self> {
        path.ends_with("/chat/completions").then_some(Self::Chat)
    }

    pub(crate) fn model(self, _path: &str, body: &Value) -> String {
        text(&body["model"]).to_owned()
    }

    pub(crate) fn content_type(self) -> &'static str {
        "text/event-stream"
    }

    pub(crate) fn read(self, body: &Value) -> Reading {
        chat::read(body)
    }

    pub(crate) fn check(self, request: &Request) -> Checked {
        ensure!(request.body.is_object(), "the body is not a JSON object");
        ensure!(!request.model.is_empty(), "model is required");
        chat::check(request)
    }

    pub(crate) fn frames(self, request: &Request, step: &Step, serial: usize) -> Frames {
        chat::frames(request, step, serial)
    }

    pub(crate) fn error(self, dialect: Dialect, status: u16, code: Option<&str>, message: &str) -> Value {
        chat::error(dialect, status, code, message)
    }
}
