//! Finds the events of a session's log that hold content from credential files, and withholds it.

use std::collections::{BTreeMap, BTreeSet};

use cairn_kernel::fact::{FileVersion, Input, QUOTED};
use cairn_kernel::{Event, Fact, Seq};
use cairn_protocol::Object;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::calls::{self, touches_credentials, withheld_arguments, withhold_metadata};
use super::names::names_credentials;
use super::values::values_in;
use super::{WITHHELD, holds_credentials, withhold_matches, withhold_sections};
use crate::Diffs;

/// Beyond this limit, values are withheld where they were read, but not masked where they are repeated.
const MOST_VALUES: usize = 500;
/// In opencode, this and a call's arguments come before an attached file's content.
const OPENCODE_ATTACHMENT: &str = "Called the Read tool with the following input: ";
/// In Claude Code, this starts a text about the editor. Its first line names the file of a selection.
const CLAUDE_EDITOR: &str = "<ide_";

#[derive(Clone, Default)]
pub(crate) struct Reads {
    /// The calls that name a credential file, and the parts that attach one.
    events: BTreeSet<Seq>,
    /// The calls among `events` that name one only through a hook's change or a symbolic link. A later event shows
    /// that, so such a call may have been shared already.
    pub(crate) withheld_late: BTreeSet<Seq>,
    /// The jobs of those calls, and the files in which their long output was saved.
    copies: BTreeSet<String>,
    /// The files that those calls wrote, relative to the worktree, each with the first event that changed it. A command
    /// such as `cp .env notes` copies credentials to them.
    written: BTreeMap<String, Seq>,
    /// The calls that run a shell command, each with the event of its result, or `Seq::MAX` until then.
    commands: BTreeMap<Seq, Seq>,
    /// The calls whose result has the real path of one file as its title.
    file_calls: BTreeSet<Seq>,
    /// What each call has written, as in `written`, until its result. In logs from earlier versions, only the result
    /// shows that a hook made the call name a credential file.
    written_by: BTreeMap<Seq, Vec<(String, Seq)>>,
    pub(crate) values: BTreeSet<String>,
    /// The last part announced a credential file, whose content is in the next.
    expects_content: bool,
}

impl Reads {
    pub(crate) fn add(&mut self, event: &Event) {
        let expects_content = std::mem::take(&mut self.expects_content);
        let is_withheld = match &event.fact {
            Fact::PromptQueued(prompt) => prompt.direct.iter().any(|call| self.follow_call(&call.arguments)),
            Fact::ToolCalled(call) => {
                self.commands.extend((&*call.tool == "bash").then_some((event.seq, Seq::MAX)));
                self.file_calls.extend(matches!(&*call.tool, "read" | "edit" | "write").then_some(event.seq));
                self.follow_call(&call.arguments)
            }
            Fact::ArgumentsChanged { .. } => {
                self.follow_change(event);
                false
            }
            Fact::FilesChanged { changes, began, .. }
                if let Some(call) = event.parent.or_else(|| self.withheld_command_at((*began)?)) =>
            {
                // A file tool changes an existing file only with text from its own arguments.
                let is_command = self.commands.contains_key(&call);
                let files = changes.iter().filter(|it| !it.ignored && it.after.is_file());
                let files = files.filter(|it| is_command || it.before == FileVersion::Absent);
                let files = files.map(|change| (change.path.to_string(), event.seq));
                if self.events.contains(&call) {
                    self.add_written(files);
                } else {
                    self.written_by.entry(call).or_default().extend(files);
                }
                false
            }
            Fact::ToolFinished(outcome) => {
                self.follow_change(event);
                if event.parent.is_some_and(|call| self.file_calls.remove(&call)) && holds_credentials(&outcome.title) {
                    self.withhold_call_above(event);
                }
                let is_withheld = self.is_under_call(event);
                event.parent.and_then(|call| self.commands.get_mut(&call)).into_iter().for_each(|end| *end = event.seq);
                let written = event.parent.and_then(|call| self.written_by.remove(&call));
                self.add_written(written.filter(|_| is_withheld).into_iter().flatten());
                let copies = ["job", "outputPath"].iter().filter_map(|key| outcome.metadata.get(*key)?.as_str());
                self.copies.extend(copies.filter(|_| is_withheld).map(str::to_owned));
                self.follow_output(&outcome.output, is_withheld);
                false
            }
            Fact::JobEnded(ending) => {
                self.follow_output(&ending.output, self.is_under_call(event));
                false
            }
            Fact::PromptPart(input) => match &**input {
                Input::File { url, filename, .. } => {
                    self.expects_content = is_credential_file(url, filename.as_deref());
                    self.expects_content
                }
                Input::Text { text, synthetic: true, .. } if expects_content => {
                    self.learn(text);
                    true
                }
                Input::Text { text, metadata: Some(metadata), .. } if quotes_credentials(metadata) => {
                    self.learn(text);
                    true
                }
                _ => false,
            },
            // The output of an imported `!` command is in the next message.
            Fact::MessageImported(_) => {
                self.expects_content = expects_content;
                false
            }
            Fact::PartImported(part) | Fact::PartReplaced { part, .. } => self.follow_part(part, expects_content),
            _ => false,
        };
        self.events.extend(is_withheld.then_some(event.seq));
    }

