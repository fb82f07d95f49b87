//! Server-sent events, and AWS's binary event stream.

use serde_json::{Value, json};

use crate::json::text;

pub(super) fn data(payload: &Value) -> Vec<u8> {
    format!("data: {payload}\n\n").into_bytes()
}

/// An event that is named after its payload's `type`.
pub(super) fn named(payload: &Value) -> Vec<u8> {
    format!("event: {}\ndata: {payload}\n\n", text(&payload["type"])).into_bytes()
}

pub(super) fn aws_event(kind: &str, payload: &Value) -> Vec<u8> {
    aws_frame([(":message-type", "event"), (":event-type", kind)], payload)
}

pub(super) fn aws_exception(kind: &str, message: &str) -> Vec<u8> {
    aws_frame([(":message-type", "exception"), (":exception-type", kind)], &json!({ "message": message }))
}

fn aws_frame(headers: [(&str, &str); 2], payload: &Value) -> Vec<u8> {
    const STRING: u8 = 7;
    /// Two lengths and two checksums.
    const OVERHEAD: usize = 16;
    let mut head = Vec::new();
    for (name, value) in headers.into_iter().chain([(":content-type", "application/json")]) {
        head.push(name.len() as u8);
        head.extend(name.bytes());
        head.push(STRING);
        head.extend((value.len() as u16).to_be_bytes());
        head.extend(value.bytes());
    }
    let payload = payload.to_string();
    let mut frame =
        [OVERHEAD + head.len() + payload.len(), head.len()].map(|size| (size as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(head);
    frame.extend(payload.bytes());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}
