use std::rc::Rc;

use fairlead::catalog::{Catalog, Options, Period, Presets};
use fairlead::chat::ModelKind;
use fairlead::json::{Document, Fields};

use super::{LAB, json, load, usd};

fn bound(catalog: &Catalog, prompt: &str) -> Vec<String> {
    catalog.prompts[prompt].bindings.iter().map(|binding| binding.model.clone()).collect()
}

#[test]
fn an_empty_catalog_has_the_documented_defaults() {
    let catalog = Catalog::load("{}", Presets::All).unwrap();
    let records = &catalog.records;
    assert_eq!((records.enabled, records.content, records.audit), (true, None, true));
    assert_eq!((records.retention_days, records.shards), (30, 4));
    assert_eq!(catalog.gateway.max_request_bytes, 32 << 20);
    assert!(!load("records: { enabled: false }").records.audit);
}

#[test]
fn every_catalog_in_the_reference_loads() {
    let blocks: Vec<_> = include_str!("../../../docs/catalog.md").split("```yaml\n").skip(1).collect();
    assert!(blocks.len() >= 3);
    for block in blocks {
        load(block.split("```").next().unwrap());
    }
}

#[test]
fn the_gateway_knows_only_the_vendors_that_are_listed() {
    let catalog = Catalog::load(&json("vendors: { anthropic: }"), Presets::Listed).unwrap();
    assert!(catalog.model("anthropic/claude-fable-5").is_ok());
    assert!(catalog.model("openai/gpt-5").unwrap_err().contains("add `openai: {}` under `vendors`"));
    assert!(load("").model("openai/gpt-5").is_ok());
}

#[test]
fn offerings_are_the_usable_ones_by_priority_and_inherit_from_their_model() {
    let catalog = load(&format!(
        "{LAB}models:
  big:
    apiName: gpt-4o
    maxFiles: 3
    supportsPrefill: true
    offerings:
      - {{ vendor: lab, supportsPrefill: false, price: {{ input: 1 }} }}
      - {{ vendor: groq, active: false }}
      - {{ vendor: meta, developerOnly: true }}
      - {{ vendor: openai, priority: 2, maxOutputTokens: 99, supportsPrefill: null }}
      - {{ vendor: azure }}
  retired: {{ vendor: lab, active: false }}
  own: {{ vendor: lab }}
routes:
  paused: {{ models: [{{ model: big, vendor: groq }}, retired] }}"
    ));
    let offerings = &catalog.models["big"].offerings;
    assert_eq!(
        offerings.iter().map(|it| it.vendor.name.as_str()).collect::<Vec<_>>(),
        ["openai", "lab", "azure"]
    );
    let (openai, lab) = (&offerings[0].capabilities, &offerings[1].capabilities);
    assert_eq!((openai.max_output_tokens, openai.max_input_tokens), (Some(99), Some(128_000)));
    assert_eq!(
        (openai.supports_prefill, lab.supports_prefill, lab.max_files),
        (Some(true), Some(false), Some(3))
    );
    assert_eq!(offerings[0].price.as_ref().unwrap().input, usd(2.5));
    assert_eq!(offerings[1].price.as_ref().unwrap().output, None);
    assert!(catalog.models["retired"].offerings.is_empty());
    assert_eq!(catalog.models["own"].offerings[0].api_name, "own");
}

#[test]
fn drivers_and_backing_prompts_need_no_vendor_and_no_key() {
    let catalog = load(
        "models:
  local: { driver: mine }
  wrapped: { vendor: openai, driver: mine }
  judge: { kind: decision, backingPrompt: local }",
    );
    let vendor = |model: &str| catalog.models[model].offerings[0].vendor.clone();
    assert!(["local", "wrapped", "judge"].iter().all(|model| vendor(model).keyless));
    assert_eq!(vendor("wrapped").driver.as_deref(), Some("mine"));
    assert_eq!(
        (vendor("judge").driver.as_deref(), catalog.vendors["openai"].driver.as_deref()),
        (None, None)
    );
    // Pricing a driver's answer must not let callers name its vendor.
    assert_eq!(catalog.price_of(&vendor("local"), "x"), None);
    assert!(catalog.model("mine/x").is_err());
}

#[test]
fn a_model_named_by_vendor_takes_what_the_catalog_says_of_it() {
    let catalog = load(
        "models: { deal: { vendor: openai, apiName: gpt-4o, price: { input: 1, output: 2 }, maxFiles: 7 } }",
    );
    let model = catalog.model("openai/gpt-4o").unwrap();
    assert_eq!(model.offerings[0].price.as_ref().unwrap().input, usd(1.0));
    assert_eq!(model.offerings[0].capabilities.max_files, Some(7));
    let answered = catalog.price_of(&catalog.vendors["openai"], "gpt-4o-2024-08-06").unwrap();
    assert_eq!(answered.input, usd(1.0));
    assert_eq!(catalog.price_of(&catalog.vendors["azure"], "gpt-4o").unwrap().input, usd(2.5));
}

#[test]
fn a_models_kind_comes_from_the_table_or_stays_open() {
    let catalog = load("models: { vectors: { vendor: openai, apiName: text-embedding-3-small } }");
    assert_eq!(catalog.models["vectors"].offerings[0].kind, ModelKind::Embedding);
    assert!(catalog.model("openai/whisper-1").unwrap().kind_is_known);
    let unknown = catalog.model("together/some-lab/some-model").unwrap();
    assert!(!unknown.kind_is_known);
    assert_eq!(unknown.offerings[0].api_name, "some-lab/some-model");
}

#[test]
fn models_named_by_vendor_are_cached_within_a_bound() {
    let catalog = load("");
    let first = catalog.model("openai/first").unwrap();
    assert!(Rc::ptr_eq(&first, &catalog.model("openai/first").unwrap()));
    (0..2000).for_each(|number| drop(catalog.model(&format!("ollama/m{number}"))));
    assert_eq!(Rc::strong_count(&first), 1);
}

