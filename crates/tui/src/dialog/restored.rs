//! What an undo or redo did to the files.

use cairn_protocol::{RestoreOutcome, RestoreReport};
use cairn_render::undo::{Row, force_warning, is_routine, rows};

use crate::text::{Line, gap, hang, span, wrap};
use crate::theme::Theme;

const VERB_COLUMNS: usize = 13;

pub(super) fn lines(headline: &str, report: &RestoreReport, width: usize, theme: &Theme) -> Vec<Line> {
    let mut lines = wrap([span(headline, theme.text)], width);
    lines.extend(report.warnings.iter().flat_map(|it| wrap([span(it, theme.warning)], width)));
    let mut rows = rows(&report.files);
    rows.sort_by_key(|row| is_routine(row.outcome));
    lines.extend(rows.iter().flat_map(|row| row_lines(row.verb(), row, width, theme)));
    if report.files.iter().any(|file| file.outcome == RestoreOutcome::Left) {
        lines.push(Line::default());
        lines.extend(wrap(
            [span("A forced rewind in the /timeline overwrites files that conflict.", theme.muted)],
            width,
        ));
        let left = report.files.iter().filter(|file| file.outcome == RestoreOutcome::Left);
        lines.extend(force_warning(left).into_iter().flat_map(|it| wrap([span(it, theme.warning)], width)));
    }
    lines
}

pub(super) fn row_lines(verb: &str, row: &Row, width: usize, theme: &Theme) -> Vec<Line> {
    let color = match row.outcome {
        RestoreOutcome::Left => theme.warning,
        RestoreOutcome::Merged => theme.info,
        RestoreOutcome::Overwritten => theme.error,
        RestoreOutcome::Removed | RestoreOutcome::Restored => theme.success,
    };
    let text = [span(&row.subject, theme.text), span(format!("  {}", row.note), theme.muted)];
    let text = wrap(text, width.saturating_sub(VERB_COLUMNS));
    hang(text, span(format!("{verb:VERB_COLUMNS$}"), color), &gap(VERB_COLUMNS))
}
