//! Prices, limits and capabilities that ship built in. Nothing is read until a model is asked about.
//!
//! Both tables have `[section]` lines, each followed by rows of tab-separated columns. The first column
//! holds every name that the row is for. `data/README.md` describes the rest.

use std::collections::HashSet;
use std::rc::Rc;

use serde::Serialize;

use super::{Capabilities, Price, Vendor, pattern, rules};
use crate::chat::ModelKind;
use crate::json::decode_str;

const PRICES: &str = include_str!("../../data/prices.tsv");
const CAPABILITIES: &str = include_str!("../../data/capabilities.tsv");
/// How a section names the vendors that have no preset, such as proxies.
const WITHOUT_PRESET: &str = "*";
/// The scripted vendor's rate card.
const FREE: &str = r#"{"input":0,"output":0,"characters":0,"minute":0,"image":0,"search":0}"#;

/// A model whose price is built in.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct BuiltInModel {
    /// The preset that serves it.
    pub vendor: &'static str,
    pub api_name: &'static str,
    /// Null for a model that serves several kinds.
    pub kind: Option<ModelKind>,
}

/// Every model of the price table, once for each vendor that serves it.
pub fn built_in_models() -> Vec<BuiltInModel> {
    let mut seen = HashSet::new();
    let mut models = Vec::new();
    for (presets, rows) in sections(PRICES) {
        for (names, columns) in rows.lines().filter_map(|row| row.split_once('\t')) {
            let kind = columns.split('\t').next().and_then(ModelKind::parse);
            for vendor in presets.split(' ') {
                let unseen = names.split(' ').filter(|name| seen.insert([vendor, name].join("/")));
                models.extend(unseen.map(|api_name| BuiltInModel { vendor, api_name, kind }));
            }
        }
    }
    models
}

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
        return Facts { price: decode_str(FREE).ok().map(Rc::new), ..Facts::default() };
    }
    let mut facts = price_row(vendor, api_name).and_then(read_row).unwrap_or_default();
    facts.capabilities.fill_from(&Capabilities::built_in(vendor, api_name));
    facts
}

impl Capabilities {
    /// The vendor's rules, then the model's own row, then its family's rules.
    pub fn built_in(vendor: &Vendor, api_name: &str) -> Self {
        let names = [api_name, makers_name(api_name)];
        let mut known = rules::capabilities(rules::VENDOR_RULES, vendor, &names);
        let preset = vendor.preset.as_deref().unwrap_or(WITHOUT_PRESET);
        let listed = names.into_iter().find_map(|name| row(CAPABILITIES, preset, name));
        if let Some(listed) = listed.and_then(|json| decode_str(json).ok()) {
            known.fill_from(&listed);
        }
        known.fill_from(&rules::capabilities(rules::FAMILIES, vendor, &names));
        known
    }
}

/// Whether this vendor is the model's first seller in the table, not one that resells it.
pub(super) fn lists(vendor: &Vendor, api_name: &str) -> bool {
    let mut own =
        sections(PRICES).filter(|(presets, _)| presets.split(' ').next() == vendor.preset.as_deref());
    own.any(|(_, rows)| find(rows, api_name).is_some())
}

/// Whether this vendor's table has the name or, for a pattern, any name that matches.
pub(super) fn sells(vendor: &Vendor, name: &str) -> bool {
    if !pattern::is_pattern(name) {
        return price_row(vendor, name).is_some();
    }
    let is_own = |model: &&BuiltInModel| Some(model.vendor) == vendor.preset.as_deref();
    built_in_models().iter().filter(is_own).any(|model| pattern::capture(name, model.api_name).is_some())
}

/// The model's rate card at this vendor, as the JSON that a catalog would hold.
#[cfg(feature = "tools")]
pub fn built_in_price(vendor: &Vendor, api_name: &str) -> Option<&'static str> {
    price_row(vendor, api_name)?.split('\t').nth(4)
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
    Some(Facts { kind, price: decode_str(columns.next()?).ok().map(Rc::new), capabilities })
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
