//! Reaching a Durable Object from a request.

use js_sys::Reflect;
use wasm_bindgen::prelude::*;
use worker::Env;

use crate::gateway::state::{ObjectId, StateCall, StateResponse, Storage, StorageError};
use crate::host::Task;
use crate::json::{decode_str, encode};
use crate::web::{describe, settled};

const BINDING: &str = "FAIRLEAD_STATE";

#[wasm_bindgen]
extern "C" {
    /// `js/worker/state.ts`.
    type Stub;

    #[wasm_bindgen(method, catch)]
    fn call(this: &Stub, call: &JsValue) -> Result<JsValue, JsValue>;
}

pub(super) struct DurableObjects(pub Env);

impl Storage for DurableObjects {
    fn send(&self, object: &ObjectId, call: StateCall) -> Task<'static, Result<StateResponse, StorageError>> {
        let env = self.0.clone();
        let name = object.to_string();
        let call = JsValue::from(encode(&call));
        let send = move || {
            let stub = env.durable_object(BINDING).and_then(|namespace| namespace.get_by_name(&name));
            settled(stub.map_err(JsValue::from).and_then(|stub| stub.into_rpc::<Stub>().call(&call)))
        };
        Box::pin(async move {
            let answer = match send().await {
                // An object that has moved or restarted answers a new stub.
                Err(error) if has_flag(&error, "retryable") && !has_flag(&error, "overloaded") => {
                    send().await
                }
                answer => answer,
            };
            let answer = answer.map_err(|error| StorageError::Unreachable(describe(&error)))?;
            let text =
                answer.as_string().ok_or_else(|| StorageError::Malformed("the answer is not text".into()))?;
            decode_str(&text)?
        })
    }

    /// workerd names an object's file after its id, and Cloudflare's dashboard shows the same id.
    fn locate(&self, object: &ObjectId) -> Option<String> {
        let namespace = self.0.durable_object(BINDING).ok()?;
        Some(format!("{}.sqlite", namespace.id_from_name(&object.to_string()).ok()?))
    }
}

fn has_flag(error: &JsValue, name: &str) -> bool {
    Reflect::get(error, &name.into()).is_ok_and(|flag| flag.is_truthy())
}
