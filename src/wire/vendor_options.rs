//! Merges `vendorOptions` into a request that has already been written.

use super::forward::Edits;
use super::shared::given;
use crate::chat::Error;
use crate::json::{Document, Json, Kind, Node, Problem};

/// The engine must know these to read the reply and to bound its cost.
const RESERVED: [&str; 9] = [
    "model",
    "stream",
    "n",
    "candidateCount",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxOutputTokens",
    "maxTokens",
];

pub fn with_options(body: String, options: Option<&Json>, vendor: &str) -> Result<String, Error> {
    let Some(options) = options else { return Ok(body) };
    let options = options.document().map_err(Problem::from)?;
    if options.root().kind() != Kind::Object {
        return Err(Error::invalid(format!("vendorOptions.{vendor}: expected an object")));
    }
    let body = Document::parse(body).map_err(Problem::from)?;
    Ok(merge(body.root(), options.root(), 0)?.apply(body.root()))
}

/// Objects merge key by key, null removes, and anything else replaces.
fn merge<'a>(base: Node, options: Node<'a>, depth: usize) -> Result<Edits<'a>, Error> {
    let mut edits = Edits::default();
    for (key, value) in options.members() {
        let key = key.as_str().unwrap_or_default();
        let existing = base.get(&key);
        let is_limit = |name: &str| name.starts_with("max") || name == "candidateCount";
        let named = RESERVED.into_iter().find(|name| {
            let is_set = name.eq_ignore_ascii_case(&key)
                && (depth == 0 || existing.exists() || *name == "candidateCount");
            is_set || (is_limit(name) && value.kind() != Kind::Object && existing.get(name).exists())
        });
        if let Some(key) = named {
            return Err(Error::invalid(format!("vendorOptions cannot set `{key}`, which the engine sets")));
        }
        let merged = match (existing.kind(), value.kind()) {
            (Kind::Object, Kind::Object) => Some(merge(existing, value, depth + 1)?.json(existing)),
            _ => given(value),
        };
        edits.put(key, merged);
    }
    Ok(edits)
}
