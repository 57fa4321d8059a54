//! Bare model names, and patterns.

use fairlead::catalog::{Catalog, permits};
use fairlead::chat::ModelKind;

use super::{fault, load};
use crate::support::Rig;

fn sellers(catalog: &Catalog, name: &str) -> Vec<String> {
    let model = catalog.model(name).unwrap();
    assert!(model.offerings.iter().all(|offering| offering.api_name == name && offering.price.is_some()));
    model.offerings.iter().map(|offering| offering.vendor.name.clone()).collect()
}

fn models_of(catalog: &Catalog, name: &str) -> Option<String> {
    let route = catalog.route(name)?;
    Some(route.bindings.iter().map(|binding| binding.model.as_str()).collect::<Vec<_>>().join(" "))
}

#[test]
fn a_bare_name_is_served_by_the_listed_vendors_that_know_it_and_by_its_maker_first() {
    let catalog = load(
        "vendors:
  azure: { baseUrl: 'https://example.openai.azure.com/openai/v1' }
  scripted: {}
  openai: {}
  deepseek: {}
  corp: { preset: anthropic }
  openrouter: {}",
    );
    assert_eq!(sellers(&catalog, "gpt-5.4"), ["openai", "azure"]);
    assert_eq!(sellers(&catalog, "deepseek-v4-pro"), ["deepseek", "azure"]);
    assert_eq!(sellers(&catalog, "claude-haiku-4-5-20251001"), ["corp", "azure"]);
    assert_eq!(sellers(&catalog, "qwen/qwen3-32b"), ["openrouter"]);
    assert_eq!(catalog.model("text-embedding-3-small").unwrap().kind, ModelKind::Embedding);
    assert_eq!(catalog.model("openai/gpt-oss-120b").unwrap().offerings[0].api_name, "gpt-oss-120b");
    assert!(catalog.model("gpt-never-made").is_err());
    assert!(catalog.model("gemini-2.5-pro").is_err());
}

#[test]
fn a_name_of_the_catalog_wins_over_a_bare_name() {
    let catalog = load("vendors: { openai: {} }\nmodels: { gpt-5.4: { vendor: ollama } }");
    assert_eq!(catalog.model("gpt-5.4").unwrap().offerings[0].vendor.name, "ollama");
}

#[test]
fn an_exact_name_wins_and_then_the_longest_pattern() {
    let catalog = load(
        "vendors: { anthropic: {} }
models: { gpt: { vendor: openai }, claude-own: { vendor: ollama } }
prompts: { claude-prompt: { template: hi } }
routes:
  '*': { models: ['openrouter/*'] }
  'claude-*': { models: ['anthropic/claude-*', plain] }
  'claude-haiku-*': { models: ['claude-haiku-*', gpt] }
  '*-mini': { models: ['gpt-*-mini'] }
  claude-haiku-1: { models: [gpt] }
  plain: { models: [openai/gpt-5] }",
    );
    for (name, expected) in [
        ("claude-opus-5-6", Some("anthropic/claude-opus-5-6 openai/gpt-5")),
        ("claude-haiku-4-5", Some("claude-haiku-4-5 gpt")),
        ("claude-haiku-never-made", Some("gpt")),
        ("claude-haiku-1", Some("gpt")),
        ("claude-x/../../admin", Some("openai/gpt-5")),
        ("meta/llama", Some("openrouter/meta/llama")),
        // Still this route, so that a name is never served without its route's settings.
        ("0-mini", Some("gpt-0-mini")),
        ("claude-own", None),
        ("claude-prompt", None),
    ] {
        assert_eq!(models_of(&catalog, name).as_deref(), expected, "{name}");
    }
    assert_eq!(catalog.route("claude-opus-5-6").unwrap().name, "claude-*");
}

#[test]
fn a_pattern_in_the_wrong_place_is_an_error() {
    for (yaml, expected) in [
        ("routes: { 'a-*-*': { model: openai/m } }", "only one `*`"),
        ("routes: { 'a-*': { model: 'openai/*-*' } }", "only one `*`"),
        ("routes: { a: { model: 'openai/gpt-*' } }", "needs a route with `*` in its name"),
        ("routes: { a: { model: 'b-*' }, 'b-*': { model: openai/m } }", "needs a route with `*` in its name"),
        ("routes: { 'a-*': { model: 'opnai/*' } }", "did you mean `openai`"),
        ("routes: { 'a-*': { model: { model: 'gpt-*', vendor: openai } } }", "names its vendor"),
        ("routes: { 'a-*': { refusalFallbacks: ['openai/*'] } }", "a pattern cannot stand here"),
        ("clients: { c: { keyEnv: K, routes: ['*a*'] } }", "only one `*`"),
    ] {
        let message = fault(yaml).to_string();
        assert!(message.contains(expected), "{yaml}: {message}");
    }
}

#[test]
fn the_routes_of_a_key_permit_names_as_they_are_written() {
    let catalog = load(
        "routes: { 'fast-*': { model: openai/m } }
clients: { c: { keyEnv: K, routes: ['claude-*', 'openai/gpt-5*', fast-1, 'ab*ba'] } }",
    );
    let routes = catalog.clients["c"].routes.as_ref().unwrap();
    for name in ["claude-opus-5-6", "openai/gpt-5", "openai/gpt-5.4", "fast-1", "abba"] {
        assert!(permits(routes, name), "{name}");
    }
    for name in
        ["anthropic/claude-opus-5-6", "gpt-5", "Claude-x", " claude-x", "fast-2", "fast-*", "*", "aba"]
    {
        assert!(!permits(routes, name), "{name}");
    }
}

#[test]
fn inspection_shows_the_vendors_that_a_pattern_can_reach() {
    let routes = serde_json::json!({ "my-*": { "models": ["claude-*", "openai/gpt-*", "ma"] } });
    let rig = Rig::new(serde_json::json!({ "vendors": { "openai": {}, "anthropic": {} }, "routes": routes }));
    let inspections = rig.world.block_on(rig.engine.inspect(rig.context()));
    let candidates =
        inspections[0].candidates.iter().map(|it| (it.model.as_str(), it.vendor.as_str(), it.priced));
    let expected = [("claude-*", "anthropic", true), ("openai/gpt-*", "openai", true), ("ma", "a", true)];
    assert_eq!(candidates.collect::<Vec<_>>(), expected);
    assert!(rig.engine.catalog.model("gpt-*").is_err());
}
