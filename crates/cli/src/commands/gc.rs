//! `cairn gc`

use std::time::Duration;

use cairn_engine::GcOptions;
use clap::Args;

use crate::backend;
use crate::context::Context;
use crate::failure::{Exit, ExitResult};
use crate::output;
use crate::text::size;

#[derive(Args)]
pub(crate) struct GcArgs {
    /// The most to keep for undoing file changes; past it, the oldest go [default: 2048]
    #[arg(long, value_name = "MB")]
    snapshot_cap: Option<u32>,
    /// Also drop file contents from the last hour. Only for when no Cairn is running
    #[arg(long)]
    now: bool,
    /// For the daily run, which keeps all that was saved in the last day
    #[arg(long, hide = true)]
    automatic: bool,
}

impl GcArgs {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        let usual = GcOptions::default();
        let options = GcOptions {
            snapshot_cap: self.snapshot_cap.map_or(usual.snapshot_cap, |megabytes| u64::from(megabytes) << 20),
            grace: if self.now { Duration::ZERO } else { usual.grace },
            kept_for: self.automatic.then_some(Duration::from_hours(24)),
            ..usual
        };
        let report = backend::with_engine(&context, async |engine| Ok(engine.collect_garbage(options).await?)).await?;
        let (before, after) = (report.size_before, report.size_after);
        let mut said = format!(
            "Freed {}: the database went from {} to {}.\n",
            size(before.saturating_sub(after)),
            size(before),
            size(after)
        );
        if report.spared_bytes > 0 {
            said += &format!(
                "{} more can be freed in an hour, when no running turn can need it.\n",
                size(report.spared_bytes)
            );
        }
        for session in &report.sessions_over_cap {
            said += &format!("The oldest saved files of {session} are past the cap, and have expired.\n");
        }
        if report.untraceable_versions > 0 {
            said += &format!(
                "`cairn why` cannot trace {}: the disk had no room for their line hashes.\n",
                cairn_render::figures::counted(report.untraceable_versions as usize, "expired version")
            );
        }
        output::print(&said)?;
        Ok(Exit::Finished)
    }
}
