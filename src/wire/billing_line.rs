//! Claude Code opens its system prompt with a line for Anthropic's billing. The line keeps changing, so at
//! any other vendor it would only defeat the prefix cache.

use super::Dropped;
use super::forward::{Edits, Item, edit_list};
use crate::catalog::{Vendor, host_of};
use crate::json::{Node, Text};

const OPENING: &str = "x-anthropic-billing-header:";
/// Its name in `dropped`.
pub const BILLING_LINE: &str = "billing line";

/// What follows the billing line, or None if the text does not open with one.
pub fn after_billing_line(text: &Text) -> Option<Text> {
    if !text.escaped().starts_with(OPENING) {
        return None;
    }
    Some(text.decode().split_once('\n').map_or("", |(_, rest)| rest.trim_start()).into())
}

/// Takes the line out of a request that is forwarded to any vendor but Anthropic.
pub fn edit_system(body: Node, vendor: &Vendor, edits: &mut Edits, dropped: &mut Dropped) {
    let system = body.get("system");
    let first = system.at(0);
    let Some(rest) = first.get("text").or(system).as_text().as_ref().and_then(after_billing_line) else {
        return;
    };
    if vendor.preset.as_deref() == Some("anthropic")
        || host_of(&vendor.base_url).as_deref() == Some("api.anthropic.com")
    {
        return;
    }
    dropped.add(BILLING_LINE);
    if rest.is_empty() && !system.at(1).exists() {
        edits.remove("system");
    } else if !first.exists() {
        edits.set("system", rest);
    } else {
        let mut shortened = Edits::default();
        shortened.set("text", &rest);
        let mut change = Some(if rest.is_empty() { Item::Remove } else { Item::edited(&shortened, first) });
        edits.put("system", edit_list(system, &mut |_| change.take().unwrap_or(Item::Keep)));
    }
}
