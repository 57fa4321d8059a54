//! Usage to money, in integers.

use crate::catalog::Price;
use crate::chat::{Money, Terms, Usage};

/// Every count's denominator divides this: millions of tokens, quarters of a rate, 60,000 ms a minute.
const SCALE: u128 = 12_000_000;
const PER_MILLION: u128 = SCALE / 1_000_000;

/// Where a card gives a rate, and what a count of it is multiplied by.
type Rate = (fn(&Price) -> Option<Money>, u128);
/// A count, and the rates that may price it: the first that a card has.
type Item = (u64, &'static [Rate]);

const INPUT: Rate = (|card| card.input, PER_MILLION);
const OUTPUT: Rate = (|card| card.output, PER_MILLION);
const CACHE_READ: Rate = (|card| card.cache_read, PER_MILLION);
const CACHE_WRITE: &[Rate] = &[(|card| card.cache_write, PER_MILLION), (INPUT.0, PER_MILLION * 5 / 4)];
const LONG_CACHE_WRITE: &[Rate] = &[(|card| card.long_cache_write, PER_MILLION), (INPUT.0, PER_MILLION * 2)];
const AUDIO_INPUT: Rate = (|card| card.audio_tokens?.input, PER_MILLION);
const AUDIO_READ: Rate = (|card| card.audio_tokens?.cache_read, PER_MILLION);
const AUDIO_OUTPUT: Rate = (|card| card.audio_tokens?.output, PER_MILLION);
const IMAGE_INPUT: Rate = (|card| card.image_tokens?.input, PER_MILLION);
const IMAGE_READ: Rate = (|card| card.image_tokens?.cache_read, PER_MILLION);
const IMAGE_OUTPUT: Rate = (|card| card.image_tokens?.output, PER_MILLION);
const CHARACTER: Rate = (|card| card.characters, PER_MILLION);
const MILLISECOND: Rate = (|card| card.minute, SCALE / 60_000);
const IMAGE: Rate = (|card| card.image, SCALE);
const SEARCH: Rate = (|card| card.search, SCALE);

/// The vendors' words for the tiers that cost no more than the base rates. Any other may cost more.
const ORDINARY_TIERS: &str = "auto default standard standard_only on_demand unspecified flex batch deferred offpeak off_peak scale reserved";
const ORDINARY_GEOS: &str = "global not_available";
/// Anthropic's, on every model that has the choice.
const US_ONLY_MULTIPLE: f64 = 1.1;

fn is_among(words: &str, word: &str) -> bool {
    word.is_empty() || words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Whether a call under these terms may cost more than at the base rates.
pub fn is_premium(terms: &Terms) -> bool {
    terms.service_tier.as_deref().is_some_and(|tier| !is_among(ORDINARY_TIERS, tier))
        || terms.inference_geo.as_deref().is_some_and(|geo| !is_among(ORDINARY_GEOS, geo))
}

/// As [`cost_of`], at the terms' tier and in their region.
pub fn cost_under(usage: &Usage, price: &Price, terms: &Terms) -> Option<Money> {
    let tier = terms.service_tier.as_deref();
    let cost = cost_of(usage, price, tier)?;
    let Some(geo) = terms.inference_geo.as_deref() else { return Some(cost) };
    let multiple = match price.inference_geos.as_ref().and_then(|geos| geos.get(geo)) {
        Some(multiple) => *multiple,
        None if is_among(ORDINARY_GEOS, geo) || cost == Money::ZERO => return Some(cost),
        None if geo.eq_ignore_ascii_case("us") => US_ONLY_MULTIPLE,
        None => return None,
    };
    // Fees for searches are the same everywhere.
    let tokens = cost_of(&Usage { searches: 0, ..*usage }, price, tier)?.0;
    let millionths = (multiple * 1e6).round() as u128;
    Some(Money(
        cost.0.saturating_sub(tokens).saturating_add(tokens.saturating_mul(millionths).div_ceil(1_000_000)),
    ))
}

/// None when something that was used has no rate, or the tier is a premium one without a card: unknown is
/// never zero, and never the base rate.
pub fn cost_of(usage: &Usage, price: &Price, service_tier: Option<&str>) -> Option<Money> {
    let service = service_tier.and_then(|tier| price.service_tiers.as_ref()?.get(tier));
    if service.is_none() && service_tier.is_some_and(|tier| !is_among(ORDINARY_TIERS, tier)) {
        // What is free has no premium.
        return cost_of(usage, price, None).filter(|base| *base == Money::ZERO);
    }
    let mut cards = Vec::with_capacity(4);
    for card in service.into_iter().chain([price]) {
        let threshold = |tier: &&Price| tier.above_input_tokens.unwrap_or(0);
        let tiers = card.tiers.iter().flatten().filter(|tier| usage.prompt_tokens() > threshold(tier));
        cards.extend(tiers.max_by_key(threshold));
        cards.push(card);
    }
    let searches: Item = (usage.searches, &[SEARCH]);
    let units: [Item; 4] = [
        (usage.characters, &[CHARACTER]),
        ((usage.seconds * 1000.0).round() as u64, &[MILLISECOND]),
        (usage.images, &[IMAGE]),
        searches,
    ];
    let (tokens, units) = (Subtotal::of(&token_items(usage), &cards), Subtotal::of(&units, &cards));

    // A model is priced by tokens or by units; a reply may count both.
    let by_tokens = !tokens.any_unpriced && (tokens.any_priced || !units.any_unpriced);
    let by_units = units.any_priced && !tokens.any_priced;
    // A reranker, which writes nothing, may be priced either way. Web searches come on top of an answer.
    let covers_searches = usage.output_tokens == 0 || !Subtotal::of(&[searches], &cards).any_unpriced;
    ((by_tokens || by_units) && covers_searches)
        .then(|| Money(tokens.scaled.saturating_add(units.scaled).div_ceil(SCALE)))
}

/// What no medium claims is text.
fn token_items(usage: &Usage) -> [Item; 11] {
    let Usage { audio_tokens: audio, image_tokens: image, .. } = *usage;
    let mut text = *usage;
    [
        (take(&mut text.input_tokens, audio.input), &[AUDIO_INPUT, INPUT]),
        (take(&mut text.cache_read_tokens, audio.cache_read), &[AUDIO_READ, AUDIO_INPUT, CACHE_READ, INPUT]),
        (take(&mut text.output_tokens, audio.output), &[AUDIO_OUTPUT, OUTPUT]),
        (take(&mut text.input_tokens, image.input), &[IMAGE_INPUT, INPUT]),
        (take(&mut text.cache_read_tokens, image.cache_read), &[IMAGE_READ, IMAGE_INPUT, CACHE_READ, INPUT]),
        (take(&mut text.output_tokens, image.output), &[IMAGE_OUTPUT, OUTPUT]),
        (take(&mut text.cache_write_tokens, usage.long_cache_write_tokens), LONG_CACHE_WRITE),
        (text.input_tokens, &[INPUT]),
        (text.cache_read_tokens, &[CACHE_READ, INPUT]),
        (text.cache_write_tokens, CACHE_WRITE),
        (text.output_tokens, &[OUTPUT]),
    ]
}

#[derive(Default)]
struct Subtotal {
    /// Pico-dollars, times [`SCALE`].
    scaled: u128,
    any_priced: bool,
    any_unpriced: bool,
}

impl Subtotal {
    /// Not inlined, or its wide multiplications would be copied for every item.
    #[inline(never)]
    fn of(items: &[Item], cards: &[&Price]) -> Self {
        let mut total = Self::default();
        for (count, rates) in items.iter().filter(|(count, _)| *count > 0) {
            let on_a_card =
                |(field, scale): &Rate| Some((cards.iter().find_map(|card| field(card))?, *scale));
            let Some((rate, scale)) = rates.iter().find_map(on_a_card) else {
                total.any_unpriced = true;
                continue;
            };
            total.any_priced = true;
            total.scaled = total.scaled.saturating_add(rate.0.saturating_mul(scale * u128::from(*count)));
        }
        total
    }
}

/// Moves up to `share` out of `total`.
fn take(total: &mut u64, share: u64) -> u64 {
    let taken = share.min(*total);
    *total -= taken;
    taken
}
