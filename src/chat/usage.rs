//! What a call consumed.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Money;

pub fn estimate_tokens(characters: usize) -> u64 {
    (characters as u64).div_ceil(4)
}

fn is_zero<T: Default + PartialEq>(count: &T) -> bool {
    *count == T::default()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// Input that was neither read from a cache nor written to one.
    pub input_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// The part of `cacheWriteTokens` that is kept an hour or longer.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub long_cache_write_tokens: u64,
    /// The part of `outputTokens` spent on reasoning, where the provider says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "declarations", ts(optional))]
    pub reasoning_tokens: Option<u64>,
    /// How many of the tokens above were audio.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub audio_tokens: MediumTokens,
    /// How many of the tokens above were images.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub image_tokens: MediumTokens,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub characters: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub images: u64,
    /// Web searches that the provider ran, or rerank queries.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub searches: u64,
    /// Some count was not reported, and was estimated from the text sent and seen.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub estimated: bool,
}

/// One medium's share of `inputTokens`, `cacheReadTokens` and `outputTokens`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct MediumTokens {
    pub input: u64,
    pub cache_read: u64,
    pub output: u64,
}

impl MediumTokens {
    /// From a provider's counts, where the prompt's includes what was cached.
    pub fn reported(prompt: u64, cache_read: u64, output: u64) -> Self {
        Self { input: prompt.saturating_sub(cache_read), cache_read, output }
    }
}

impl Usage {
    pub fn tokens(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// All input, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.cache_read_tokens).saturating_add(self.cache_write_tokens)
    }

    pub fn total_tokens(&self) -> u64 {
        self.prompt_tokens().saturating_add(self.output_tokens)
    }

    pub fn tokens_used(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        for (count, more) in [
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.cache_read_tokens, other.cache_read_tokens),
            (&mut self.cache_write_tokens, other.cache_write_tokens),
            (&mut self.long_cache_write_tokens, other.long_cache_write_tokens),
            (&mut self.audio_tokens.input, other.audio_tokens.input),
            (&mut self.audio_tokens.cache_read, other.audio_tokens.cache_read),
            (&mut self.audio_tokens.output, other.audio_tokens.output),
            (&mut self.image_tokens.input, other.image_tokens.input),
            (&mut self.image_tokens.cache_read, other.image_tokens.cache_read),
            (&mut self.image_tokens.output, other.image_tokens.output),
            (&mut self.characters, other.characters),
            (&mut self.images, other.images),
            (&mut self.searches, other.searches),
        ] {
            *count = count.saturating_add(more);
        }
        if let Some(more) = other.reasoning_tokens {
            self.reasoning_tokens = Some(self.reasoning_tokens.unwrap_or(0).saturating_add(more));
        }
        self.seconds += other.seconds;
        self.estimated |= other.estimated;
    }
}

/// What a call is served under, which can change its rates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// Anthropic's fast mode is the tier `fast`.
    pub service_tier: Option<String>,
    /// Where Anthropic runs the model.
    pub inference_geo: Option<String>,
}

/// Everything that a provider reported about a call's cost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metering {
    /// None when the provider sent no counts that we know. Never zeros in their place.
    pub usage: Option<Usage>,
    /// The output count is only that of a stream's opening event, or was left out.
    pub output_pending: bool,
    /// The provider's own figure, which beats the rate card.
    pub cost: Option<Money>,
    /// Steps of a server-side fallback or compaction. When present they are priced instead of `usage`.
    pub iterations: Vec<Iteration>,
    pub service_tier: Option<String>,
    pub inference_geo: Option<String>,
    /// The provider's verdict on a fallback credit token.
    pub credit_redeemed: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Iteration {
    /// The provider's name for the model; None for the one that was asked.
    pub model: Option<String>,
    pub usage: Usage,
    /// Set when this step declined; holds the category, if it gave one.
    pub refused: Option<Option<String>>,
    /// A fallback model served this step.
    pub is_fallback: bool,
}
