use std::collections::HashMap;

use cairn_kernel::{Finish, Usage};
use serde::Deserialize;

use crate::codec::decoder::{Dialect, Fault};
use crate::codec::draft::{Draft, Kind};
use crate::codec::json::{Count, Object, Str};
use crate::{ErrorKind, ProviderError};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    content_block_index: Count,
    start: Object<Piece<'a>>,
    delta: Object<Piece<'a>>,
    stop_reason: Str<'a>,
    usage: Object<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Piece<'a> {
    text: Str<'a>,
    tool_use: Object<Call<'a>>,
    reasoning_content: Object<Reasoning<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Call<'a> {
    tool_use_id: Str<'a>,
    name: Str<'a>,
    input: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Reasoning<'a> {
    text: Str<'a>,
    signature: Str<'a>,
    redacted_content: Str<'a>,
}

/// The input leaves out the cache, and the output includes the reasoning, which is not told apart.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_write_input_tokens: Count,
}

#[derive(Default)]
pub(in crate::codec) struct Converse {
    /// The answer's blocks by the server's indexes.
    blocks: HashMap<u64, usize>,
}

impl Dialect for Converse {
    fn event(&mut self, name: &str, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        let event: Event<'_> = serde_json::from_str(json)?;
        let index = event.content_block_index.get();
        match name {
            "contentBlockDelta" => self.extend(index, event.delta.get(), draft),
            "contentBlockStart" => {
                if let Some(call) = event.start.get().tool_use.0 {
                    self.blocks.insert(index, draft.open_call(&call.tool_use_id, &call.name));
                }
            }
            "messageStop" => draft.finish = Some(finish(&event.stop_reason)?),
            "metadata" => {
                let counts = event.usage.get();
                draft.usage = Usage {
                    input: counts.input_tokens.get(),
                    output: counts.output_tokens.get(),
                    reasoning: 0,
                    cache_read: counts.cache_read_input_tokens.get(),
                    cache_write: counts.cache_write_input_tokens.get(),
                };
                draft.ended = draft.finish.is_some();
            }
            _ if name.ends_with("Exception") => return Err(Fault::Reported),
            _ => {}
        }
        Ok(())
    }
}

impl Converse {
    fn extend(&mut self, index: u64, piece: Piece<'_>, draft: &mut Draft) {
        if !piece.text.is_empty() {
            let block = draft.block_at(&mut self.blocks, index, Kind::Text);
            draft.append(block, &piece.text);
        } else if let Some(reasoning) = piece.reasoning_content.0 {
            let block = draft.block_at(&mut self.blocks, index, Kind::Reasoning);
            draft.append(block, &reasoning.text);
            draft.extend_opaque(block, "signature", &reasoning.signature);
            if !reasoning.redacted_content.is_empty() {
                draft.extend_opaque(block, "redacted", &reasoning.redacted_content);
            }
        } else if let Some(&block) = self.blocks.get(&index).filter(|block| draft.kind(**block) == Kind::Call) {
            draft.append(block, &piece.tool_use.get().input);
        }
    }
}

fn finish(reason: &str) -> Result<Finish, Fault> {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Ok(Finish::Length),
        "guardrail_intervened" | "content_filtered" | "refusal" => Ok(Finish::Filtered),
        "malformed_model_output" | "malformed_tool_use" => {
            Err(Fault::Other(ProviderError::new(ErrorKind::Cut, format!("the answer ended with `{reason}`"))))
        }
        _ => Ok(Finish::Stop),
    }
}
