//! The objects through which wasm calls `js/engine`.

use js_sys::{Float64Array, Function, Uint8Array};
use wasm_bindgen::prelude::*;

use crate::web::Sender;

#[wasm_bindgen]
extern "C" {
    /// The engine's options.
    #[derive(Clone)]
    #[wasm_bindgen(extends = Sender)]
    pub type Bridge;

    #[wasm_bindgen(method, getter)]
    pub(super) fn env(this: &Bridge) -> JsValue;

    /// A function from JSON text to JSON text, or to a promise of it.
    #[wasm_bindgen(method)]
    pub(super) fn hook(this: &Bridge, name: &str) -> Function;

    #[wasm_bindgen(method, catch)]
    pub(super) fn drive(this: &Bridge, driver: &str, call: &str) -> Result<DriverSession, JsValue>;

    /// One call to a driver.
    pub(super) type DriverSession;

    /// A promise of the next event as JSON text, or of nothing at the end. It rejects with a
    /// `DriverFailure` as JSON text.
    #[wasm_bindgen(method, catch)]
    pub(super) fn next(this: &DriverSession) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch)]
    pub(super) fn close(this: &DriverSession) -> Result<(), JsValue>;

    /// One call's callbacks.
    pub type Caller;

    #[wasm_bindgen(method, getter, js_name = onRunCreated)]
    pub(super) fn on_run_created(this: &Caller) -> Option<Function>;

    #[wasm_bindgen(method, getter, js_name = onProgress)]
    pub(super) fn on_progress(this: &Caller) -> Option<Function>;

    #[wasm_bindgen(method, getter)]
    pub(super) fn validate(this: &Caller) -> Option<Function>;

    #[wasm_bindgen(method, getter)]
    pub(super) fn tools(this: &Caller) -> Option<ToolRunner>;

    /// Takes a JSON array of events. While the consumer is behind, it returns a promise of its catching up.
    #[wasm_bindgen(method, catch)]
    pub(super) fn write(this: &Caller, events: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, js_name = takeVectors)]
    pub(super) fn take_vectors(this: &Caller, numbers: &Float64Array, dimensions: usize);

    #[wasm_bindgen(method, js_name = takeAudio)]
    pub(super) fn take_audio(this: &Caller, audio: &Uint8Array, mime_type: &str);

    /// A typed value before JavaScript parses it, which rounds long numbers and reorders keys.
    #[wasm_bindgen(method, js_name = takeValueJson)]
    pub(super) fn take_value_json(this: &Caller, json: &str);

    #[wasm_bindgen(method, catch)]
    pub(super) fn resolve(this: &Caller, answer: &str, records: Option<&str>) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    pub(super) fn reject(this: &Caller, message: &str) -> Result<(), JsValue>;

    /// The code behind a request's tools.
    pub type ToolRunner;

    /// A `ToolAbilities`, as JSON.
    #[wasm_bindgen(method, getter)]
    pub(super) fn abilities(this: &ToolRunner) -> String;

    #[wasm_bindgen(method, getter)]
    pub(super) fn review(this: &ToolRunner) -> Function;

    #[wasm_bindgen(method, getter)]
    pub(super) fn execute(this: &ToolRunner) -> Function;
}
