//! Fields that are added to a request after its codec has written it.

use super::call::ChatCall;
use crate::chat::{Error, Protocol};
use crate::json::{Document, Node, Problem};
use crate::wire::forward::Edits;
use crate::wire::shared::given;
use crate::wire::vendor_options::with_options;

/// Fields that Chat Completions and Responses both have, and that no other protocol does.
pub const SHARED_BY_OPENAI: [&str; 7] = [
    "service_tier",
    "user",
    "safety_identifier",
    "store",
    "prompt_cache_key",
    "prompt_cache_retention",
    "prompt_cache_options",
];

pub fn is_openai(protocol: Protocol) -> bool {
    matches!(protocol, Protocol::OpenAiChat | Protocol::OpenAiResponses)
}

pub fn add_extra_fields(
    call: &ChatCall,
    protocol: Protocol,
    forwards: bool,
    body: String,
) -> Result<String, Error> {
    let vendor = &call.offering.vendor.name;
    let options = call.parameters.vendor_options.as_ref().and_then(|options| options.get(vendor));
    let body = with_options(body, options, vendor)?;
    let mut shared = Edits::default();
    if let Some(request) =
        call.input.request().filter(|request| !forwards && is_openai(request.protocol) && is_openai(protocol))
    {
        for key in SHARED_BY_OPENAI {
            shared.update(key, None, given(request.body().get(key)));
        }
    }
    if shared.is_empty() {
        return Ok(body);
    }
    Ok(shared.apply(Document::parse_to_depth(body, 1).map_err(Problem::from)?.root()))
}

/// Whether the client or `vendorOptions` asks OpenAI to store the reply.
pub fn is_stored(call: &ChatCall) -> bool {
    let asks = |body: Node| body.get("store").as_bool() == Some(true);
    let options =
        call.parameters.vendor_options.as_ref().and_then(|options| options.get(&call.offering.vendor.name));
    call.input.request().is_some_and(|request| asks(request.body()))
        || options.is_some_and(|options| options.document().is_ok_and(|options| asks(options.root())))
}
