//! Usage to money, in integers.

use crate::catalog::Price;
use crate::chat::{Money, Usage};

/// Every count's denominator divides this: millions of tokens, quarters of a rate, 60,000 ms a minute.
const SCALE: u128 = 12_000_000;
const PER_MILLION: u128 = SCALE / 1_000_000;

/// None when something that was used has no rate: unknown is never zero.
pub fn cost_of(usage: &Usage, price: &Price, service_tier: Option<&str>) -> Option<Money> {
    let service = service_tier.and_then(|tier| price.service_tiers.as_ref()?.get(tier));
    let mut cards = Vec::with_capacity(4);
    for card in service.into_iter().chain([price]) {
        let threshold = |tier: &&Price| tier.above_input_tokens.unwrap_or(0);
        let tiers = card.tiers.iter().flatten().filter(|tier| usage.prompt_tokens() > threshold(tier));
        cards.extend(tiers.max_by_key(threshold).into_iter().chain([card]));
    }
    let rate = |field: fn(&Price) -> Option<Money>, scale: u128| {
        cards.iter().find_map(|card| field(card)).map(|rate| rate.0.saturating_mul(scale))
    };

    let input = |quarters: u128| rate(|card| card.input, PER_MILLION / 4 * quarters);
    let long_writes = usage.long_cache_write_tokens.min(usage.cache_write_tokens);
    let tokens = [
        (usage.input_tokens, input(4)),
        (usage.output_tokens, rate(|card| card.output, PER_MILLION)),
        (usage.cache_read_tokens, rate(|card| card.cache_read, PER_MILLION).or(input(4))),
        (usage.cache_write_tokens - long_writes, rate(|card| card.cache_write, PER_MILLION).or(input(5))),
        (long_writes, rate(|card| card.long_cache_write, PER_MILLION).or(input(8))),
    ];
    let units = [
        (usage.characters, rate(|card| card.characters, PER_MILLION)),
        ((usage.seconds * 1000.0).round() as u64, rate(|card| card.minute, SCALE / 60_000)),
        (usage.images, rate(|card| card.image, SCALE)),
        (usage.searches, rate(|card| card.search, SCALE)),
    ];

    // A model is priced by tokens or by units; a reply may count both.
    let is_priced = |(count, rate): &(u64, Option<u128>)| *count > 0 && rate.is_some();
    let is_covered = |(count, rate): &(u64, Option<u128>)| *count == 0 || rate.is_some();
    let by_tokens =
        tokens.iter().all(is_covered) && (tokens.iter().any(is_priced) || units.iter().all(is_covered));
    let by_units = units.iter().any(is_priced) && !tokens.iter().any(is_priced);
    let scaled =
        tokens.iter().chain(&units).map(|(count, rate)| rate.unwrap_or(0).saturating_mul((*count).into()));
    (by_tokens || by_units).then(|| Money(scaled.fold(0, u128::saturating_add).div_ceil(SCALE)))
}
