//! Builds the execution tree: prompts, steps, calls and subagents, each under the node that started it.

use std::collections::BTreeMap;

use cairn_protocol::{Node, NodeKind, SessionId};
use serde_json::Value;

use crate::fact::{HookOutcome, Input, Purpose, ToolCall, ToolStatus, TurnOutcome};
use crate::{Event, Fact, Failure, FailureKind, Scope, Seq, Text};

const LONGEST_LABEL: usize = 200;
const SUBJECT_ARGUMENTS: [&str; 7] = ["command", "pattern", "url", "query", "name", "id", "description"];
/// A limit is needed because an imported log may claim that sessions started each other in a circle.
const DEEPEST_SUBAGENT: usize = 16;

/// `events` also holds those of the session's subagents, at any depth. Each session's are in order.
pub fn execution_tree<'a>(session: &SessionId, events: impl IntoIterator<Item = &'a Event>) -> Vec<Node> {
    let mut family = Family::default();
    for event in events {
        family.logs.entry(&event.session).or_default().push(event);
        if let (1, Fact::SessionCreated(creation)) = (event.seq, &event.fact)
            && let Some(call) = creation.parent.as_ref().zip(creation.called_by)
        {
            family.started.entry(call).or_default().push(&event.session);
        }
    }
    family.logs.get(session).map(|log| nodes(&family, log, 0)).unwrap_or_default()
}

#[derive(Default)]
struct Family<'a> {
    logs: BTreeMap<&'a SessionId, Vec<&'a Event>>,
    /// The sessions that each call started.
    started: BTreeMap<(&'a SessionId, Seq), Vec<&'a SessionId>>,
}

fn nodes<'a>(family: &Family<'a>, events: &[&'a Event], depth: usize) -> Vec<Node> {
    let mut open: BTreeMap<Seq, (Option<Seq>, Node)> = BTreeMap::new();
    let mut untitled: BTreeMap<Seq, (&ToolCall, Option<Text>)> = BTreeMap::new();
    let mut directory = "";
    for event in events {
        match &event.fact {
            Fact::SessionCreated(creation) => directory = &creation.place.directory,
            Fact::ToolCalled(call) => drop(untitled.insert(event.seq, (call, None))),
            Fact::ToolFinished(outcome) if !outcome.title.is_empty() => {
                event.parent.and_then(|call| untitled.remove(&call));
            }
            fact if let Some((_, changed)) = event.parent.and_then(|call| untitled.get_mut(&call)) => {
                fact.update_changed_arguments(changed);
            }
            _ => {}
        }
        let parent = event.parent.and_then(|seq| open.get_mut(&seq)).map(|(_, parent)| parent);
        let parent_rank = parent.map(|parent| add_to(parent, event)).map(rank);
        if let Some(mut node) = opened_by(event) {
            if node.kind == NodeKind::Call && depth < DEEPEST_SUBAGENT {
                let started = family.started.get(&(&event.session, event.seq)).into_iter().flatten();
                node.children.extend(started.filter_map(|id| subagent(family, family.logs.get(id)?, depth + 1)));
            }
            // A parent must have a lower rank. That bounds the tree's depth, whatever parents an imported log names.
            let parent = event.parent.filter(|_| parent_rank.is_some_and(|above| above < rank(node.kind)));
            open.insert(event.seq, (parent, node));
        }
    }
    let mut roots = Vec::new();
    while let Some((seq, (parent, mut node))) = open.pop_last() {
        let arguments = untitled.get(&seq).map(|(call, changed)| changed.as_ref().unwrap_or(&call.arguments));
        if let Some(subject) = arguments.and_then(|arguments| subject(arguments, directory)) {
            node.label = first_line(&format!("{} {subject}", node.label));
        }
        node.children.sort_by_key(|child| child.seq);
        match parent.and_then(|seq| open.get_mut(&seq)) {
            Some((_, parent)) => {
                parent.last = parent.last.max(node.last);
                parent.children.push(node);
            }
            None => roots.push(node),
        }
    }
    roots.reverse();
    roots
}

