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

pub(super) fn property(object: &JsValue, name: &str) -> JsValue {
    object.unchecked_ref::<Anything>().get(name).unwrap_or_default()
}

/// An error's message and those of its causes: Node's `fetch` says only "fetch failed" itself.
pub fn describe(error: &JsValue) -> String {
    let chain = std::iter::successors(Some(error.clone()), |error| {
        Some(property(error, "cause")).filter(JsValue::is_truthy)
    });
    let words = chain.take(MOST_CAUSES).filter_map(|error| {
        let text = |name| property(&error, name).as_string().filter(|text| !text.is_empty());
        error.as_string().or_else(|| text("message")).or_else(|| text("code"))
    });
    words.reduce(|so_far, cause| format!("{so_far}: {cause}")).unwrap_or_else(|| "no reason was given".into())
}
