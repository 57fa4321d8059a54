//! Usage to money, in integers.

use crate::catalog::{MediumRates, Price};
use crate::chat::{MediumTokens, Money, Usage};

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
    let rate = |field: &dyn Fn(&Price) -> Option<Money>, scale: u128| {
        cards.iter().find_map(|card| field(card)).map(|rate| rate.0.saturating_mul(scale))
    };
    let per_token = |field: &dyn Fn(&Price) -> Option<Money>| rate(field, PER_MILLION);

    let input = |quarters: u128| rate(&|card| card.input, PER_MILLION / 4 * quarters);
    let (read, output) = (per_token(&|card| card.cache_read).or(input(4)), per_token(&|card| card.output));
    // What no medium claims is text.
    let mut text = *usage;
    let mut medium = |counts: MediumTokens, rates: fn(&Price) -> Option<MediumRates>| {
        let own_input = per_token(&|card| rates(card)?.input);
        let own_read = per_token(&|card| rates(card)?.cache_read).or(own_input);
        [
            (take(&mut text.input_tokens, counts.input), own_input.or(input(4))),
            (take(&mut text.cache_read_tokens, counts.cache_read), own_read.or(read)),
            (take(&mut text.output_tokens, counts.output), per_token(&|card| rates(card)?.output).or(output)),
        ]
    };
    let audio = medium(usage.audio_tokens, |card| card.audio_tokens);
    let images = medium(usage.image_tokens, |card| card.image_tokens);
    let long_writes = take(&mut text.cache_write_tokens, usage.long_cache_write_tokens);
    let text = [
        (text.input_tokens, input(4)),
        (text.output_tokens, output),
        (text.cache_read_tokens, read),
        (text.cache_write_tokens, per_token(&|card| card.cache_write).or(input(5))),
        (long_writes, per_token(&|card| card.long_cache_write).or(input(8))),
    ];
    let tokens = || text.iter().chain(&audio).chain(&images);
    let searches = (usage.searches, rate(&|card| card.search, SCALE));
    let units = [
        (usage.characters, per_token(&|card| card.characters)),
        ((usage.seconds * 1000.0).round() as u64, rate(&|card| card.minute, SCALE / 60_000)),
        (usage.images, rate(&|card| card.image, SCALE)),
        searches,
    ];

    // A model is priced by tokens or by units; a reply may count both.
    let is_priced = |(count, rate): &(u64, Option<u128>)| *count > 0 && rate.is_some();
    let is_covered = |(count, rate): &(u64, Option<u128>)| *count == 0 || rate.is_some();
    let by_tokens = tokens().all(is_covered) && (tokens().any(is_priced) || units.iter().all(is_covered));
    let by_units = units.iter().any(is_priced) && !tokens().any(is_priced);
    // A reranker, which writes nothing, may be priced either way. Web searches come on top of an answer.
    let covers_searches = usage.output_tokens == 0 || is_covered(&searches);
    let scaled =
        tokens().chain(&units).map(|(count, rate)| rate.unwrap_or(0).saturating_mul((*count).into()));
    ((by_tokens || by_units) && covers_searches)
        .then(|| Money(scaled.fold(0, u128::saturating_add).div_ceil(SCALE)))
}

/// Moves up to `share` out of `total`.
fn take(total: &mut u64, share: u64) -> u64 {
    let taken = share.min(*total);
    *total -= taken;
    taken
}
