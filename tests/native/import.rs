//! `fairlead import litellm`.

use fairlead::catalog::files::{SourceFile, bundle};
use fairlead::import::litellm;

use crate::engine::harness::*;

struct Outcome {
    text: String,
    catalog: Value,
    left: String,
    changed: String,
}

fn file(text: &str) -> SourceFile {
    SourceFile { name: "config.yaml".into(), text: text.into() }
}

/// The catalog is read back from its YAML, as `fairlead check` would.
fn import(config: &str) -> Outcome {
    let imported = litellm(&file(config)).unwrap_or_else(|error| panic!("{error}"));
    let json = bundle(Some(file(&imported.catalog)), Vec::new()).unwrap_or_else(|error| panic!("{error}"));
    let lines = |notes: &[fairlead::import::Note]| {
        notes
            .iter()
            .flat_map(|note| note.places.iter().map(|place| format!("{place}: {}\n", note.message)))
            .collect()
    };
    Outcome {
        catalog: serde_json::from_str(&json).unwrap(),
        left: lines(&imported.left),
        changed: lines(&imported.changed),
        text: imported.catalog,
    }
}

/// A `model_list` from names and the insides of their `litellm_params`, followed by `rest`.
fn config(deployments: &[(&str, &str)], rest: &str) -> String {
    let entry = |(name, params): &(&str, &str)| {
        format!("  - {{ model_name: '{name}', litellm_params: {{ {params} }} }}\n")
    };
    format!("model_list:\n{}{rest}", deployments.iter().map(entry).collect::<String>())
}

