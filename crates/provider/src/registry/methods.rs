//! Lists the ways to connect each provider, and begins a sign-in.

use std::collections::BTreeMap;

use cairn_protocol::{AuthMethodKind, AuthPrompt, ProviderAuthMethod, SignInReturn};

use super::access::KeyOrigin;
use super::known::Package;
use super::setup::ProviderSetup;
use super::{Registry, ResolveError};
use crate::Hosting;
use crate::catalog::ModelSpec;
use crate::sign_in::{Service, SignIn, SignInError, api_address};

impl Registry {
    /// The indexes of a provider's sign-in methods in [`Self::auth_methods`].
    pub const IN_BROWSER: usize = 0;
    pub const BY_PASTING: usize = 1;

    /// The response to `GET /provider/auth`: the providers that offer a sign-in, or need more than a key.
    pub fn auth_methods(&self) -> BTreeMap<String, Vec<ProviderAuthMethod>> {
        self.setups().iter().filter_map(|setup| Some((setup.id.clone(), methods(setup)?))).collect()
    }

    /// Fails if no credential could make the provider usable. It asks no server.
    pub fn check_usable(&self, provider: &str) -> Result<(), ResolveError> {
        let setup = self.setup(provider)?;
        match setup.package(&ModelSpec::default()) {
            // A model may name a package of its own.
            Err(error) if self.described_models(&setup).values().all(|it| setup.package(it).is_err()) => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn begin_sign_in(&self, provider: &str, method: usize) -> Result<SignIn, SignInError> {
        let unusable = |error: ResolveError| SignInError::Unusable { cause: error.to_string(), hint: error.hint() };
        let setup = self.setup(provider).map_err(unusable)?;
        let service = Service::of(provider).ok_or_else(|| SignInError::NotOffered(provider.to_owned()))?;
        let method = match method {
            Self::IN_BROWSER => SignInReturn::Auto,
            Self::BY_PASTING => SignInReturn::Code,
            _ => return Err(SignInError::NoSuchMethod { provider: provider.to_owned(), method }),
        };
        let mut sign_in = SignIn::begin(service, method, &self.env, &self.transport).await?;
        if let Some(caution) = self.caution(service, &setup) {
            sign_in.authorization.instructions += &format!("\n{caution}");
        }
        Ok(sign_in)
    }

    /// What the user should know before signing in, if the result may not be what they expect.
    fn caution(&self, service: Service, setup: &ProviderSetup) -> Option<&'static str> {
        let is_elsewhere = |address: String| {
            let ours = api_address(&self.env).ok().map(|url| url.origin());
            url::Url::parse(&address).ok().map(|url| url.origin()) != ours
        };
        if matches!(setup.access.key, Some((_, KeyOrigin::Config))) {
            Some("The sign-in is not used while the config gives this provider an `apiKey`.")
        } else if service == Service::ChatGpt && setup.own_address().is_some_and(is_elsewhere) {
            Some("The sign-in does not work while OPENAI_BASE_URL or the `baseURL` option names another server.")
        } else {
            setup.access.plan.as_ref().map(|_| "To change the account, first run `cairn auth logout openai`.")
        }
    }
}

fn methods(setup: &ProviderSetup) -> Option<Vec<ProviderAuthMethod>> {
    let method = |kind, label: String| ProviderAuthMethod { kind, label, prompts: Vec::new() };
    if let Some(service) = Service::of(&setup.id) {
        let label = format!("Sign in with {}", service.name());
        return Some(vec![
            method(AuthMethodKind::Oauth, label.clone()),
            method(AuthMethodKind::Oauth, format!("{label}, in a browser on another machine")),
            method(AuthMethodKind::Api, "API key".into()),
        ]);
    }
    let (label, key, message, example) = match Package::named(&setup.spec.npm)?.hosting {
        Hosting::Azure => ("API key", "resourceName", "Name of the Azure resource", "my-resource"),
        Hosting::Bedrock => ("Bedrock API key", "region", "AWS region", "us-east-1"),
        Hosting::Direct | Hosting::Vertex => return None,
    };
    let prompt = AuthPrompt::Text { key: key.into(), message: message.into(), placeholder: Some(example.into()) };
    Some(vec![ProviderAuthMethod { prompts: vec![prompt], ..method(AuthMethodKind::Api, label.into()) }])
}
