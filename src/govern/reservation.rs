//! The most that a call can cost. `docs/budgets.md` states the allowances.

use super::cost_of;
use crate::catalog::{Offering, Price};
use crate::chat::{CacheTtl, MediaKind, Money, Usage};
use crate::wire::Exposure;

/// The token limit of a model whose own is unknown.
pub const DEFAULT_MAX_TOKENS: u64 = 8192;

/// What a provider's chat template adds to any request, and then to one with tools.
const FRAMING_TOKENS: u64 = 64;
const TOOL_TOKENS: u64 = 1000;
const IMAGE_TOKENS: u64 = 10_000;
/// `gpt-4o-mini` counts an image at 33 times the tokens, so that it costs what it does on `gpt-4o`.
const GPT_4O_MINI_IMAGE_TOKENS: u64 = 50_000;
const AUDIO_BYTES_PER_TOKEN: u64 = 16;
const UNKNOWN_CONTEXT_TOKENS: u64 = 1_000_000;

/// The most that a call can use.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// All input is counted in `input_tokens`, however it turns out to be cached.
    pub usage: Usage,
    pub long_cache: bool,
    pub service_tier: Option<String>,
}

impl Demand {
    /// Fails with the reason when the cost has no bound.
    pub fn of_chat(exposure: Exposure, offering: &Offering, max_tokens: u64) -> Result<Self, String> {
        if let Some(reason) = exposure.unbounded {
            return Err(reason);
        }
        let context = offering.capabilities.max_input_tokens.unwrap_or(UNKNOWN_CONTEXT_TOKENS);
        let media = exposure.media.iter().map(|media| match media {
            (MediaKind::Image, _) if offering.api_name.contains("gpt-4o-mini") => GPT_4O_MINI_IMAGE_TOKENS,
            (MediaKind::Image, _) => IMAGE_TOKENS,
            (MediaKind::Audio, Some(bytes)) => bytes.div_ceil(AUDIO_BYTES_PER_TOKEN),
            _ => context,
        });
        let unseen =
            if exposure.held_context { context } else { media.fold(0, u64::saturating_add).min(context) };
        let framing = FRAMING_TOKENS + if exposure.has_tools { TOOL_TOKENS } else { 0 };
        Ok(Self {
            usage: Usage::tokens(
                (exposure.text_bytes + framing).saturating_add(unseen),
                max_tokens.saturating_mul(exposure.choices.max(1).into()),
            ),
            long_cache: exposure.writes_cache == Some(CacheTtl::OneHour),
            service_tier: exposure.service_tier,
        })
    }

    /// The dearest way in which the input could be billed: some providers write their cache unasked, and
    /// any may serve a request at the standard tier.
    pub fn ceiling(&self, price: &Price) -> Option<Money> {
        let written = Usage {
            input_tokens: 0,
            cache_write_tokens: self.usage.input_tokens,
            long_cache_write_tokens: if self.long_cache { self.usage.input_tokens } else { 0 },
            ..self.usage
        };
        let tier = self.service_tier.as_deref();
        let ways = [(&self.usage, None), (&self.usage, tier), (&written, None), (&written, tier)];
        ways.into_iter()
            .try_fold(Money::ZERO, |most, (usage, tier)| Some(most.max(cost_of(usage, price, tier)?)))
    }
}
