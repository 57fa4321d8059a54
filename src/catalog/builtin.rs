//! Prices, limits and capabilities that ship built in. Nothing is read until a model is asked about.
//!
//! Both tables have `[section]` lines, each followed by rows of tab-separated columns. The first column
//! holds every name that the row is for. `data/README.md` describes the rest.

use std::rc::Rc;

use super::{Capabilities, Price, Vendor};
use crate::chat::{ModelKind, Money};
use crate::json::decode_str;

const PRICES: &str = include_str!("../../data/prices.tsv");
const CAPABILITIES: &str = include_str!("../../data/capabilities.tsv");
/// How a section names the vendors that have no preset, such as proxies.
const WITHOUT_PRESET: &str = "*";

/// What is known of one model at one vendor.
#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    pub kind: Option<ModelKind>,
    pub price: Option<Rc<Price>>,
    pub capabilities: Capabilities,
}

impl Facts {
    /// A rate card is taken whole: one source's tiers say nothing about another's rates.
    pub fn fill_from(&mut self, lower: &Self) {
        self.kind = self.kind.or(lower.kind);
        self.price = self.price.take().or_else(|| lower.price.clone());
        self.capabilities.fill_from(&lower.capabilities);
    }
}

pub(super) fn facts(vendor: &Vendor, api_name: &str) -> Facts {
    if vendor.script.is_some() {
        return Facts { price: read_rates("i0 o0 c0 m0 p0 s0").map(Rc::new), ..Facts::default() };
    }
    let mut facts = price_row(vendor, api_name).and_then(read_row).unwrap_or_default();
    let preset = vendor.preset.as_deref().unwrap_or(WITHOUT_PRESET);
    let written =
        [api_name, makers_name(api_name)].into_iter().find_map(|name| row(CAPABILITIES, preset, name));
    if let Some(capabilities) = written.and_then(|json| decode_str(json).ok()) {
        facts.capabilities.fill_from(&capabilities);
    }
    facts
}

/// Whether this vendor is the model's first seller in the table, not one that resells it.
pub(super) fn lists(vendor: &Vendor, api_name: &str) -> bool {
    let mut own =
        sections(PRICES).filter(|(presets, _)| presets.split(' ').next() == vendor.preset.as_deref());
    own.any(|(_, rows)| find(rows, api_name).is_some())
}

fn price_row(vendor: &Vendor, api_name: &str) -> Option<&'static str> {
    let preset = vendor.preset.as_deref()?;
    row(PRICES, preset, api_name).or_else(|| row(PRICES, preset, undated(api_name)))
}

/// Each section's presets and its rows.
fn sections(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.split("\n[").skip(1).filter_map(|section| section.split_once("]\n"))
}

/// The columns after the first, of the first row that is for exactly this name.
fn row(table: &'static str, preset: &str, name: &str) -> Option<&'static str> {
    let mut own = sections(table).filter(|(presets, _)| presets.split(' ').any(|listed| listed == preset));
    own.find_map(|(_, rows)| find(rows, name))
}

fn find<'t>(rows: &'t str, name: &str) -> Option<&'t str> {
    let mut rows = rows.lines().filter_map(|row| row.split_once('\t'));
    rows.find(|(names, _)| names.split(' ').any(|listed| listed == name)).map(|(_, columns)| columns)
}

fn read_row(columns: &str) -> Option<Facts> {
    let mut columns = columns.split('\t');
    let kind = ModelKind::parse(columns.next()?);
    let capabilities = Capabilities {
        max_input_tokens: columns.next()?.parse().ok(),
        max_output_tokens: columns.next()?.parse().ok(),
        // Some vendors extract a PDF's text for such a model, so files are left to the protocol.
        mime_types: (columns.next()? == "text").then(|| vec!["text/*".into(), "application/*".into()]),
        ..Capabilities::default()
    };
    Some(Facts { kind, price: read_rates(columns.next()?).map(Rc::new), capabilities })
}

/// Reads `i2 o10 >200000 i4 o15 @flex i1 o5`.
fn read_rates(rates: &str) -> Option<Price> {
    let mut services = rates.split(" @");
    let mut price = read_tiers(services.next()?)?;
    for service in services {
        let (name, rates) = service.split_once(' ')?;
        price.service_tiers.get_or_insert_default().insert(name.into(), read_tiers(rates)?);
    }
    Some(price)
}

fn read_tiers(rates: &str) -> Option<Price> {
    let mut tiers = rates.split(" >");
    let mut price = read_card(tiers.next()?)?;
    for tier in tiers {
        let (above, rates) = tier.split_once(' ')?;
        let tier = Price { above_input_tokens: Some(above.parse().ok()?), ..read_card(rates)? };
        price.tiers.get_or_insert_default().push(tier);
    }
    Some(price)
}

fn read_card(rates: &str) -> Option<Price> {
    let mut card = Price::default();
    for word in rates.split(' ') {
        let (letters, dollars) =
            word.split_at_checked(word.find(|sign: char| !sign.is_ascii_alphabetic())?)?;
        let rate = match letters {
            "h" => {
                let (from, to) = dollars.split_once('-')?;
                card.peak_hours.get_or_insert_default().push([from.parse().ok()?, to.parse().ok()?]);
                continue;
            }
            "ai" => &mut card.audio_tokens.get_or_insert_default().input,
            "ar" => &mut card.audio_tokens.get_or_insert_default().cache_read,
            "ao" => &mut card.audio_tokens.get_or_insert_default().output,
            "pi" => &mut card.image_tokens.get_or_insert_default().input,
            "pr" => &mut card.image_tokens.get_or_insert_default().cache_read,
            "po" => &mut card.image_tokens.get_or_insert_default().output,
            "i" => &mut card.input,
            "o" => &mut card.output,
            "r" => &mut card.cache_read,
            "w" => &mut card.cache_write,
            "l" => &mut card.long_cache_write,
            "c" => &mut card.characters,
            "m" => &mut card.minute,
            "p" => &mut card.image,
            "s" => &mut card.search,
            _ => return None,
        };
        *rate = Some(Money::from_usd(dollars.parse().ok()?)?);
    }
    Some(card)
}

/// The maker's own name for a cloud's: `claude-opus-4-5` for `us.anthropic.claude-opus-4-5-20251101-v1:0`.
fn makers_name(api_name: &str) -> &str {
    let on_bedrock = ["anthropic.", "openai."].into_iter().find_map(|maker| api_name.split_once(maker));
    let Some((_, name)) = on_bedrock else { return undated(api_name) };
    undated(
        ["-v1:0", "-v2:0", "-v1"].into_iter().find_map(|version| name.strip_suffix(version)).unwrap_or(name),
    )
}

/// The name without a final `-2025-08-07`, `-20250807` or `@20250807`.
pub fn undated(name: &str) -> &str {
    let fits = |(byte, shape): (u8, u8)| match shape {
        b'#' => byte.is_ascii_digit(),
        _ => byte == shape,
    };
    let without = |shape: &str| {
        let (stem, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        date.bytes().zip(shape.bytes()).all(fits).then_some(stem)
    };
    ["-20##-##-##", "-20######", "@20######"].into_iter().find_map(without).unwrap_or(name)
}
