//! Builds an answer from streamed deltas. The decoders of all protocols write to this.

use std::collections::HashMap;
use std::sync::Arc;

use cairn_kernel::model::{Block, Opaque};
use cairn_kernel::{Finish, Usage};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::id_set::IdSet;
use crate::json_text::is_object;
use crate::repair::digest;
use crate::{Chunk, Protocol};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum BlockKind {
    #[default]
    Text,
    Reasoning,
    Call,
}

#[derive(Default)]
struct PartialBlock {
    kind: BlockKind,
    /// The block's text, or a call's arguments.
    text: String,
    id: String,
    name: String,
    opaque: Option<Value>,
}

#[derive(Default)]
pub(super) struct AnswerBuilder {
    parts: Vec<PartialBlock>,
    pub(super) chunks: Vec<Chunk>,
    pub(super) finish: Option<Finish>,
    pub(super) usage: Usage,
    pub(super) cost: Option<f64>,
    /// True once the protocol's final event has arrived.
    pub(super) ended: bool,
    /// The bytes of content received so far.
    pub(super) size: usize,
    pub(super) used_ids: IdSet,
    /// Makes generated call ids differ from those of other answers.
    pub(super) id_seed: u64,
    /// Maps the name under which a tool was sent to its real name, where the two differ.
    pub(super) real_names: HashMap<String, String>,
}

impl AnswerBuilder {
    pub(super) fn len(&self) -> usize {
        self.parts.len()
    }

    pub(super) fn kind(&self, index: usize) -> BlockKind {
        self.parts[index].kind
    }

    pub(super) fn text(&self, index: usize) -> &str {
        &self.parts[index].text
    }

    pub(super) fn has_calls(&self) -> bool {
        self.parts.iter().any(|part| part.kind == BlockKind::Call)
    }

    /// The last block, if it is of this kind.
    pub(super) fn last(&self, kind: BlockKind) -> Option<usize> {
        self.parts.last().filter(|part| part.kind == kind).map(|_| self.parts.len() - 1)
    }

    /// Starts a block of text or reasoning.
    pub(super) fn open(&mut self, kind: BlockKind) -> usize {
        let (index, delta) = (self.parts.len(), String::new());
        self.parts.push(PartialBlock { kind, ..PartialBlock::default() });
        self.chunks.push(match kind {
            BlockKind::Reasoning => Chunk::Reasoning { index, delta },
            _ => Chunk::Text { index, delta },
        });
        index
    }

    /// The text or reasoning block at a server's index. Opens it if necessary, as not every block has a start event.
    pub(super) fn block_at(&mut self, blocks: &mut HashMap<u64, usize>, index: u64, kind: BlockKind) -> usize {
        if let Some(block) = blocks.get(&index).filter(|block| self.kind(**block) == kind) {
            return *block;
        }
        let block = self.open(kind);
        blocks.insert(index, block);
        block
    }

    pub(super) fn open_call(&mut self, id: &str, name: &str) -> usize {
        let index = self.parts.len();
        let mut id = id.to_owned();
        while id.is_empty() || id == "null" || !self.used_ids.insert(&id) {
            id = format!("call_{}", digest(&format!("{} {index} {id}", self.id_seed), 20));
        }
        let name = self.real_names.get(name).map_or(name, String::as_str).to_owned();
        self.size += id.len() + name.len();
        self.chunks.push(Chunk::CallStarted { index, id: id.clone(), name: name.clone() });
        self.parts.push(PartialBlock { kind: BlockKind::Call, text: String::new(), id, name, opaque: None });
        index
    }

    pub(super) fn append(&mut self, index: usize, more: &str) {
        if more.is_empty() {
            return;
        }
        let part = &mut self.parts[index];
        part.text.push_str(more);
        self.size += more.len();
        match (part.kind, self.chunks.last_mut()) {
            (BlockKind::Call, _) => {}
            (_, Some(Chunk::Text { index: last, delta } | Chunk::Reasoning { index: last, delta }))
                if *last == index =>
            {
                delta.push_str(more);
            }
            (BlockKind::Text, _) => self.chunks.push(Chunk::Text { index, delta: more.to_owned() }),
            (BlockKind::Reasoning, _) => self.chunks.push(Chunk::Reasoning { index, delta: more.to_owned() }),
        }
    }

    /// Extends the last block if it is of this kind, and otherwise starts one.
    pub(super) fn write(&mut self, kind: BlockKind, more: &str) -> Option<usize> {
        if more.is_empty() {
            return None;
        }
        let index = self.last(kind).unwrap_or_else(|| self.open(kind));
        self.append(index, more);
        Some(index)
    }

    /// Sets a block's complete text, replacing what the deltas built if that differs.
    pub(super) fn set_full_text(&mut self, index: usize, whole: &str) {
        match whole.strip_prefix(self.text(index)) {
            Some(rest) => self.append(index, rest),
            None => {
                self.size += whole.len();
                whole.clone_into(&mut self.parts[index].text);
            }
        }
    }

    pub(super) fn has_opaque(&self, index: usize) -> bool {
        self.parts[index].opaque.is_some()
    }

    pub(super) fn set_opaque(&mut self, index: usize, key: &str, value: impl Into<Value>) {
        self.parts[index].opaque.get_or_insert_default()[key] = value.into();
    }

    pub(super) fn extend_opaque(&mut self, index: usize, key: &str, more: &str) {
        self.size += more.len();
        match self.parts[index].opaque.as_mut().and_then(|opaque| opaque.get_mut(key)) {
            Some(Value::String(text)) => text.push_str(more),
            _ => self.set_opaque(index, key, more),
        }
    }

    pub(super) fn take_blocks(&mut self, protocol: Protocol) -> Vec<Block> {
        let cut = self.parts.len().checked_sub(1).filter(|_| self.finish == Some(Finish::Length));
        let block = |(index, part): (usize, PartialBlock)| {
            let opaque = part.opaque.map(|data| Opaque { protocol: protocol.name().to_owned(), data: Arc::new(data) });
            match part.kind {
                BlockKind::Text => Block::Text { text: part.text.into(), opaque },
                BlockKind::Reasoning => Block::Reasoning { text: part.text.into(), opaque },
                BlockKind::Call => {
                    let arguments = if cut == Some(index) { part.text } else { tidy_arguments(&part.text) };
                    Block::Call { id: part.id.into(), name: part.name.into(), arguments: arguments.into(), opaque }
                }
            }
        };
        std::mem::take(&mut self.parts).into_iter().enumerate().map(block).collect()
    }
}

/// Turns empty or `null` arguments into `{}`, and drops anything after a complete JSON object. An object that was sent
/// inside a string is taken out of it, so that clients and shares see the arguments that the tool gets.
fn tidy_arguments(text: &str) -> String {
    if matches!(text.trim(), "" | "null") {
        return "{}".to_owned();
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) if text.trim_start().starts_with('{') => text[..values.byte_offset()].to_owned(),
        _ => serde_json::from_str::<String>(text)
            .ok()
            .filter(|inner| is_object(inner))
            .unwrap_or_else(|| text.to_owned()),
    }
}
