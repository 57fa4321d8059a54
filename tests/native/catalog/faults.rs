use fairlead::catalog::{Catalog, Presets};

use super::{fault, load_files};

/// Each line is a catalog, the path of its fault, and a part of the message.
fn assert_faults(table: &str) {
    for line in table.trim().lines() {
        let [yaml, path, message] = line.split(" | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let error = fault(&format!("{{ {yaml} }}"));
        assert!(error.path == path && error.message.contains(message), "{line}\n{error}");
    }
}

#[test]
fn unknown_keys_and_bad_values_name_their_place() {
    assert_faults(
        "
route: {} | route | did you mean `routes`
routes: [a] | routes | expected an object
routes: { a: { timeout_ms: 1 } } | routes.a.timeout_ms | did you mean `timeoutMs`
routes: { a: { timeoutMs: -1 } } | routes.a.timeoutMs | negative
routes: { a: { failoverStrategy: power } } | routes.a.failoverStrategy | did you mean `power_rank`
routes: { a: { models: ollama/a } } | routes.a.models | expected a list
routes: { a: { models: [3] } } | routes.a.models[0] | a model's name
routes: { a: { topP: 2 } } | routes.a.topP | from 0 to 1
routes: { ' a': {} } | routes. a | a name cannot
defaults: { maxCalls: 0 } | defaults.maxCalls | 1 or more
vendors: { a/b: { baseUrl: 'http://localhost' } } | vendors.a/b | cannot hold `/`
models: { m: {} } | models.m | nothing serves
models: { m: { offerings: [{ vendor: xai, prise: 1 }] } } | models.m.offerings[0].prise | did you mean `price`
models: { m: { vendor: xai, price: { input: cheap } } } | models.m.price.input | expected a number
models: { m: { vendor: xai, price: { input: -1 } } } | models.m.price.input | zero or more
models: { m: { vendor: xai, price: { input: .nan } } } | models.m.price.input | not a finite number
models: { m: { vendor: xai, price: {} } } | models.m.price | at least one rate
models: { m: { vendor: xai, price: { tiers: [{ input: 1 }] } } } | models.m.price | aboveInputTokens
models: { m: { vendor: xai, mimeTypes: [png] } } | models.m.mimeTypes | image/*
budgets: { b: { ceilingUsd: 0 } } | budgets.b.ceilingUsd | above zero
budgets: { b: { period: day } } | budgets.b | `ceilingUsd` is required
credentials: { c: { type: xai, expiresAt: 3/4/27 } } | credentials.c.expiresAt | RFC 3339
records: { shards: 0 } | records.shards | 1 to 256
gateway: { corsOrigins: [example.com] } | gateway.corsOrigins[0] | an origin
gateway: { maxRequestBytes: 99999999 } | gateway.maxRequestBytes | 33554432
prompts: { p: { messages: [{ role: tool, template: a }] } } | prompts.p.messages[0].role | `assistant`
prompts: { a-b: {}, p: { children: [a-b] } } | prompts.p.children[0] | could not print",
    );
}

#[test]
fn dangling_names_come_with_a_suggestion() {
    assert_faults(
        "
models: { small: { vendor: opnai } } | models.small.vendor | did you mean `openai`
models: { small: { vendor: xai } }, routes: { a: { models: [smal] } } | routes.a.models[0] | did you mean `small`
routes: { a: { model: { model: xai/a, vendor: groq } } } | routes.a.model.vendor | it has: xai
routes: { a: { model: { model: xai/a, configuration: prod } } } | routes.a.model.configuration | under `configurations`
routes: { a: { refusalFallbacks: [nope] } } | routes.a.refusalFallbacks[0] | unknown model
routes: { a: { allowedFallbacks: { xai/a: [nope] } } } | routes.a.allowedFallbacks.xai/a | unknown model
routes: { a: { vendorOptions: { opnai: {} } } } | routes.a.vendorOptions.opnai | did you mean `openai`
routes: { a: { model: b }, b: {} } | routes.a.model | lists no models
routes: { a: { model: p } }, prompts: { p: { template: a } } | routes.a.model | a model is needed
prompts: { judge: {}, p: { resultSelectorPrompt: juge } } | prompts.p.resultSelectorPrompt | did you mean `judge`
prompts: { p: { children: { a: { prompt: b } } } } | prompts.p.children.a.prompt | unknown prompt
defaults: { budget: team } | defaults.budget | unknown budget
clients: { c: { keyEnv: K, budget: team } } | clients.c.budget | unknown budget
clients: { c: { keyEnv: K, routes: [chat] } } | clients.c.routes[0] | unknown model
configurations: { base: {}, a: { parent: bse } } | configurations.a.parent | did you mean `base`
credentials: { c: { type: opnai } } | credentials.c.type | did you mean `openai`
models: { d: { kind: rerank, backingPrompt: p } } | models.d.backingPrompt | unknown prompt",
    );
}

#[test]
fn cycles_are_spelled_out() {
    assert_faults(
        "
configurations: { a: { parent: b }, b: { parent: a } } | configurations.b.parent | a -> b -> a
routes: { a: { models: [b] }, b: { models: [a] } } | routes.b.models[0] | a -> b -> a
routes: { a: { model: a } } | routes.a.model | a -> a
routes: { a: { refusalFallbacks: [b] }, b: { refusalFallbacks: [a] } } | routes.b.refusalFallbacks[0] | a -> b -> a
prompts: { a: { children: [b] }, b: { children: [c] }, c: { children: [b] } } | prompts.c.children[0] | : b -> c -> b
prompts: { a: { modelSelectionPrompt: a } } | prompts.a.modelSelectionPrompt | a -> a
models: { d: { kind: decision, backingPrompt: p } }, prompts: { p: { model: d } } | models.d.backingPrompt | p -> d -> p",
    );
}

#[test]
fn contradictions_are_refused() {
    assert_faults(
        "
routes: { a: {} }, prompts: { a: {} } | prompts.a | a route has this name
routes: { a: { template: hi } } | routes.a.template | under `prompts`
routes: { a: { model: xai/a, models: [xai/b] } } | routes.a.model | not both
routes: { a: { thinking: {}, thinkingMode: 'on' } } | routes.a.thinkingMode | not both
routes: { a: { kind: embedding, model: openai/gpt-5 } } | routes.a.model | of kind `chat`, and `embedding`
routes: { a: { parallelCount: 33 } } | routes.a.parallelCount | maxParallelArms
routes: { a: { parallelMode: config_param } } | routes.a.parallelMode | parallelConfigParam
routes: { a: { responseFormat: model_specific } } | routes.a.responseFormat | modelSpecificResponseFormat
routes: { a: { outputType: number, outputSchema: { type: object } } } | routes.a.outputType | write `object`
prompts: { a: { template: a, messages: [] } } | prompts.a.messages | not both
prompts: { a: {}, b: { children: [a, a] } } | prompts.b.children[1] | another child
models: { m: { backingPrompt: xai/a } } | models.m.backingPrompt | kind: decision
models: { m: { kind: rerank, backingPrompt: m } } | models.m.backingPrompt | `chat` is needed
credentials: { c: { env: A, value: b } } | credentials.c.value | not both
credentials: { c: { env: A } } | credentials.c | `type` is required
credentials: { c: {} }, vendors: { xai: { credentials: [c] }, groq: { credentials: [c] } } | vendors.groq.credentials[0] | is for `xai`
credentials: { c: { type: xai } }, routes: { a: { model: { model: groq/a, credentials: [c] } } } | routes.a.model.credentials[0] | is for `xai`
clients: { a: { keyEnv: K }, b: { keyEnv: K } } | clients.b.keyEnv | same key
clients: { a: { keyEnv: FAIRLEAD_ADMIN_KEY } } | clients.a.keyEnv | admin key",
    );
}

#[test]
fn a_repeated_key_in_json_is_refused() {
    let error = Catalog::load(r#"{"routes":{"a":{"seed":1,"s\u0065ed":2}}}"#, Presets::All).unwrap_err();
    assert_eq!(error.to_string(), "routes.a.seed: this key is written twice; remove one");
}

#[test]
fn an_error_shows_the_line_with_a_caret() {
    let error = fault("models:\n  small: { vendor: ollama }\nroutes:\n  chat:\n    models: [small, smal]\n");
    let expected = "\
fairlead.yaml:5:21: routes.chat.models[1]: unknown model `smal`; did you mean `small`?
  5 |     models: [small, smal]
    |                     ^";
    assert_eq!(error.to_string(), expected);
    let unknown_key = fault("routes:\n  chat:\n    maxTokns: 5\n");
    assert_eq!((unknown_key.line, unknown_key.column), (Some(3), Some(5)));
}

#[test]
fn a_key_written_in_the_wrong_place_is_never_repeated() {
    for yaml in [
        "vendors:\n  openai:\n    apiKey: FAKE-canary",
        "vendors:\n  openai:\n    apiKeyEnv: FAKE-canary",
        "vendors:\n  openai: FAKE-canary",
        "vendors:\n  openai:\n    credentials:\n      - FAKE-canary",
        "credentials:\n  main: FAKE-canary",
        "credentials:\n  main:\n    env: FAKE-canary",
        "credentials:\n  main:\n    value:\n      \"FAKE-canary",
        "clients:\n  ci:\n    keyEnv: FAKE-canary",
        "models:\n  m:\n    vendor: xai\n    credentials:\n# old\n\n    - FAKE-canary",
        "routes:\n  chat:\n    api_key: FAKE-canary",
        "models:\n  m:\n    vendor: xai\n    credentials:\n      - FAKE-canary",
        "{\n  \"credentials\": {\n    \"main\":\n      \"FAKE-canary\"\n  }\n}",
    ] {
        let error = fault(yaml);
        assert!(error.line.is_some() && !format!("{error} {error:?}").contains("canary"), "{error}");
    }
    let in_prompt = load_files("", &[("prompts/a.md", "---\napiKey: FAKE-canary\n---\nhi")]).unwrap_err();
    assert!(!in_prompt.to_string().contains("canary"));
}

#[test]
fn a_route_may_fall_back_to_the_model_whose_name_it_has() {
    let catalog = super::load(
        "models: { wide: { vendor: openai } }\nroutes: { wide: { model: openai/m, refusalFallbacks: [wide] } }",
    );
    assert!(catalog.prompts["wide"].is_route);
}

#[test]
fn peak_hours_need_real_spans_and_the_other_hours_rates() {
    assert_faults(
        "
models: { m: { vendor: openai, price: { input: 1, peakHours: [[6, 10]] } } } | models.m.price | off_peak
models: { m: { vendor: openai, price: { input: 1, peakHours: [[22, 2]] } } } | models.m.price | a later one",
    );
}
