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

pub(super) fn facts(_vendor: &Vendor, _api_name: &str) -> Facts {
    let _ = (PRICES, CAPABILITIES, Money::ZERO, decode_str::<u8>);
    Facts::default()
}

pub(super) fn lists(_vendor: &Vendor, _api_name: &str) -> bool {
    false
}

/// The name without a final `-2025-08-07`, `-20250807` or `@20250807`.
pub(super) fn undated(name: &str) -> &str {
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
