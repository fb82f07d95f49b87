//! Turns each way of counting tokens into one in which no token is counted twice.

use cairn_kernel::Usage;

/// OpenAI's way: the prompt's count includes the cache.
pub(super) struct Inclusive {
    pub(super) prompt: u64,
    pub(super) completion: u64,
    pub(super) total: u64,
    pub(super) reasoning: u64,
    pub(super) cache_read: u64,
    pub(super) cache_write: u64,
}

impl From<Inclusive> for Usage {
    fn from(Inclusive { prompt, completion, total, reasoning, cache_read, cache_write }: Inclusive) -> Self {
        // Only the total tells whether a server counts reasoning inside the completion.
        let apart = reasoning > completion || total.saturating_sub(prompt).saturating_sub(completion) >= reasoning;
        Self {
            input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
            output: if apart { completion } else { completion - reasoning },
            reasoning,
            cache_read,
            cache_write,
        }
    }
}
