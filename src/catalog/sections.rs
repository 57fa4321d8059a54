//! The catalog's smaller sections, as the engine and the gateway use them.

use indexmap::IndexMap;
use serde::Deserialize;

use super::Weight;
use crate::chat::Effort;
use crate::host::Secret;
use crate::json::Json;

/// A named variant of the catalog, such as `staging`, that bindings can belong to.
#[derive(Clone, Debug)]
pub struct Configuration {
    pub parent: Option<String>,
    /// Its own only; what it leaves out is its parent's.
    pub parameters: IndexMap<String, Json>,
}

/// With neither `env` nor `value`, the host's resolver is asked for the key.
#[derive(Clone, Debug)]
pub struct StoredCredential {
    pub credential_type: String,
    pub env: Option<String>,
    pub value: Option<Secret>,
    /// Lowest first.
    pub priority: i32,
    pub weight: Option<Weight>,
    pub active: bool,
    pub expires_at_ms: Option<u64>,
    /// Serves every vendor of its type without being attached.
    pub is_default: bool,
}

/// Who may call the gateway. A client's name is its agent id.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[cfg_attr(feature = "declarations", ts(rename = "ClientSpec"))]
#[serde(rename_all = "camelCase")]
pub struct Client {
    /// The variable that holds the client's key.
    pub key_env: String,
    pub budget: Option<String>,
    /// The only routes, prompts and models that it may name. Default: all.
    pub routes: Option<Vec<String>>,
    pub effort_ceiling: Option<Effort>,
    pub requests_per_minute: Option<u32>,
    /// Input and output, apart from input that is read from a provider's cache.
    pub tokens_per_minute: Option<u32>,
    /// The most requests that may be in flight at once.
    pub max_concurrent: Option<u32>,
}

pub const DEFAULT_RETENTION_DAYS: u32 = 30;

#[derive(Clone, Debug)]
pub struct Records {
    pub enabled: bool,
    /// Whether message text is stored. Unset, the library stores it and the gateway does not.
    pub content: Option<bool>,
    pub audit: bool,
    pub retention_days: u32,
    pub shards: u32,
}

#[derive(Clone, Debug)]
pub struct GatewaySettings {
    pub cors_origins: Vec<String>,
    pub max_request_bytes: usize,
    pub max_cache_bytes: u64,
    pub alert_webhook_env: Option<String>,
    pub otlp: Option<Otlp>,
}

#[derive(Clone, Debug)]
pub struct Otlp {
    /// As it was written, without a trailing slash.
    pub endpoint: String,
    /// The variable that holds the collector's headers, as `name=value,name=value`.
    pub headers_env: Option<String>,
    pub service_name: String,
}
