//! Warns the user when the model did not get all of a prompt, or wrote a tool call as plain text.

use cairn_kernel::Usage;
use cairn_kernel::model::Block;
use serde_json::Value;

/// How chat templates mark a call. A server that knows the template takes these out of the text.
const CALL_MARKS: &[&str] = &["<tool_call>", "<function=", "<function_call>", "[TOOL_CALLS]", "<|python_tag|>"];
/// No server has a smaller context window, so a lower token count is a dummy value.
const SMALLEST_WINDOW: u64 = 2000;

/// The facts about a request that its answer is checked against.
#[derive(Default)]
pub(super) struct RequestSummary {
    pub(super) estimated_tokens: u64,
    pub(super) tools: Vec<String>,
    /// For each attachment of the new prompt that was left out, the reason.
    pub(super) unsent_attachments: Vec<&'static str>,
}

impl RequestSummary {
    pub(super) fn warnings(&self, blocks: &[Block], usage: &Usage) -> Vec<String> {
        [self.left_out(), self.cut_prompt(usage.prompt()), self.printed_call(blocks)].into_iter().flatten().collect()
    }

    fn left_out(&self) -> Option<String> {
        let reason = self.unsent_attachments.first()?;
        let count = self.unsent_attachments.len();
        Some(format!(
            "The model did not get {count} of the prompt's attachments. The first was left out because {reason}."
        ))
    }

    /// Warns if the server read fewer tokens than were sent. The estimate is rough, so the count must be far below it,
    /// or well below it and close to a common window size.
    fn cut_prompt(&self, read: u64) -> Option<String> {
        let sent = self.estimated_tokens;
        let at_window = (11..=17).any(|power| read.abs_diff(1 << power) <= 64);
        let is_cut = read >= SMALLEST_WINDOW && (read < sent / 3 || (at_window && read < sent / 4 * 3));
        is_cut.then(|| {
            format!(
                "About {sent} tokens were sent, but the server read only {read}: it seems to have cut the prompt. \
                 Raise its context size, or set the model's `limit.context` to that size."
            )
        })
    }

    fn printed_call(&self, blocks: &[Block]) -> Option<String> {
        if blocks.iter().any(|block| matches!(block, Block::Call { .. })) {
            return None;
        }
        let Some(Block::Text { text, .. }) = blocks.last() else { return None };
        let marked = CALL_MARKS.iter().filter_map(|mark| text.split_once(mark)).find_map(|(_, rest)| {
            let start: String = rest.chars().take(100).collect();
            self.tools.iter().find(|tool| start.contains(tool.as_str()))
        });
        let tool = marked.or_else(|| self.called_in_json(text))?;
        Some(format!(
            "The model wrote a tool call (`{tool}`) as plain text, so it did not run. Choose a model that can use \
             tools, and check that the server parses them (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice)."
        ))
    }

    fn called_in_json(&self, text: &str) -> Option<&String> {
        let value = serde_json::Deserializer::from_str(&text[text.find('{')?..]).into_iter::<Value>().next()?.ok()?;
        let call = value.get("function").filter(|function| function.is_object()).unwrap_or(&value);
        ["arguments", "parameters", "input", "args"].iter().find_map(|key| call.get(key))?;
        let name = call.get("name").or_else(|| call.get("tool"))?.as_str()?;
        self.tools.iter().find(|tool| *tool == name)
    }
}
