//! What an undo or redo did to the files.

use cairn_protocol::{RestoreOutcome, RestoreReport, RestoredFile};

use crate::text::{Line, gap, hang, span, wrap};
use crate::theme::Theme;

/// Whether anything happened but that the agent's own changes were reversed.
pub(crate) fn needs_reading(report: &RestoreReport) -> bool {
    let is_plain = |file: &RestoredFile| matches!(file.outcome, RestoreOutcome::Restored | RestoreOutcome::Removed);
    !report.warnings.is_empty() || !report.files.iter().all(is_plain)
}

/// For a report that needs no reading. Files that only a command changed are named, since that is a guess.
pub(crate) fn in_brief(report: &RestoreReport) -> Option<String> {
    let kinds = [
        (RestoreOutcome::Restored, false, "Restored"),
        (RestoreOutcome::Removed, false, "Removed"),
        (RestoreOutcome::Restored, true, "Restored what changed while a command ran:"),
        (RestoreOutcome::Removed, true, "Removed what changed while a command ran:"),
    ];
    let sentence = |(outcome, inferred, lead)| {
        let files = report.files.iter().filter(|file| file.outcome == outcome && file.inferred == inferred);
        let names: Vec<&str> = files.map(|file| &file.file[..]).collect();
        (!names.is_empty()).then(|| format!("{lead} {}", names.join(", ")))
    };
    let sentences: Vec<String> = kinds.into_iter().filter_map(sentence).collect();
    (!sentences.is_empty()).then(|| sentences.join("\n"))
}

pub(super) fn lines(report: &RestoreReport, width: usize, theme: &Theme) -> Vec<Line> {
    const COLUMN: usize = 13;
    let mut lines: Vec<Line> = report.warnings.iter().flat_map(|it| wrap([span(it, theme.warning)], width)).collect();
    let mut files: Vec<&RestoredFile> = report.files.iter().collect();
    files.sort_by_key(|file| matches!(file.outcome, RestoreOutcome::Restored | RestoreOutcome::Removed));
    for file in files {
        let (verb, color, note) = match file.outcome {
            RestoreOutcome::Left => ("left alone", theme.warning, file.reason.as_deref().unwrap_or_default()),
            RestoreOutcome::Merged => ("merged", theme.info, "your own edits are kept"),
            RestoreOutcome::Overwritten => ("overwritten", theme.error, "what it held is saved"),
            RestoreOutcome::Removed => ("removed", theme.success, ""),
            RestoreOutcome::Restored => ("restored", theme.success, ""),
        };
        let note = if note.is_empty() && file.inferred { "it changed while a command ran" } else { note };
        let text = [span(&file.file, theme.text), span(format!("  {note}"), theme.muted)];
        lines.extend(hang(
            wrap(text, width.saturating_sub(COLUMN)),
            span(format!("{verb:COLUMN$}"), color),
            &gap(COLUMN),
        ));
    }
    if report.files.iter().any(|file| file.outcome == RestoreOutcome::Left) {
        lines.push(Line::default());
        lines.extend(wrap([span("To reverse these too, rewind by force in the /timeline.", theme.muted)], width));
    }
    lines
}
