//! What JavaScript threw, in words.

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    type Anything;

    #[wasm_bindgen(method, indexing_getter, catch)]
    fn get(this: &Anything, name: &str) -> Result<JsValue, JsValue>;
}

/// Causes may form a cycle.
const MOST_CAUSES: usize = 4;

/// Undefined if `object` has no properties, or its getter throws.
pub(super) fn property(object: &JsValue, name: &str) -> JsValue {
    object.unchecked_ref::<Anything>().get(name).unwrap_or(JsValue::UNDEFINED)
}

/// An error's message and those of its causes: Node's `fetch` says only "fetch failed" itself.
pub fn describe(error: &JsValue) -> String {
    let mut messages = Vec::new();
    let mut error = error.clone();
    for _ in 0..MOST_CAUSES {
        let text = |name| property(&error, name).as_string().filter(|text| !text.is_empty());
        messages.extend(error.as_string().or_else(|| text("message")).or_else(|| text("code")));
        error = property(&error, "cause");
        if error.is_falsy() {
            break;
        }
    }
    if messages.is_empty() { "no reason was given".into() } else { messages.join(": ") }
}
