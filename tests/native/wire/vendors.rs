use fairlead::catalog::Vendor;

use super::harness::*;

#[test]
fn every_preset_loads_and_names_where_its_key_comes_from() {
    let names = Vendor::preset_names();
    assert_eq!(names.len(), 33);
    for name in names {
        let preset = Vendor::preset(&name).unwrap_or_else(|| panic!("{name} does not load"));
        assert_eq!(preset.api_key_env.is_empty(), name == "scripted");
        assert_eq!(vendor(&name, Value::Null).unwrap().base_url, preset.base_url);
    }
}

#[test]
fn a_vendor_that_borrows_a_preset_for_another_host_gets_its_dialect_but_not_its_key() {
    let borrower = vendor("lab", json!({"preset": "mistral", "baseUrl": "https://lab.example/v1/"})).unwrap();
    assert_eq!((borrower.api_key_env.len(), &*borrower.credential_type), (0, "lab"));
    assert_eq!(
        (borrower.dialect.spelling("seed"), &*borrower.base_url),
        (Some("random_seed"), "https://lab.example/v1")
    );
    assert!(
        !vendor("lab", json!({"preset": "bedrock", "baseUrl": "https://lab.example"}))
            .unwrap()
            .takes_aws_keys
    );
    assert_eq!(
        vendor("mistral", json!({"baseUrl": "https://eu.example/v1"})).unwrap().api_key_env,
        ["MISTRAL_API_KEY"]
    );
}

#[test]
fn one_quirk_can_be_overridden_without_losing_the_rest() {
    let dialect = vendor("mistral", json!({"dialect": {"shortToolIds": false}})).unwrap().dialect;
    assert_eq!((dialect.short_tool_ids, dialect.prefix_flag), (Some(false), Some(true)));
}

#[test]
fn only_loopback_is_keyless_by_default() {
    let keyless = |url: &str| vendor("lab", json!({"baseUrl": url})).unwrap().keyless;
    for url in [
        "http://localhost:1/v1",
        "http://127.9.8.7/v1",
        "http://[::1]:80/v1",
        "http://[::1]",
        "http://LOCALHOST",
    ] {
        assert!(keyless(url), "{url}");
    }
    for url in ["http://localhost.example/v1", "http://127.0.0.1.example/v1", "https://lab.example/localhost"]
    {
        assert!(!keyless(url), "{url}");
    }
}

#[test]
fn a_bad_vendor_is_refused_with_the_place_and_never_the_secret() {
    for (name, spec, expected) in [
        ("antropic", json!({}), "did you mean `anthropic`?"),
        ("lab", json!({"baseURL": "x"}), "did you mean `baseUrl`?"),
        ("lab", json!({"baseUrl": "lab.example/v1"}), "baseUrl: expected a URL"),
        ("lab", json!({"baseUrl": "http://127.0.0.1:sk-canary@lab.example"}), "no user name"),
        ("openai", json!({"apiKeyEnv": "sk-canary"}), "not the key itself"),
        ("openai", json!({"headers": {"x-a": "sk-canary\r\nx: y"}}), "headers.x-a"),
        ("openai", json!({"thinking": {}, "thinkingMode": "on"}), "not both"),
        ("openai", json!({"thinkingMode": "maybe"}), "not one of on, off"),
        ("fake", json!({"script": {"m": [{"status": 200}]}}), "script.m[0].status"),
    ] {
        let problem = vendor(name, spec).unwrap_err().to_string();
        assert!(problem.contains(expected) && !problem.contains("canary"), "{problem}");
    }
}
