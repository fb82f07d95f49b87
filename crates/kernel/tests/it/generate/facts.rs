//! Single facts.

use cairn_kernel::fact::{
    Certainty, Compaction, FileChange, FileVersion, HookOutcome, HookRun, Imported, Limits, Name, StepAnswer, Tail,
    TextBlock, ToolCall,
};
use cairn_kernel::model::{Opaque, Text};
use cairn_kernel::{Fact, Failure, FailureKind, Finish, Model, Todo, Usage};
use cairn_protocol::{MessageId, Object};
use fastrand::Rng;
use serde_json::{Value, json};

pub(super) fn object(value: Value) -> Object {
    serde_json::from_value(value).unwrap()
}

/// A fact from its stored form, in which later fields may be absent.
pub(super) fn stored(kind: &str, data: Value) -> Fact {
    serde_json::from_value(json!({ "type": kind, "data": data })).unwrap()
}

pub(super) fn redo() -> Fact {
    stored("unreverted", json!({ "plan": [] }))
}

pub(super) fn text(random: &mut Rng) -> Text {
    let piece = random.choice(["word ", "漢字", "\"\\\0\r\n", "🪨", "", "a longer run of plain text "]).unwrap();
    format!("{}{}", piece.repeat(random.usize(1..60)), random.u16(..)).into()
}

pub(super) fn model(random: &mut Rng) -> Model {
    Model { provider: "local".into(), id: random.choice(["small", "large"]).unwrap().into(), variant: None }
}

fn opaque(random: &mut Rng) -> Option<Opaque> {
    random.bool().then(|| Opaque { protocol: "test".into(), data: json!({ "signature": random.u32(..) }).into() })
}

pub(super) fn passage(random: &mut Rng, index: u32) -> Fact {
    let passage = TextBlock { index, text: text(random), span: [1, 5], opaque: opaque(random) };
    if random.bool() { Fact::Said(passage) } else { Fact::Thought(passage) }
}

pub(super) fn call(random: &mut Rng, index: u32) -> Fact {
    Fact::ToolCalled(ToolCall {
        index,
        id: format!("call_{}", random.u64(..)).into(),
        tool: random.choice(["bash", "read", "skill"]).unwrap().into(),
        arguments: random.choice(["{}", r#"{"command": "ls"}"#, "{broken"]).unwrap().into(),
        intent: None,
        opaque: opaque(random),
    })
}

pub(super) fn failure(random: &mut Rng) -> Failure {
    use FailureKind::{Auth, ContextOverflow, Filtered, Unavailable};
    Failure::new(random.choice([Auth, ContextOverflow, ContextOverflow, Filtered, Unavailable]).unwrap(), "It failed.")
}

pub(super) fn todos(random: &mut Rng) -> Vec<Todo> {
    let todo = |at| Todo { content: format!("task {at}"), status: "pending".into(), priority: "low".into() };
    (0..random.u8(..3)).map(todo).collect()
}

pub(super) fn files_changed(random: &mut Rng) -> Fact {
    let after = FileVersion::File { blob: "0".repeat(64), mode: 0o644, size: 1, inode: 7, linked: false };
    let change = FileChange::new(Name::from_bytes(vec![b'a', random.u8(b'a'..)]), FileVersion::Absent, after);
    Fact::FilesChanged { certainty: Certainty::Inferred, changes: vec![change], began: None }
}

pub(super) fn imported(message: MessageId) -> Fact {
    let model = json!({ "providerID": "local", "modelID": "small" });
    let info = object(json!({ "role": "user", "time": { "created": 1 }, "agent": "build", "model": model }));
    Fact::MessageImported(Box::new(Imported { message, info, part_ids: Vec::new() }))
}

pub(super) fn extremes() -> Vec<Fact> {
    let most = u64::MAX;
    let message: MessageId = "msg_same".parse().unwrap();
    let usage = Usage { input: most, output: most, reasoning: most, cache_read: most, cache_write: most };
    let answer = |cost| Fact::Answered(StepAnswer { finish: Finish::Paused, usage, cost });
    let compacted = |position| {
        let tail = Some(Tail { position, message: message.clone() });
        Fact::Compacted(Compaction { tail, carried: "".into(), tokens: most })
    };
    let tokens = json!({ "input": most, "output": most, "reasoning": most, "cache": { "read": most, "write": 1 } });
    let info = object(json!({ "role": "assistant", "summary": true, "cost": 1e308, "tokens": tokens, "error": 1 }));
    vec![
        answer(f64::MAX),
        answer(-0.1),
        compacted(0),
        compacted(most),
        call(&mut Rng::with_seed(0), u32::MAX),
        Fact::Said(TextBlock { index: u32::MAX, text: "".into(), span: [most, 0], opaque: None }),
        Fact::Thought(TextBlock { index: 0, text: "".into(), span: [most, most], opaque: None }),
        Fact::PromptDelivered(Limits { steps: Some(0), budget: Some(0), compact: true }),
        Fact::Pruned { before: most, tokens: most },
        Fact::AttachmentsRefused { from: 0 },
        Fact::AttachmentsRefused { from: most },
        Fact::Dropped { from: 0 },
        Fact::Dropped { from: most },
        Fact::BranchRestored { branch: most, events: most },
        Fact::WorktreeEntered {},
        Fact::WorktreeMerged {},
        Fact::HunksKept { hunks: vec!["5d41402a".into()] },
        Fact::Lost {},
        Fact::SideRequestAnswered {
            model: Default::default(),
            answer: StepAnswer { finish: Finish::Stop, usage: Default::default(), cost: 0.5 },
        },
        Fact::HookRan(Box::new(HookRun {
            event: "PreToolUse".into(),
            command: "./check.sh".into(),
            outcome: HookOutcome::Blocked,
            reason: "no".into(),
            duration: most,
        })),
        Fact::MessageRemoved {},
        Fact::PartRemoved { index: 1 },
        Fact::PartReplaced { index: 1, part: object(json!({ "type": "tool", "state": 7 })) },
        Fact::PartImported(Object::new()),
        Fact::Structured { value: Value::Null },
        redo(),
        Fact::MessageImported(Box::new(Imported { message, info, part_ids: vec![None] })),
    ]
}
