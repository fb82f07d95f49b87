//! Resolves a model's name to everything that a request needs.

use cairn_config::Timeout;
use cairn_kernel::{Model, Usage};
use cairn_protocol::{Interleaved, ModelRef, Object, Provider, nearest};
use futures_util::future::BoxFuture;

use super::listing::{abilities, show_model, show_provider};
use super::setup::ProviderSetup;
use super::{Prices, Registry, ResolveError, discover, known, ollama, route, variants};
use crate::catalog::{ModelSpec, Models, ReasoningOption};
use crate::{EffortField, Limits, Protocol, Quirks, ReasoningReplay, Target, Timeouts};

#[derive(Clone, Debug)]
pub struct ResolvedModel {
    /// Includes the model's limits, and has the options of the model, the agent and the variant applied.
    pub target: Target,
    pub prices: Prices,
    /// The model was trained to change files by `apply_patch`, rather than by `edit` and `write`.
    pub prefers_apply_patch: bool,
    /// If the name is unknown but similar to a known one, that name as `provider/model`. It is suggested after a 404.
    pub near: Option<String>,
    /// The model and its provider as the API shows them, without secrets. The provider lists no models.
    pub shown: Box<(cairn_protocol::Model, Provider)>,
}

impl ResolvedModel {
    pub fn limits(&self) -> Limits {
        self.target.limits
    }

    pub fn cost(&self, usage: &Usage) -> f64 {
        self.prices.cost(usage)
    }
}

impl Registry {
    /// Asks the server about the model only if neither config nor catalogue gives its context size, or if it is Ollama.
    pub async fn resolve(&self, name: &ModelRef) -> Result<ResolvedModel, ResolveError> {
        self.resolve_for_agent(name, &Object::new()).await
    }

    /// An agent's `options` win over the model's, and the variant's over both.
    pub fn resolve_for_agent<'a>(
        &'a self,
        name: &'a ModelRef,
        options: &'a Object,
    ) -> BoxFuture<'a, Result<ResolvedModel, ResolveError>> {
        // The future is large, and would otherwise be part of every caller's.
        Box::pin(self.resolve_with_options(name, options))
    }

    async fn resolve_with_options(&self, name: &ModelRef, options: &Object) -> Result<ResolvedModel, ResolveError> {
        let setup = self.setup(&name.provider_id)?;
        let (provider, id) = (&name.provider_id, &name.model_id);
        if let Some(key) = setup.excluding_key(id) {
            return Err(ResolveError::Excluded { provider: provider.clone(), model: id.clone(), key });
        }
        self.complete_catalog(&setup, Some(id)).await;
        let mut models = self.described_models(&setup);
        let of_plan = self.plan_models(&setup, &models).await;
        models.extend(of_plan.into_iter().flatten());
        let key = self.full_id(&setup, &models, id).await.unwrap_or_else(|| id.clone());
        let mut is_known = models.contains_key(&key);
        let mut model = models.get(&key).cloned().unwrap_or_else(|| setup.guess_model(&models, id));
        let api_id = model.id.clone().unwrap_or(key);
        let mut target = self.connection(&setup, &model, id, api_id).await?;

        let mut listed = None;
        let can_list = setup.access.plan.is_none() && discover::can_list(&target);
        if (model.limit.context.is_none() && can_list) || ollama::is_likely(&setup, &target) {
            let discovered = self.discover_model(&setup, &target).await;
            is_known |= discovered.listing.find(&target.api_id).is_some();
            listed = Some(discovered.listing);
            if discovered.is_ollama && target.protocol == Protocol::Chat && !setup.in_catalog {
                target.protocol = Protocol::Ollama;
            }
            if let Some(mut found) = discovered.model {
                found.overlay(model);
                model = found;
            }
        }
        let names = models.keys().chain(listed.iter().flat_map(|listing| listing.models.keys()));
        let names = names.map(String::as_str).filter(|name| setup.excluding_key(name).is_none());
        let near = if is_known { None } else { nearest(id, names) };
        if !is_known && !setup.in_catalog && setup.local.is_none() && setup.configures_models() {
            let near = near.map(str::to_owned);
            return Err(ResolveError::UnknownModel { provider: provider.clone(), model: id.clone(), near });
        }

        target.limits = model.limit;
        let set_limit = setup.config.and_then(|config| config.models.get(id)?.limit.as_ref());
        target.is_output_limit_set = set_limit.is_some_and(|limit| limit.output > Some(0));
        target.abilities = abilities(&model);
        add_described_quirks(&mut target, &model);
        target.apply_options(&model.options);
        target.apply_agent_options(options, setup.package(&model)?.takes_any_option());
        apply_variant(&mut target, &model, name.variant.as_deref())?;
        if model.reasoning.is_none() {
            target.abilities.reasoning = target.effort.is_some() || target.thinking_budget.is_some();
        }
        if target.protocol == Protocol::Ollama {
            ollama::settle(&mut target);
        }
        Ok(ResolvedModel {
            prices: Prices::of(model.cost.as_ref()),
            prefers_apply_patch: prefers_apply_patch(&target.api_id),
            near: near.map(|near| format!("{provider}/{near}")),
            shown: Box::new((show_model(&setup, id, &model), show_provider(&setup, &Models::new()))),
            target,
        })
    }

    /// A target with the model's address and credentials, but not yet its abilities or limits.
    pub(super) async fn connection(
        &self,
        setup: &ProviderSetup<'_>,
        model: &ModelSpec,
        id: &str,
        api_id: String,
    ) -> Result<Target, ResolveError> {
        let package = setup.package(model)?;
        let auth = self.authorizer(setup, model, package).await?;
        let url = self.base_url(setup, model, package).await?;
        let address = if url.query().is_some() { url.as_str() } else { url.as_str().trim_end_matches('/') };
        let name = Model { provider: setup.id.clone(), id: id.into(), variant: None };
        let protocol = route::protocol(setup, model, package, &api_id);
        let mut target = Target::new(name, api_id, protocol, address);
        target.quirks = Quirks::of(&[&setup.id, package.npm], address, &target.api_id);
        target.hosting = package.hosting;
        target.auth = auth;
        if setup.access.plan.is_some() {
            super::plan::adapt(&mut target);
        }

        if package.npm == known::CLOUDFLARE_GATEWAY {
            let gateway = setup.setting("gatewayId", &["CLOUDFLARE_GATEWAY_ID"]);
            target.headers.extend(gateway.map(|gateway| ("cf-aig-gateway-id".to_owned(), gateway)));
        }
        let of_provider = setup.config.iter().flat_map(|config| &config.options.headers);
        for (name, value) in of_provider.chain(&model.headers) {
            target.headers.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name));
            target.headers.push((name.clone(), value.clone()));
        }
        if let Some(options) = setup.config.map(|config| &config.options) {
            let usual = Timeouts::default();
            target.timeouts = Timeouts {
                header: Timeout::resolve(options.header_timeout, usual.header),
                idle: Timeout::resolve(options.chunk_timeout, usual.idle),
                total: Timeout::resolve(options.timeout, usual.total),
            };
            if let Some(wanted) = options.set_cache_key {
                let field = target.quirks.cache_key_field.unwrap_or("prompt_cache_key");
                target.quirks.cache_key_field = wanted.then_some(field);
            }
        }
        target.quirks.stream_options = setup.switch("includeUsage").unwrap_or(target.quirks.stream_options);
        Ok(target)
    }
}