/// A label from a call's arguments, such as a path or command. It is for calls that have no title from a result.
fn subject(arguments: &str, directory: &str) -> Option<String> {
    let arguments: Value = serde_json::from_str(arguments).ok()?;
    let given = |key: &str| arguments.get(key)?.as_str();
    let patched = || Some(given("patchText")?.lines().find_map(|line| line.split_once(" File: "))?.1);
    let subject = match given("filePath").or_else(patched) {
        Some(path) if directory.is_empty() => path,
        Some(path) => path.strip_prefix(&format!("{directory}/")).unwrap_or(path),
        None => SUBJECT_ARGUMENTS.into_iter().find_map(given)?,
    };
    Some(first_line(subject))
}

fn rank(kind: NodeKind) -> u8 {
    match kind {
        NodeKind::Prompt | NodeKind::Compaction => 0,
        NodeKind::Step => 1,
        NodeKind::Call => 2,
        NodeKind::Subagent | NodeKind::Event => 3,
    }
}

fn subagent<'a>(family: &Family<'a>, log: &[&'a Event], depth: usize) -> Option<Node> {
    let (first, last) = (log.first()?, log.last()?);
    let Fact::SessionCreated(creation) = &first.fact else { return None };
    let children = nodes(family, log, depth);
    Some(Node { last: last.seq, children, ..node(first, NodeKind::Subagent, &creation.title) })
}

fn node(event: &Event, kind: NodeKind, label: &str) -> Node {
    Node {
        session_id: event.session.clone(),
        seq: event.seq,
        last: event.seq,
        kind,
        label: first_line(label),
        intent: None,
        status: None,
        time: event.time,
        duration: None,
        message_id: None,
        children: Vec::new(),
    }
}

fn opened_by(event: &Event) -> Option<Node> {
    let begun = |kind, label: &str, status: &str| Node { status: Some(status.to_owned()), ..node(event, kind, label) };
    let passing = |label: &str| node(event, NodeKind::Event, label);
    let opened = match &event.fact {
        Fact::PromptQueued(_) => begun(NodeKind::Prompt, "", "queued"),
        Fact::CompactionStarted(_) => begun(NodeKind::Compaction, "Compaction", "running"),
        Fact::StepStarted(step) if step.purpose == Purpose::Check => begun(NodeKind::Step, "Check", "running"),
        Fact::StepStarted(step) if step.purpose == Purpose::Direct => begun(NodeKind::Step, "By the user", "running"),
        Fact::StepStarted(step) => begun(NodeKind::Step, &format!("{} · {}", step.agent, step.model), "running"),
        Fact::ToolCalled(call) => Node { intent: call.intent.clone(), ..begun(NodeKind::Call, &call.tool, "waiting") },
        Fact::MessageImported(it) if it.info.get("role").is_some_and(|role| role == "user") => {
            node(event, NodeKind::Prompt, "")
        }
        Fact::MessageImported(_) => node(event, NodeKind::Step, "Imported"),
        Fact::Retried { failure, fallback: Some(model) } => {
            passing(&format!("Fell back to {model}: {}", failure.cause))
        }
        Fact::Retried { failure, .. } => passing(&format!("Retried: {}", failure.cause)),
        Fact::HookRan(run) => Node {
            status: (run.outcome != HookOutcome::Passed).then(|| run.outcome.word().to_owned()),
            duration: Some(run.duration),
            ..passing(format!("{} hook {}", run.event, run.command).trim_end())
        },
        Fact::Interrupted {} => passing("Interrupted"),
        Fact::Resumed {} => passing("Resumed"),
        Fact::Pruned { .. } => passing("Pruned old tool output"),
        Fact::AttachmentsRefused { .. } => passing("Left out refused attachments"),
        Fact::Forked { session, .. } => passing(&format!("Forked into {session}")),
        Fact::Reverted(revert) => passing(&format!("Undone from #{}", revert.from)),
        Fact::Unreverted { .. } => passing("Redone"),
        Fact::BranchRestored { .. } => passing("Returned to a branch"),
        Fact::Dropped { from } if *from < event.seq => passing(&format!("Dropped the messages from #{from}")),
        _ => return None,
    };
    let message_id = if let Scope::Opens(id) = event.fact.scope() { Some(id.clone()) } else { None };
    Some(Node { message_id, ..opened })
}

