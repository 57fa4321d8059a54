//! The schema and the reference are held against what the loader says that it takes.

use std::collections::BTreeSet;

use fairlead::catalog::{Catalog, Presets, json_schema};
use serde_json::{Value, json};

/// Every kind of object in the schema: a catalog that holds one with only the key `KEY`, and its keys.
fn objects(
    root: &Value,
    schema: &Value,
    wrap: &dyn Fn(Value) -> Value,
    depth: usize,
) -> Vec<(Value, Vec<String>)> {
    let mut found = Vec::new();
    let mut visit = |inner: &Value, step: &dyn Fn(Value) -> Value, deeper: usize| {
        if inner.is_object() && depth < 7 {
            found.extend(objects(root, inner, &|value| wrap(step(value)), depth + deeper));
        }
    };
    if let Some(target) = schema["$ref"].as_str() {
        visit(root.pointer(&target[1..]).unwrap(), &|value| value, 0);
    }
    for branch in ["anyOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten() {
        visit(branch, &|value| value, 0);
    }
    visit(&schema["items"], &|value| json!([value]), 1);
    visit(&schema["additionalProperties"], &|value| json!({ "scripted": value }), 1);
    if let Some(properties) = schema["properties"].as_object() {
        properties.iter().for_each(|(key, inner)| visit(inner, &|value| json!({ key: value }), 1));
        assert_eq!(schema["additionalProperties"], false);
        found.push((wrap(json!({ "KEY": null })), properties.keys().cloned().collect()));
    }
    found
}

fn all_objects() -> Vec<(Value, Vec<String>)> {
    let root: Value = serde_json::from_str(&json_schema()).unwrap();
    objects(&root, &root, &|value| value, 0)
}

#[test]
fn the_schema_and_the_loader_take_the_same_keys() {
    let objects = all_objects();
    let every_key: BTreeSet<_> = objects.iter().flat_map(|(_, keys)| keys).collect();
    assert!(objects.len() > 30 && every_key.len() > 150);
    for (catalog, keys) in &objects {
        for key in &every_key {
            let text = catalog.to_string().replace("KEY", key);
            let error =
                Catalog::load(&text, Presets::Listed).err().map(|error| error.message).unwrap_or_default();
            let is_refused = error.starts_with("unknown key");
            // A route is read as a prompt, so that one with a template can be told where to move.
            let is_misplaced = text.starts_with(r#"{"routes""#)
                && ["template", "messages", "children"].contains(&key.as_str());
            assert!(is_misplaced || is_refused != keys.contains(key), "{text}: {error}");
        }
    }
}

#[test]
fn the_reference_has_every_key_that_is_not_a_vendors() {
    let reference = include_str!("../../../docs/catalog.md");
    let objects = all_objects().into_iter().filter(|(catalog, _)| catalog.get("vendors").is_none());
    let keys: BTreeSet<_> = objects.flat_map(|(_, keys)| keys).collect();
    let missing: Vec<_> = keys.iter().filter(|key| !reference.contains(&format!("`{key}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
