//! Rate cards.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::calendar::{DAY_MS, HOUR_MS};
use crate::chat::Money;

/// US dollars per million tokens, unless a field says otherwise.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Price {
    pub input: Option<Money>,
    pub output: Option<Money>,
    /// Default: the input rate.
    pub cache_read: Option<Money>,
    /// Default: 1.25 times the input rate.
    pub cache_write: Option<Money>,
    /// For entries kept an hour or longer. Default: twice the input rate.
    pub long_cache_write: Option<Money>,
    /// Default: the rates above.
    pub audio_tokens: Option<MediumRates>,
    /// Default: the rates above.
    pub image_tokens: Option<MediumRates>,
    /// Per million characters.
    pub characters: Option<Money>,
    /// Per minute of audio.
    pub minute: Option<Money>,
    /// Per image.
    pub image: Option<Money>,
    /// Per web search or rerank query.
    pub search: Option<Money>,
    /// Only in `tiers`: the tier applies to the whole call once its input exceeds this many tokens.
    pub above_input_tokens: Option<u64>,
    /// Long-context rates. What a tier leaves out comes from the base card.
    pub tiers: Option<Vec<Price>>,
    /// Rates by the `service_tier` that the provider reports. Anthropic's fast mode is `fast`.
    pub service_tiers: Option<IndexMap<String, Price>>,
    /// What a call's token rates are multiplied by, for each `inference_geo`. Default: 1.1 for `us`.
    pub inference_geos: Option<IndexMap<String, f64>>,
    /// Spans of the UTC day, such as `[6, 10.5]`. Outside them the service tier `off_peak` applies.
    pub peak_hours: Option<Vec<[f64; 2]>>,
}

/// US dollars per million tokens of one medium.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct MediumRates {
    pub input: Option<Money>,
    /// Default: this medium's input rate.
    pub cache_read: Option<Money>,
    pub output: Option<Money>,
}

impl Price {
    pub const OFF_PEAK: &str = "off_peak";

    /// The service tier that the time of day selects, if any.
    pub fn tier_at(&self, now_ms: u64) -> Option<&'static str> {
        let hour = (now_ms % DAY_MS) as f64 / HOUR_MS as f64;
        let is_peak = self.peak_hours.as_ref()?.iter().any(|[from, to]| (*from..*to).contains(&hour));
        (!is_peak).then_some(Self::OFF_PEAK)
    }
}
