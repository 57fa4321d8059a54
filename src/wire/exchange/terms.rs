//! The service tier and the region that a request asks for.

use super::body::is_openai;
use super::call::ChatCall;
use crate::chat::{Protocol, Terms};
use crate::json::Node;

/// Only what reaches the provider counts: a tier that translation leaves out costs nothing.
pub fn requested(call: &ChatCall, protocol: Protocol) -> Terms {
    let mut terms = Terms::default();
    if let Some(request) = call.input.request()
        && (request.protocol == protocol || (is_openai(request.protocol) && is_openai(protocol)))
    {
        read(request.body(), &mut terms);
    }
    let options =
        call.parameters.vendor_options.as_ref().and_then(|options| options.get(&call.offering.vendor.name));
    if let Some(Ok(options)) = options.map(|options| options.document()) {
        read(options.root(), &mut terms);
    }
    terms
}

fn read(body: Node, terms: &mut Terms) {
    // Gemini and Bedrock write it in camel case, and Bedrock as an object.
    let tier = body.get("service_tier").or(body.get("serviceTier"));
    let tier = if body.get("speed").is("fast") { body.get("speed") } else { tier.get("type").or(tier) };
    let is_fast = terms.service_tier.as_deref() == Some("fast") && !body.get("speed").exists();
    if tier.exists() && !is_fast {
        terms.service_tier = tier.as_string();
    }
    if body.get("inference_geo").exists() {
        terms.inference_geo = body.get("inference_geo").as_string();
    }
}
