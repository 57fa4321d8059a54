//! Both sides of the Durable Objects: reaching one from a request, and being one.

use js_sys::{Array, Date, JSON, Reflect};
use wasm_bindgen::prelude::*;
use worker::worker_sys::DurableObjectState;
use worker::{Env, State, Storage};

use crate::gateway::state::{Method, Object, Objects, Sql};
use crate::host::Answer;
use crate::web::{describe, settled};

const BINDING: &str = "FAIRLEAD_STATE";

// The `worker` crate lets a cursor throw through wasm, which would end the isolate.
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
    fn collect(rows: &JsValue) -> Result<Array, JsValue>;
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

impl Sql for Database {
    fn execute(&self, statement: &str, parameters: &str) -> Result<String, String> {
        let rows = || {
            let rows = collect(&self.exec(statement, &JSON::parse(parameters)?)?.raw()?)?;
            if rows.length() == 0 { Ok("[]".into()) } else { JSON::stringify(&rows).map(String::from) }
        };
        rows().map_err(|error| describe(&error))
    }
}

/// The runtime holds back an object's answer until what it wrote is durable.
#[wasm_bindgen]
pub struct StoredObject {
    storage: Storage,
    object: Option<Object>,
}

#[wasm_bindgen]
impl StoredObject {
    #[wasm_bindgen(constructor)]
    pub fn new(#[wasm_bindgen(unchecked_param_type = "object")] state: DurableObjectState) -> Self {
        Self { storage: State::from(state).storage(), object: None }
    }

    pub fn call(&mut self, method: &str, input: String) -> Result<String, JsError> {
        let method = Method::parse(method).ok_or_else(|| JsError::new("unknown method"))?;
        let database = || Box::new(self.storage.sql().as_ref().clone().unchecked_into::<Database>());
        let mut object = self.object.take().unwrap_or_else(|| Object::new(database()));
        let now_ms = Date::now() as u64;
        let answer = self.storage.transaction_sync(|| Ok(object.call(method, input, now_ms)?))?;
        // After a failure the database is as it was, and the object is read from it again.
        self.object = Some(object);
        Ok(answer)
    }
}
