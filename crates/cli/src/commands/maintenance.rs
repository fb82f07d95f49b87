//! `cairn session verify|archive|restore|move`, which work on the store itself.

use std::path::PathBuf;

use cairn_engine::Engine;
use cairn_protocol::Millis;
use cairn_render::text::visible;
use clap::Subcommand;

use crate::backend;
use crate::context::Context;
use crate::failure::Result;
use crate::output;
use crate::text::size;

const DAY: Millis = 24 * 60 * 60 * 1000;

#[derive(Subcommand)]
pub(crate) enum MaintenanceCommand {
    /// Check the database for damage
    Verify {
        /// [default: every session, and the database file]
        id: Option<String>,
        /// Rebuild what is wrong, and list what was lost. A damaged file is kept
        #[arg(long)]
        repair: bool,
    },
    /// Move sessions out of the database, into compressed logs
    Archive {
        #[arg(required_unless_present = "older_than", conflicts_with = "older_than")]
        ids: Vec<String>,
        /// Every project's sessions that have not changed for so long
        #[arg(long, value_name = "DAYS")]
        older_than: Option<u32>,
    },
    /// Bring archived sessions back, or with no id list them
    Restore { ids: Vec<String> },
    /// Tell a session where its project is, after a copy or a restore from a backup
    Move {
        /// The session
        id: String,
        /// The folder that has taken the place of the project's root
        folder: PathBuf,
    },
}

impl MaintenanceCommand {
    pub(crate) async fn run(self, context: &Context) -> Result<()> {
        backend::with_engine(context, async |engine| match self {
            Self::Verify { id, repair } => super::verify::run(engine, id, repair).await,
            Self::Archive { ids, older_than } => archive(engine, ids, older_than).await,
            Self::Restore { ids } => restore(engine, ids).await,
            Self::Move { id, folder } => {
                let id = engine.find_session(&id).await?;
                engine.move_session(&id, &folder).await?;
                output::print(&visible(&format!("{id} now works in {}.\n", engine.session(&id).await?.directory)))
            }
        })
        .await
    }
}

async fn archive(engine: &Engine, names: Vec<String>, older_than: Option<u32>) -> Result<()> {
    let mut ids = Vec::new();
    for name in &names {
        ids.push(engine.find_session(name).await?);
    }
    if let Some(days) = older_than {
        let now = jiff::Timestamp::now().as_millisecond().unsigned_abs();
        ids = engine.unchanged_since(now.saturating_sub(Millis::from(days) * DAY)).await?;
    }
    for id in &ids {
        let archive = engine.archive(id).await?;
        output::print(&format!("Archived {id} as {} ({}).\n", archive.path.display(), size(archive.bytes)))?;
    }
    output::eprint(if ids.is_empty() { "No session is that old.\n" } else { "`cairn gc` frees the disk space.\n" });
    Ok(())
}

async fn restore(engine: &Engine, names: Vec<String>) -> Result<()> {
    if names.is_empty() {
        let archives = engine.archives().await?;
        if archives.is_empty() {
            output::eprint("No session is archived.\n");
        }
        let lines: String = archives.iter().map(|it| format!("{}  {}\n", it.session, size(it.bytes))).collect();
        return output::print(&lines);
    }
    for name in &names {
        let id = engine.find_archived_session(name).await?;
        if let Some(kept) = engine.restore(id.clone()).await?.damaged {
            let kept = kept.display();
            output::warn(format!("The archive is damaged, so undo lacks some saved files. It is kept as {kept}."));
        }
        output::print(&format!("Restored {id}.\n"))?;
    }
    Ok(())
}
