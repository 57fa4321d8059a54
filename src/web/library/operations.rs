//! What each of the library's operations does.

use std::rc::Rc;

use js_sys::{Float64Array, Uint8Array};
use serde::{Deserialize, Serialize};

use super::bridge::Caller;
use super::records;
use super::sink::CallerSink;
use crate::chat::{Error, ModelKind};
use crate::engine::kinds::Output;
use crate::engine::{Context, Engine, Sink};
use crate::govern::{Charge, Hold, Ledger};
use crate::host::library::Operation;
use crate::json::{decode_str, encode};

pub(super) struct Response {
    pub json: String,
    /// Only a run has records.
    pub records: Option<String>,
}

impl Response {
    fn of(value: &impl Serialize) -> Self {
        Self { json: encode(value), records: None }
    }
}

/// The argument of the operations on the ledger.
#[derive(Deserialize)]
struct LedgerEntry {
    hold: Hold,
    #[serde(default)]
    charge: Charge,
}

/// A run with a bad request still has a result, so only the other operations return an error.
pub(super) async fn perform(
    engine: &Rc<Engine>,
    operation: Operation,
    request: Result<String, Error>,
    context: Context,
    caller: &Caller,
) -> Result<Response, Error> {
    let kind = match operation {
        Operation::Chat | Operation::Stream => ModelKind::Chat,
        Operation::Embed => ModelKind::Embedding,
        Operation::Image => ModelKind::Image,
        Operation::Speech => ModelKind::Speech,
        Operation::Transcribe => ModelKind::Transcription,
        Operation::Rerank => ModelKind::Rerank,
        Operation::Decide => ModelKind::Decision,
        Operation::Render => {
            let request = request.and_then(|json| engine.read_kind_request(ModelKind::Chat, json));
            return Ok(Response::of(&engine.render(context, request).await));
        }
        Operation::Inspect => return Ok(Response::of(&engine.inspect(context).await)),
        Operation::CheckLive => {
            let models: Vec<String> = decode_str(&request?)?;
            return Ok(Response::of(&engine.check_live(context, &models).await?));
        }
        Operation::Flush => {
            context.services.saves.flush().await;
            return Ok(Response::of(&()));
        }
        Operation::Budget => {
            let name: String = decode_str(&request?)?;
            return respond(engine.budget(&context, &name).await);
        }
        Operation::ResetBudget => {
            let name: String = decode_str(&request?)?;
            return respond(engine.reset_budget(&context, &name).await);
        }
        Operation::Reserve => {
            let LedgerEntry { hold, .. } = decode_str(&request?)?;
            return respond(ledger(&context)?.reserve(&hold, context.host.clock.now_ms()).await);
        }
        Operation::Renew => {
            let LedgerEntry { hold, .. } = decode_str(&request?)?;
            return respond(ledger(&context)?.renew(&hold, context.host.clock.now_ms()).await);
        }
        Operation::Settle => {
            let LedgerEntry { hold, charge } = decode_str(&request?)?;
            return respond(ledger(&context)?.settle(&hold, charge, context.host.clock.now_ms()).await);
        }
    };
    let sink = (operation == Operation::Stream).then(|| CallerSink::new(caller));
    Ok(run(engine, kind, request, context, caller, sink).await)
}

async fn run(
    engine: &Rc<Engine>,
    kind: ModelKind,
    request: Result<String, Error>,
    context: Context,
    caller: &Caller,
    mut sink: Option<CallerSink<'_>>,
) -> Response {
    let request = request.and_then(|json| engine.read_kind_request(kind, json));
    let given = request.as_ref().ok().and_then(records::given_conversation);
    let result = engine.run(context, request, sink.as_mut().map(|sink| sink as &mut dyn Sink)).await;
    // Vectors and audio cross as typed arrays, which is far cheaper than JSON.
    match result.output.as_deref() {
        Some(Output::Vectors { dimensions, numbers }) => {
            caller.take_vectors(&Float64Array::from(numbers.as_slice()), *dimensions);
        }
        Some(Output::Bytes { mime_type, bytes }) if kind == ModelKind::Speech => {
            caller.take_audio(&Uint8Array::from(bytes.as_slice()), mime_type);
        }
        _ => {}
    }
    if let Some(value) = &result.value
        && kind == ModelKind::Chat
        && !value.raw().starts_with('"')
    {
        caller.take_value_json(value.raw());
    }
    Response { json: encode(&result), records: Some(records::write(&result, given.as_deref())) }
}

fn respond(outcome: Result<impl Serialize, String>) -> Result<Response, Error> {
    outcome.map(|value| Response::of(&value)).map_err(Error::invalid)
}

fn ledger(context: &Context) -> Result<&dyn Ledger, Error> {
    context.services.ledger.as_deref().ok_or_else(|| Error::invalid("there is no ledger"))
}
