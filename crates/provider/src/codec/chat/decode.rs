use cairn_kernel::Finish;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::calls::{Calls, Fragment, Function};
use super::think::InlineThinking;
use crate::codec::decoder::{Dialect, Fault};
use crate::codec::draft::{Draft, Kind};
use crate::codec::json::{Count, List, Object, Str, TextOr};
use crate::codec::usage::Inclusive;
use crate::{ErrorKind, ProviderError};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    choices: List<Choice<'a>>,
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
struct Choice<'a> {
    delta: Object<Delta<'a>>,
    /// In place of `delta`, from a server that does not stream.
    message: Option<&'a RawValue>,
    finish_reason: Str<'a>,
    usage: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    content: TextOr<'a, List<Part<'a>>>,
    refusal: Str<'a>,
    reasoning_content: Str<'a>,
    reasoning: Str<'a>,
    reasoning_details: List<Map<String, Value>>,
    tool_calls: List<Fragment<'a>>,
    function_call: Object<Function<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    text: Str<'a>,
    thinking: TextOr<'a, List<Part<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    prompt_tokens: Count,
    completion_tokens: Count,
    total_tokens: Count,
    prompt_cache_hit_tokens: Count,
    cached_tokens: Count,
    prompt_tokens_details: Object<Details>,
    completion_tokens_details: Object<Details>,
    cost: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    cached_tokens: Count,
    cache_write_tokens: Count,
    reasoning_tokens: Count,
}

#[derive(Default)]
pub(in crate::codec) struct Chat {
    calls: Calls,
    inline: InlineThinking,
    /// OpenRouter's signed form of the reasoning, and the block that carries it.
    details: Vec<Map<String, Value>>,
    details_block: Option<usize>,
    refused: bool,
}

impl Dialect for Chat {
    fn event(&mut self, _: &str, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        let event: Event<'_> = serde_json::from_str(json)?;
        let choice = event.choices.0.into_iter().next().unwrap_or_default();
        if event.error.or(choice.error).is_some() || &*event.object == "error" {
            return Err(Fault::Reported);
        }
        if let Some(delta) = choice.delta.0 {
            self.delta(delta, json.len(), draft)?;
        } else if let Some(message) = choice.message.filter(|_| draft.len() == 0) {
            self.delta(serde_json::from_str(message.get())?, json.len(), draft)?;
            draft.finish = Some(Finish::Stop);
        }
        if let Some(counts) = event.usage.or(choice.usage).or(event.x_groq.get().usage) {
            count(serde_json::from_str::<Object<Counts>>(counts.get())?.get(), draft);
        }
        draft.finish = Some(match &*choice.finish_reason {
            "" | "null" => return Ok(()),
            "length" | "model_length" | "max_tokens" | "model_context_window_exceeded" => Finish::Length,
            "content_filter" | "sensitive" => Finish::Filtered,
            reason @ ("error" | "network_error" | "insufficient_system_resource") => {
                let message = format!("the provider ended the answer with `{reason}`");
                return Err(Fault::Other(ProviderError::new(ErrorKind::Unavailable, message)));
            }
            _ if self.refused => Finish::Filtered,
            // A second, plain finish does not undo the first.
            _ => draft.finish.unwrap_or(Finish::Stop),
        });
        Ok(())
    }

    fn end(&mut self, draft: &mut Draft) {
        self.inline.flush(draft);
        self.calls.end(draft);
        if let Some(block) = self.details_block {
            draft.set_opaque(block, "details", std::mem::take(&mut self.details));
        }
    }
}

impl Chat {
    fn delta(&mut self, delta: Delta<'_>, event_size: usize, draft: &mut Draft) -> serde_json::Result<()> {
        let thought = delta.reasoning_content.or(&delta.reasoning);
        if let Some(block) = draft.write(Kind::Reasoning, thought)
            && !draft.has_opaque(block)
        {
            let field = if delta.reasoning_content.is_empty() { "reasoning" } else { "reasoning_content" };
            draft.set_opaque(block, "field", field);
        }
        for detail in delta.reasoning_details.0 {
            let shown = detail.get("text").or(detail.get("summary")).and_then(Value::as_str);
            if thought.is_empty() {
                draft.write(Kind::Reasoning, shown.unwrap_or_default());
            }
            draft.size += shown.map_or(event_size, str::len);
            self.details_block.get_or_insert_with(|| {
                let first = (0..draft.len()).find(|block| draft.kind(*block) == Kind::Reasoning);
                first.unwrap_or_else(|| draft.open(Kind::Reasoning))
            });
            self.keep_detail(detail);
        }

        self.inline.write(&delta.content.text, draft);
        for part in &delta.content.other.0 {
            draft.write(Kind::Reasoning, &part.thinking.text);
            for thought in &part.thinking.other.0 {
                draft.write(Kind::Reasoning, &thought.text);
            }
            self.inline.write(&part.text, draft);
        }
        self.refused |= draft.write(Kind::Text, &delta.refusal).is_some();

        for fragment in delta.tool_calls.0.into_iter().chain(delta.function_call.0.map(Fragment::from)) {
            self.inline.flush(draft);
            self.calls.add(fragment, draft)?;
        }
        Ok(())
    }

    /// Pieces of one text or summary are joined. Encrypted entries are always whole.
    fn keep_detail(&mut self, detail: Map<String, Value>) {
        let continues = |last: &&mut Map<String, Value>| {
            !detail.contains_key("data") && ["type", "index"].iter().all(|key| last.get(*key) == detail.get(*key))
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            self.details.push(detail);
            return;
        };
        for (key, value) in detail {
            match (last.get_mut(&key), value) {
                (Some(Value::String(text)), Value::String(more)) if key == "text" || key == "summary" => {
                    text.push_str(&more);
                }
                (Some(_), value) if value.is_null() || value == "" => {}
                (_, value) => {
                    last.insert(key, value);
                }
            }
        }
    }
}

/// Counts are cumulative, so the last ones win.
fn count(counts: Counts, draft: &mut Draft) {
    let (prompt, completion) = (counts.prompt_tokens.get(), counts.completion_tokens.get());
    if prompt == 0 && completion == 0 {
        return;
    }
    let details = counts.prompt_tokens_details.get();
    let cache_read =
        details.cached_tokens.get().max(counts.prompt_cache_hit_tokens.get()).max(counts.cached_tokens.get());
    let cache_write = details.cache_write_tokens.get();
    let reasoning = counts.completion_tokens_details.get().reasoning_tokens.get();
    let total = counts.total_tokens.get();
    draft.usage = Inclusive { prompt, completion, total, reasoning, cache_read, cache_write }.into();
    draft.cost = counts.cost.as_f64().filter(|cost| *cost >= 0.0).or(draft.cost);
}
