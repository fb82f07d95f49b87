//! The request sent to a model and the answer that it streams back, independent of protocol.

use std::sync::Arc;

use cairn_kernel::model::{Block, Message, ToolDefinition};
use cairn_kernel::{Finish, Usage};

#[derive(Clone, Debug, Default)]
pub struct ProviderRequest<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolDefinition],
    /// The history as it happened. It is repaired for the target before it is sent.
    pub messages: Vec<Arc<Message>>,
    /// Keeps a session's requests on one prompt cache.
    pub session_id: &'a str,
    /// In tokens. `None` means the target's default.
    pub max_output: Option<u64>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
}

/// A piece of a streamed answer. `index` counts blocks from 0, in the order in which they first appear.
#[derive(Clone, Debug, PartialEq)]
pub enum Chunk {
    Text {
        index: usize,
        delta: String,
    },
    /// The delta is empty when the model reasons without showing it.
    Reasoning {
        index: usize,
        delta: String,
    },
    /// The id is never empty, and no other call in the history or the answer has it.
    CallStarted {
        index: usize,
        id: String,
        name: String,
    },
    /// Always the last chunk.
    Done(StreamedAnswer),
}

#[derive(Clone, Debug, PartialEq)]
pub struct StreamedAnswer {
    /// The complete blocks, at the indexes used by the chunks. If they differ from the deltas, the blocks are correct.
    pub blocks: Vec<Block>,
    pub finish: Finish,
    pub usage: Usage,
    /// In dollars, if the provider states it.
    pub reported_cost: Option<f64>,
    /// Messages for the user if the server or the model seems to be set up wrongly.
    pub warnings: Vec<String>,
}
