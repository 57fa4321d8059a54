//! The `cache` setting.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct CacheSettings {
    /// How long an answer is served again; 0 disables.
    pub ttl_seconds: u32,
}
