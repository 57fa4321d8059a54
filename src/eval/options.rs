//! The caller's settings for one evaluation.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::chat::Money;
use crate::host::Secret;

/// For one call of a suite's own program or of an `http` provider, unless the suite sets `timeoutMs`.
pub const DEFAULT_TIMEOUT_MS: u64 = 300_000;

/// What the caller says, which wins over the suite.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields, rename = "EvalSettings"))]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// The suite's file name, for messages.
    pub name: Option<String>,
    /// Files of cases, in place of the suite's.
    pub tests: Option<Vec<String>>,
    pub providers: Option<Vec<String>>,
    pub prompts: Option<Vec<String>>,
    /// The provider that grades, in place of `defaultTest`'s.
    pub grader: Option<String>,
    /// Cells at once. Default: 4.
    pub concurrency: Option<usize>,
    pub repeat: Option<usize>,
    /// Never exceeded: each call first reserves the most that it can cost.
    pub max_cost_usd: Option<Money>,
    /// Only cases whose description or variables contain this.
    pub filter: Option<String>,
    /// Only the first cases.
    pub limit: Option<usize>,
    /// Keys by vendor name.
    #[cfg_attr(feature = "declarations", ts(type = "Record<string, string>", optional))]
    pub api_keys: Option<IndexMap<String, Secret>>,
    /// The `host` of each approval that the user gave.
    pub approved_hosts: Option<Vec<String>>,
    /// Lets the host run the suite's own programs. Only the command line has such a host.
    pub allow_scripts: Option<bool>,
    /// Providers without a URL or key of their own are called through it.
    pub gateway: Option<Gateway>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "EvalGateway"))]
pub struct Gateway {
    pub url: String,
    pub key: Secret,
}
