//! Both sides of the Durable Objects: reaching one from a request, and being one.

use js_sys::{JSON, Reflect};
use wasm_bindgen::prelude::*;
use worker::worker_sys::DurableObjectState;
use worker::{Env, State};

use crate::gateway::state::{Method, Object, Objects, Sql};
use crate::host::Answer;
use crate::web::{describe, settled};

const BINDING: &str = "FAIRLEAD_STATE";

// The `worker` crate lets a cursor throw through wasm, which would end the instance.
#[wasm_bindgen]
extern "C" {
    type Stub;

    #[wasm_bindgen(method, catch)]
    fn call(this: &Stub, method: &str, input: &JsValue) -> Result<JsValue, JsValue>;

    type Database;

    #[wasm_bindgen(method, catch, variadic)]
    fn exec(this: &Database, statement: &str, parameters: &JsValue) -> Result<Cursor, JsValue>;

    type Cursor;

    #[wasm_bindgen(method, catch)]
    fn raw(this: &Cursor) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(catch, js_namespace = Array, js_name = from)]
    fn collect(rows: &JsValue) -> Result<JsValue, JsValue>;
}

pub(super) struct Namespace(pub Env);

impl Objects for Namespace {
    fn call(&self, object: &str, method: Method, arguments: String) -> Answer<String> {
        let (env, object, arguments) = (self.0.clone(), object.to_owned(), JsValue::from(arguments));
        let send = move || {
            let stub = env.durable_object(BINDING).and_then(|namespace| namespace.get_by_name(&object));
            settled(
                stub.map_err(JsValue::from)
                    .and_then(|stub| stub.into_rpc::<Stub>().call(method.as_str(), &arguments)),
            )
        };
        Box::pin(async move {
            let answer = match send().await {
                // An object that has moved or restarted answers a new stub.
                Err(error) if has_flag(&error, "retryable") && !has_flag(&error, "overloaded") => {
                    send().await
                }
                answer => answer,
            };
            answer.map(|answer| answer.as_string().unwrap_or_default()).map_err(|error| describe(&error))
        })
    }
}

fn has_flag(error: &JsValue, name: &str) -> bool {
    Reflect::get(error, &name.into()).is_ok_and(|flag| flag.is_truthy())
}

impl Database {
    fn start(&self, statement: &str, parameters: &str) -> Result<Cursor, JsValue> {
        self.exec(statement, &JSON::parse(parameters)?)
    }
}

impl Sql for Database {
    fn query(&self, statement: &str, parameters: &str) -> Result<String, String> {
        let rows = || JSON::stringify(&collect(&self.start(statement, parameters)?.raw()?)?);
        rows().map(String::from).map_err(|error| describe(&error))
    }

    fn execute(&self, statement: &str, parameters: &str) -> Result<(), String> {
        self.start(statement, parameters).map(drop).map_err(|error| describe(&error))
    }
}

/// An [`Object`], for `js/worker/state.ts`, which makes its transactions.
#[wasm_bindgen]
pub struct StoredObject(Object);

#[wasm_bindgen]
impl StoredObject {
    #[wasm_bindgen(constructor)]
    pub fn new(#[wasm_bindgen(unchecked_param_type = "object")] state: DurableObjectState) -> Self {
        let database = State::from(state).storage().sql().as_ref().clone().unchecked_into::<Database>();
        Self(Object::new(Box::new(database)))
    }

    pub fn call(&mut self, method: &str, input: String, now_ms: f64) -> Result<String, JsError> {
        let method = Method::parse(method).ok_or_else(|| JsError::new("unknown method"))?;
        self.0.call(method, input, now_ms as u64).map_err(|why| JsError::new(&why))
    }

    pub fn finish(&self) -> Result<(), JsError> {
        self.0.finish().map_err(|why| JsError::new(&why))
    }
}
