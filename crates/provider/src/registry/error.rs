//! The errors that explain why a model cannot be used.

use cairn_kernel::{Failure, FailureKind};

use super::known::CLOSED_PROVIDERS;
use crate::CredentialsError;

#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    #[error("no model is set up")]
    NoModel,
    #[error("`{key}` in the config is {name:?}, which is not of the form provider/model")]
    BadName { key: &'static str, name: String },
    #[error("unknown provider {provider:?}")]
    UnknownProvider { provider: String, near: Option<String> },
    #[error("the provider {provider} is turned off by `{key}` in the config")]
    Disabled { provider: String, key: &'static str },
    #[error("the provider {provider} has no model {model:?}")]
    UnknownModel { provider: String, model: String, near: Option<String> },
    #[error("the model {provider}/{model} is ruled out by the provider's `{key}` in the config")]
    Excluded { provider: String, model: String, key: &'static str },
    #[error("the model {model} has no variant {variant:?}")]
    UnknownVariant { model: String, variant: String, known: Vec<String> },
    #[error("there is no key for {provider}{}", .variable.as_ref().map(|name| format!(": {name} is not set")).unwrap_or_default())]
    MissingKey { provider: String, variable: Option<String> },
    #[error("the key for {provider} from {origin} {fault}")]
    BadKey { provider: String, origin: String, fault: &'static str },
    #[error("{provider} is signed in to by subscription, and does not offer that sign-in to other programs")]
    Subscription { provider: String, variable: Option<String> },
    #[error("Cairn cannot use opencode's sign-in to {}", .providers.join(" or "))]
    ForeignSignIn { providers: Vec<String> },
    #[error("the provider {provider} uses the package {npm:?}, whose protocol Cairn does not speak there")]
    UnknownPackage { provider: String, npm: String },
    #[error("the provider {provider} has no address")]
    NoAddress { provider: String },
    #[error("the address of {provider} is not an http or https URL")]
    BadAddress { provider: String },
    #[error("the address of {provider} needs a valid {variable}")]
    AddressPart { provider: String, variable: String, option: Option<&'static str> },
    #[error("cannot list the models of {provider} at {address}: {cause}")]
    NoListing { provider: String, address: String, cause: String },
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
}

const HOW_TO_GET_A_MODEL: &str = "\
For a hosted model, run `cairn auth login` to sign in with ChatGPT or OpenRouter or to save a key.
Or set a key such as ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY.
For a local one, start its server and choose ollama/NAME, llama.cpp/NAME, lmstudio/NAME or vllm/NAME.
Set \"model\" in cairn.json to your choice.";

const OTHER_WAYS: &str = "`cairn auth login` signs in with ChatGPT or OpenRouter, or saves an API key.";

/// What a user can do whose sign-in to `provider` belongs to opencode.
fn after_foreign_sign_in(provider: &str) -> String {
    match provider {
        "openai" => "To use your ChatGPT plan, sign in for Cairn with `cairn auth login openai`.".into(),
        "anthropic" => "Anthropic does not allow a Claude subscription in other programs. For Claude, save an API key \
                        with `cairn auth login anthropic`, or sign in with `cairn auth login openrouter`."
            .into(),
        _ if CLOSED_PROVIDERS.contains(&provider) => {
            format!("GitHub opens Copilot only to the programs that it has approved. {OTHER_WAYS}")
        }
        _ => format!("Run `cairn auth login {provider}`."),
    }
}

impl ResolveError {
    pub fn hint(&self) -> Option<String> {
        let login = |provider: &str, variable: &Option<String>| match variable {
            Some(variable) => format!("Set {variable}, or save an API key with `cairn auth login {provider}`."),
            None => format!("Save an API key with `cairn auth login {provider}`."),
        };
        Some(match self {
            Self::NoModel => HOW_TO_GET_A_MODEL.into(),
            Self::BadName { .. } => "Write it as `cairn models` lists it.".into(),
            Self::UnknownProvider { provider, .. } if provider.contains([':', '/']) => {
                "Give a provider's name, not an address. For a server of your own, choose a name, and put the address \
                 in `provider.NAME.options.baseURL` in the config."
                    .into()
            }
            Self::UnknownProvider { near: Some(near), .. } => format!("Did you mean {near}?"),
            Self::UnknownProvider { provider, .. } => {
                format!("Define it with `provider.{provider}.options.baseURL` in the config, or see `cairn models`.")
            }
            Self::Disabled { key, .. } | Self::Excluded { key, .. } => {
                format!("Choose another model, or change `{key}`.")
            }
            Self::UnknownModel { provider, near: Some(near), .. } => format!("Did you mean {provider}/{near}?"),
            Self::UnknownModel { provider, .. } => {
                format!("See `cairn models {provider}`, or add it to `provider.{provider}.models` in the config.")
            }
            Self::UnknownVariant { known, .. } if known.is_empty() => {
                "It has no variants: leave the variant out.".into()
            }
            Self::UnknownVariant { known, .. } => format!("Its variants are {}.", known.join(", ")),
            Self::Subscription { variable: None, .. } => format!("Choose another provider. {OTHER_WAYS}"),
            Self::ForeignSignIn { providers } => {
                providers.iter().map(|provider| after_foreign_sign_in(provider)).collect::<Vec<_>>().join("\n")
            }
            Self::MissingKey { provider, variable } | Self::Subscription { provider, variable } => {
                login(provider, variable)
            }
            Self::BadKey { .. } => "Copy the key again from the provider's console.".into(),
            Self::UnknownPackage { provider, .. } => format!(
                "If its server is compatible with OpenAI's, set `provider.{provider}.npm` to \
                 \"@ai-sdk/openai-compatible\" and give its `options.baseURL`."
            ),
            Self::NoAddress { provider } | Self::BadAddress { provider } => {
                format!("Set `provider.{provider}.options.baseURL` to an address such as http://127.0.0.1:8080/v1.")
            }
            Self::AddressPart { provider, variable, option: Some(option) } => {
                format!("Set {variable}, or `provider.{provider}.options.{option}` in the config.")
            }
            Self::AddressPart { provider, variable, .. } => {
                format!("Set {variable}, or `provider.{provider}.options.baseURL` in the config.")
            }
            Self::NoListing { provider, .. } => {
                format!("Start the server, or give its address in `provider.{provider}.options.baseURL`.")
            }
            Self::Credentials(error) => return error.hint(),
        })
    }

    pub fn to_failure(&self) -> Failure {
        let kind = match self {
            Self::MissingKey { .. } | Self::BadKey { .. } | Self::Subscription { .. } | Self::Credentials(_) => {
                FailureKind::Auth
            }
            Self::ForeignSignIn { .. } => FailureKind::Auth,
            _ => FailureKind::Refused,
        };
        Failure { hint: self.hint(), ..Failure::new(kind, self.to_string()) }
    }
}
