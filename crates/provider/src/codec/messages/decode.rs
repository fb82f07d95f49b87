use std::collections::HashMap;

use cairn_kernel::Finish;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::codec::decoder::{Dialect, Fault};
use crate::codec::draft::{Draft, Kind};
use crate::codec::json::{self, Count, List, Object, Str};
use crate::{ErrorKind, ProviderError};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Str<'a>,
    index: Count,
    delta: Object<Piece<'a>>,
    content_block: Option<&'a RawValue>,
    message: Option<&'a RawValue>,
    usage: Object<Counts>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    content: List<Piece<'a>>,
    stop_reason: Str<'a>,
    usage: Object<Counts>,
}

/// A block, or a delta of one.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Piece<'a> {
    r#type: Str<'a>,
    text: Str<'a>,
    thinking: Str<'a>,
    signature: Str<'a>,
    data: Str<'a>,
    id: Str<'a>,
    name: Str<'a>,
    input: Option<&'a RawValue>,
    partial_json: Str<'a>,
    stop_reason: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    output_tokens_details: Object<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    thinking_tokens: Count,
}

#[derive(Default)]
pub(in crate::codec) struct Messages {
    /// The answer's blocks by the server's indexes. Some servers keep several open at once.
    blocks: HashMap<u64, usize>,
    /// The input with which each call started, which holds if no deltas follow.
    inputs: Vec<(usize, String)>,
}

impl Dialect for Messages {
    fn event(&mut self, name: &str, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        let event: Event<'_> = serde_json::from_str(json)?;
        let index = event.index.get();
        match event.r#type.or(name) {
            kind if kind == "error" || event.error.is_some() => return Err(Fault::Reported),
            "content_block_delta" => self.extend(index, &event.delta.get(), draft),
            "content_block_start" => self.start(index, &json::object(event.content_block)?, draft),
            "message_start" => count(json::object::<Message<'_>>(event.message)?.usage.get(), draft),
            "message_delta" => {
                count(event.usage.get(), draft);
                stop(&event.delta.get().stop_reason, draft)?;
            }
            "message_stop" => draft.ended = true,
            "message" => {
                let message: Message<'_> = serde_json::from_str(json)?;
                (0..).zip(&message.content.0).for_each(|(index, block)| self.start(index, block, draft));
                count(message.usage.get(), draft);
                stop(&message.stop_reason, draft)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, draft: &mut Draft) {
        for (block, input) in self.inputs.drain(..) {
            if draft.text(block).is_empty() && input != "{}" {
                draft.settle(block, &input);
            }
        }
    }
}

impl Messages {
    fn start(&mut self, index: u64, piece: &Piece<'_>, draft: &mut Draft) {
        self.blocks.remove(&index);
        match &*piece.r#type {
            "text" => self.extend(index, piece, draft),
            "thinking" => {
                draft.block_at(&mut self.blocks, index, Kind::Reasoning);
                self.extend(index, piece, draft);
            }
            "redacted_thinking" => {
                let block = draft.open(Kind::Reasoning);
                draft.extend_opaque(block, "redacted", &piece.data);
            }
            "tool_use" => {
                let (block, input) = (draft.open_call(&piece.id, &piece.name), json::arguments(piece.input));
                draft.size += input.len();
                self.blocks.insert(index, block);
                self.inputs.push((block, input.into_owned()));
            }
            _ => {}
        }
    }

    fn extend(&mut self, index: u64, piece: &Piece<'_>, draft: &mut Draft) {
        if !piece.text.is_empty() {
            let block = draft.block_at(&mut self.blocks, index, Kind::Text);
            draft.append(block, &piece.text);
        } else if !piece.thinking.or(&piece.signature).is_empty() {
            let block = draft.block_at(&mut self.blocks, index, Kind::Reasoning);
            draft.append(block, &piece.thinking);
            draft.extend_opaque(block, "signature", &piece.signature);
        } else if let Some(&block) = self.blocks.get(&index).filter(|block| draft.kind(**block) == Kind::Call) {
            draft.append(block, &piece.partial_json);
        }
    }
}

fn stop(reason: &str, draft: &mut Draft) -> Result<(), Fault> {
    draft.finish = Some(match reason {
        "" => return Ok(()),
        "max_tokens" | "model_context_window_exceeded" => Finish::Length,
        "refusal" => Finish::Filtered,
        "pause_turn" => Finish::Paused,
        "schema_enforcement_failed" => {
            return Err(Fault::Other(ProviderError::new(ErrorKind::Cut, "the model wrote a malformed tool call")));
        }
        _ => Finish::Stop,
    });
    Ok(())
}

/// Counts are cumulative, and one that is missing keeps its earlier value. The input leaves out the cache.
fn count(counts: Counts, draft: &mut Draft) {
    let usage = &mut draft.usage;
    // Compatible servers say 0 for a count that they do not repeat, but a prompt is never empty.
    let prompt = [counts.input_tokens, counts.cache_read_input_tokens, counts.cache_creation_input_tokens];
    if prompt.iter().any(|count| count.get() > 0) {
        usage.input = counts.input_tokens.0.unwrap_or(usage.input);
        usage.cache_read = counts.cache_read_input_tokens.0.unwrap_or(usage.cache_read);
        usage.cache_write = counts.cache_creation_input_tokens.0.unwrap_or(usage.cache_write);
    }
    if let Some(completion) = counts.output_tokens.0 {
        let thinking = counts.output_tokens_details.get().thinking_tokens;
        usage.reasoning = thinking.0.unwrap_or(usage.reasoning).min(completion);
        usage.output = completion - usage.reasoning;
    }
}
