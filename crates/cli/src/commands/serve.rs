//! `cairn serve`

use std::path::Path;

use cairn_engine::Options;
use cairn_server::Listen;
use clap::Args;
use tokio::signal::unix::SignalKind;

use crate::backend::Local;
use crate::context::Context;
use crate::failure::{Exit, Outcome};
use crate::network::Network;
use crate::output;
use crate::signals::{self, Stop};

#[derive(Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    network: Network,
}

impl Serve {
    pub(crate) async fn run(self, context: Context) -> Outcome {
        let listen = self.network.over(context.checked_config()?.config.server);
        let local = Local::start(&context, Options::default())?;
        let outcome = serve(&context, &local, listen).await;
        local.shut_down().await;
        outcome
    }
}

async fn serve(context: &Context, local: &Local, listen: Listen) -> Outcome {
    // Whoever reads the line below may send a signal at once.
    let (mut stop, mut reload) = (Stop::listen()?, signals::listen(SignalKind::user_defined2())?);
    let listening = local.listen(listen).await?;
    if !listening.has_password {
        let who = if listening.address.ip().is_loopback() { "Any user of this machine" } else { "Whoever reaches it" };
        output::warn(format!("The server has no password. {who} can run commands as you. Set CAIRN_SERVER_PASSWORD."));
    }
    output::print(&format!("{} server listening on {}\n", program_name(), listening.url))?;
    local.worker.resume_shares();
    loop {
        tokio::select! {
            () = stop.requested() => return Ok(Exit::Finished),
            _ = reload.recv() => match context.checked_config() {
                Ok(_) => {
                    local.worker.reload().await;
                    output::remark("Reloaded the config.\n");
                }
                Err(failure) => {
                    failure.report();
                    output::remark("Nothing was reloaded.\n");
                }
            },
        }
    }
}

/// opencode's SDK starts the program under that name, and waits for a line that begins with it.
fn program_name() -> &'static str {
    let invoked = std::env::args_os().next().unwrap_or_default();
    if Path::new(&invoked).file_stem().is_some_and(|name| name == "opencode") { "opencode" } else { "cairn" }
}