/// Adds the quirks that the model's description shows and its id may not.
fn add_described_quirks(target: &mut Target, model: &ModelSpec) {
    let quirks = &mut target.quirks;
    if let Some(options) = &model.reasoning_options {
        quirks.effort_levels = options.iter().any(|option| matches!(option, ReasoningOption::Effort { .. }));
    }
    // A gateway that has its own field for reasoning translates it for the model.
    let is_translated = quirks.effort_field == EffortField::Nested;
    let needs_reasoning =
        matches!(&model.interleaved, Some(Interleaved::Field { field }) if field == "reasoning_content");
    if needs_reasoning && !is_translated && quirks.reasoning_replay == ReasoningReplay::AsReceived {
        quirks.reasoning_replay = ReasoningReplay::Always;
    }
    let is_claude = model.family.as_deref().is_some_and(|family| family.starts_with("claude"));
    quirks.cache_marks |= is_claude && target.protocol == Protocol::Chat;
}

fn apply_variant(target: &mut Target, model: &ModelSpec, variant: Option<&str>) -> Result<(), ResolveError> {
    let Some(variant) = variant.filter(|variant| !variant.is_empty()) else { return Ok(()) };
    let accepted = variants::accepted(model);
    let found = accepted.get_key_value(variant).or_else(|| accepted.get_key_value(&variant.to_lowercase()));
    match found.and_then(|(name, options)| Some((name, options.as_object()?))) {
        Some((name, options)) => {
            target.apply_options(options);
            target.model.variant = Some(name.clone());
            Ok(())
        }
        // opencode's clients send `default` to mean no variant.
        None if variant == "default" => Ok(()),
        None => Err(ResolveError::UnknownVariant {
            model: target.model.to_string(),
            variant: variant.into(),
            known: accepted.keys().cloned().collect(),
        }),
    }
}

/// OpenAI's models from GPT-5 on, except for the open ones.
fn prefers_apply_patch(api_id: &str) -> bool {
    let id = api_id.to_ascii_lowercase();
    id.split_once("gpt-").is_some_and(|(_, rest)| !["oss", "2", "3", "4"].iter().any(|older| rest.starts_with(older)))
}
