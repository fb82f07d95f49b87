use cairn_kernel::{Finish, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::codec::classify::excerpt;
use crate::codec::decoder::{Dialect, Fault};
use crate::codec::draft::{Draft, Kind};
use crate::codec::json::{self, Count, List, Object, Str};
use crate::{ErrorKind, ProviderError};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    candidates: List<Candidate<'a>>,
    usage_metadata: Object<Counts>,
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
    content: Object<Content<'a>>,
    finish_reason: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Content<'a> {
    parts: List<Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    text: Str<'a>,
    thought: Option<&'a RawValue>,
    thought_signature: Str<'a>,
    function_call: Object<Call<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Call<'a> {
    id: Str<'a>,
    name: Str<'a>,
    args: Option<&'a RawValue>,
}

/// The prompt includes the cache, and the candidates leave out the thoughts.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    prompt_token_count: Count,
    cached_content_token_count: Count,
    candidates_token_count: Count,
    thoughts_token_count: Count,
}

pub(in crate::codec) struct Gemini;

impl Dialect for Gemini {
    fn event(&mut self, _: &str, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        let event: Event<'_> = serde_json::from_str(json)?;
        if event.error.is_some() {
            return Err(Fault::Reported);
        }
        let blocked = event.prompt_feedback.get().block_reason;
        if !blocked.is_empty() {
            let message = format!("the provider blocked the prompt: {}", excerpt(&blocked));
            return Err(Fault::Other(ProviderError::new(ErrorKind::Filtered, message)));
        }
        if let Some(counts) = event.usage_metadata.0.filter(|counts| counts.prompt_token_count.0.is_some()) {
            let cache_read = counts.cached_content_token_count.get();
            draft.usage = Usage {
                input: counts.prompt_token_count.get().saturating_sub(cache_read),
                output: counts.candidates_token_count.get(),
                reasoning: counts.thoughts_token_count.get(),
                cache_read,
                cache_write: 0,
            };
        }
        let candidate = event.candidates.0.into_iter().next().unwrap_or_default();
        candidate.content.get().parts.0.into_iter().for_each(|part| add(part, draft));
        draft.finish = finish(&candidate.finish_reason)?.or(draft.finish);
        Ok(())
    }
}

fn add(part: Part<'_>, draft: &mut Draft) {
    let is_signed = !part.thought_signature.is_empty();
    let kind = if part.thought.is_some_and(|thought| thought.get() == "true") { Kind::Reasoning } else { Kind::Text };
    let block = if let Some(call) = part.function_call.0 {
        let block = draft.open_call(&call.id, &call.name);
        draft.append(block, &json::arguments(call.args));
        if !call.id.is_empty() {
            draft.set_opaque(block, "has_id", true);
        }
        Some(block)
    } else if is_signed {
        // Two signatures cannot share a part. One that comes without text belongs to the text before it.
        let unsigned = draft.last(kind).filter(|block| !draft.has_opaque(*block));
        let block = unsigned.or_else(|| (!part.text.is_empty() || kind == Kind::Reasoning).then(|| draft.open(kind)));
        block.inspect(|block| draft.append(*block, &part.text))
    } else {
        draft.write(kind, &part.text)
    };
    if let Some(block) = block.filter(|_| is_signed) {
        draft.extend_opaque(block, "signature", &part.thought_signature);
    }
}

fn finish(reason: &str) -> Result<Option<Finish>, Fault> {
    let failed = |kind| Err(Fault::Other(ProviderError::new(kind, format!("the answer ended with `{reason}`"))));
    Ok(Some(match reason {
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(None),
        "MAX_TOKENS" => Finish::Length,
        "CONTINUATION" => Finish::Paused,
        "SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "MODEL_ARMOR" => {
            Finish::Filtered
        }
        // The model's own slip, which another sample may not repeat.
        "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" | "OTHER" => {
            return failed(ErrorKind::Cut);
        }
        "MISSING_THOUGHT_SIGNATURE" => return failed(ErrorKind::ReasoningRefused),
        _ => Finish::Stop,
    }))
}
