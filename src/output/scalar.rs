//! Reading an output that is one number, boolean or date.

use super::dates::{is_date, is_date_time};
use crate::json::{Document, Json, Text};

pub fn number(text: &str) -> Option<Json> {
    let document = Document::parse_to_depth(text.into(), 0).ok()?;
    document.root().as_f64().and(document.root().as_json())
}

pub fn boolean(text: &str) -> Option<Json> {
    let is_any = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_true = is_any(["true", "yes", "1"]);
    (is_true || is_any(["false", "no", "0"])).then(|| Json::from_serialize(&is_true))
}

pub fn date(text: &str) -> Option<Json> {
    (is_date(text) || is_date_time(text)).then(|| string(text))
}

pub fn string(text: &str) -> Json {
    Text::from(text).as_json().clone()
}