    pub(crate) fn withhold(&self, event: &mut Event) {
        let (is_own, is_under_call) = (self.events.contains(&event.seq), self.is_under_call(event));
        match &mut event.fact {
            Fact::PromptQueued(prompt) if is_own => {
                prompt.direct.iter_mut().for_each(|call| call.arguments = withheld_arguments(&call.arguments));
            }
            Fact::ToolCalled(call) if is_own => call.arguments = withheld_arguments(&call.arguments),
            Fact::ArgumentsChanged { arguments: Some(arguments) } if is_under_call => {
                *arguments = withheld_arguments(arguments);
            }
            Fact::PermissionAsked { patterns, .. } if is_under_call => *patterns = vec![WITHHELD.to_owned()],
            Fact::ToolFinished(outcome) if is_under_call => {
                (outcome.title, outcome.attachments) = Default::default();
                outcome.output = WITHHELD.into();
                withhold_metadata(&mut outcome.metadata);
            }
            // What the model types into a job can name a credential file too.
            Fact::JobEnded(ending) if is_under_call || self.copies.contains(&ending.job) => ending.output.clear(),
            Fact::PromptPart(input) if is_own => match &mut **input {
                Input::File { url, source, .. } => {
                    *source = None;
                    if url.starts_with("data:") {
                        *url = "data:,".into();
                    }
                }
                // The replacement is not marked as synthetic, so that the page shows it.
                content => *content = Input::text(WITHHELD),
            },
            Fact::PartImported(part) | Fact::PartReplaced { part, .. } if is_own => {
                part.retain(|key, _| !matches!(key.as_str(), "source" | "synthetic"));
                part.get_mut("text").into_iter().for_each(|text| *text = WITHHELD.into());
                part.get_mut("url").into_iter().for_each(|url| *url = "data:,".into());
            }
            _ => {}
        }
    }

    pub(crate) fn withhold_diffs(&self, diffs: &mut Diffs) {
        let is_copy = |path: &str| self.written.get(path).is_some_and(|since| *since <= diffs.event);
        for file in diffs.files.iter_mut().filter(|file| is_copy(&file.file)) {
            WITHHELD.clone_into(&mut file.patch);
        }
    }

    /// Withholds the call above `event` if a hook made it name a credential file. A later change does not reverse that,
    /// since the events in between may quote these arguments.
    fn follow_change(&mut self, event: &Event) {
        let mut changed = None;
        event.fact.update_changed_arguments(&mut changed);
        if changed.is_some_and(|arguments| self.follow_call(&arguments)) {
            self.withhold_call_above(event);
        }
    }

    fn withhold_call_above(&mut self, event: &Event) {
        self.withheld_late.extend(event.parent.filter(|call| self.events.insert(*call)));
    }

