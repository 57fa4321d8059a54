//! Capabilities that follow from a pattern in a model's name. `data/README.md` describes the tables.
//!
//! The generated table lists exact names, so these rules are all that is known of a fine-tune, an ARN or a
//! model that is newer than it. No codec looks at a name itself.

use super::{Capabilities, Vendor, host_of};
use crate::json::decode_str;

/// What a vendor takes of a model. It outranks the generated table.
pub const VENDOR_RULES: &str = include_str!("../../data/vendor-rules.tsv");
/// What a model's family implies. The generated table outranks it.
pub const FAMILIES: &str = include_str!("../../data/families.tsv");

/// What `table` says of the model that goes by `names`. Where rows disagree, the first wins.
pub fn capabilities(table: &str, vendor: &Vendor, names: &[&str]) -> Capabilities {
    let mut known = Capabilities::default();
    let mut section_applies = false;
    for line in table.lines() {
        if let Some(selectors) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section_applies = selectors.split(' ').any(|selector| selects(selector, vendor));
        } else if section_applies
            && let Some((patterns, json)) = line.split_once('\t')
            && patterns.split(' ').any(|pattern| names.iter().any(|name| matches(pattern, name)))
            && let Ok(row) = decode_str(json)
        {
            known.fill_from(&row);
        }
    }
    known
}

fn selects(selector: &str, vendor: &Vendor) -> bool {
    match selector.split_once(':') {
        Some(("protocol", protocol)) => vendor.protocol.as_str() == protocol,
        Some(("host", domain)) => host_of(&vendor.base_url).is_some_and(|host| {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }),
        _ => selector == "any" || vendor.preset.as_deref() == Some(selector),
    }
}

/// `*` stands for any text, and `{5.6..}` or `{1..2}` for a version in that range.
fn matches(pattern: &str, name: &str) -> bool {
    let (literal, pattern) = pattern.split_at(pattern.find(['*', '{']).unwrap_or(pattern.len()));
    let Some(name) = name.strip_prefix(literal) else { return false };
    if let Some(pattern) = pattern.strip_prefix('*') {
        // A wildcard never ends inside a version, where `claude-*-{4..}` would take the 5 of `3-5` for one.
        let stops_at_version = pattern.starts_with("-{");
        let end = name.find(|sign: char| stops_at_version && sign.is_ascii_digit()).unwrap_or(name.len());
        return (0..=end).filter_map(|at| name.get(at..)).any(|rest| matches(pattern, rest));
    }
    match pattern.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        Some((range, pattern)) => {
            Version::read(name).is_some_and(|(version, rest)| version.is_in(range) && matches(pattern, rest))
        }
        None => name.is_empty(),
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Version {
    major: u32,
    minor: u32,
}

impl Version {
    /// Reads the `5`, `5.10` or `4-6` that starts `text`. Longer numbers are dates, not versions.
    fn read(text: &str) -> Option<(Self, &str)> {
        let (major, rest) = short_number(text)?;
        let (minor, rest) = rest.strip_prefix(['.', '-']).and_then(short_number).unwrap_or((0, rest));
        Some((Self { major, minor }, rest))
    }

    /// The range starts at a version, and ends with the last one of a major version.
    fn is_in(self, range: &str) -> bool {
        let Some((least, last_major)) = range.split_once("..") else { return false };
        Self::read(least).is_some_and(|(least, _)| least <= self)
            && last_major.parse().ok().is_none_or(|last: u32| self.major <= last)
    }
}

fn short_number(text: &str) -> Option<(u32, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (number, rest) = text.split_at_checked(digits).filter(|_| digits <= 2)?;
    Some((number.parse().ok()?, rest))
}
