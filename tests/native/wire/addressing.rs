use std::rc::Rc;

use fairlead::catalog::Vendor;
use fairlead::chat::{Error, ErrorClass};
use fairlead::host::{Credential, HttpRequest, Secret};
use fairlead::wire::{Encoded, address, insecure_warning};

use super::harness::*;

fn addressed(name: &str, spec: Value, key: &str, variables: Value) -> Result<HttpRequest, Error> {
    let vendor = vendor(name, spec).unwrap();
    let encoded = Encoded { path: "/p".into(), ..Encoded::default() };
    let host = Rc::new(Offline { variables, ..Offline::default() }).host();
    address(&vendor, encoded, Credential::read(Secret::new(key)).as_ref(), &vendor.provider, &host)
}

fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
}

#[test]
fn a_trimmed_key_goes_in_the_vendors_own_header_and_nowhere_else() {
    for (name, url, carrier, value) in [
        ("openai", "https://api.openai.com/v1/p", "authorization", "Bearer canary"),
        ("anthropic", "https://api.anthropic.com/v1/p", "authorization", "Bearer canary"),
        ("azure", "https://acme.openai.azure.com/openai/v1/p", "api-key", "canary"),
        (
            "vertex",
            "https://aiplatform.googleapis.com/v1beta1/publishers/google/p",
            "x-goog-api-key",
            "canary",
        ),
    ] {
        let request =
            addressed(name, json!({}), " canary\n", json!({"AZURE_RESOURCE_NAME": "acme"})).unwrap();
        assert_eq!((&*request.url, header(&request, carrier)), (url, Some(value)));
        assert_eq!(request.headers.iter().filter(|(_, value)| value.contains("canary")).count(), 1);
        assert_eq!(
            header(&request, "anthropic-dangerous-direct-browser-access").is_some(),
            name == "anthropic"
        );
    }
}

#[test]
fn a_missing_key_fails_except_on_loopback() {
    let error = addressed("openai", json!({}), "", json!({})).err().unwrap();
    assert!(error.class == ErrorClass::NoCredentials && error.message.contains("OPENAI_API_KEY"));
    let request = addressed("openai", json!({"baseUrl": "http://127.0.0.1:1/v1"}), "", json!({})).unwrap();
    assert_eq!(header(&request, "authorization"), None);
}

#[test]
fn a_key_crosses_plain_http_only_when_allowed_and_then_with_a_warning() {
    let error = addressed("lab", json!({"baseUrl": "http://lab.example/v1"}), "k", json!({})).err().unwrap();
    assert!(error.message.contains("allowInsecureHttp"));
    let allowed = json!({"baseUrl": "http://lab.example/v1", "allowInsecureHttp": true});
    assert!(addressed("lab", allowed.clone(), "k", json!({})).is_ok());
    let warns = |vendor: Vendor| insecure_warning(&vendor, &vendor.provider).is_some();
    assert!(warns(vendor("lab", allowed).unwrap()));
    assert!(!warns(vendor("ollama", json!({"allowInsecureHttp": true})).unwrap()));
}

#[test]
fn a_variable_cannot_move_a_request_to_another_domain() {
    for value in [json!("lab.example/"), json!("x@y"), json!("a#"), Value::Null] {
        let error = addressed("azure", json!({}), "k", json!({"AZURE_RESOURCE_NAME": value})).err().unwrap();
        assert!(error.message.contains("AZURE_RESOURCE_NAME"), "{error}");
    }
}

#[test]
fn a_key_with_a_line_break_is_refused_without_being_quoted() {
    let error = addressed("openai", json!({}), "canary\nmore", json!({})).err().unwrap();
    assert!(error.message.contains("line break") && !error.message.contains("canary"));
}

#[test]
fn vertex_hosts_follow_the_location() {
    for (location, host) in [
        (Value::Null, "aiplatform"),
        (json!("eu"), "aiplatform.eu.rep"),
        (json!("us-east5"), "us-east5-aiplatform"),
    ] {
        let variables = json!({"GOOGLE_CLOUD_PROJECT": "p1", "GOOGLE_CLOUD_LOCATION": location});
        let request = addressed("vertex", json!({}), r#"{"accessToken":"t"}"#, variables).unwrap();
        assert!(
            request.url.starts_with(&format!("https://{host}.googleapis.com/v1beta1/projects/p1/")),
            "{}",
            request.url
        );
        assert_eq!(header(&request, "authorization"), Some("Bearer t"));
    }
}

#[test]
fn an_overridden_base_url_is_used_as_written_by_every_preset() {
    for name in Vendor::preset_names() {
        let request =
            addressed(&name, json!({"baseUrl": "http://127.0.0.1:1/x?api-version=2"}), "k", json!({}))
                .unwrap();
        assert_eq!(request.url, "http://127.0.0.1:1/x/p?api-version=2");
    }
}

#[test]
fn aws_keys_sign_for_the_region_of_the_environment() {
    let keys = r#"{"accessKeyId":"AKID","secretAccessKey":"s"}"#;
    for spec in [json!({}), json!({"baseUrl": "http://127.0.0.1:1"})] {
        let request = addressed("bedrock", spec, keys, json!({"AWS_DEFAULT_REGION": "eu-west-1"})).unwrap();
        assert!(header(&request, "authorization").unwrap().contains("/eu-west-1/bedrock/aws4_request"));
    }
}
