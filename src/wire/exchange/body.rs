//! Fields that are added to a request after its codec has written it.

use super::ChatCall;
use crate::chat::{Error, Protocol};
use crate::json::{Document, Json, Kind, Node, Problem};
use crate::wire::Encoded;
use crate::wire::forward::Edits;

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
/// The engine must know these to read the reply and to bound its cost.
const RESERVED: [&str; 9] = [
    "model",
    "stream",
    "n",
    "candidateCount",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxOutputTokens",
    "maxTokens",
];

pub fn is_openai(protocol: Protocol) -> bool {
    matches!(protocol, Protocol::OpenAiChat | Protocol::OpenAiResponses)
}

pub fn add_extra_fields(call: &ChatCall, protocol: Protocol, encoded: &mut Encoded) -> Result<(), Error> {
    let vendor = &call.offering.vendor.name;
    let options = call.parameters.vendor_options.as_ref().and_then(|options| options.get(vendor));
    let sibling = call
        .input
        .request()
        .filter(|request| request.protocol != protocol && is_openai(request.protocol) && is_openai(protocol));
    let shared: Vec<_> = sibling
        .iter()
        .flat_map(|request| SHARED_BY_OPENAI.map(|key| (key, request.body().get(key))))
        .filter(|(_, value)| value.is_set())
        .collect();
    if options.is_none() && shared.is_empty() {
        return Ok(());
    }
    let options = options.map(Json::document).transpose().map_err(Problem::from)?.unwrap_or_default();
    if options.root().exists() && options.root().kind() != Kind::Object {
        return Err(Error::invalid(format!("vendorOptions.{vendor}: expected an object")));
    }
    let body = Document::parse(std::mem::take(&mut encoded.body)).map_err(Problem::from)?;
    let mut edits = merge(body.root(), options.root(), 0)?;
    shared.into_iter().for_each(|(key, value)| edits.set(key, value));
    encoded.body = edits.apply(body.root());
    Ok(())
}

/// Objects merge key by key, null removes, and anything else replaces.
fn merge<'a>(base: Node, options: Node<'a>, depth: usize) -> Result<Edits<'a>, Error> {
    let mut edits = Edits::default();
    for (key, value) in options.members() {
        let key = key.as_str().unwrap_or_default();
        let existing = base.get(&key);
        let is_limit = |name: &str| name.starts_with("max") || name == "candidateCount";
        let named = RESERVED.into_iter().find(|name| {
            let is_set = name.eq_ignore_ascii_case(&key)
                && (depth == 0 || existing.exists() || *name == "candidateCount");
            is_set || (is_limit(name) && value.kind() != Kind::Object && existing.get(name).exists())
        });
        if let Some(key) = named {
            return Err(Error::invalid(format!("vendorOptions cannot set `{key}`, which the engine sets")));
        }
        let merged = match (existing.kind(), value.kind()) {
            (Kind::Object, Kind::Object) => Some(merge(existing, value, depth + 1)?.json(existing)),
            _ => value.if_set().and_then(Node::as_json),
        };
        edits.put(key, merged);
    }
    Ok(edits)
}
