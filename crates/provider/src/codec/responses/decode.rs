use cairn_kernel::Finish;
use serde::de::IgnoredAny;

use super::events::{Counts, Event, Item, Part, Response};
use crate::codec::decoder::{Dialect, Fault};
use crate::codec::draft::{Draft, Kind};
use crate::codec::json::{self, List};
use crate::codec::usage::Inclusive;
use crate::{ErrorKind, ProviderError};

/// Between the parts of a summary.
const BREAK: &str = "\n\n";

/// How events name an item. Servers leave out any of these.
#[derive(Clone, Copy)]
struct Address<'a> {
    index: Option<u64>,
    id: &'a str,
    call_id: &'a str,
}

struct Known {
    index: Option<u64>,
    id: String,
    call_id: String,
    is_done: bool,
}

#[derive(Default)]
pub(in crate::codec) struct Responses {
    /// One for each block of the answer.
    items: Vec<Known>,
    refused: bool,
}

impl Dialect for Responses {
    fn event(&mut self, name: &str, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        let event: Event<'_> = serde_json::from_str(json)?;
        let at = Address { index: event.output_index.0, id: &event.item_id, call_id: &event.item_id };
        let kind = event.r#type.or(name);
        match kind.strip_prefix("response.").unwrap_or(kind) {
            kind if kind == "error" || event.error.is_some() => return Err(Fault::Reported),
            kind @ ("output_text.delta" | "refusal.delta") => {
                self.refused |= kind == "refusal.delta";
                self.write(at, Kind::Text, &event.delta, draft);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.write(at, Kind::Reasoning, &event.delta, draft);
            }
            "reasoning_summary_part.added" => {
                if let Some(block) = self.find(at, Kind::Reasoning, draft).filter(|at| !draft.text(*at).is_empty()) {
                    draft.append(block, BREAK);
                }
            }
            "function_call_arguments.delta" => {
                if let Some(block) = self.find(at, Kind::Call, draft) {
                    draft.append(block, &event.delta);
                }
            }
            "function_call_arguments.done" => {
                if let Some(block) = self.find(at, Kind::Call, draft) {
                    settle(block, &json::arguments(event.arguments), draft);
                }
            }
            "output_item.added" => self.added(at.index, &json::object(event.item)?, draft),
            "output_item.done" => self.done(at.index, &json::object(event.item)?, draft),
            status @ ("completed" | "incomplete" | "failed") => {
                self.conclude(status, json::object(event.response)?, draft)?;
            }
            "" if &*event.object == "response" => self.conclude("", serde_json::from_str(json)?, draft)?,
            _ => {}
        }
        Ok(())
    }
}

impl Responses {
    fn find(&self, at: Address<'_>, kind: Kind, draft: &Draft) -> Option<usize> {
        let has_id = |item: &Known| {
            (!at.id.is_empty() && at.id == item.id) || (!at.call_id.is_empty() && at.call_id == item.call_id)
        };
        let is_named = |item: &Known| match (at.index, item.index) {
            (Some(index), Some(known)) => index == known && (!item.is_done || has_id(item)),
            _ if at.id.is_empty() && at.call_id.is_empty() => !item.is_done,
            _ => has_id(item),
        };
        (0..self.items.len()).rfind(|block| draft.kind(*block) == kind && is_named(&self.items[*block]))
    }

    fn open(&mut self, at: Address<'_>, kind: Kind, name: &str, draft: &mut Draft) -> usize {
        draft.size += at.id.len() + at.call_id.len();
        self.items.push(Known { index: at.index, id: at.id.into(), call_id: at.call_id.into(), is_done: false });
        if kind == Kind::Call { draft.open_call(at.call_id, name) } else { draft.open(kind) }
    }

    fn write(&mut self, at: Address<'_>, kind: Kind, delta: &str, draft: &mut Draft) {
        if !delta.is_empty() {
            let block = self.find(at, kind, draft).unwrap_or_else(|| self.open(at, kind, "", draft));
            draft.append(block, delta);
        }
    }

