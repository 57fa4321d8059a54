//! The most that a call can cost, which is what a strict budget reserves. `docs/budgets.md` states the allowances.

use super::cost_under;
use crate::catalog::{Offering, Price};
use crate::chat::{CacheTtl, MediaKind, MediumTokens, Money, Protocol, Terms, Usage};
use crate::wire::Exposure;

/// What a provider's chat template adds to any request, and then to one with tools.
const FRAMING_TOKENS: u64 = 64;
const TOOL_TOKENS: u64 = 1000;
const IMAGE_TOKENS: u64 = 10_000;
const AUDIO_BYTES_PER_TOKEN: u64 = 16;
/// Speech is stored at no less than 6 kbit/s.
const FEWEST_AUDIO_BYTES_A_SECOND: u64 = 750;
const UNKNOWN_CONTEXT_TOKENS: u64 = 1_000_000;

pub fn most_audio_seconds(bytes: u64) -> u64 {
    bytes.div_ceil(FEWEST_AUDIO_BYTES_A_SECOND)
}

/// The most that a call can use.
#[derive(Clone, Debug, Default)]
pub struct WorstCase {
    /// All input is counted in `input_tokens`, however it turns out to be cached.
    pub usage: Usage,
    /// The part of the input that is sure to be text. Any other token may be of the dearest medium.
    pub text_tokens: u64,
    pub long_cache: bool,
    pub terms: Terms,
}

impl WorstCase {
    /// Fails with the reason when the cost has no bound.
    pub fn of_chat(exposure: Exposure, offering: &Offering, max_tokens: u64) -> Result<Self, String> {
        if let Some(reason) = exposure.unbounded {
            return Err(reason);
        }
        if let Some(tool) = exposure.provider_tools.first() {
            return Err(format!("`{}` runs at the provider", tool.name));
        }
        let protocol = offering.vendor.protocol;
        if max_tokens == 0 && protocol != Protocol::Anthropic {
            return Err("some providers read a token limit of 0 as no limit".into());
        }
        let context = offering.capabilities.max_input_tokens.unwrap_or(UNKNOWN_CONTEXT_TOKENS);
        let media = exposure.media.iter().map(|media| match media {
            // Gemini reads whatever a URL holds, such as a video.
            (_, None) if protocol == Protocol::Gemini => context,
            (MediaKind::Image, _) => match offering.capabilities.tokens_per_image {
                Some(usual) => usual.saturating_mul(2).max(IMAGE_TOKENS),
                None => IMAGE_TOKENS,
            },
            (MediaKind::Audio, Some(bytes)) => bytes.div_ceil(AUDIO_BYTES_PER_TOKEN),
            _ => context,
        });
        let unseen =
            if exposure.held_context { context } else { media.fold(0, u64::saturating_add).min(context) };
        let framing = FRAMING_TOKENS + if exposure.has_tools { TOOL_TOKENS } else { 0 };
        let text_tokens = exposure.text_bytes + framing;
        let audio = exposure.media.iter().filter(|(kind, _)| *kind == MediaKind::Audio);
        let seconds = audio.map(|(_, bytes)| bytes.map_or(context, most_audio_seconds));
        let output_tokens = max_tokens.saturating_mul(exposure.choices.max(1).into());
        Ok(Self {
            usage: Usage {
                seconds: seconds.fold(0, u64::saturating_add) as f64,
                ..Usage::tokens(text_tokens.saturating_add(unseen), output_tokens)
            },
            text_tokens,
            long_cache: exposure.writes_cache == Some(CacheTtl::OneHour),
            terms: exposure.terms,
        })
    }

    /// The dearest way in which the call could be billed: some providers write their cache unasked, any
    /// may serve a request at the standard tier, and a model that speaks or draws may do nothing else.
    pub fn cost(&self, price: &Price) -> Option<Money> {
        let media = if has_medium_rates(price) {
            &[Medium::Text, Medium::Audio, Medium::Image][..]
        } else {
            &[Medium::Text]
        };
        let at_standard_tier = Terms { service_tier: None, ..self.terms.clone() };
        let mut most = Money::ZERO;
        for (input, output) in
            media.iter().flat_map(|input| media.iter().map(move |output| (*input, *output)))
        {
            for usage in self.billed_as(input, output) {
                for terms in [&Terms::default(), &at_standard_tier, &self.terms] {
                    most = most.max(cost_under(&usage, price, terms)?);
                }
            }
        }
        Some(most)
    }

    /// The usage with all that might be of these media being so, and with its text unwritten and written.
    fn billed_as(&self, input: Medium, output: Medium) -> [Usage; 2] {
        let Usage { input_tokens, output_tokens, .. } = self.usage;
        let text = if input == Medium::Text { input_tokens } else { self.text_tokens.min(input_tokens) };
        let share = |medium| MediumTokens {
            input: if input == medium { input_tokens - text } else { 0 },
            cache_read: 0,
            output: if output == medium { output_tokens } else { 0 },
        };
        let plain =
            Usage { audio_tokens: share(Medium::Audio), image_tokens: share(Medium::Image), ..self.usage };
        let written = Usage {
            input_tokens: input_tokens - text,
            cache_write_tokens: text,
            long_cache_write_tokens: if self.long_cache { text } else { 0 },
            ..plain
        };
        [plain, written]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Medium {
    Text,
    Audio,
    Image,
}

fn has_medium_rates(price: &Price) -> bool {
    let services = price.service_tiers.iter().flat_map(|tiers| tiers.values());
    price.audio_tokens.or(price.image_tokens).is_some()
        || price.tiers.iter().flatten().chain(services).any(has_medium_rates)
}
