//! Converts a model's config to the catalogue's types.

use cairn_config::{self as config, CostConfig, Modality, ModelConfig, ModelProviderConfig, ProviderConfig};
use cairn_protocol::{Interleaved, ModelStatus};
use serde_json::Value;

use crate::Limits;
use crate::catalog::{CostSpec, Endpoint, ModalitySpec, ModelSpec, Rates, ReasoningOption};

/// The address in the provider's config. An empty one, as `{env:UNSET}` gives, is returned too, since the user did not
/// mean to fall back to the provider's public address.
pub(super) fn address(config: &ProviderConfig) -> Option<&str> {
    let endpoint = config.options.extra.get("endpoint").and_then(Value::as_str);
    endpoint.or(config.options.base_url.as_deref()).or(config.api.as_deref())
}

pub(super) fn model(config: &ModelConfig) -> ModelSpec {
    let known = |count: u64| (count > 0).then_some(count);
    let endpoint = |own: &ModelProviderConfig| Endpoint { npm: own.npm.clone(), api: own.api.clone(), shape: None };
    let variants = config.variants.iter().map(|(name, variant)| {
        let mut options = variant.options.clone();
        options.extend(variant.disabled.map(|disabled| ("disabled".to_owned(), disabled.into())));
        (name.clone(), Value::Object(options))
    });
    ModelSpec {
        id: config.id.clone(),
        name: config.name.clone(),
        family: config.family.clone(),
        release_date: config.release_date.clone(),
        status: config.status.map(status),
        attachment: config.attachment,
        reasoning: config.reasoning,
        reasoning_options: config.reasoning_options.as_ref().map(|all| all.iter().map(reasoning_option).collect()),
        temperature: config.temperature,
        tool_call: config.tool_call,
        interleaved: config.interleaved.as_ref().map(|interleaved| match interleaved.field() {
            Some(field) => Interleaved::Field { field: field.into() },
            None => Interleaved::Flag(*interleaved == config::Interleaved::Flag(true)),
        }),
        modalities: (config.modalities.as_ref())
            .map(|kinds| ModalitySpec { input: modalities(&kinds.input), output: modalities(&kinds.output) }),
        cost: config.cost.as_ref().map(|cost| CostSpec {
            base: rates(cost),
            tiers: Vec::new(),
            context_over_200k: cost.context_over_200k.as_deref().map(rates),
        }),
        limit: config.limit.as_ref().map_or_else(Limits::default, |limit| Limits {
            context: limit.context.and_then(known),
            input: limit.input.and_then(known),
            output: limit.output.and_then(known),
        }),
        provider: config.provider.as_ref().map(endpoint),
        options: config.options.clone(),
        headers: config.headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect(),
        variants: variants.collect(),
    }
}

fn rates(cost: &CostConfig) -> Rates {
    let CostConfig { input, output, cache_read, cache_write, .. } = *cost;
    Rates { input, output, reasoning: None, cache_read, cache_write }
}

fn status(status: config::ModelStatus) -> ModelStatus {
    match status {
        config::ModelStatus::Alpha => ModelStatus::Alpha,
        config::ModelStatus::Beta => ModelStatus::Beta,
        config::ModelStatus::Deprecated => ModelStatus::Deprecated,
        config::ModelStatus::Active => ModelStatus::Active,
    }
}

fn reasoning_option(option: &config::ReasoningOption) -> ReasoningOption {
    match option {
        config::ReasoningOption::Effort { values } => {
            ReasoningOption::Effort { values: values.iter().cloned().map(Some).collect() }
        }
        config::ReasoningOption::BudgetTokens { max, .. } => ReasoningOption::BudgetTokens { max: *max },
        config::ReasoningOption::Toggle => ReasoningOption::Other,
    }
}

fn modalities(kinds: &Option<Vec<Modality>>) -> Vec<String> {
    kinds.iter().flatten().map(Modality::to_string).collect()
}
