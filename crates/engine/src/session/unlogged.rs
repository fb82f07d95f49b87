//! The part of a session that is only in memory: the streaming answer and the output of running calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cairn_kernel::Seq;
use cairn_protocol::{Millis, Object};
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Live {
    /// The blocks of the streaming step, by index.
    pub(super) drafts: BTreeMap<u32, BlockDraft>,
    pub(super) calls: BTreeMap<Seq, RunningCall>,
    /// The calls whose output so far is shown to clients, but is neither saved nor logged.
    pub(super) withheld: BTreeSet<Seq>,
    /// Notified when there is something to save.
    pub(crate) unsaved: Arc<Notify>,
}

pub(super) struct BlockDraft {
    pub(super) body: DraftBody,
    pub(super) text: String,
    pub(super) saved: usize,
    pub(super) started: Millis,
    pub(super) last_grew: Millis,
}

pub(super) enum DraftBody {
    Text,
    Reasoning,
    Call { id: String, tool: String },
}

#[derive(Default)]
pub(super) struct RunningCall {
    pub(super) title: Option<String>,
    pub(super) metadata: Object,
    pub(super) output: String,
    /// What its terminal shows. `output` has the lines that have scrolled off it.
    pub(super) screen: String,
    pub(super) unsaved: String,
    pub(super) taken_to_save: usize,
}
