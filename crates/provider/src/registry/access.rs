//! Which credentials a provider gets: the config's key, else a saved one, else the environment's.

use std::collections::BTreeMap;
use std::sync::Arc;

use cairn_config::ProviderConfig;
use cairn_protocol::{Auth, ProviderSource};
use cairn_workspace::Environment;

use super::known::{self, Cloud, Package};
use super::setup::Setup;
use super::{Registry, ResolveError};
use crate::catalog::{ModelSpec, ProviderSpec};
use crate::credentials::{AwsChain, KeyAuth, KeyHeader, SigV4, clean_key};
use crate::{Anonymous, Authorize};

const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
/// How Anthropic's subscription tokens begin.
const SUBSCRIPTION_TOKEN: &str = "sk-ant-oat";

#[derive(Default)]
pub(super) struct Access {
    key: Option<(String, Origin)>,
    /// What was saved with the key.
    pub metadata: BTreeMap<String, String>,
    /// There is a subscription's token, which is not ours to use.
    subscribed: bool,
}

enum Origin {
    Config,
    Saved,
    Variable(String),
}

pub(super) fn find(
    spec: &ProviderSpec,
    config: Option<&ProviderConfig>,
    saved: &dyn Fn() -> Option<Auth>,
    env: &Environment,
) -> Access {
    let mut access = Access::default();
    if let Some(key) = config.and_then(|config| config.options.api_key.as_ref()) {
        access.offer(key, Origin::Config);
    }
    if !access.has_key() {
        match saved() {
            Some(Auth::Api { key, metadata }) => {
                access.offer(&key, Origin::Saved);
                access.metadata = metadata;
            }
            Some(Auth::Oauth { .. }) => access.subscribed = true,
            Some(Auth::Wellknown { .. }) | None => {}
        }
    }
    for variable in key_variables(spec) {
        if let Some(key) = env.var(variable) {
            access.offer(key, Origin::Variable(variable.clone()));
        }
    }
    access
}

/// A provider's variables also name regions, accounts and other parts of its address.
pub(super) fn key_variables(spec: &ProviderSpec) -> impl Iterator<Item = &String> {
    let is_setting = |name: &str| {
        matches!(name, "AWS_ACCESS_KEY_ID" | "AWS_SECRET_ACCESS_KEY" | "GOOGLE_APPLICATION_CREDENTIALS")
            || ["_NAME", "_REGION", "_PROJECT", "_LOCATION", "_ID", "_HOST", "_URL", "_ENDPOINT", "_ACCOUNT"]
                .iter()
                .any(|ending| name.ends_with(ending))
    };
    spec.env.iter().filter(move |name| !is_setting(name))
}

impl Access {
    fn offer(&mut self, key: &str, origin: Origin) {
        if key.trim().starts_with(SUBSCRIPTION_TOKEN) {
            self.subscribed = true;
        } else if self.key.is_none() && !key.trim().is_empty() {
            self.key = Some((key.to_owned(), origin));
        }
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.is_some()
    }
}

impl Setup<'_> {
    /// A server at an address of the user's choosing may need none, and says so itself if it does.
    pub(super) fn needs_key(&self) -> bool {
        let headers = self.config.iter().flat_map(|config| config.options.headers.keys());
        let has_own_header = headers.into_iter().any(|name| KEY_HEADERS.contains(&name.to_ascii_lowercase().as_str()));
        let names_variable = self.config.is_some_and(|config| config.env.as_ref().is_some_and(|env| !env.is_empty()));
        let is_public = self.in_catalog && self.own_address().is_none();
        !has_own_header && self.local.is_none() && (names_variable || is_public)
    }

    pub(super) fn source(&self) -> ProviderSource {
        match (self.config, &self.access.key) {
            (Some(_), _) => ProviderSource::Config,
            (None, Some((_, Origin::Saved))) => ProviderSource::Api,
            (None, Some(_)) => ProviderSource::Env,
            (None, None) => ProviderSource::Custom,
        }
    }
}

impl Registry {
    pub(super) async fn authorizer(
        &self,
        setup: &Setup<'_>,
        model: &ModelSpec,
        package: &Package,
    ) -> Result<Arc<dyn Authorize>, ResolveError> {
        let provider = setup.id.clone();
        if let Some((key, origin)) = &setup.access.key {
            let origin = match origin {
                Origin::Config => "the config",
                Origin::Saved => "auth.json",
                Origin::Variable(name) => name,
            };
            let key =
                clean_key(key).map_err(|fault| ResolveError::BadKey { provider, origin: origin.into(), fault })?;
            let header = if origin == known::ANTHROPIC_TOKEN { KeyHeader::Bearer } else { package.key_header };
            return Ok(Arc::new(KeyAuth { header, key: key.to_owned() }));
        }
        let variable = key_variables(&setup.spec).next().cloned();
        match setup.cloud(model) {
            Some(Cloud::Aws) => {
                let service = if package.npm == known::MANTLE { "bedrock-mantle" } else { "bedrock" };
                Ok(Arc::new(SigV4 { chain: self.aws_chain(setup), region: self.aws_region(setup).await, service }))
            }
            Some(Cloud::Google) => Ok(self.google.clone()),
            None if !setup.needs_key() => Ok(Arc::new(Anonymous)),
            None if setup.access.subscribed => Err(ResolveError::Subscription { provider, variable }),
            // The key may well lie in a file that cannot be read.
            None => Err(self.credentials.load().1.map_or(ResolveError::MissingKey { provider, variable }, Into::into)),
        }
    }

    pub(super) fn aws_chain(&self, setup: &Setup) -> Arc<AwsChain> {
        let profile = setup.option("profile").map(str::to_owned);
        let new = || Arc::new(AwsChain::new(self.env.clone(), self.transport.clone(), profile));
        self.aws.lock().entry(setup.id.clone()).or_insert_with(new).clone()
    }
}
