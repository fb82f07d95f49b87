//! Performs the actions that merge an attempt, review its changes, and return to a branch.

use cairn_client::Client;
use cairn_protocol::{MergeReport, MergeSession, ReviewDecision, SessionId, WhyQuery};
use cairn_render::figures::counted;
use cairn_render::race::{merge_rows, merge_summary};
use cairn_render::trace::{NOT_BY_AGENT, UNCERTAIN, step_rows};
use cairn_render::undo::{Direction, notice};

use super::outcomes::ActionOutcome;
use super::{Result, SESSION_LINK, asks};

/// How many characters of a step's prompt, intent or call a notice has.
const LONGEST_VALUE: usize = 160;

/// A dry run, and a merge that has changed nothing, answer with a card that names the files.
pub(super) async fn merge(client: &Client, source: SessionId, request: MergeSession) -> Result<ActionOutcome> {
    let report = client.merge(&source, &request).await?;
    let Some(session) = &report.session else {
        return Ok(ActionOutcome::ask(asks::merge(&client.session(&source).await?, &report)));
    };
    let left_out = merge_rows(&MergeReport { left_out: report.left_out.clone(), ..MergeReport::default() });
    let lines = [format!("{} Undo takes the merge back.", merge_summary(&report))].into_iter();
    let lines: Vec<_> = lines.chain(left_out.into_iter().map(|(verb, file)| format!("{verb}: {file}"))).collect();
    let (notice, merged) = (Some(lines.join("\n")), Some(format!("{SESSION_LINK}{source}")));
    Ok(ActionOutcome { notice, merged, ..ActionOutcome::go(format!("{SESSION_LINK}{}", session.id)) })
}

pub(super) async fn restore_branch(client: &Client, id: &SessionId, number: usize) -> Result<ActionOutcome> {
    let report = notice(Direction::Undo, &client.restore_branch(id, number).await?);
    // The report's first line would speak of an undo.
    let files = report.find('\n').map_or("", |end| &report[end..]);
    Ok(ActionOutcome { notice: Some(format!("Returned to branch {number}.{files}")), ..ActionOutcome::reconnect() })
}

pub(super) async fn decide(client: &Client, id: &SessionId, decision: ReviewDecision) -> Result<ActionOutcome> {
    client.decide_review(id, &decision).await?;
    let count = decision.take_back.len();
    let notice = (count > 0).then(|| format!("Took back {}. Undo reverses that.", counted(count, "hunk")));
    Ok(ActionOutcome { notice, ..ActionOutcome::reconnect() })
}

pub(super) async fn why(client: &Client, path: String, line: u32) -> Result<ActionOutcome> {
    let why = client.why(&WhyQuery { path, line: Some(line), root: Some(true) }).await?;
    let traced = why.lines.first().and_then(|line| Some((line, why.steps.get(line.step?)?)));
    let Some((line, step)) = traced else {
        return Ok(ActionOutcome { notice: Some(NOT_BY_AGENT.to_owned()), ..ActionOutcome::default() });
    };
    let rows = step_rows(step).into_iter().filter(|(label, _)| !matches!(*label, "Session" | "Step"));
    let rows = rows.map(|(label, value)| match value.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{label}: {}…", &value[..end]),
        None => format!("{label}: {value}"),
    });
    let first = if line.uncertain { UNCERTAIN.to_owned() } else { format!("This step wrote line {}.", line.number) };
    let notice = Some([first].into_iter().chain(rows).collect::<Vec<_>>().join("\n"));
    // Only a replay shows a turn that was undone.
    let place = match step.turn {
        Some(_) => format!("?message={}", step.message_id),
        None => format!("/replay?event={}", step.seq),
    };
    let (go, reveal) = (format!("{SESSION_LINK}{}{place}", step.session_id), Some(step.message_id.clone()));
    Ok(ActionOutcome { notice, reveal, ..ActionOutcome::go(go) })
}