/// Brings a node up to date with an event under it, and returns its kind.
fn add_to(node: &mut Node, event: &Event) -> NodeKind {
    node.last = event.seq;
    let elapsed = event.time.saturating_sub(node.time);
    let (status, duration) = match &event.fact {
        // The time spent in the queue does not count towards the turn's duration.
        Fact::PromptDelivered(_) => {
            node.time = event.time;
            (None, None)
        }
        Fact::PermissionAnswered { .. } => (None, None),
        Fact::PermissionAsked { .. } => (Some("asking"), None),
        Fact::ToolStarted {} => (Some("running"), None),
        Fact::Answered(_) | Fact::Compacted(_) | Fact::TurnEnded(TurnOutcome::Finished) => (None, Some(elapsed)),
        Fact::StepFailed(failure) | Fact::TurnEnded(TurnOutcome::Failed(failure)) => {
            (Some(word_for(failure)), Some(elapsed))
        }
        Fact::TurnEnded(TurnOutcome::Steered) => (Some("steered"), Some(elapsed)),
        Fact::JobEnded(ending) if ending.stopped => (Some("stopped"), Some(elapsed)),
        Fact::JobEnded(ending) => ((ending.exit != Some(0)).then_some("failed"), Some(elapsed)),
        Fact::TurnEnded(TurnOutcome::Refused) => (Some("refused"), Some(elapsed)),
        Fact::TurnEnded(TurnOutcome::Abandoned) => (Some("abandoned"), None),
        Fact::MessageRemoved {} => (Some("removed"), node.duration),
        Fact::ToolFinished(outcome) => {
            let exit = outcome.metadata.get("exit").and_then(Value::as_i64).filter(|_| node.label == "bash");
            node.label = first_line(&format!("{} {}", node.label, outcome.title));
            let status = match outcome.status {
                ToolStatus::Completed if exit.is_some_and(|code| code != 0) => Some("failed"),
                ToolStatus::Completed => None,
                ToolStatus::Failed => Some("failed"),
                ToolStatus::Rejected => Some("refused"),
                ToolStatus::Interrupted => Some("interrupted"),
                ToolStatus::Skipped => Some("skipped"),
            };
            (status, Some(outcome.duration))
        }
        fact => {
            add_words(node, fact);
            return node.kind;
        }
    };
    (node.status, node.duration) = (status.map(str::to_owned), duration);
    node.kind
}

fn add_words(node: &mut Node, fact: &Fact) {
    let input = if let Fact::PromptPart(input) = fact { Some(&**input) } else { None };
    let subtask = if let Some(Input::Subtask { description, .. }) = input { Some(&**description) } else { None };
    let words = fact.searchable_text().or(subtask).map(first_line).unwrap_or_default();
    match node.kind {
        _ if words.is_empty() => {}
        NodeKind::Prompt if node.label.is_empty() => node.label = words,
        NodeKind::Step if node.intent.is_none() => node.intent = Some(words),
        _ => {}
    }
}

fn word_for(failure: &Failure) -> &'static str {
    match failure.kind {
        FailureKind::Aborted => "aborted",
        FailureKind::Interrupted => "interrupted",
        _ => "failed",
    }
}

fn first_line(text: &str) -> String {
    text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default().chars().take(LONGEST_LABEL).collect()
}