#[track_caller]
fn notes(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[test]
fn each_provider_is_called_where_litellm_would_call_it_with_the_same_key() {
    for (params, variables, url, key_header) in [
        ("model: gpt-4o", "OPENAI_API_KEY=k", "https://api.openai.com/v1/chat/completions", "authorization"),
        (
            "model: together_ai/meta/llama",
            "TOGETHERAI_API_KEY=k",
            "https://api.together.xyz/v1/chat/completions",
            "authorization",
        ),
        (
            "model: openai/qwen, api_base: 'http://gpu:8000/v1/', api_key: os.environ/GPU",
            "GPU=k",
            "http://gpu:8000/v1/chat/completions",
            "authorization",
        ),
        (
            "model: openai/qwen, api_base: 'http://gpu:8000/v1', api_key: not-needed",
            "OPENAI_API_KEY=k",
            "http://gpu:8000/v1/chat/completions",
            "",
        ),
        (
            "model: ollama_chat/llama3, api_base: 'http://ollama:11434'",
            "",
            "http://ollama:11434/v1/chat/completions",
            "",
        ),
        (
            "model: claude-x, api_base: 'https://proxy.test/v1/messages'",
            "ANTHROPIC_API_KEY=k",
            "https://proxy.test/v1/messages",
            "x-api-key",
        ),
        (
            "model: azure/prod, api_base: 'https://openai-eu.openai.azure.com/openai/deployments/prod?api-version=1'",
            "AZURE_API_KEY=k",
            "https://openai-eu.openai.azure.com/openai/v1/chat/completions",
            "api-key",
        ),
        (
            "model: azure/prod, api_base: os.environ/EU, api_key: os.environ/EU_KEY",
            "EU=https://eu.test/ EU_KEY=k",
            "https://eu.test/openai/v1/chat/completions",
            "api-key",
        ),
        (
            "model: bedrock/converse/amazon.nova, aws_region_name: eu-west-1",
            "AWS_ACCESS_KEY_ID=i AWS_SECRET_ACCESS_KEY=s",
            "https://bedrock-runtime.eu-west-1.amazonaws.com/model/amazon.nova/converse",
            "authorization",
        ),
        (
            "model: bedrock/amazon.nova",
            "AWS_REGION_NAME=us-west-2 AWS_BEARER_TOKEN_BEDROCK=k",
            "https://bedrock-runtime.us-west-2.amazonaws.com/model/amazon.nova/converse",
            "authorization",
        ),
        (
            "model: vertex_ai/gemini-x, vertex_project: os.environ/P, vertex_location: global, vertex_credentials: os.environ/SA",
            r#"P=p SA={"accessToken":"t"}"#,
            "https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global/publishers/google/models/gemini-x:generateContent",
            "authorization",
        ),
    ] {
        let rig = Rig::new(import(&config(&[("m", params)], "")).catalog);
        for (name, value) in variables.split(' ').filter_map(|pair| pair.split_once('=')) {
            rig.world.set_variable(name, value);
        }
        let result = rig.chat(json!({ "model": "m", "maxCalls": 1 }));
        let sent = rig.world.sent().pop().unwrap_or_else(|| panic!("{params}: {}", result["error"]));
        let keys: Vec<_> = ["authorization", "x-api-key", "api-key"]
            .into_iter()
            .filter(|name| sent.headers.contains_key(*name))
            .collect();
        assert_eq!((sent.url.as_str(), keys.concat().as_str()), (url, key_header), "{params}");
    }
}

#[test]
fn a_group_shares_its_traffic_as_litellms_shuffle_did() {
    let standing = |params: [&str; 3]| {
        let params = [0, 1, 2].map(|at| format!("model: openai/m{at}, {}", params[at]));
        let catalog = import(&config(&params.each_ref().map(|params| ("m", params.as_str())), "")).catalog;
        ["weight", "priority", "tokensPerMinute"]
            .map(|key| column(&catalog["models"]["m"]["offerings"], key).replace("null", "-"))
    };
    assert_eq!(standing(["", "", ""]), ["1 1 1", "- - -", "- - -"]);
    assert_eq!(standing(["weight: 9, rpm: 1", "weight: 0.5", "rpm: 7"]), ["9 0.5 0", "- - -", "- - -"]);
    assert_eq!(standing(["tpm: 20_000", "tpm: 10000", ""]), ["20000 10000 0", "- - -", "20000 10000 -"]);
    assert_eq!(standing(["order: 2", "order: 1, rpm: 5", "order: 2"]), ["1 - 1", "1 2 1", "- - -"]);

    let keyed = |variable| format!("model: groq/x, api_key: os.environ/{variable}");
    let catalog = import(&config(&[("m", &keyed("A")), ("m", &keyed("B")), ("m", &keyed("A"))], "")).catalog;
    has(
        &catalog["models"]["m"]["offerings"],
        json!([{ "vendor": "groq", "weight": 2 }, { "vendor": "groq-2", "weight": 1 }]),
    );
    has(
        &catalog["vendors"],
        json!({ "groq": { "apiKeyEnv": "A" }, "groq-2": { "preset": "groq", "apiKeyEnv": "B" } }),
    );
}

#[test]
fn fallbacks_that_name_each_other_are_tried_in_turn_each_with_its_own_parameters() {
    let at = |vendor| format!("model: openai/x, api_base: 'https://{vendor}.test/v1', api_key: none");
    let rest = "router_settings:
  fallbacks: [{ one: [two] }, { two: [one, three] }, { three: [gone] }, { four: [two] }]
  content_policy_fallbacks: [{ one: [two] }, { two: [one] }]
  model_group_alias: { first: one }
  num_retries: 0";
    let warm = format!("{}, temperature: 0.5, extra_body: {{ tier: low }}", at("y"));
    let imported =
        import(&config(&[("one", &at("x")), ("two", &warm), ("three", &at("z")), ("four", &at("w"))], rest));
    notes(&imported.left, "router_settings.fallbacks[2]: `gone` is no `model_name`");
    assert_eq!(imported.catalog["routes"]["two"]["refusalFallbacks"], json!(["one"]));
    for (name, order) in
        [("one", "x y z"), ("two", "y x z"), ("three", "z"), ("first", "x y z"), ("four", "w y x z")]
    {
        let rig = Rig::new(imported.catalog.clone());
        rig.chat(json!({ "model": name }));
        assert_eq!(called(&rig), order);
        for sent in rig.world.sent() {
            let expected = if sent.to == "y" { json!([0.5, "low"]) } else { json!([null, null]) };
            assert_eq!(json!([sent.body["temperature"], sent.body["tier"]]), expected);
        }
    }
}

#[test]
fn wildcards_become_patterns_and_default_fallbacks_spare_embedding_models() {
    let deployments = [
        ("together_ai/*", "model: together_ai/*"),
        ("*", "model: openai/*"),
        ("vectors", "model: ollama/nomic-embed-text"),
        ("small", "model: groq/small"),
    ];
    let rest = "litellm_settings: { default_fallbacks: [together_ai/big], context_window_fallbacks: [{ gpt-x: [small] }] }";
    let catalog = import(&config(&deployments, rest)).catalog;
    assert_eq!(catalog["models"]["vectors"]["kind"], "embedding");
    has(
        &catalog["routes"],
        json!({
            "together_ai/*": { "models": ["together/*", "together/big"] },
            "*": { "models": ["openai/*", "together/big"] },
            "small": { "models": ["small", "together/big"] },
            "gpt-x": { "models": ["openai/gpt-x", "together/big", "small"] },
            "vectors": { "models": ["vectors"] },
        }),
    );
}

#[test]
fn settings_and_prices_are_carried_in_our_units() {
    let imported = import(
        "model_list:
  - model_name: 4.1
    litellm_params: { model: azure/prod, litellm_credential_name: eu, timeout: 900, stream_timeout: 0.5 }
    model_info: { base_model: azure/gpt-4o }
  - model_name: own
    litellm_params: { model: hosted_vllm/own, input_cost_per_token: 1.1e-7, output_cost_per_token: 0.000003 }
credential_list:
  - { credential_name: eu, credential_values: { api_base: 'https://eu.openai.azure.com', api_key: os.environ/EU } }
litellm_settings: { cache: false }
litellm_settings: { cache: yes, cache_params: { ttl: 600 }, max_budget: 100, budget_duration: 30d, callbacks: [otel] }
router_settings: { timeout: 30, num_retries: 4, retry_after: 2, allowed_fails: 1, cooldown_time: 5 }
general_settings: { master_key: os.environ/MASTER, alerting: [slack], store_prompts_in_spend_logs: true }
environment_variables: { OTEL_ENDPOINT: 'http://collector:4318' }",
    );
    assert_eq!(imported.left, "");
    has(
        &imported.catalog,
        json!({
            "vendors": { "azure-eu": { "apiKeyEnv": "EU" } },
            "models": { "4.1": { "price": { "input": 2.5, "output": 10 } }, "own": { "price": { "input": 0.11, "output": 3 } } },
            "routes": { "4.1": { "idleTimeoutMs": 900_000, "timeoutMs": 900_000, "firstContentTimeoutMs": 500 } },
            "defaults": {
                "idleTimeoutMs": 30_000, "transientRetries": 4, "retryDelayMs": 2000, "circuitFailures": 2,
                "circuitOpenMs": 5000, "cache": { "ttlSeconds": 600 }, "budget": "gateway",
            },
            "budgets": { "gateway": { "ceilingUsd": 100, "period": "month", "alertAt": [0.85, 0.95, 1] } },
            "clients": { "master": { "keyEnv": "MASTER" } },
            "records": { "content": true },
            "gateway": { "alertWebhookEnv": "SLACK_WEBHOOK_URL", "otlp": { "endpoint": "http://collector:4318" } },
        }),
    );
}

#[test]
fn what_is_not_carried_is_listed_and_costs_only_its_own_deployment() {
    let deployments = [
        ("good", "model: groq/a, region_name: eu, rpm: lots"),
        ("exotic", "model: sagemaker/b"),
        ("broken", "model: mistral/c, temperature: hot"),
        ("unnamed", "model: azure/"),
    ];
    let imported = import(&config(
        &deployments,
        "guardrails: [{ guardrail_name: pii }]\ngeneral_settings: { novel: 1 }",
    ));
    has(
        &imported.catalog,
        json!({ "vendors": { "groq": {}, "mistral": null }, "models": { "good": {}, "broken": null } }),
    );
    for line in [
        "model_list[0].litellm_params.region_name: Fairlead has no such setting",
        "model_list[0].litellm_params.rpm: expected a number",
        "model_list[1]: this deployment is left out: there is no preset for the provider `sagemaker`",
        "model_list[2]: this deployment is left out: temperature: expected",
        "model_list[3]: this deployment is left out: apiName: the model's name at its vendor is empty",
        "general_settings.novel: Fairlead has no such setting",
        "guardrails: there are no guardrails",
    ] {
        notes(&imported.left, line);
    }
    for (text, message) in [
        ("", "no `model_list`"),
        ("model_list: []", "no `model_list`"),
        ("a: [", "config.yaml:1"),
        ("model_list: [{ model_name: a }]", "model_list[0]: this deployment is left out"),
    ] {
        notes(&litellm(&file(text)).unwrap_err().to_string(), message);
    }
}

#[test]
fn no_key_that_was_written_in_the_file_is_printed() {
    let deployments = [
        ("a", "model: gpt-4o, api_key: canary-1, extra_headers: { X-Api-Key: canary-2, X-Team: search }"),
        ("b", "model: openai/x, api_base: 'https://user:canary-3@lab.test/v1'"),
        ("c", "model: openai/x, api_base: 'https://lab.test/v1?code=canary-4'"),
        ("d", "model: bedrock/x, aws_secret_access_key: canary-5"),
        ("e", "model: vertex_ai/x, vertex_credentials: { private_key: canary-6 }"),
        ("f", "model: groq/x, extra_body: { data_sources: [{ authentication: { key: canary-10 } }] }"),
        ("g", "model: gpt-4o-mini"),
    ];
    let rest = "general_settings: { master_key: canary-7, database_url: canary-8 }\nenvironment_variables: { K: canary-9 }";
    let Outcome { text, catalog, left, changed } = import(&config(&deployments, rest));
    assert!(
        ![&text, &left, &changed].iter().any(|printed| printed.contains("canary")),
        "{text}{left}{changed}"
    );
    notes(
        &changed,
        "model_list[0].litellm_params.api_key: the key is not copied; put it in IMPORTED_OPENAI_KEY",
    );
    notes(&left, "model_list[5].litellm_params.extra_body: ");
    let written = json!({ "apiKeyEnv": "IMPORTED_OPENAI_KEY", "headers": { "X-Team": "search" } });
    assert_eq!(catalog["vendors"]["openai"], written);
    assert_eq!(catalog["vendors"]["openai-2"], json!({ "preset": "openai" }));
}

#[test]
fn what_is_lost_when_deployments_are_merged_is_listed() {
    let deployments = [
        ("a", "model: groq/x, tpm: 100"),
        ("a", "model: groq/x, tpm: 200"),
        ("b", "model: groq/x, extra_body: { n: 1 }"),
        ("b", "model: groq/y, extra_body: { n: 2 }"),
    ];
    let Outcome { left, .. } = import(&config(&deployments, ""));
    notes(&left, "model_list[1]: it is its group's second");
    notes(&left, "model_list[3]: a group has one `extra_body`");
}

#[test]
fn any_name_survives_the_way_through_yaml() {
    for name in ["no", "1e3", "a: b", "#tag", "x, y", "模型", "~", "q\"", &"long-".repeat(40)] {
        let imported = import(&config(&[(name, "model: groq/a"), (name, "model: groq/b")], ""));
        assert_eq!(column(&imported.catalog["models"][name]["offerings"], "apiName"), "a b");
    }
}

#[test]
fn what_a_deployment_takes_from_elsewhere_is_followed_or_listed() {
    let deployments = [
        ("gemini", "model: vertex_ai/gemini-2.5-flash"),
        ("named", "model: 'openai/${MODEL:-qwen}'"),
        ("gpt", "model: azure/x, api_base: os.environ/AZURE_BASE, api_key: '${TEAM_KEY:-none}'"),
        (
            "claude",
            "model: claude-sonnet-4-5, input_cost_per_token: 0.000002, output_cost_per_token: 0.00001",
        ),
    ];
    let rest = "litellm_settings: { vertex_project: p, vertex_location: europe-west4 }";
    let Outcome { text, catalog, left, changed } = import(&config(&deployments, rest));
    assert!(text.contains("/projects/p/locations/europe-west4/") && text.contains("TEAM_KEY"), "{text}");
    assert_eq!(catalog["models"]["claude"]["price"], json!({ "input": 2, "output": 10, "cacheRead": 0.2 }));
    notes(&left, "model_list[1]: this deployment is left out: a catalog cannot take a model's name");
    notes(&changed, "api_base: `/openai/v1` is added to AZURE_BASE");
    notes(&changed, "master_key: every caller needs a key here");
}
