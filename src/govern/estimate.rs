//! What a call is likely to cost. `docs/budgets.md` states the figures.

use super::cost_under;
use crate::catalog::{Offering, Price};
use crate::chat::{CacheTtl, MediaKind, Money, Protocol, Terms, Usage, estimate_tokens};
use crate::wire::{Exposure, ProviderToolKind};

/// What a provider's chat template adds to any request, and then to one with tools.
const FRAMING_TOKENS: u64 = 16;
const TOOL_TOKENS: u64 = 400;
const IMAGE_TOKENS: u64 = 1600;
/// Audio is taken to be stored at 128 kbit/s.
pub const USUAL_AUDIO_BYTES_A_SECOND: u64 = 16_000;
pub const AUDIO_TOKENS_A_SECOND: u64 = 32;
/// A page of a PDF is about 2,000 tokens, and with its fonts and pictures about 80 KB.
const FILE_BYTES_PER_TOKEN: u64 = 40;
const LEAST_FILE_TOKENS: u64 = 2000;
const MOST_FILE_TOKENS: u64 = 100_000;
/// For input that cannot be seen: a file by URL or id, stored context, or what a provider's tool finds.
const UNSEEN_TOKENS: u64 = 10_000;
/// $10 a thousand, as Anthropic and OpenAI charge, for a rate card that names no fee.
const USUAL_SEARCH_FEE: Money = Money(10_000_000_000);

#[derive(Clone, Debug, Default)]
pub struct Estimate {
    /// All but the output that is reserved as it is written.
    pub usage: Usage,
    /// The most of that output for each choice. None when the provider sets no limit that is known.
    pub output_limit: Option<u64>,
    pub choices: u64,
    pub terms: Terms,
}

impl Estimate {
    /// For a call whose size is known before it is made, such as an embedding.
    pub fn fixed(usage: Usage) -> Self {
        Self { usage, output_limit: Some(0), choices: 1, terms: Terms::default() }
    }

    /// `max_tokens` is the limit that is sent, if any.
    pub fn of_chat(exposure: &Exposure, offering: &Offering, max_tokens: Option<u64>) -> Self {
        let mut usage = Usage::default();
        let mut input = estimate_tokens(exposure.text_bytes as usize) + FRAMING_TOKENS;
        if exposure.has_tools {
            input += TOOL_TOKENS;
        }
        if exposure.held_context {
            input += UNSEEN_TOKENS;
        }
        if !exposure.provider_tools.is_empty() {
            input += UNSEEN_TOKENS;
        }
        if exposure.provider_tools.iter().any(|tool| tool.kind == ProviderToolKind::WebSearch) {
            usage.searches = 1;
        }
        match exposure.writes_cache {
            None => usage.input_tokens = input,
            Some(ttl) => {
                usage.cache_write_tokens = input;
                usage.long_cache_write_tokens = if ttl == CacheTtl::OneHour { input } else { 0 };
            }
        }
        usage += media_usage(exposure, offering);

        // Some providers read a limit of 0 as none.
        let sent = max_tokens.filter(|limit| *limit > 0 || offering.vendor.protocol == Protocol::Anthropic);
        let output_limit = match exposure.unbounded {
            Some(_) => None,
            None => sent.or(offering.capabilities.max_output_tokens),
        };
        let choices = exposure.choices.max(1).into();
        Self { usage, output_limit, choices, terms: exposure.terms.clone() }
    }

    /// The usage once each choice has `output` tokens.
    pub fn with_output(&self, output: u64) -> Usage {
        let output_tokens = output.saturating_mul(self.choices).saturating_add(self.usage.output_tokens);
        Usage { output_tokens, ..self.usage }
    }

    /// The cost once each choice has `output` tokens. Any provider may serve a call at its standard tier.
    pub fn cost(&self, price: &Price, output: u64) -> Option<Money> {
        let usage = self.with_output(output);
        let requested = likely_cost(&usage, price, &self.terms)?;
        Some(requested.max(likely_cost(&usage, price, &Terms::default())?))
    }
}

/// As [`cost_under`], with the usual fee for web searches where the card has none.
pub fn likely_cost(usage: &Usage, price: &Price, terms: &Terms) -> Option<Money> {
    cost_under(usage, price, terms).or_else(|| {
        let without_searches = Usage { searches: 0, ..*usage };
        let fees = Money(USUAL_SEARCH_FEE.0 * u128::from(usage.searches));
        Some(cost_under(&without_searches, price, terms)? + fees)
    })
}

/// What a request's images, audio and files are likely to add to its input.
pub fn media_usage(exposure: &Exposure, offering: &Offering) -> Usage {
    let mut usage = Usage::default();
    for media in &exposure.media {
        usage.input_tokens += match *media {
            (MediaKind::Image, _) => offering.capabilities.tokens_per_image.unwrap_or(IMAGE_TOKENS),
            (MediaKind::Audio, Some(bytes)) => {
                let seconds = bytes.div_ceil(USUAL_AUDIO_BYTES_A_SECOND);
                usage.seconds += seconds as f64;
                usage.audio_tokens.input += seconds * AUDIO_TOKENS_A_SECOND;
                seconds * AUDIO_TOKENS_A_SECOND
            }
            (_, Some(bytes)) => (bytes / FILE_BYTES_PER_TOKEN).clamp(LEAST_FILE_TOKENS, MOST_FILE_TOKENS),
            (_, None) => UNSEEN_TOKENS,
        };
    }
    usage
}
