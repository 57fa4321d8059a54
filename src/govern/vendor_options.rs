//! What `vendorOptions` add to the most that a call can cost.

use crate::chat::CacheTtl;
use crate::json::{Json, Kind, Node};
use crate::wire::Exposure;

/// Fields that run tools or other models at the provider, replace the input, lift the output limit or
/// change the rates. Like all names here, they are in lower case and without underscores.
const UNBOUNDED: &str = "tools mcpservers websearchoptions searchparameters plugins datasources container \
    fallbacks models messages input contents prediction contextmanagement n bestof candidatecount npredict \
    numpredict maxnewtokens maxtokens maxcompletiontokens maxoutputtokens modalities responsemodalities speed \
    inferencegeo";
const HELD_CONTEXT: &str = "previousresponseid conversation cachedcontent prompt";
/// Objects that hold the output limit, or fields that are passed on to the model.
const SECTIONS: &str = "generationconfig inferenceconfig additionalmodelrequestfields options";

/// Counts one vendor's extra fields as input, and notes those that no reservation can cover.
pub fn expose_vendor_options(exposure: &mut Exposure, options: &Json) {
    exposure.text_bytes += options.raw().len() as u64;
    if let Ok(document) = options.document() {
        expose(exposure, document.root(), true);
    }
}

fn expose(exposure: &mut Exposure, fields: Node, is_root: bool) {
    for (key, value) in fields.members() {
        let key = key.as_str().unwrap_or_default();
        let name = key.replace('_', "").to_ascii_lowercase();
        let is_among = |names: &str| names.split(' ').any(|known| known == name);
        if is_root && is_among(SECTIONS) && value.kind() == Kind::Object {
            expose(exposure, value, false);
        } else if is_among(UNBOUNDED) || (is_root && is_among(SECTIONS)) {
            exposure.unbounded = Some(format!("`vendorOptions` sets `{key:.60}`"));
        } else if is_among("cachecontrol promptcacheoptions") {
            exposure.writes_cache = Some(CacheTtl::OneHour);
        }
        exposure.held_context |= is_among(HELD_CONTEXT) && value.is_set();
    }
}
