//! The time of a frame, from the input to the list of changed cells, in a short session and in a long one.
//!
//! `cargo bench -p cairn-tui`
#![allow(clippy::unwrap_used)]

use std::hint::black_box;

use cairn_protocol::{EventKind, MessageWithParts};
use cairn_tui::headless::Headless;
use divan::Bencher;
use serde_json::{Value, from_value, json};

const WIDTH: u16 = 160;
const HEIGHT: u16 = 50;
const FRAMES: u32 = 500;
/// All of them are loaded, as after a search.
const MESSAGES: [usize; 2] = [10, 5000];
const ANSWER: &str = "## Result\n\nThe parser **rejects** empty input, and `parse` returns a `Result`, which its callers \
    pass on.\n\n- one caller in `main.rs`\n- another in the tests\n\n```rust\nfn parse(text: &str) -> u32 {\n    \
    text.len() as u32\n}\n```\n\n";
const DIFF: &str = "--- a.rs\n+++ a.rs\n@@ -1,3 +1,3 @@\n fn main() {\n-    parse(\"\");\n+    parse(\"x\");\n }\n";

fn main() {
    divan::main();
}

#[divan::bench(args = MESSAGES, sample_count = FRAMES, sample_size = 1)]
fn typing(bencher: Bencher<'_, '_>, messages: usize) {
    measure(bencher, messages, |frame| if frame % 2 == 0 { "a" } else { "backspace" }, Headless::press);
}

/// Up through text that has not been laid out, and down again. Highlighting, elsewhere a thread's work, is included.
#[divan::bench(args = MESSAGES, sample_count = FRAMES, sample_size = 1)]
fn paging(bencher: Bencher<'_, '_>, messages: usize) {
    measure(
        bencher,
        messages,
        |frame| if frame < FRAMES as usize / 2 { "pageup" } else { "pagedown" },
        Headless::press,
    );
}

#[divan::bench(args = MESSAGES, sample_count = FRAMES, sample_size = 1)]
fn streaming(bencher: Bencher<'_, '_>, messages: usize) {
    let (words, last) = (ANSWER.split_inclusive(' ').collect::<Vec<_>>(), messages - 1);
    let delta = |frame: usize| {
        let delta = json!({"sessionID": "ses_1", "messageID": format!("msg_{last}"), "partID": format!("prt_{last}_0"),
            "field": "text", "delta": words[frame % words.len()]});
        from_value(json!({"type": "message.part.delta", "properties": delta})).unwrap()
    };
    measure(bencher, messages, delta, Headless::event);
}

#[divan::bench(args = MESSAGES, sample_count = FRAMES, sample_size = 1)]
fn shell_output(bencher: Bencher<'_, '_>, messages: usize) {
    let output = |frame: usize| {
        let output: String = (0..frame).map(|line| format!("line {line}\n")).collect();
        let state = json!({"status": "running", "input": {"command": "make"}, "metadata": {"output": output},
            "time": {"start": 0}});
        part_updated(messages, json!({"type": "tool", "callID": "1", "tool": "bash", "state": state}))
    };
    measure(bencher, messages, output, Headless::event);
}

/// A part that begins or ends, after which the list of things to draw is made anew.
#[divan::bench(args = MESSAGES, sample_count = FRAMES, sample_size = 1)]
fn new_part(bencher: Bencher<'_, '_>, messages: usize) {
    let part = |frame: usize| part_updated(messages, json!({"type": "text", "text": format!("Part {frame}")}));
    measure(bencher, messages, part, Headless::event);
}

fn measure<T>(bencher: Bencher<'_, '_>, messages: usize, input: impl Fn(usize) -> T, give: impl Fn(&mut Headless, T)) {
    let mut ui = Headless::new(Default::default());
    let session = json!({"id": "ses_1", "slug": "", "projectID": "", "directory": "/", "title": "Long", "version": "",
        "time": {"created": 0, "updated": 0}});
    ui.open(from_value(session).unwrap(), (0..messages).map(|index| message(index, messages)).collect());
    let (mut shown, mut frames) = (ui.frame(WIDTH, HEIGHT), 0..);
    bencher.with_inputs(|| input(frames.next().unwrap())).bench_local_values(|input| {
        give(&mut ui, input);
        let next = ui.frame(WIDTH, HEIGHT);
        black_box(shown.diff(&next));
        shown = next;
    });
}

fn part_updated(messages: usize, mut part: Value) -> EventKind {
    (part["id"], part["sessionID"]) = (json!("prt_new"), json!("ses_1"));
    part["messageID"] = json!(format!("msg_{}", messages - 1));
    EventKind::PartUpdated { session_id: "ses_1".parse().unwrap(), part: from_value(part).unwrap(), time: 0 }
}

/// Turns of five messages: a prompt, a read, an edit, a command and an answer. The last answer is still open.
fn message(index: usize, count: usize) -> MessageWithParts {
    let call = |tool: &str, input: Value, metadata: Value| {
        let state = json!({"status": "completed", "input": input, "output": "ok", "metadata": metadata,
            "time": {"start": 0, "end": 1}});
        json!({"type": "tool", "callID": "1", "tool": tool, "state": state})
    };
    let mut part = match index % 5 {
        0 => json!({"type": "text", "text": format!("Please do task {index}.")}),
        1 => call("read", json!({"filePath": "a.rs"}), json!({})),
        2 => call("edit", json!({"filePath": "a.rs"}), json!({"diff": DIFF})),
        3 => call("bash", json!({"command": "cargo test"}), json!({"output": "test ok\n".repeat(40)})),
        _ => json!({"type": "text", "text": ANSWER}),
    };
    let id = format!("msg_{index}");
    (part["id"], part["sessionID"], part["messageID"]) = (json!(format!("prt_{index}_0")), json!("ses_1"), json!(id));
    let info = json!({"id": id, "sessionID": "ses_1", "role": if index.is_multiple_of(5) { "user" } else { "assistant" },
        "parentID": format!("msg_{}", index / 5 * 5), "finish": if index % 5 == 4 { "stop" } else { "tool-calls" },
        "time": {"created": index, "completed": (index + 1 < count).then_some(index)}});
    from_value(json!({"info": info, "parts": [part]})).unwrap()
}
