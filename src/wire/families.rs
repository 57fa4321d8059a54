//! What an offering takes, where its capabilities and its vendor's dialect must be read together.

pub use crate::catalog::ModelFamily as Family;
use crate::catalog::{Capabilities, Offering, ThinkingSwitch};
use crate::chat::Protocol;

impl Family {
    /// An inference profile's ARN names no model, so what the catalog says of it counts too.
    pub(super) fn of(offering: &Offering) -> Self {
        let capabilities = &offering.capabilities;
        let declared = capabilities.thinking_types.as_ref().map(|_| Self::Claude);
        let by_catalog_name = || Capabilities::built_in(&offering.vendor, &offering.model).family;
        capabilities.family.or(declared).or_else(by_catalog_name).unwrap_or(Self::Other)
    }

    /// The others reject a request that has a cache point or a tool result's status.
    pub(super) fn takes_markers(self) -> bool {
        matches!(self, Self::Claude | Self::Nova)
    }
}

pub fn switches_as_deepseek(offering: &Offering) -> bool {
    let switch = offering.vendor.dialect.thinking_switch.or(offering.capabilities.thinking_switch);
    switch == Some(ThinkingSwitch::DeepSeek)
}

/// Cache breakpoints came with the first models that bill for cache writes. Older ones reject them.
pub fn takes_breakpoints(offering: &Offering, protocol: Protocol) -> bool {
    let is_known_to = offering.capabilities.supports_cache_breakpoints == Some(true);
    match offering.vendor.dialect.cache_breakpoints {
        Some(true) => is_known_to || offering.price.as_ref().is_some_and(|price| price.cache_write.is_some()),
        Some(false) => false,
        None => is_known_to && protocol == Protocol::OpenAiResponses,
    }
}