#[test]
fn a_bad_model_name_says_what_to_write() {
    let catalog = load("routes: { chat: { model: openai/gpt-5 } }");
    for (name, expected) in [
        ("caht", "did you mean `chat`"),
        ("gpt-5", "did you mean `openai/gpt-5`"),
        ("opnai/gpt-5", "did you mean `openai`"),
        ("openai/", "is empty"),
        ("gemini/../../admin", "`..` segment"),
        ("openai/a\nb", "control character"),
    ] {
        let message = catalog.model(name).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    assert!(catalog.model(&"x".repeat(100_000)).unwrap_err().len() < 300);
}

#[test]
fn a_route_in_a_list_stands_for_its_models_in_its_own_order() {
    let catalog = load(
        "routes:
  outer: { models: [ollama/a, { model: inner, modelParameters: { seed: 1 } }, ollama/d, inner] }
  inner: { models: [{ model: ollama/c, modelParameters: { seed: 2, topK: 3 } }, { model: ollama/b, priority: 9 }] }
  off: { status: disabled, model: ollama/e }
  other: { model: off }",
    );
    assert_eq!(bound(&catalog, "outer"), ["ollama/a", "ollama/b", "ollama/c", "ollama/d"]);
    let outer = &catalog.prompts["outer"].bindings;
    assert!(outer.iter().all(|binding| binding.priority == 0));
    assert_eq!((outer[2].model_parameters.seed, outer[2].model_parameters.top_k), (Some(1), Some(3)));
    assert!(catalog.prompts["other"].bindings[0].disabled);
}

#[test]
fn a_route_may_take_the_name_of_a_model_that_it_lists() {
    let catalog =
        load("models: { m: { vendor: ollama } }\nroutes: { m: { models: [m, ollama/b] }, n: { model: m } }");
    assert_eq!(bound(&catalog, "n"), ["m", "ollama/b"]);
}

#[test]
fn long_chains_of_routes_neither_multiply_nor_overflow_the_stack() {
    let links: String =
        (0..10_000).map(|at| format!(r#""r{at}":{{"models":["r{0}","r{0}"]}},"#, at + 1)).collect();
    let text = format!(r#"{{"routes":{{{links}"r10000":{{"model":"ollama/a"}}}}}}"#);
    assert_eq!(bound(&Catalog::load(&text, Presets::All).unwrap(), "r0"), ["ollama/a"]);
}

#[test]
fn credentials_take_the_type_of_the_vendor_that_they_are_attached_to() {
    let catalog = load(
        "vendors: { openai: { credentials: [a] } }
models: { m: { offerings: [{ vendor: groq, credentials: [b] }] } }
routes: { r: { model: { model: xai/grok-4.7, credentials: [c] } } }
credentials:
  a: { env: A_KEY, expiresAt: 2027-01-02 }
  b: { value: ' k ', priority: 2, expiresAt: '2027-01-02T01:00:00+01:00' }
  c:
  d: { type: mistral, default: true, active: false }",
    );
    let all = &catalog.credentials;
    let types: Vec<_> = all.values().map(|credential| credential.credential_type.as_str()).collect();
    assert_eq!(types, ["openai", "groq", "xai", "mistral"]);
    assert_eq!([all["a"].expires_at_ms, all["b"].expires_at_ms], [Some(1_798_848_000_000); 2]);
    assert_eq!(all["b"].value.as_ref().unwrap().expose(), "k");
    assert!(all["d"].is_default && !all["d"].active && all["c"].active);
}

#[test]
fn budgets_clients_and_gateway_settings_are_read() {
    let catalog = load(
        "budgets: { team: { ceilingUsd: 0.1, period: month }, all: { ceilingUsd: 5 } }
clients: { ci: { keyEnv: CI_KEY, budget: team, routes: [openai/gpt-5] } }
gateway: { corsOrigins: ['https://App.example.com/'], otlp: { endpoint: 'http://localhost:4318/' } }",
    );
    assert_eq!(
        (Some(catalog.budgets["team"].ceiling), catalog.budgets["all"].period),
        (usd(0.1), Period::Total)
    );
    assert_eq!(catalog.clients["ci"].budget.as_deref(), Some("team"));
    assert_eq!(catalog.gateway.cors_origins, ["https://app.example.com"]);
    let otlp = catalog.gateway.otlp.unwrap();
    assert_eq!((&*otlp.endpoint, &*otlp.service_name), ("http://localhost:4318", "fairlead"));
}

#[test]
fn what_a_request_writes_in_place_is_checked_like_the_catalog() {
    let catalog = load("routes: { chat: { models: [ollama/a, ollama/b] } }");
    let request = Document::parse(json(
        "good: [chat, ollama/c]
bad: [ollama/c, { model: caht }]
prompt: { template: hi, model: chat, children: [chat] }
orphan: { template: hi, children: { intro: nope } }
options: { refusalFallbacks: [chat, nope] }",
    ))
    .unwrap();
    let part = |key| request.root().get(key);
    assert_eq!(catalog.bindings(part("good")).unwrap().len(), 3);
    assert_eq!(catalog.bindings(part("bad")).unwrap_err().place(), "bad[1].model");
    assert_eq!(catalog.read_prompt(part("prompt")).unwrap().bindings.len(), 2);
    assert_eq!(catalog.read_prompt(part("orphan")).unwrap_err().place(), "orphan.children.intro");
    let options = Options::take(&mut Fields::new(part("options")).unwrap()).unwrap();
    assert_eq!(catalog.check_options(&options).unwrap_err().place(), "refusalFallbacks[1]");
}
