//! The fuzz targets use this too, so it needs nothing else in `support`.

use serde_json::Value;

/// `base` with the keys of `more`.
pub fn plus(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}