    /// A message gets its block with its first text.
    fn added(&mut self, index: Option<u64>, item: &Item<'_>, draft: &mut Draft) {
        let at = Address { index, id: &item.id, call_id: &item.call_id };
        if let Some(kind) = item.kind().filter(|kind| *kind != Kind::Text)
            && (kind == Kind::Call || self.find(at, kind, draft).is_none())
        {
            self.open(at, kind, &item.name, draft);
        }
    }

    /// The finished item wins over its deltas.
    fn done(&mut self, index: Option<u64>, item: &Item<'_>, draft: &mut Draft) {
        let Some(kind) = item.kind() else { return };
        let at = Address { index, id: &item.id, call_id: &item.call_id };
        let in_full = kind == Kind::Reasoning && !item.content.0.is_empty();
        let text = match kind {
            Kind::Call => json::arguments(item.arguments).into_owned(),
            Kind::Reasoning if !in_full => joined(&item.summary, BREAK),
            _ => joined(&item.content, ""),
        };
        let block = match self.find(at, kind, draft) {
            Some(block) => block,
            None if kind == Kind::Text && text.is_empty() => return,
            None => self.open(at, kind, &item.name, draft),
        };
        self.items[block].is_done = true;
        self.refused |= item.content.0.iter().any(|part| !part.refusal.is_empty());
        settle(block, &text, draft);
        for (key, value) in [("id", &item.id), ("phase", &item.phase), ("encrypted", &item.encrypted_content)] {
            if !value.is_empty() {
                draft.size += value.len();
                draft.set_opaque(block, key, &**value);
            }
        }
        if in_full {
            draft.set_opaque(block, "in_full", true);
        }
    }

    fn conclude(&mut self, event: &str, response: Response<'_>, draft: &mut Draft) -> Result<(), Fault> {
        let status = response.status.or(event);
        if response.error.is_some() {
            return Err(Fault::Reported);
        }
        if matches!(status, "failed" | "cancelled") {
            let message = format!("the provider ended the answer as {status}, and gave no reason");
            return Err(Fault::Other(ProviderError::new(ErrorKind::Unavailable, message)));
        }
        // Some servers stream no items, and some finish them only here.
        let streamed = draft.len() > 0;
        for (index, item) in (0..).zip(&response.output.0) {
            let at = Address { index: None, id: &item.id, call_id: &item.call_id };
            let known = item.kind().and_then(|kind| self.find(at, kind, draft));
            if !streamed || known.is_some_and(|block| !self.items[block].is_done || !item.encrypted_content.is_empty())
            {
                self.done((!streamed).then_some(index), item, draft);
            }
        }
        count(response.usage.get(), draft);
        draft.finish = Some(match (status, &*response.incomplete_details.get().reason) {
            (_, "content_filter") => Finish::Filtered,
            (_, "steered" | "max_messages") => Finish::Paused,
            ("incomplete", _) => Finish::Length,
            _ if self.refused => Finish::Filtered,
            _ if ends_inside_call(draft) => Finish::Length,
            _ => Finish::Stop,
        });
        draft.ended = true;
        Ok(())
    }
}

fn joined(parts: &List<Part<'_>>, between: &str) -> String {
    parts.0.iter().map(|part| part.text.or(&part.refusal)).collect::<Vec<_>>().join(between)
}

/// Some servers leave the content out of a finished item.
fn settle(block: usize, whole: &str, draft: &mut Draft) {
    if !whole.is_empty() {
        draft.settle(block, whole);
    }
}

/// llama.cpp reports a call that the output cap cut short as completed.
fn ends_inside_call(draft: &Draft) -> bool {
    let arguments = draft.last(Kind::Call).map(|block| draft.text(block).trim()).filter(|text| !text.is_empty());
    arguments.is_some_and(|text| serde_json::from_str::<IgnoredAny>(text).is_err_and(|error| error.is_eof()))
}

fn count(counts: Counts, draft: &mut Draft) {
    let cache = counts.input_tokens_details.get();
    draft.usage = Inclusive {
        prompt: counts.input_tokens.get(),
        completion: counts.output_tokens.get(),
        total: counts.total_tokens.get(),
        reasoning: counts.output_tokens_details.get().reasoning_tokens.get(),
        cache_read: cache.cached_tokens.get(),
        cache_write: cache.cache_write_tokens.get(),
    }
    .into();
    draft.cost = counts.cost.as_f64().filter(|cost| *cost >= 0.0);
}
