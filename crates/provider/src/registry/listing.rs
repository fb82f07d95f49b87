//! Providers and models as the API shows them. Nothing here may carry a secret.

use cairn_protocol::{
    ConnectedProviders, Interleaved, Modalities, Model, ModelApi, ModelCapabilities, ModelLimit, Object, Provider,
    ProviderList,
};
use futures_util::future::join_all;
use serde_json::Value;
use url::Url;

use super::known::Cloud;
use super::setup::ProviderSetup;
use super::{Prices, Registry, ResolveError, choose, discover, variants};
use crate::Abilities;
use crate::catalog::{ModelSpec, Models};

const SHOWN_OPTIONS: &[&str] = &["region", "profile", "project", "location", "resourceName", "apiVersion"];
const SHOWN_HEADERS: &[&str] = &["anthropic-beta"];

impl Registry {
    /// The response to `GET /provider`. It decodes the whole catalogue.
    pub async fn list(&self) -> ProviderList {
        let setups = self.setups();
        let connected = setups.iter().filter(|setup| self.is_connected(setup)).map(|setup| setup.id.clone()).collect();
        let ConnectedProviders { providers, default, .. } = self.show(&setups).await;
        ProviderList { all: providers, default, connected }
    }

    /// The response to `GET /config/providers`: the providers that are set up and have models.
    pub async fn connected(&self) -> ConnectedProviders {
        let mut setups = self.setups();
        setups.retain(|setup| self.is_connected(setup));
        let mut shown = self.show(&setups).await;
        shown.providers.retain(|provider| !provider.models.is_empty());
        shown.notice = self.notice_at_start(&setups);
        shown
    }

    /// Like [`Self::connected`], but without models, so that it asks no server and includes providers that list none.
    pub fn connected_without_models(&self) -> ConnectedProviders {
        let mut setups = self.setups();
        setups.retain(|setup| self.is_connected(setup));
        let providers = setups.iter().map(|setup| show_provider(setup, &Models::new())).collect();
        ConnectedProviders { providers, notice: self.notice_at_start(&setups), ..ConnectedProviders::default() }
    }

    /// One provider, whether or not it is set up. A local server is queried even if the config does not name it.
    pub async fn provider(&self, id: &str) -> Result<Provider, ResolveError> {
        let setup = self.setup(id)?;
        match self.offered_models(&setup, setup.local.is_some() || self.is_connected(&setup)).await {
            (models, Some(error)) if models.is_empty() => Err(error),
            (models, _) => Ok(show_provider(&setup, &models)),
        }
    }

