//! Replaces attachments that the target would refuse with a text note.

use cairn_kernel::Attachment;
use cairn_kernel::model::{Block, CallResult, Content};

use super::HistoryEntry;
use crate::media::{PDF, valid_mime_type};
use crate::{Protocol, Target};

const MAX_CONVERSE_DOCUMENTS: usize = 5;

/// What one attachment counts towards a request's limits.
#[derive(Clone)]
struct AttachmentSize {
    bytes: usize,
    is_document: bool,
}

/// Applies a request's limits on attachments to a history, one run of turns after another.
#[derive(Clone)]
pub(super) struct AttachmentLimit {
    /// The size of each attachment so far that the target can read.
    sizes: Vec<AttachmentSize>,
    /// How many of the oldest attachments are left out.
    left_out: usize,
    /// The reason for each of the user's attachments that was left out after the last answer.
    pub(super) unsent: Vec<&'static str>,
}

impl AttachmentLimit {
    pub(super) fn new(left_out: usize) -> Self {
        Self { sizes: Vec::new(), left_out, unsent: Vec::new() }
    }

    /// How many attachments should have been left out of the turns so far, if that differs from the number given.
    pub(super) fn corrected_left_out(&self, target: &Target) -> Option<usize> {
        Some(surplus(target, &self.sizes)).filter(|surplus| *surplus != self.left_out)
    }

    pub(super) fn apply(&mut self, target: &Target, turns: &mut [HistoryEntry]) {
        let earlier = self.sizes.len();
        let unreadable = replace(turns, |attachment| {
            let (bytes, is_document) = (attachment.base64.len(), attachment.mime.eq_ignore_ascii_case(PDF));
            let is_image = attachment.mime.to_ascii_lowercase().starts_with("image/");
            if !((is_document && target.abilities.pdfs) || (is_image && target.abilities.images)) {
                return Some("this model cannot read that kind of file");
            }
            if bytes > target.quirks.max_attachment_bytes {
                return Some("it is too large");
            }
            self.sizes.push(AttachmentSize { bytes, is_document });
            None
        });

        if self.left_out > 0 && matches!(target.protocol, Protocol::Messages | Protocol::Converse) {
            self.unsign_stale(target, turns, earlier);
        }
        let mut surplus = self.left_out.saturating_sub(earlier);
        let unfit = replace(turns, |attachment| {
            if surplus > 0 {
                surplus -= 1;
                return Some("one request can hold only the newest attachments");
            }
            let was_pdf = attachment.mime.eq_ignore_ascii_case(PDF);
            let Some(mime) = valid_mime_type(&attachment.base64).filter(|mime| (*mime == PDF) == was_pdf) else {
                return Some("it is damaged, too large or in an unknown format");
            };
            mime.clone_into(&mut attachment.mime);
            None
        });
        self.unsent = [unreadable, unfit].concat();
    }

    /// Removes reasoning that was signed while an attachment that is now left out was still present. Claude's
    /// signatures cover all earlier content, so those are no longer valid. `seen` attachments come before `turns`.
    fn unsign_stale(&self, target: &Target, turns: &mut [HistoryEntry], mut seen: usize) {
        for turn in turns {
            match turn {
                HistoryEntry::User(content) => {
                    seen += content.iter().filter(|part| matches!(part, Content::Media(_))).count()
                }
                HistoryEntry::Results(results) => {
                    seen += results.iter().map(|result| result.attachments.len()).sum::<usize>()
                }
                HistoryEntry::Assistant(blocks) if surplus(target, &self.sizes[..seen]) < self.left_out.min(seen) => {
                    blocks.retain(|block| !matches!(block, Block::Reasoning { .. }));
                }
                HistoryEntry::Assistant(_) => {}
            }
        }
    }
}

/// How many of the oldest attachments must be left out. Several are dropped at a time, since each change invalidates
/// the prompt cache.
fn surplus(target: &Target, sizes: &[AttachmentSize]) -> usize {
    let most = target.quirks.max_attachments;
    let by_count = sizes.len().saturating_sub(most).next_multiple_of((most / 4).max(1));
    let (mut bytes, mut documents) = (0, 0);
    let fitting = sizes.iter().rev().take_while(|size| {
        bytes += size.bytes;
        documents += usize::from(size.is_document && target.protocol == Protocol::Converse);
        bytes <= target.quirks.max_attachment_bytes && documents <= MAX_CONVERSE_DOCUMENTS
    });
    by_count.max(sizes.len() - fitting.count())
}

/// Visits attachments from the oldest on, and puts a note in place of each for which `objection` has a reason.
/// Returns the reasons for the user's attachments that come after the last answer.
fn replace(
    turns: &mut [HistoryEntry],
    mut objection: impl FnMut(&mut Attachment) -> Option<&'static str>,
) -> Vec<&'static str> {
    let mut note = |attachment: &mut Attachment| {
        let reason = objection(attachment)?;
        let name = attachment.filename.as_ref().unwrap_or(&attachment.mime);
        Some((format!("[The attachment {name} is left out: {reason}.]"), reason))
    };
    let mut reasons = Vec::new();
    for turn in turns {
        match turn {
            HistoryEntry::Assistant(_) => reasons.clear(),
            HistoryEntry::User(contents) => {
                for content in contents {
                    if let Content::Media(attachment) = content
                        && let Some((note, reason)) = note(attachment)
                    {
                        reasons.push(reason);
                        *content = Content::Text { text: note.into() };
                    }
                }
            }
            HistoryEntry::Results(results) => {
                for result in results {
                    result.attachments.retain_mut(|attachment| {
                        let Some((note, _)) = note(attachment) else { return true };
                        result.output = format!("{}\n{note}", result.output).into();
                        false
                    });
                }
            }
        }
    }
    reasons
}

/// If the target accepts only text in tool results, moves their attachments to a user message after the results.
pub(super) fn lift_from_results(target: &Target, turns: Vec<HistoryEntry>) -> Vec<HistoryEntry> {
    let stay = match target.protocol {
        Protocol::Chat | Protocol::Ollama => false,
        // The few models that accept a status in a result are also the ones that accept media there.
        Protocol::Converse => target.quirks.result_status,
        _ => target.quirks.media_in_results,
    };
    let errors_are_text = matches!(target.protocol, Protocol::Messages | Protocol::Converse);
    let must_go =
        |result: &CallResult| !result.attachments.is_empty() && (!stay || (result.is_error && errors_are_text));
    if !turns.iter().any(|turn| matches!(turn, HistoryEntry::Results(results) if results.iter().any(must_go))) {
        return turns;
    }
    let mut out = Vec::with_capacity(turns.len());
    for mut turn in turns {
        let mut lifted = Vec::new();
        if let HistoryEntry::Results(results) = &mut turn {
            for result in results.iter_mut().filter(|result| must_go(result)) {
                lifted.push(Content::Text { text: format!("Attached to the result of {}:", result.name).into() });
                lifted.extend(result.attachments.drain(..).map(Content::Media));
            }
        }
        out.extend([turn, HistoryEntry::User(lifted)]);
    }
    out
}
