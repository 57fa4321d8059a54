//! What a program or a response's transform says of an answer: promptfoo's `ProviderResponse`.

use crate::chat::Money;
use crate::eval::session::{Output, Receipt, Session, Stop};
use crate::eval::values::{clip, text_of};
use crate::json::Node;

const QUOTED_CHARACTERS: usize = 500;

pub fn is_response(value: Node) -> bool {
    value.get("output").exists() || value.get("error").exists()
}

pub fn read_response(session: &Session, response: Node, receipt: &mut Receipt) -> Result<Output, Stop> {
    let usage = response.get("tokenUsage").or(response.get("token_usage"));
    receipt.input_tokens = usage.get("prompt").as_u64();
    receipt.output_tokens = usage.get("completion").as_u64();
    receipt.cost = response.get("cost").as_f64().and_then(Money::from_usd);
    receipt.was_refused = response.get("isRefusal").as_bool() == Some(true);
    receipt.finish_reason = response.get("finishReason").as_string();
    if let Some(ms) = response.get("latencyMs").as_f64() {
        receipt.latency_ms = Some(ms as u64);
    }
    if let Some(metadata) = response.get("metadata").if_set() {
        receipt.metadata = Some(session.struck(metadata.raw().into()));
    }
    if let Some(error) = response.get("error").if_set().filter(|it| !it.is("") && it.as_bool() != Some(false))
    {
        return Err(Stop::Failed(text_of(error)));
    }
    let Some(output) = response.get("output").if_set() else {
        let got = clip(&session.struck(response.raw().into()), QUOTED_CHARACTERS);
        return Err(format!("expected an object with `output` or `error`, and got {got}").into());
    };
    Ok(struck_output(session, output))
}

pub fn struck_output(session: &Session, value: Node) -> Output {
    let output = Output::of(value);
    Output { text: session.struck(output.text), ..output }
}
