//! `cairn auth`

use std::collections::BTreeMap;

use cairn_protocol::{AuthMethodKind, AuthPrompt, ProviderAuthMethod, nearest};
use cairn_provider::{Credentials, Registry, SignIn, Transport, revoke_sign_in};
use cairn_render::text::visible;
use cairn_workspace::Environment;
use clap::{Args, Subcommand, ValueEnum};

use crate::context::Context;
use crate::desktop::browser;
use crate::failure::{Exit, ExitResult, Failure, Result};
use crate::output;
use crate::prompt::Prompter;
use crate::table::table;

#[derive(Subcommand)]
pub(crate) enum AuthCommand {
    /// Sign in with ChatGPT or OpenRouter, or save an API key, which is asked for or read from standard input
    Login(LoginArgs),
    /// List sign-ins, saved keys and those in the environment, without showing them
    #[command(visible_alias = "ls")]
    List,
    /// Remove a saved key or sign-in
    Logout { provider: Option<String> },
}

#[derive(Args)]
pub(crate) struct LoginArgs {
    /// Such as anthropic, openai, google or openrouter
    provider: Option<String>,
    /// The same, as a flag
    #[arg(short = 'p', long = "provider", value_name = "PROVIDER", conflicts_with = "provider")]
    flagged: Option<String>,
    /// Sign in with a browser here, paste the result from a browser elsewhere, or save an API key
    #[arg(short, long, ignore_case = true)]
    method: Option<Method>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Method {
    #[value(alias = "oauth")]
    Browser,
    Paste,
    Api,
}

impl AuthCommand {
    pub(crate) async fn run(self, context: Context) -> ExitResult {
        match self {
            Self::Login(login) => log_in(&context, login).await?,
            Self::List => list(&context)?,
            Self::Logout { provider } => log_out(&context.environment, provider).await?,
        }
        Ok(Exit::Finished)
    }
}

async fn log_in(context: &Context, login: LoginArgs) -> Result<()> {
    const CHOICES: &str = "openai or openrouter to sign in, or any other, such as anthropic or google, for a key";
    let (registry, mut prompter) = (context.registry()?, Prompter::new()?);
    let provider = match login.provider.or(login.flagged) {
        Some(provider) => provider,
        None => ask_for_provider(&mut prompter, "login", CHOICES).await?,
    };
    // People know the plan by this name, and no provider has it.
    let provider = if provider.eq_ignore_ascii_case("chatgpt") { "openai".to_owned() } else { provider };
    registry.check_usable(&provider)?;
    let methods = registry.auth_methods().remove(&provider).unwrap_or_default();
    let index = match login.method {
        Some(Method::Browser) => Some(Registry::IN_BROWSER),
        Some(Method::Paste) => Some(Registry::BY_PASTING),
        None if methods.len() > 1 && prompter.is_interactive() => {
            Some(ask_for_method(&mut prompter, &methods).await?).filter(|at| methods[*at].kind == AuthMethodKind::Oauth)
        }
        Some(Method::Api) | None => None,
    };
    match index {
        Some(index) => sign_in(&context.environment, &registry, &mut prompter, &provider, index).await,
        None => save_key(&registry, &mut prompter, &provider, methods).await,
    }
}

/// Returns an index into `methods`.
async fn ask_for_method(prompter: &mut Prompter, methods: &[ProviderAuthMethod]) -> Result<usize> {
    for (index, method) in methods.iter().enumerate() {
        output::eprint(&format!("  {}. {}\n", index + 1, method.label));
    }
    loop {
        let Some(answer) = prompter.next_line("Method [1]").await? else {
            return Err(Failure::usage("No method was chosen.").hint("Type its number, or pass --method."));
        };
        let number = if answer.is_empty() { Some(1) } else { answer.parse().ok() };
        match number.filter(|number| (1..=methods.len()).contains(number)) {
            Some(number) => return Ok(number - 1),
            None => output::eprint(&format!("Type a number from 1 to {}.\n", methods.len())),
        }
    }
}

async fn sign_in(
    environment: &Environment,
    registry: &Registry,
    prompter: &mut Prompter,
    provider: &str,
    method: usize,
) -> Result<()> {
    let sign_in = registry.begin_sign_in(provider, method).await?;
    let page = sign_in.authorization();
    output::eprint(&format!("{}\n\n", page.instructions));
    output::print(&format!("{}\n", page.url))?;
    output::eprint("\n");
    let waits_for_browser = method == Registry::IN_BROWSER;
    if waits_for_browser
        && let Some(browser) = browser(environment)
        && let Err(error) = browser.open(&page.url).await
    {
        output::eprint(&format!("No browser could be opened ({error}). Open the address yourself.\n"));
    }
    let signed_in = tokio::select! {
        outcome = sign_in.outcome() => outcome,
        failure = take_pasted(&sign_in, prompter, waits_for_browser) => return Err(failure),
    };
    // The question for an address may still be on the last line.
    output::eprint(if prompter.is_interactive() { "\n" } else { "" });
    let signed_in = signed_in?;
    let account = signed_in.account.map(|account| format!(" as {}", visible(&account))).unwrap_or_default();
    let billing = signed_in.billing;
    output::eprint(&format!("Signed in{account}. {billing}\n`cairn models {provider}` lists the models.\n"));
    Ok(())
}

/// Hands the sign-in an address from standard input. Returns only with a reason to stop waiting for the outcome.
async fn take_pasted(sign_in: &SignIn, prompter: &mut Prompter, waits_for_browser: bool) -> Failure {
    let question = if waits_for_browser { "Waiting for the browser, or for the address" } else { "Address" };
    loop {
        match prompter.next_line(question).await {
            Ok(Some(line)) if line.is_empty() => {}
            Ok(Some(line)) => match sign_in.paste(&line) {
                Ok(()) => break,
                Err(error) => output::warn(Failure::from(error).message()),
            },
            Ok(None) if waits_for_browser => break,
            Ok(None) => return Failure::usage("No address was given.").hint("Paste it even if its page did not load."),
            Err(failure) => return failure,
        }
    }
    prompter.stopped().await
}

async fn save_key(
    registry: &Registry,
    prompter: &mut Prompter,
    provider: &str,
    methods: Vec<ProviderAuthMethod>,
) -> Result<()> {
    let key = prompter.secret(&format!("API key for {provider}")).await?;
    if key.is_empty() {
        let offers_sign_in = methods.iter().any(|method| method.kind == AuthMethodKind::Oauth);
        let or_sign_in = if offers_sign_in { " To sign in instead, add `--method browser`." } else { "" };
        return Err(Failure::usage("No key was given.")
            .hint(format!("Type it when asked, or pipe it in: `cairn auth login {provider} < key.txt`.{or_sign_in}")));
    }
    let mut metadata = BTreeMap::new();
    for AuthPrompt::Text { key, message, .. } in methods.into_iter().flat_map(|method| method.prompts) {
        let answer = prompter.line(&message).await?;
        metadata.extend((!answer.is_empty()).then_some((key, answer)));
    }
    let credentials = registry.credentials();
    credentials.set(provider, cairn_protocol::Auth::Api { key, metadata })?;
    let file = credentials.file();
    output::eprint(&format!("Saved the key in {}. `cairn models {provider}` lists its models.\n", file.display()));
    Ok(())
}

async fn ask_for_provider(prompter: &mut Prompter, command: &str, choices: &str) -> Result<String> {
    let answer =
        if prompter.is_interactive() { prompter.line(&format!("Provider ({choices})")).await? } else { String::new() };
    if answer.is_empty() {
        let hint = format!("Run `cairn auth {command} PROVIDER` ({choices}).");
        return Err(Failure::usage("No provider was named.").hint(hint));
    }
    Ok(answer)
}

fn list(context: &Context) -> Result<()> {
    let registry = context.registry()?;
    let mut rows = Vec::new();
    for saved in registry.credentials().list()? {
        rows.push(vec![saved.provider, saved.kind.to_string(), saved.file.display().to_string()]);
    }
    let connected = registry.connected_without_models();
    connected.notice.into_iter().for_each(output::warn);
    for provider in connected.providers {
        let set = provider.env.into_iter().filter(|name| context.environment.var(name).is_some());
        rows.extend(set.map(|name| vec![provider.id.clone(), "environment".to_owned(), name]));
    }
    if rows.is_empty() {
        output::eprint("No key is saved or set in the environment. `cairn auth login` saves one.\n");
    } else {
        output::print(&table(&["Provider", "Type", "Source"], 3, rows))?;
    }
    Ok(())
}

async fn log_out(environment: &Environment, provider: Option<String>) -> Result<()> {
    let credentials = Credentials::new(environment);
    let saved: Vec<_> = credentials.list()?.into_iter().map(|saved| saved.provider).collect();
    let provider = match provider {
        Some(provider) => provider,
        None if saved.is_empty() => return Err(Failure::new("No key is saved.").hint("`cairn auth login` saves one.")),
        None => ask_for_provider(&mut Prompter::new()?, "logout", &saved.join(", ")).await?,
    };
    let removal = credentials.remove(&provider)?;
    match &removal.sign_in {
        Some(tokens) => match revoke_sign_in(environment, &Transport::new(environment), tokens).await {
            Ok(()) => output::eprint(&format!("Signed out of {provider}.\n")),
            Err(warning) => output::warn(warning),
        },
        None if removal.removed => output::eprint(&format!("Removed the key for {provider}.\n")),
        None => {}
    }
    match removal.remains_in {
        Some(file) => {
            Err(Failure::new(format!("A key for {provider} remains in {}, which Cairn only reads.", file.display()))
                .hint("Remove it there, or run `opencode auth logout`."))
        }
        None if removal.removed => Ok(()),
        None => {
            let near = nearest(&provider, saved.iter().map(String::as_str)).map(|near| format!("Did you mean {near}?"));
            let hint = near.unwrap_or_else(|| "`cairn auth list` shows where each key comes from.".to_owned());
            Err(Failure::new(format!("No key is saved for {provider}.")).hint(hint))
        }
    }
}
