//! `cairn attach`

use clap::Args;

use super::tui::{Opening, require_terminal, settings};
use crate::backend::{self, Login};
use crate::context::Context;
use crate::failure::Outcome;

#[derive(Args)]
pub(crate) struct Attach {
    /// The server's address, such as http://127.0.0.1:4096
    url: String,
    /// Work in this folder, which is on the server [default: the server's own]
    #[arg(long)]
    dir: Option<String>,
    #[command(flatten)]
    opening: Opening,
    #[command(flatten)]
    login: Login,
}

impl Attach {
    pub(crate) async fn run(self, context: Context) -> Outcome {
        require_terminal()?;
        let client = backend::attach(&context, &self.url, &self.login, self.dir.as_deref())?;
        let client = client.in_directory(client.paths().await?.directory);
        self.opening.show(&context, client, settings(&context)?, Some(&self.url), None).await
    }
}
