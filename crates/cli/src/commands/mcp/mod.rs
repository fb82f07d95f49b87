//! `cairn mcp`

mod add;

use cairn_client::Client;
use cairn_config::Loaded;
use cairn_protocol::{McpDetails, McpStatus};
use cairn_render::text::visible;
use clap::Subcommand;

use super::Format;
use crate::context::Context;
use crate::failure::{Exit, ExitResult, Failure, Result};
use crate::prompt::Prompter;
use crate::signals::Stop;
use crate::table::table;
use crate::{backend, output};

#[derive(Subcommand)]
pub(crate) enum McpCommand {
    /// Start the configured servers and show how each fares
    #[command(visible_alias = "ls")]
    List {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Add a server to the config
    Add(add::Add),
    /// Sign in to a remote server
    Auth {
        /// [default: the one server that asks for it]
        name: Option<String>,
        /// Open no browser here; paste the address at which one elsewhere ends up
        #[arg(long)]
        paste: bool,
    },
    /// Delete the sign-in for a server
    Logout {
        /// [default: the one server that has one]
        name: Option<String>,
    },
    /// Connect to a server, and show what it offers or why that failed
    Debug { name: String },
}

impl McpCommand {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        let loaded = context.checked_config()?;
        // Catch Ctrl-C and shut down: the servers run in their own process sessions, which the signal does not reach.
        let mut stop = Stop::listen()?;
        backend::with_worker(&context, async |client| {
            tokio::select! {
                done = self.ask(&context, &loaded, client) => done.map(|()| Exit::Finished),
                () = stop.requested() => Ok(Exit::Interrupted),
            }
        })
        .await
    }

    async fn ask(self, context: &Context, loaded: &Loaded, client: &Client) -> Result<()> {
        match self {
            Self::List { format } => list(client, loaded, format).await,
            Self::Auth { name, paste } => {
                let name = choose(client, name, "asks for a sign-in", |it| it.status == McpStatus::NeedsAuth).await?;
                sign_in(client, loaded, &name, paste).await
            }
            Self::Logout { name } => {
                let name = choose(client, name, "is signed in to", |it| it.signed_in).await?;
                let was_signed_in = client.mcp_details(&name).await?.signed_in;
                client.log_out_of_mcp(&name).await?;
                let done = if was_signed_in { "Signed out of" } else { "There was no sign-in for" };
                output::eprint(&visible(&format!("{done} {name}.\n")));
                Ok(())
            }
            Self::Debug { name } => debug(client, loaded, &name).await,
            Self::Add(add) => add.run(context, loaded),
        }
    }
}

async fn all(client: &Client) -> Result<Vec<(String, McpDetails)>> {
    let mut servers = Vec::new();
    for name in client.mcp_status().await?.into_keys() {
        let details = client.mcp_details(&name).await?;
        servers.push((name, details));
    }
    Ok(servers)
}

/// `name`, or else the only server that `fits`.
async fn choose(client: &Client, name: Option<String>, what: &str, fits: fn(&McpDetails) -> bool) -> Result<String> {
    if let Some(name) = name {
        return Ok(name);
    }
    let mut names: Vec<_> = all(client).await?.into_iter().filter(|(_, it)| fits(it)).map(|(name, _)| name).collect();
    match names.len() {
        0 => Err(Failure::new(format!("No MCP server {what}.")).hint("`cairn mcp list` shows the servers.")),
        1 => Ok(names.remove(0)),
        _ => Err(Failure::usage(format!("More than one MCP server {what}."))
            .hint(format!("Name one: {}.", names.join(", ")))),
    }
}

fn word(status: &McpStatus) -> &'static str {
    match status {
        McpStatus::Connected => "connected",
        McpStatus::Disabled => "disabled",
        McpStatus::Failed { .. } => "failed",
        McpStatus::NeedsAuth => "needs sign-in",
        McpStatus::NeedsClientRegistration { .. } => "needs a client id",
    }
}

pub(super) fn trouble(loaded: &Loaded, name: &str, status: &McpStatus) -> Option<Failure> {
    match status {
        McpStatus::Connected | McpStatus::Disabled => None,
        McpStatus::NeedsAuth => {
            Some(Failure::new(format!("{name} wants you to sign in.")).hint(format!("Run `cairn mcp auth {name}`.")))
        }
        McpStatus::Failed { error } | McpStatus::NeedsClientRegistration { error } => {
            let hint = match loaded.mcp_json_files.get(name) {
                Some(file) => format!("Check `mcpServers.{name}` in {}, or disable it there.", file.display()),
                None => format!("Check `mcp.{name}` in the config, or disable it there."),
            };
            Some(Failure::new(format!("{name} is not available: {error}")).hint(hint))
        }
    }
}

async fn list(client: &Client, loaded: &Loaded, format: Format) -> Result<()> {
    let servers = all(client).await?;
    if format == Format::Json {
        return output::print_json(&servers.into_iter().collect::<std::collections::BTreeMap<_, _>>());
    }
    if servers.is_empty() {
        output::eprint("There are no MCP servers. `cairn mcp add` adds one.\n");
        return Ok(());
    }
    let rows = servers.iter().map(|(name, it)| {
        vec![name.clone(), word(&it.status).to_owned(), it.target.clone(), it.tools.len().to_string()]
    });
    output::print(&table(&["Server", "State", "Program or address", "Tools"], 3, rows))?;
    servers.iter().filter_map(|(name, it)| trouble(loaded, name, &it.status)).for_each(|it| output::warn(it.message()));
    Ok(())
}

async fn sign_in(client: &Client, loaded: &Loaded, name: &str, paste: bool) -> Result<()> {
    let url = client.begin_mcp_login(name).await?.authorization_url;
    output::eprint("Sign in at this address:\n");
    output::print(&format!("{}\n", visible(&url)))?;
    let status = if paste {
        let pasted = Prompter::new()?.line("The address at which the browser ended up").await?;
        if pasted.is_empty() {
            return Err(Failure::usage("No address was given.").hint("Paste it even if its page did not load."));
        }
        client.finish_mcp_login(name, &pasted).await?
    } else {
        output::eprint("Waiting for the browser. If it runs on another machine, use --paste.\n");
        client.log_in_to_mcp(name).await?
    };
    trouble(loaded, name, &status).map_or(Ok(()), Err)?;
    output::eprint(&visible(&format!("Signed in to {name}.\n")));
    Ok(())
}

async fn debug(client: &Client, loaded: &Loaded, name: &str) -> Result<()> {
    let details = client.mcp_details(name).await?;
    let mut text = format!("Server: {}\nState: {}\n", details.target, word(&details.status));
    text.extend(details.connection.map(|connection| format!("Connection: {connection}\n")));
    text.extend(details.signed_in.then_some("Sign-in: saved\n"));
    for (kind, names) in [("Tools", details.tools), ("Prompts", details.prompts), ("Resources", details.resources)] {
        text.extend((!names.is_empty()).then(|| format!("{kind}:\n  {}\n", names.join("\n  "))));
    }
    output::print(&visible(&text))?;
    trouble(loaded, name, &details.status).map_or(Ok(()), Err)
}
