//! Keeps the output limit within what the model and the protocol take.

use super::call::ChatCall;
use crate::chat::Protocol;
use crate::wire::Dropped;

const LEAST_FOR_RESPONSES: u64 = 16;
const LOWERED: &str = "max_tokens (lowered)";

pub fn fit(call: &mut ChatCall, protocol: Protocol, forwards: bool, dropped: &mut Dropped) {
    let Some(asked) = call.parameters.max_tokens else { return };
    let is_translated = !forwards && call.input.request().is_some();
    let least = match protocol {
        Protocol::OpenAiResponses => LEAST_FOR_RESPONSES,
        Protocol::Anthropic => 0,
        // To Anthropic, 0 means "only fill the cache". Elsewhere it is an error, or no limit at all.
        _ => u64::from(is_translated),
    };
    let sent = asked.min(call.offering.capabilities.max_output_tokens.unwrap_or(u64::MAX)).max(least);
    if sent != asked {
        dropped.add(if sent < asked { LOWERED } else { "max_tokens (raised)" });
    }
    call.parameters.max_tokens = Some(sent);
}

/// Lowers the limit to the one that a rejection states, for a model that the tables do not know.
/// `message` is in lower case. False if it states none.
pub fn lower_as_told(call: &mut ChatCall, sent: Option<u64>, message: &str, dropped: &mut Dropped) -> bool {
    const NAMES: [&str; 6] = [
        "max_tokens",
        "max_completion_tokens",
        "max_output_tokens",
        "maxoutputtokens",
        "maxtokens",
        "maximum tokens",
    ];
    /// A smaller number in the message is a lower bound or a status.
    const LEAST_PLAUSIBLE: u64 = 1024;
    // These messages weigh the limit against something else, so their numbers are not the model's limit.
    let is_about_more = ["context", "budget", "input tokens"].iter().any(|word| message.contains(word));
    let Some(sent) = sent.filter(|_| !is_about_more && NAMES.iter().any(|name| message.contains(name)))
    else {
        return false;
    };
    let numbers = message.split_whitespace().filter_map(|word| {
        word.trim_matches(|letter: char| letter.is_ascii_punctuation()).replace(',', "").parse::<u64>().ok()
    });
    let Some(stated) = numbers.filter(|number| (LEAST_PLAUSIBLE..sent).contains(number)).max() else {
        return false;
    };
    call.parameters.max_tokens = Some(stated - u64::from(message.contains("(exclusive)")));
    dropped.add(LOWERED);
    true
}
