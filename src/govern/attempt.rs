//! One call to one provider, as results, records and the audit log all tell it.

use serde::Serialize;

use crate::chat::{Error, Money, StopReason, Usage};

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// From 1.
    pub number: u32,
    pub model: String,
    pub vendor: String,
    /// The provider's name for the model that was asked.
    pub api_name: String,
    /// The provider's name for the model that answered.
    pub reported_model: Option<String>,
    /// Milliseconds since the Unix epoch.
    pub started_at: u64,
    pub duration_ms: u64,
    /// For a stream, how long its first content took.
    pub first_content_ms: Option<u64>,
    pub stop_reason: Option<StopReason>,
    /// A refusal's category.
    pub category: Option<String>,
    /// Null when the provider did no work.
    pub usage: Option<Usage>,
    /// Null when the model has no price.
    pub cost_usd: Option<Money>,
    /// A refusal fallback made this call, ours or the provider's.
    pub is_fallback: bool,
    /// It was made alongside a call that had given no content by `hedgeAfterMs`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "declarations", ts(as = "Option<bool>", optional))]
    pub is_hedge: bool,
    pub credit_redeemed: Option<bool>,
    pub error: Option<Error>,
    /// Another attempt was due after this one failed.
    pub will_retry: bool,
}

impl Attempt {
    pub fn is_refusal(&self) -> bool {
        self.stop_reason == Some(StopReason::Refusal)
    }
}
