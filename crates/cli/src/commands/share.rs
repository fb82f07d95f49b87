//! `cairn session share` and `unshare`

use cairn_engine::Engine;
use cairn_protocol::SessionId;
use cairn_render::figures::counted;
use clap::Subcommand;

use crate::backend::given_or_latest;
use crate::context::Context;
use crate::failure::Result;
use crate::output;

#[derive(Subcommand)]
pub(crate) enum Sharing {
    /// Share a session with its secrets masked, and print the link [default: this folder's latest]
    Share { id: Option<String> },
    /// Stop sharing a session, and remove the hub's copy [default: this folder's latest]
    Unshare {
        id: Option<String>,
        /// For a hub that is gone for good: forget the share without asking the hub to remove it
        #[arg(long)]
        abandon: bool,
    },
}

impl Sharing {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        with_hub_access(context, async |engine| self.perform(engine).await).await
    }

    async fn perform(self, engine: &Engine) -> Result<()> {
        match self {
            Self::Share { id } => {
                let shared = engine.shares().share(&given_or_latest(engine, id).await?).await?;
                if let Some(share) = shared.session.share {
                    output::print(&format!("{}\n", share.url))?;
                }
                output::remark(&format!("Shared session {}, {}.\n", shared.session.id, masked(shared.masked)));
                shared.notice.iter().for_each(output::warn);
            }
            Self::Unshare { id, abandon: true } => {
                let id = to_unshare(engine, id).await?;
                match engine.shares().abandon(&id).await? {
                    Some(url) => {
                        output::warn(format!("The hub may still show {url}, and Cairn can no longer remove it."))
                    }
                    None => output::remark(&format!("Session {id} is not shared.\n")),
                }
            }
            Self::Unshare { id, abandon: false } => {
                let id = to_unshare(engine, id).await?;
                let state = if engine.shares().unshare(&id).await? { "is no longer" } else { "was not" };
                output::remark(&format!("Session {id} {state} shared.\n"));
            }
        }
        Ok(())
    }
}

async fn to_unshare(engine: &Engine, name: Option<String>) -> Result<SessionId> {
    match name {
        Some(name) => Ok(engine.find_session_to_unshare(&name).await?),
        None => given_or_latest(engine, None).await,
    }
}

/// Only a project that the user has trusted may say where a session and the hub's token go.
pub(super) async fn with_hub_access<T>(context: &Context, work: impl AsyncFnOnce(&Engine) -> T) -> T {
    let engine = Engine::new(context.environment.clone(), context.options());
    let outcome = work(&engine).await;
    engine.shutdown().await;
    outcome
}

pub(super) fn masked(count: u64) -> String {
    match usize::try_from(count) {
        Ok(0) => "with nothing masked. Check it for secrets before you pass it on".to_owned(),
        count => format!("with {} masked", counted(count.unwrap_or(usize::MAX), "likely secret")),
    }
}
