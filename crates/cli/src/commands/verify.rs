//! `cairn session verify`

use cairn_engine::{Engine, Loss, Salvage, VerifyProblem};
use cairn_render::figures::counted;
use cairn_render::text::visible;

use crate::failure::{Failure, Result};
use crate::output;

const MOST_FILES_NAMED: usize = 20;

pub(super) async fn run(engine: &Engine, id: Option<String>, repair: bool) -> Result<()> {
    let id = match id {
        Some(name) => Some(engine.find_session(&name).await?),
        None => None,
    };
    let is_whole_store = id.is_none();
    let verdict = engine.verify(id, repair).await?;
    let archives = if is_whole_store { engine.damaged_archives().await? } else { Vec::new() };
    let line = |label: &str, problem: &VerifyProblem| match &problem.session {
        Some(session) => format!("{label} {session}: {}\n", problem.cause),
        None => format!("{label} the database: {}\n", problem.cause),
    };
    let label = if verdict.salvage.is_some() { "Found in" } else { "Repaired" };
    let repaired = verdict.repaired.iter().map(|problem| line(label, problem));
    let wrong = verdict.problems.iter().map(|problem| line("Wrong in", problem));
    let wrong = wrong.chain(archives.iter().map(|archive| format!("Damaged archive: {}\n", archive.path.display())));
    output::print(&visible(&repaired.chain(verdict.salvage.iter().map(describe)).chain(wrong).collect::<String>()))?;
    let checked =
        format!("{} and {}", counted(verdict.sessions as usize, "session"), counted(verdict.events as usize, "event"));
    let problems = verdict.problems.len() + archives.len();
    if problems == 0 {
        return output::print(&format!("Checked {checked}: all is in order.\n"));
    }
    let hint = match repair {
        _ if verdict.problems.is_empty() => {
            "Replace a damaged archive from a backup, or run `cairn session restore ID` to get back what can be read."
        }
        true => "Check the disk for faults, then repair again or restore a backup.",
        false => "Run it again with --repair, which keeps a copy of a damaged database.",
    };
    Err(Failure::new(format!("Checked {checked}, and found {}.", counted(problems, "problem"))).hint(hint))
}

fn describe(Salvage { kept, losses }: &Salvage) -> String {
    let mut lines =
        vec![format!("Saved all that could be read into a new database. The damaged one is now {}.", kept.display())];
    for loss in losses {
        let lost = match loss {
            Loss::Session(lost) => lost,
            Loss::Records => {
                lines.push(
                    "Lost: some settings, saved permissions, races, secrets that revoke shares or values that shares \
                     mask. Read a share or an HTML export before you pass it on."
                        .into(),
                );
                continue;
            }
            Loss::InheritedValues(session) => {
                lines.push(format!(
                    "Lost in {session}: the values to mask that it inherited from a deleted or archived session. It \
                     and its forks can no longer be shared or exported as HTML."
                ));
                continue;
            }
            Loss::Share { session, url } => {
                lines.push(format!(
                    "Lost in {session}: its share's secret. Cairn can no longer update or revoke {url}. If that is on \
                     a hub, ask the hub's operator to delete it."
                ));
                continue;
            }
        };
        let place = format!("Lost in {} ({})", lost.session, lost.title);
        if !lost.events.is_empty() {
            lines.push(format!("{place}: {}.", cairn_engine::describe_events(&lost.events)));
        }
        if !lost.files.is_empty() {
            let mut names: Vec<_> = lost.files.iter().take(MOST_FILES_NAMED).cloned().collect();
            names.extend(
                (lost.files.len() > names.len()).then(|| format!("and {} more", lost.files.len() - MOST_FILES_NAMED)),
            );
            lines.push(format!("{place}: a saved version of {}.", names.join(", ")));
        }
    }
    lines.extend(losses.is_empty().then(|| "No event and no saved file was lost.".into()));
    lines.join("\n") + "\n"
}
