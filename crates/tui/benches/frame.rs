//! The time of a frame, from the input to the list of changed cells, in a short session and in a long one.
//!
//! `cargo bench -p cairn-tui`

use std::hint::black_box;
use std::time::{Duration, Instant};

use cairn_protocol::{EventKind, MessageWithParts};
use cairn_tui::headless::Headless;
use serde_json::{Result, Value, from_value, json};

const WIDTH: u16 = 160;
const HEIGHT: u16 = 50;
const FRAMES: usize = 1000;
const ANSWER: &str = "## Result\n\nThe parser **rejects** empty input, and `parse` returns a `Result`, which its callers \
    pass on.\n\n- one caller in `main.rs`\n- another in the tests\n\n```rust\nfn parse(text: &str) -> u32 {\n    \
    text.len() as u32\n}\n```\n\n";
const DIFF: &str = "--- a.rs\n+++ a.rs\n@@ -1,3 +1,3 @@\n fn main() {\n-    parse(\"\");\n+    parse(\"x\");\n }\n";

fn main() -> Result<()> {
    println!("{WIDTH}x{HEIGHT}, {FRAMES} frames each: median and 99th percentile");
    for messages in [10, 5000] {
        let last = format!("msg_{}", messages - 1);
        let ids = json!({"sessionID": "ses_1", "messageID": last, "partID": format!("prt_{}_0", messages - 1)});
        let words: Vec<&str> = ANSWER.split_inclusive(' ').collect();
        measure(messages, "typing", |ui, frame| {
            ui.press(if frame % 2 == 0 { "a" } else { "backspace" });
            Ok(())
        })?;
        measure(messages, "paging", |ui, frame| {
            ui.press(if frame < FRAMES / 2 { "pageup" } else { "pagedown" });
            Ok(())
        })?;
        measure(messages, "streaming", |ui, frame| {
            let mut delta = ids.clone();
            (delta["field"], delta["delta"]) = ("text".into(), words[frame % words.len()].into());
            ui.event(from_value(json!({"type": "message.part.delta", "properties": delta}))?);
            Ok(())
        })?;
        measure(messages, "shell output", |ui, frame| {
            let output: String = (0..frame).map(|line| format!("line {line}\n")).collect();
            let state = json!({"status": "running", "input": {"command": "make"}, "metadata": {"output": output},
                "time": {"start": 0}});
            let part = from_value(json!({"id": "prt_shell", "sessionID": "ses_1", "messageID": last, "type": "tool",
                "callID": "1", "tool": "bash", "state": state}))?;
            ui.event(EventKind::PartUpdated { session_id: from_value(json!("ses_1"))?, part, time: 0 });
            Ok(())
        })?;
    }
    Ok(())
}

fn measure(messages: usize, name: &str, mut step: impl FnMut(&mut Headless, usize) -> Result<()>) -> Result<()> {
    let mut ui = Headless::new(Default::default());
    let session = json!({"id": "ses_1", "slug": "", "projectID": "", "directory": "/", "title": "Long", "version": "",
        "time": {"created": 0, "updated": 0}});
    ui.open(from_value(session)?, (0..messages).map(|index| message(index, messages)).collect::<Result<_>>()?);
    let mut shown = ui.frame(WIDTH, HEIGHT);
    let mut times: Vec<Duration> = Vec::new();
    for frame in 0..FRAMES {
        let began = Instant::now();
        step(&mut ui, frame)?;
        let next = ui.frame(WIDTH, HEIGHT);
        black_box(shown.diff(&next));
        times.push(began.elapsed());
        shown = next;
    }
    times.sort();
    let millis = |time: Duration| time.as_secs_f64() * 1000.0;
    let (median, slow) = (millis(times[FRAMES / 2]), millis(times[FRAMES * 99 / 100]));
    println!("{messages:>5} messages, {name:<13} {median:.2} ms  {slow:.2} ms");
    Ok(())
}

/// Turns of five messages: a prompt, a read, an edit, a command and an answer. The last answer is still open.
fn message(index: usize, count: usize) -> Result<MessageWithParts> {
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
    from_value(json!({"info": info, "parts": [part]}))
}
