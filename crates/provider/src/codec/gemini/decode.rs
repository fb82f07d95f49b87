use cairn_kernel::{Finish, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::codec::builder::{AnswerBuilder, BlockKind};
use crate::codec::classify::excerpt;
use crate::codec::decoder::{EventDecoder, EventError};
use crate::codec::json::{self, Count, First, List, Object, Str};
use crate::{ErrorKind, ProviderError};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct GeminiEvent<'a> {
    candidates: First<Candidate<'a>>,
    usage_metadata: Object<GeminiUsage>,
    prompt_feedback: Object<Feedback<'a>>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Feedback<'a> {
    block_reason: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Candidate<'a> {
    content: Object<CandidateContent<'a>>,
    finish_reason: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct CandidateContent<'a> {
    parts: List<CandidatePart<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct CandidatePart<'a> {
    text: Str<'a>,
    thought: Option<&'a RawValue>,
    thought_signature: Str<'a>,
    function_call: Object<ReceivedCall<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ReceivedCall<'a> {
    id: Str<'a>,
    name: Str<'a>,
    args: Option<&'a RawValue>,
}

/// The prompt count includes cached tokens, and the candidates count excludes thoughts.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GeminiUsage {
    prompt_token_count: Count,
    cached_content_token_count: Count,
    candidates_token_count: Count,
    thoughts_token_count: Count,
}

pub(in crate::codec) struct Gemini;

impl EventDecoder for Gemini {
    fn event(&mut self, _: &str, json: &str, builder: &mut AnswerBuilder) -> Result<(), EventError> {
        let event: GeminiEvent<'_> = serde_json::from_str(json)?;
        if event.error.is_some() {
            return Err(EventError::Reported);
        }
        let blocked = event.prompt_feedback.get().block_reason;
        if !blocked.is_empty() {
            let message = format!("the provider blocked the prompt: {}", excerpt(&blocked));
            return Err(EventError::Other(ProviderError::new(ErrorKind::Filtered, message)));
        }
        if let Some(counts) = event.usage_metadata.0.filter(|counts| counts.prompt_token_count.0.is_some()) {
            let cache_read = counts.cached_content_token_count.get();
            builder.usage = Usage {
                input: counts.prompt_token_count.get().saturating_sub(cache_read),
                output: counts.candidates_token_count.get(),
                reasoning: counts.thoughts_token_count.get(),
                cache_read,
                cache_write: 0,
            };
        }
        let candidate = event.candidates.0;
        candidate.content.get().parts.0.into_iter().for_each(|part| add(part, builder));
        builder.finish = finish(&candidate.finish_reason)?.or(builder.finish);
        Ok(())
    }
}

fn add(part: CandidatePart<'_>, builder: &mut AnswerBuilder) {
    let is_signed = !part.thought_signature.is_empty();
    let is_thought = part.thought.is_some_and(|thought| thought.get() == "true");
    let kind = if is_thought { BlockKind::Reasoning } else { BlockKind::Text };
    let block = if let Some(call) = part.function_call.0 {
        let block = builder.open_call(&call.id, &call.name);
        builder.append(block, &json::arguments(call.args));
        if !call.id.is_empty() {
            builder.set_opaque(block, "has_id", true);
        }
        Some(block)
    } else if is_signed {
        // A part can hold only one signature. A signature that arrives without text belongs to the preceding text.
        let unsigned = builder.last(kind).filter(|block| !builder.has_opaque(*block));
        let block =
            unsigned.or_else(|| (!part.text.is_empty() || kind == BlockKind::Reasoning).then(|| builder.open(kind)));
        block.inspect(|block| builder.append(*block, &part.text))
    } else {
        builder.write(kind, &part.text)
    };
    if let Some(block) = block.filter(|_| is_signed) {
        builder.extend_opaque(block, "signature", &part.thought_signature);
    }
}

fn finish(reason: &str) -> Result<Option<Finish>, EventError> {
    let failed = |kind| Err(EventError::Other(ProviderError::new(kind, format!("the answer ended with `{reason}`"))));
    Ok(Some(match reason {
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(None),
        "MAX_TOKENS" => Finish::Length,
        "CONTINUATION" => Finish::Paused,
        "SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "MODEL_ARMOR" => {
            Finish::Filtered
        }
        // The model produced invalid output, which a retry may not repeat.
        "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" | "OTHER" => {
            return failed(ErrorKind::Cut);
        }
        "MISSING_THOUGHT_SIGNATURE" => return failed(ErrorKind::ReasoningRefused),
        _ => Finish::Stop,
    }))
}