    async fn show(&self, setups: &[ProviderSetup<'_>]) -> ConnectedProviders {
        let shown = join_all(setups.iter().map(|setup| async {
            let (models, _) = self.offered_models(setup, self.is_connected(setup)).await;
            (show_provider(setup, &models), choose::best(setup, &models))
        }));
        let mut answer = ConnectedProviders::default();
        for (provider, best) in shown.await {
            answer.default.extend(best.map(|best| (provider.id.clone(), best)));
            answer.providers.push(provider);
        }
        answer
    }

    /// The provider's available models, and the error if its server was asked for a list and that failed.
    pub(super) async fn offered_models(
        &self,
        setup: &ProviderSetup<'_>,
        may_ask: bool,
    ) -> (Models, Option<ResolveError>) {
        if may_ask {
            self.complete_catalog(setup, None).await;
        }
        let mut models = self.described_models(setup);
        if let Some(of_plan) = self.plan_models(setup, &models).await {
            models = of_plan;
        }
        let mut failure = None;
        let is_cloud = Cloud::of(&setup.spec.npm).is_some();
        if may_ask && !is_cloud && (setup.local.is_some() || models.is_empty()) {
            failure = self.add_listed_models(setup, &mut models).await.err();
        }
        models.retain(|id, model| setup.excluding_key(id).is_none() && setup.package(model).is_ok());
        (models, failure)
    }

    async fn add_listed_models(&self, setup: &ProviderSetup<'_>, models: &mut Models) -> Result<(), ResolveError> {
        let target = self.connection(setup, &ModelSpec::default(), "", String::new()).await?;
        if !discover::can_list(&target) {
            return Ok(());
        }
        let listing = self.discover(&target).await;
        if let Some(cause) = listing.failure.clone() {
            let address = without_secrets(&target.base_url);
            return Err(ResolveError::NoListing { provider: setup.id.clone(), address, cause });
        }
        for (id, listed) in listing.models.iter().filter(|(_, model)| model.supports_chat()) {
            // Ollama lists the model that the config calls `qwen3` as `qwen3:latest`.
            let short =
                id.strip_suffix(":latest").filter(|short| models.contains_key(*short) && !models.contains_key(id));
            let (id, mut model) = (short.unwrap_or(id), listed.clone());
            model.overlay(models.remove(id).unwrap_or_default());
            models.insert(id.to_owned(), model);
        }
        Ok(())
    }
}

pub(super) fn show_provider(setup: &ProviderSetup, models: &Models) -> Provider {
    let named = SHOWN_OPTIONS.iter().filter_map(|name| Some(((*name).to_owned(), setup.option(name)?.into())));
    let address = setup.own_address().map(|address| ("baseURL".to_owned(), without_secrets(&address).into()));
    Provider {
        id: setup.id.clone(),
        name: setup.spec.name.clone(),
        source: setup.source(),
        env: setup.spec.env.clone(),
        options: named.chain(address).collect(),
        models: models.iter().map(|(id, model)| (id.clone(), show_model(setup, id, model))).collect(),
    }
}

pub(super) fn show_model(setup: &ProviderSetup, id: &str, model: &ModelSpec) -> Model {
    let can = abilities(model);
    let kinds = model.modalities.clone().unwrap_or_default();
    let address = setup.package(model).ok().and_then(|package| setup.address_template(model, package));
    let headers = model.headers.iter().filter(|(name, _)| SHOWN_HEADERS.contains(&name.as_str()));
    Model {
        id: id.into(),
        provider_id: setup.id.clone(),
        api: ModelApi {
            id: model.id.as_deref().unwrap_or(id).into(),
            url: address.as_deref().map(without_secrets).unwrap_or_default(),
            npm: setup.npm_of(model).into(),
        },
        name: model.name.as_deref().unwrap_or(id).into(),
        family: model.family.clone(),
        capabilities: ModelCapabilities {
            temperature: can.temperature,
            reasoning: can.reasoning,
            attachment: can.images || can.pdfs,
            toolcall: can.tools,
            input: Modalities { image: can.images, ..modalities(&kinds.input) },
            output: modalities(&kinds.output),
            interleaved: model.interleaved.clone().unwrap_or(Interleaved::Flag(false)),
        },
        cost: Prices::of(model.cost.as_ref()).to_wire(),
        limit: ModelLimit {
            context: model.limit.context.unwrap_or_default(),
            input: model.limit.input,
            output: model.limit.output.unwrap_or_default(),
        },
        status: model.status.unwrap_or_default(),
        options: public_options(&model.options),
        headers: headers.map(|(name, value)| (name.clone(), value.clone())).collect(),
        release_date: model.release_date.clone().unwrap_or_default(),
        variants: variants::offered(model).into_iter().map(|(name, options)| (name, public_value(&options))).collect(),
    }
}

pub(super) fn abilities(model: &ModelSpec) -> Abilities {
    let takes = |kind: &str| model.modalities.as_ref().map(|kinds| kinds.input.iter().any(|taken| taken == kind));
    let usual = Abilities::default();
    Abilities {
        images: takes("image").or(model.attachment).unwrap_or(usual.images),
        pdfs: takes("pdf").unwrap_or(usual.pdfs),
        reasoning: model.reasoning.unwrap_or(usual.reasoning),
        tools: model.tool_call.unwrap_or(usual.tools),
        temperature: model.temperature.unwrap_or(usual.temperature),
    }
}

fn modalities(kinds: &[String]) -> Modalities {
    let has = |kind: &str| kinds.iter().any(|listed| listed == kind);
    let text = kinds.is_empty() || has("text");
    Modalities { text, audio: has("audio"), image: has("image"), video: has("video"), pdf: has("pdf") }
}

/// Removes the user, password and query from an address. Returns an empty string if it cannot be parsed.
fn without_secrets(address: &str) -> String {
    if !address.contains(['@', '?', '#']) {
        return address.to_owned();
    }
    let url = Url::parse(address).ok().filter(Url::has_host);
    url.map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path())).unwrap_or_default()
}

fn public_options(options: &Object) -> Object {
    let is_secret = |name: &str| {
        let name = name.to_ascii_lowercase();
        ["key", "keys", "token"].iter().any(|ending| name.ends_with(ending))
            || ["secret", "password", "auth", "credential", "header"].iter().any(|word| name.contains(word))
    };
    let public = options.iter().filter(|(name, _)| !is_secret(name));
    public.map(|(name, value)| (name.clone(), public_value(value))).collect()
}

fn public_value(value: &Value) -> Value {
    match value {
        Value::Object(fields) => public_options(fields).into(),
        Value::Array(items) => items.iter().map(public_value).collect(),
        plain => plain.clone(),
    }
}
