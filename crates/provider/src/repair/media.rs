//! Attachments that the target would refuse become a note.

use cairn_kernel::Attachment;
use cairn_kernel::model::Content;

use super::Turn;
use crate::media::{PDF, sound_type};
use crate::{Protocol, Target};

pub(super) fn limit(target: &Target, turns: &mut [Turn]) {
    let mut sizes = Vec::new();
    replace(turns, |attachment| {
        let readable = match attachment.mime.to_ascii_lowercase().as_str() {
            PDF => target.abilities.pdfs,
            mime => mime.starts_with("image/") && target.abilities.images,
        };
        sizes.extend(
            readable.then_some(attachment.base64.len()).filter(|size| *size <= target.quirks.max_attachment_bytes),
        );
        if !readable {
            Some("this model cannot read that kind of file")
        } else {
            (attachment.base64.len() > target.quirks.max_attachment_bytes).then_some("it is too large")
        }
    });

    let mut surplus = surplus(target, &sizes);
    replace(turns, |attachment| {
        if surplus > 0 {
            surplus -= 1;
            return Some("one request can hold only the newest attachments");
        }
        let was_pdf = attachment.mime.eq_ignore_ascii_case(PDF);
        let Some(mime) = sound_type(&attachment.base64).filter(|mime| (*mime == PDF) == was_pdf) else {
            return Some("it is damaged, too large or in an unknown format");
        };
        mime.clone_into(&mut attachment.mime);
        None
    });
}

/// How many of the oldest must go. They go several at a time, since each change loses the prompt cache.
fn surplus(target: &Target, sizes: &[usize]) -> usize {
    let most = target.quirks.max_attachments;
    let by_count = sizes.len().saturating_sub(most).next_multiple_of((most / 4).max(1));
    let mut total = 0;
    let fitting = sizes.iter().rev().take_while(|size| {
        total += **size;
        total <= target.quirks.max_attachment_bytes
    });
    by_count.max(sizes.len() - fitting.count())
}

/// Visits attachments from the oldest on, and puts a note in place of each for which `objection` has a reason.
fn replace(turns: &mut [Turn], mut objection: impl FnMut(&mut Attachment) -> Option<&'static str>) {
    let mut note = |attachment: &mut Attachment| {
        let reason = objection(attachment)?;
        Some(format!(
            "[The attachment {} is left out: {reason}.]",
            attachment.filename.as_ref().unwrap_or(&attachment.mime)
        ))
    };
    for turn in turns {
        match turn {
            Turn::Assistant(_) => {}
            Turn::User(contents) => {
                for content in contents {
                    if let Content::Media(attachment) = content
                        && let Some(note) = note(attachment)
                    {
                        *content = Content::Text { text: note.into() };
                    }
                }
            }
            Turn::Results(results) => {
                for result in results {
                    result.attachments.retain_mut(|attachment| {
                        let Some(note) = note(attachment) else { return true };
                        result.output = format!("{}\n{note}", result.output).into();
                        false
                    });
                }
            }
        }
    }
}

/// Where results hold only text, their attachments follow them in a user's message.
pub(super) fn lift_from_results(target: &Target, turns: Vec<Turn>) -> Vec<Turn> {
    if target.protocol != Protocol::Chat && target.quirks.media_in_results {
        return turns;
    }
    let mut out = Vec::with_capacity(turns.len());
    for mut turn in turns {
        let mut lifted = Vec::new();
        if let Turn::Results(results) = &mut turn {
            for result in results.iter_mut().filter(|result| !result.attachments.is_empty()) {
                lifted.push(Content::Text { text: format!("Attached to the result of {}:", result.name).into() });
                lifted.extend(result.attachments.drain(..).map(Content::Media));
            }
        }
        out.extend([turn, Turn::User(lifted)]);
    }
    out
}
