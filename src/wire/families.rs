//! What a model's name implies. The built-in tables list exact names, so these rules are all that is
//! known of a fine-tune, an ARN or a model newer than the tables. No codec looks at a name itself.

use crate::catalog::{Offering, ThinkingSwitch, host_of};
use crate::chat::Protocol;

/// Bedrock's Converse is one format, but each maker's models take different parts of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Claude,
    Nova,
    GptOss,
    OpenAi,
    Mistral,
    Other,
}

impl Family {
    /// An inference profile's ARN names no model, so what the catalog says of it counts too.
    pub fn of(offering: &Offering) -> Self {
        let marks = [
            ("claude", Self::Claude),
            ("nova-", Self::Nova),
            ("gpt-oss", Self::GptOss),
            ("gpt-", Self::OpenAi),
            ("mistral", Self::Mistral),
        ];
        let named =
            |name: &String| marks.iter().find(|(mark, _)| name.contains(mark)).map(|(_, family)| *family);
        let declared = offering.capabilities.thinking_types.as_ref().map(|_| Self::Claude);
        named(&offering.api_name).or(declared).or_else(|| named(&offering.model)).unwrap_or(Self::Other)
    }

    /// The others reject a request that has a cache point or a tool result's status.
    pub fn takes_markers(self) -> bool {
        matches!(self, Self::Claude | Self::Nova)
    }
}

/// Older models think by budget, not by level, check no signatures and take no media inside tool results.
pub fn predates_gemini_3(offering: &Offering) -> bool {
    ["gemini-1.", "gemini-2."].iter().any(|family| offering.api_name.contains(family))
}

/// Pro models cannot stop thinking, and have no level below `LOW`.
pub fn is_gemini_pro(offering: &Offering) -> bool {
    offering.api_name.contains("-pro")
}

/// Vertex embeds one text a call with these, and many with its older models.
pub fn is_gemini_model(offering: &Offering) -> bool {
    offering.api_name.starts_with("gemini-")
}

pub fn is_deepseek(offering: &Offering) -> bool {
    let is_its_host = |host: String| host == "deepseek.com" || host.ends_with(".deepseek.com");
    match offering.vendor.dialect.thinking_switch {
        Some(switch) => switch == ThinkingSwitch::DeepSeek,
        None => {
            offering.api_name.starts_with("deepseek-")
                || host_of(&offering.vendor.base_url).is_some_and(is_its_host)
        }
    }
}

/// GPT-5 and its mini, dated or not, have `minimal` and no `none`.
pub fn lacks_effort_none(offering: &Offering) -> bool {
    let is_date =
        |text: &str| text.len() == 11 && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    let rest = offering.api_name.strip_prefix("gpt-5").map(|rest| rest.strip_prefix("-mini").unwrap_or(rest));
    rest.is_some_and(|rest| rest.is_empty() || rest == "-latest" || is_date(rest))
}

/// Cache breakpoints came with GPT-5.6, the first to bill for cache writes. Older models reject them.
pub fn takes_breakpoints(offering: &Offering, protocol: Protocol) -> bool {
    let version =
        offering.api_name.strip_prefix("gpt-").and_then(|rest| rest.split('-').next()?.parse().ok());
    // Azure writes 3.5 as 35.
    let is_recent = version.is_some_and(|version| (5.6..30.0).contains(&version));
    match offering.vendor.dialect.cache_breakpoints {
        Some(true) => is_recent || offering.price.as_ref().is_some_and(|price| price.cache_write.is_some()),
        Some(false) => false,
        None => is_recent && protocol == Protocol::OpenAiResponses,
    }
}