    /// A withheld command that had no result yet at the event `began`. Changes that are logged late, as a job's are or
    /// after a crash, name that event and not their call.
    fn withheld_command_at(&self, began: Seq) -> Option<Seq> {
        self.events.range(..began).copied().rfind(|call| self.commands.get(call).is_some_and(|end| *end >= began))
    }

    fn add_written(&mut self, files: impl Iterator<Item = (String, Seq)>) {
        for (path, since) in files {
            self.written.entry(path).or_insert(since);
        }
    }

    fn is_copy(&self, name: &str) -> bool {
        let mut endings = std::iter::once(name).chain(name.match_indices('/').map(|(at, _)| &name[at + 1..]));
        self.copies.contains(name) || endings.any(|path| self.written.contains_key(path))
    }

    fn is_under_call(&self, event: &Event) -> bool {
        event.parent.is_some_and(|call| self.events.contains(&call))
    }

    fn follow_call(&mut self, arguments: &str) -> bool {
        self.follow_arguments(&calls::parse(arguments))
    }

    fn follow_arguments(&mut self, arguments: &Value) -> bool {
        let touches = touches_credentials(arguments, &|name| self.is_copy(name));
        if touches {
            let written = ["content", "oldString", "newString"].iter().filter_map(|key| arguments.get(key)?.as_str());
            written.for_each(|lines| self.learn(lines));
        }
        touches
    }

    fn follow_output(&mut self, output: &str, is_withheld: bool) {
        if is_withheld {
            return self.learn(output);
        }
        let mut output = output.to_owned();
        let lines = [withhold_matches(&mut output), withhold_sections(&mut output, "")];
        lines.iter().flatten().for_each(|line| self.learn(line));
    }

    /// For a part in opencode's shape. Returns whether it is a credential file's attachment.
    fn follow_part(&mut self, part: &Object, expects_content: bool) -> bool {
        let text = |key| part.get(key).and_then(Value::as_str);
        if let Some(state) = part.get("state") {
            let is_withheld = calls::inputs(state).map(|input| self.follow_arguments(input)).contains(&true);
            self.follow_output(state["output"].as_str().unwrap_or_default(), is_withheld);
        } else if let Some(url) = text("url") {
            self.expects_content = is_credential_file(url, text("filename"));
            return self.expects_content;
        } else if let Some(words) = text("text") {
            let is_synthetic = part.get("synthetic") == Some(&Value::Bool(true));
            let is_selection = words.starts_with(CLAUDE_EDITOR) && words.lines().take(1).any(names_credentials);
            if let Some(arguments) = words.strip_prefix(OPENCODE_ATTACHMENT).filter(|_| is_synthetic) {
                self.expects_content = self.follow_call(arguments);
            } else if (is_synthetic && (expects_content || is_selection))
                || part.get("metadata").and_then(Value::as_object).is_some_and(quotes_credentials)
            {
                self.learn(words);
                return true;
            } else if let Some(command) = words.strip_prefix('!') {
                self.expects_content = names_credentials(command);
            }
        }
        false
    }

    fn learn(&mut self, text: &str) {
        for value in values_in(text) {
            if self.values.len() < MOST_VALUES {
                self.values.insert(value.to_owned());
            }
        }
    }
}

/// Whether the metadata of a text part says that it quotes a credential file.
pub(crate) fn quotes_credentials(metadata: &Object) -> bool {
    metadata
        .get(QUOTED)
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .any(names_credentials)
}

/// An editor adds the selected lines to the name, as in `.env#L1:2`.
fn is_credential_file(url: &str, filename: Option<&str>) -> bool {
    let path = url.split(['?', '#']).next().filter(|_| !url.starts_with("data:"));
    filename.is_some_and(|name| holds_credentials(name.rsplit_once("#L").map_or(name, |(name, _)| name)))
        || path.is_some_and(|path| holds_credentials(&percent_decode_str(path).decode_utf8_lossy()))
}
