//! What the text in the prompt asks for.

use cairn_client::Client;

use super::{Refusal, Result};

/// A command of the same name in the config goes first.
pub(super) const OWN_COMMANDS: &[(Own, &str, &str)] = &[
    (Own::New, "new", "Start a new session"),
    (Own::Undo, "undo", "Take back the last turn, with its changes to files"),
    (Own::Redo, "redo", "Bring back what was undone"),
    (Own::Fork, "fork", "Go on in a copy of this session"),
    (Own::Compact, "compact", "Replace the history with a summary"),
    (Own::Share, "share", "Make a link that follows this session"),
    (Own::Unshare, "unshare", "Withdraw that link"),
];

#[derive(Clone, Copy)]
pub(super) enum Own {
    New,
    Undo,
    Redo,
    Fork,
    Compact,
    Share,
    Unshare,
}

pub(super) enum Meaning {
    Prompt(String),
    Shell(String),
    Command { command: String, arguments: String },
    Own(Own),
}

pub(super) async fn meaning(client: &Client, text: &str) -> Result<Meaning> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Refusal::invalid("The prompt is empty."));
    }
    if let Some(command) = text.strip_prefix('!').filter(|command| !command.is_empty()) {
        return Ok(Meaning::Shell(command.trim().to_owned()));
    }
    let Some(line) = text.strip_prefix('/') else { return Ok(Meaning::Prompt(text.to_owned())) };
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if client.commands().await?.iter().any(|command| command.name == name) {
        return Ok(Meaning::Command { command: name.to_owned(), arguments: arguments.trim().to_owned() });
    }
    match OWN_COMMANDS.iter().find(|(_, own, _)| *own == name) {
        Some((own, ..)) if arguments.is_empty() => Ok(Meaning::Own(*own)),
        Some(_) => Err(Refusal::invalid(format!("/{name} takes nothing after it."))),
        // A prompt may well begin with a path.
        None if !arguments.is_empty() || name.contains('/') => Ok(Meaning::Prompt(text.to_owned())),
        None => Err(Refusal::invalid(format!("There is no command /{name}. Type / to list them."))),
    }
}
