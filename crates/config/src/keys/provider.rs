//! Config keys for providers and their models.

use std::time::Duration;

use cairn_protocol::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Map;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderConfig {
    pub name: Option<String>,
    pub id: Option<String>,
    /// The AI SDK package whose wire protocol the provider speaks.
    pub npm: Option<String>,
    /// The base address, unless `options.baseURL` gives one.
    pub api: Option<String>,
    /// Variables that may hold the key.
    pub env: Option<Vec<String>>,
    /// When given, only these models are offered.
    pub whitelist: Option<Vec<String>>,
    pub blacklist: Vec<String>,
    pub options: ProviderOptions,
    pub models: Map<ModelConfig>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderOptions {
    pub api_key: Option<String>,
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    pub enterprise_url: Option<String>,
    pub set_cache_key: Option<bool>,
    /// For the whole request.
    pub timeout: Option<Timeout>,
    /// Until the response starts.
    pub header_timeout: Option<Timeout>,
    /// Between two chunks.
    pub chunk_timeout: Option<Timeout>,
    pub headers: Map<String>,
    /// Keys particular to the provider, such as `region`.
    #[serde(flatten)]
    pub extra: Object,
}
debug_only!(ProviderOptions: timeout, header_timeout, chunk_timeout, headers);

/// Milliseconds, or `false` for no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected milliseconds or false")]
pub enum Timeout {
    Millis(u64),
    Flag(bool),
}

impl Timeout {
    /// The limit that a setting gives: `default` when it is left out, and none when it is `false`.
    pub fn resolve(setting: Option<Self>, default: Option<Duration>) -> Option<Duration> {
        match setting {
            Some(Self::Millis(millis)) => Some(Duration::from_millis(millis)),
            Some(Self::Flag(false)) => None,
            Some(Self::Flag(true)) | None => default,
        }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelConfig {
    /// The id sent to the provider, when it differs from the entry's name.
    pub id: Option<String>,
    pub name: Option<String>,
    pub family: Option<String>,
    pub release_date: Option<String>,
    pub attachment: Option<bool>,
    pub reasoning: Option<bool>,
    pub reasoning_options: Option<Vec<ReasoningOption>>,
    pub temperature: Option<bool>,
    pub tool_call: Option<bool>,
    pub interleaved: Option<Interleaved>,
    pub experimental: Option<bool>,
    pub status: Option<ModelStatus>,
    pub cost: Option<CostConfig>,
    pub limit: Option<LimitConfig>,
    pub modalities: Option<ModalitiesConfig>,
    pub provider: Option<ModelProviderConfig>,
    pub options: Object,
    pub headers: Map<String>,
    pub variants: Map<VariantConfig>,
}
debug_only!(ModelConfig: id, name, cost, limit, headers, variants);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ReasoningOption {
    Effort { values: Vec<String> },
    Toggle,
    BudgetTokens { min: Option<f64>, max: Option<f64> },
}

/// Whether reasoning is sent back between tool calls, and in which field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false, a field's name or an object with `field`")]
pub enum Interleaved {
    Flag(bool),
    Name(String),
    Field { field: String },
}

impl Interleaved {
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Flag(_) => None,
            Self::Name(field) | Self::Field { field } => Some(field),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ModelStatus {
    Alpha,
    Beta,
    Deprecated,
    Active,
}

/// Dollars per million tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostConfig {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub context_over_200k: Option<Box<CostConfig>>,
}

/// Tokens. A limit that is 0 or left out is taken from the catalogue or the server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitConfig {
    pub context: Option<u64>,
    pub output: Option<u64>,
    pub input: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModalitiesConfig {
    pub input: Option<Vec<Modality>>,
    pub output: Option<Vec<Modality>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Modality {
    Text,
    Audio,
    Image,
    Video,
    Pdf,
}

/// Another protocol or address for one model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelProviderConfig {
    pub npm: Option<String>,
    pub api: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VariantConfig {
    pub disabled: Option<bool>,
    #[serde(flatten)]
    pub options: Object,
}
debug_only!(VariantConfig: disabled);
