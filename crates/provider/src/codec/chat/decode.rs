use cairn_kernel::Finish;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::calls::{Calls, Fragment, FunctionDelta};
use super::signed::SignedReasoning;
use super::template::TextEventTemplate;
use crate::codec::builder::{AnswerBuilder, BlockKind};
use crate::codec::decoder::{EventDecoder, EventError};
use crate::codec::json::{Count, First, List, Object, Str, TextOr};
use crate::codec::think::InlineThinking;
use crate::codec::usage::{InclusiveCounts, TokenDetails};
use crate::{ErrorKind, ProviderError};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ChatEvent<'a> {
    choices: First<ChatChoice<'a>>,
    usage: Option<&'a RawValue>,
    x_groq: Object<Groq<'a>>,
    error: Option<&'a RawValue>,
    object: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Groq<'a> {
    usage: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ChatChoice<'a> {
    delta: Object<Delta<'a>>,
    /// Sent instead of `delta` by a server that does not stream.
    message: Option<&'a RawValue>,
    finish_reason: Str<'a>,
    usage: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    content: TextOr<'a, List<ChatDeltaPart<'a>>>,
    refusal: Str<'a>,
    reasoning_content: Str<'a>,
    reasoning: Str<'a>,
    reasoning_details: List<Map<String, Value>>,
    thinking_blocks: List<Map<String, Value>>,
    tool_calls: List<Fragment<'a>>,
    function_call: Object<FunctionDelta<'a>>,
}

impl Delta<'_> {
    fn is_only_text(&self) -> bool {
        let Self {
            content,
            refusal,
            reasoning_content,
            reasoning,
            reasoning_details,
            thinking_blocks,
            tool_calls,
            function_call,
        } = self;
        !content.text.is_empty()
            && [refusal, reasoning_content, reasoning].iter().all(|text| text.is_empty())
            && [reasoning_details, thinking_blocks].iter().all(|list| list.0.is_empty())
            && tool_calls.0.is_empty()
            && function_call.0.is_none()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ChatDeltaPart<'a> {
    text: Str<'a>,
    thinking: TextOr<'a, List<ChatDeltaPart<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatUsage {
    prompt_tokens: Count,
    completion_tokens: Count,
    total_tokens: Count,
    prompt_cache_hit_tokens: Count,
    cached_tokens: Count,
    num_cached_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    prompt_tokens_details: Object<TokenDetails>,
    completion_tokens_details: Object<TokenDetails>,
    cost: Value,
}

#[derive(Default)]
pub(in crate::codec) struct Chat {
    calls: Calls,
    inline: InlineThinking,
    signed: SignedReasoning,
    refused: bool,
    template: TextEventTemplate,
}

impl EventDecoder for Chat {
    fn event(&mut self, _: &str, json: &str, builder: &mut AnswerBuilder) -> Result<(), EventError> {
        if let Some(text) = self.template.text_of(json) {
            self.inline.write(&text, builder);
            return Ok(());
        }
        let event: ChatEvent<'_> = serde_json::from_str(json)?;
        let choice = event.choices.0;
        if event.error.or(choice.error).is_some() || &*event.object == "error" {
            return Err(EventError::Reported);
        }
        let counts = event.usage.or(choice.usage).or(event.x_groq.get().usage);
        if let Some(delta) = choice.delta.0 {
            if counts.is_none() && choice.finish_reason.is_empty() && delta.is_only_text() {
                self.template.learn(json, &delta.content.text);
            }
            self.delta(delta, json.len(), builder)?;
        } else if let Some(message) = choice.message.filter(|_| builder.len() == 0) {
            self.delta(serde_json::from_str(message.get())?, json.len(), builder)?;
            builder.finish = Some(Finish::Stop);
        }
        if let Some(counts) = counts {
            count(serde_json::from_str::<Object<ChatUsage>>(counts.get())?.get(), builder);
        }
        builder.finish = Some(match &*choice.finish_reason {
            "" | "null" => return Ok(()),
            "length" | "model_length" | "max_tokens" | "model_context_window_exceeded" => Finish::Length,
            "content_filter" | "sensitive" => Finish::Filtered,
            reason @ ("error" | "network_error" | "insufficient_system_resource") => {
                let message = format!("the provider ended the answer with `{reason}`");
                return Err(EventError::Other(ProviderError::new(ErrorKind::Unavailable, message)));
            }
            _ if self.refused => Finish::Filtered,
            // A later `stop` must not replace an earlier finish reason.
            _ => builder.finish.unwrap_or(Finish::Stop),
        });
        Ok(())
    }

    fn end(&mut self, builder: &mut AnswerBuilder) {
        self.inline.flush(builder);
        self.calls.end(builder);
        self.signed.end(builder);
    }
}

impl Chat {
    fn delta(&mut self, delta: Delta<'_>, event_size: usize, builder: &mut AnswerBuilder) -> serde_json::Result<()> {
        let thought = delta.reasoning_content.or(&delta.reasoning);
        if let Some(block) = builder.write(BlockKind::Reasoning, thought)
            && !builder.has_opaque(block)
        {
            let field = if delta.reasoning_content.is_empty() { "reasoning" } else { "reasoning_content" };
            builder.set_opaque(block, "field", field);
        }
        for detail in delta.reasoning_details.0 {
            let shown = detail.get("text").or(detail.get("summary")).and_then(Value::as_str);
            if thought.is_empty() {
                builder.write(BlockKind::Reasoning, shown.unwrap_or_default());
            }
            builder.size += shown.map_or(event_size, str::len);
            self.signed.add_detail(detail, builder);
        }
        if !delta.thinking_blocks.0.is_empty() {
            builder.size += event_size;
        }
        for piece in delta.thinking_blocks.0 {
            self.signed.add_thinking_block(piece, builder);
        }

        self.inline.write(&delta.content.text, builder);
        for part in &delta.content.other.0 {
            builder.write(BlockKind::Reasoning, &part.thinking.text);
            for thought in &part.thinking.other.0 {
                builder.write(BlockKind::Reasoning, &thought.text);
            }
            self.inline.write(&part.text, builder);
        }
        self.refused |= builder.write(BlockKind::Text, &delta.refusal).is_some();

        for fragment in delta.tool_calls.0.into_iter().chain(delta.function_call.0.map(Fragment::from)) {
            self.inline.flush(builder);
            self.calls.add(fragment, builder)?;
        }
        Ok(())
    }
}

/// Counts are cumulative, so the last ones win.
fn count(counts: ChatUsage, builder: &mut AnswerBuilder) {
    let (prompt, completion) = (counts.prompt_tokens.get(), counts.completion_tokens.get());
    if prompt == 0 && completion == 0 {
        return;
    }
    let details = counts.prompt_tokens_details.get();
    // Servers have different names for the same count, and some send several.
    let largest = |counts: &[Count]| counts.iter().map(|count| count.get()).max().unwrap_or(0);
    let cache_read = largest(&[
        details.cached_tokens,
        counts.prompt_cache_hit_tokens,
        counts.cached_tokens,
        counts.num_cached_tokens,
        counts.cache_read_input_tokens,
    ]);
    let cache_write =
        largest(&[details.cache_write_tokens, details.cache_creation_input_tokens, counts.cache_creation_input_tokens]);
    let reasoning = counts.completion_tokens_details.get().reasoning_tokens.get();
    let total = counts.total_tokens.get();
    builder.usage = InclusiveCounts { prompt, completion, total, reasoning, cache_read, cache_write }.into();
    builder.cost = counts.cost.as_f64().filter(|cost| *cost >= 0.0).or(builder.cost);
}
