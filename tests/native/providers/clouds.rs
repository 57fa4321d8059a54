//! Claude, embeddings and identities at the three clouds. Each provider here rejects what the real one does.

use crate::engine::harness::*;
use crate::support::Sent;

/// 2027-01-02 07:05 UTC, an hour after the world begins.
const IN_AN_HOUR: &str = "2027-01-02T07:05:00Z";

fn with_variables(catalog: Value, variables: &[(&str, &str)]) -> Rig {
    let rig = Rig::new(plus(json!({ "defaults": { "transientRetries": 0 } }), catalog));
    for (name, value) in variables {
        rig.world.set_variable(name, value);
    }
    rig
}

fn form(sent: &Sent) -> String {
    String::from_utf8(sent.bytes.clone()).unwrap()
}

fn vertex(key: &str) -> Rig {
    let variables = [("GOOGLE_CLOUD_PROJECT", "p"), ("GOOGLE_SERVICE_ACCOUNT_JSON", key)];
    let rig = with_variables(json!({ "vendors": { "vertex": {} } }), &variables);
    rig.world.serve_with("aiplatform", |sent| {
        let path =
            "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/anthropic/models/";
        match sent.url.strip_prefix(path) {
            None => Served::error(404, "Publisher Model was not found"),
            Some(_) if sent.body.get("model").is_some() => {
                Served::error(400, "model: Extra inputs are not permitted")
            }
            Some(_) if !sent.body["anthropic_version"].is_string() => {
                Served::error(400, "anthropic_version: Field required")
            }
            Some(_) => claude("hello"),
        }
    });
    rig
}

#[test]
fn claude_on_vertex_is_called_in_anthropics_protocol_at_its_own_path() {
    let rig = vertex(r#"{"accessToken":"token"}"#);
    let request = json!({ "model": "vertex/claude-haiku-4-5@20251001" });
    let result = rig.chat(request.clone());
    has(&result, json!({ "success": true, "text": "hello", "vendor": "vertex" }));
    assert!(result["costUsd"].as_f64().unwrap() > 0.0);
    has(&rig.stream(request).1, json!({ "success": true }));
    let sent = rig.world.sent();
    assert!(sent[0].url.ends_with("/claude-haiku-4-5@20251001:rawPredict"), "{}", sent[0].url);
    assert!(sent[1].url.ends_with(":streamRawPredict"), "{}", sent[1].url);
    assert_eq!(sent[0].headers["authorization"], "Bearer token");
}

#[test]
fn claude_on_vertex_says_that_it_takes_no_api_key() {
    let rig = vertex("express-key");
    says(
        &rig.chat(json!({ "model": "vertex/claude-sonnet-5" }))["error"]["message"],
        "give it a service account",
    );
    assert!(rig.world.sent().is_empty());
}

fn azure(variables: &[(&str, &str)]) -> Rig {
    let rig = with_variables(json!({ "vendors": { "azure": {} } }), variables);
    rig.world.set_variable("AZURE_RESOURCE_NAME", "res");
    rig.world.serve_with("res", |sent| match (sent.url.as_str(), sent.body["model"].as_str().unwrap()) {
        ("https://res.services.ai.azure.com/anthropic/v1/messages", "claude-sonnet-5") => claude("hello"),
        ("https://res.openai.azure.com/openai/v1/chat/completions", "gpt-4o") => ok(),
        _ => Served::error(404, "Resource not found"),
    });
    rig
}

#[test]
fn claude_on_azure_has_its_own_host_and_key_header() {
    let rig = azure(&[("AZURE_API_KEY", "azure-key")]);
    for (call, (model, header)) in
        [("claude-sonnet-5", "x-api-key"), ("gpt-4o", "api-key")].into_iter().enumerate()
    {
        has(&rig.chat(json!({ "model": format!("azure/{model}") })), json!({ "success": true }));
        assert_eq!(rig.world.sent()[call].headers[header], "azure-key");
    }
}

const ENTRA: [(&str, &str); 3] =
    [("AZURE_TENANT_ID", "tenant"), ("AZURE_CLIENT_ID", "app"), ("AZURE_CLIENT_SECRET", "se+cret~1")];

#[test]
fn an_entra_secret_is_exchanged_once_for_each_service() {
    let rig = azure(&ENTRA);
    rig.world.serve_with("login", |sent| {
        let fields =
            "grant_type=client_credentials&client_id=app&client_secret=se%2Bcret~1&scope=https%3A%2F%2F";
        assert_eq!(sent.url, "https://login.microsoftonline.com/tenant/oauth2/v2.0/token");
        let service = form(sent).strip_prefix(fields).unwrap().split('.').next().unwrap().to_owned();
        Served::json(json!({ "access_token": format!("for-{service}"), "expires_in": 3599 }))
    });
    for model in ["azure/gpt-4o", "azure/claude-sonnet-5", "azure/gpt-4o"] {
        has(&rig.chat(json!({ "model": model })), json!({ "success": true }));
    }
    assert_eq!(called(&rig), "login res login res res");
    let sent = rig.world.sent();
    let tokens = [1, 3, 4].map(|call| sent[call].headers["authorization"].as_str());
    assert_eq!(tokens, ["Bearer for-cognitiveservices", "Bearer for-ai", "Bearer for-cognitiveservices"]);
}

#[test]
fn an_entra_secret_is_neither_echoed_nor_sent_in_the_clear() {
    let rig = azure(&ENTRA);
    rig.world.serve("login", [Served::bytes(401, r#"{"error_description":"bad se+cret~1 or se%2Bcret~1"}"#)]);
    let result = rig.chat(json!({ "model": "azure/gpt-4o" }));
    says(&result["error"]["message"], "bad [redacted] or [redacted]");
    assert!(!result.to_string().contains("cret~1"));

    rig.world.set_variable("AZURE_AUTHORITY_HOST", "http://login.test");
    says(&rig.chat(json!({ "model": "azure/gpt-4o" }))["error"]["message"], "must be an https URL");
    assert_eq!(called(&rig), "login");
}

fn bedrock(variables: &[(&str, &str)]) -> Rig {
    let rig = with_variables(json!({ "vendors": { "bedrock": {} } }), variables);
    rig.world.set_variable("AWS_REGION", "eu-west-1");
    rig.world.serve_with("bedrock-runtime", |sent| {
        let is_signed =
            sent.headers["authorization"].contains("Credential=ASIA1/20270102/eu-west-1/bedrock/");
        if !is_signed || sent.headers["x-amz-security-token"] != "session/token==" {
            return Served::bytes(
                403,
                r#"{"message":"The security token included in the request is invalid."}"#,
            );
        }
        let message = json!({ "role": "assistant", "content": [{ "text": "hello" }] });
        Served::json(json!({ "output": { "message": message }, "stopReason": "end_turn" }))
    });
    rig
}

fn ask_nova(rig: &Rig) -> Value {
    rig.chat(json!({ "model": "bedrock/amazon.nova-lite-v1:0" }))
}

#[test]
fn a_web_identity_assumes_its_role_and_reads_its_rotated_token_when_the_keys_expire() {
    let rig = bedrock(&[
        ("AWS_ROLE_ARN", "arn:aws:iam::1:role/r"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "/token"),
        ("/token", "first\n"),
    ]);
    let keys = format!(
        "<AssumeRoleWithWebIdentityResponse><Credentials><AccessKeyId>ASIA1</AccessKeyId>\
        <SecretAccessKey>secret</SecretAccessKey><SessionToken>\n session/token==\n</SessionToken>\
        <Expiration>{IN_AN_HOUR}</Expiration></Credentials></AssumeRoleWithWebIdentityResponse>"
    );
    let denial = "<ErrorResponse><Error><Message>second has expired</Message></Error></ErrorResponse>";
    rig.world.serve("sts", [Served::bytes(200, keys), Served::bytes(400, denial)]);
    for _ in 0..2 {
        has(&ask_nova(&rig), json!({ "text": "hello" }));
    }
    let first = &rig.world.sent()[0];
    assert_eq!(first.url, "https://sts.eu-west-1.amazonaws.com/");
    let fields = "RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fr&RoleSessionName=fairlead&WebIdentityToken=first";
    assert_eq!(form(first), format!("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&{fields}"));

    rig.world.set_variable("/token", "second");
    rig.world.advance(56 * 60_000);
    says(&ask_nova(&rig)["error"]["message"], "[redacted] has expired");
    assert_eq!(called(&rig), "sts bedrock-runtime bedrock-runtime sts");
}

#[test]
fn a_container_asks_its_agent_for_keys() {
    let url = ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "https://agent.test/v1/credentials");
    for token in
        [("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod"), ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "/token")]
    {
        let rig = bedrock(&[url, token, ("/token", "pod\n")]);
        rig.world.serve_with("agent", |sent| {
            if !sent.headers.contains_key(":method") || sent.headers["authorization"] != "pod" {
                return Served::bytes(405, "");
            }
            Served::json(json!({ "AccessKeyId": "ASIA1", "SecretAccessKey": "secret", "Token": "session/token==", "Expiration": IN_AN_HOUR }))
        });
        has(&ask_nova(&rig), json!({ "text": "hello" }));
    }
}

#[test]
fn a_containers_token_goes_unencrypted_to_no_other_host() {
    let rig = bedrock(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://agent.test/")]);
    says(&ask_nova(&rig)["error"]["message"], "must be an https URL");
    assert!(rig.world.sent().is_empty());
}

#[test]
fn a_whole_base_url_may_come_from_the_environment() {
    let vendors = json!({ "lab": { "baseUrl": "${LAB_URL}" }, "keyed": { "baseUrl": "${LAB_URL}/v2", "apiKeyEnv": "A_KEY" } });
    let rig = with_variables(json!({ "vendors": vendors }), &[]);
    rig.world.serve("lab", [ok()]);
    rig.world.serve("127", [ok()]);
    for (url, model, expected) in [
        ("", "lab/m", "set the variable LAB_URL"),
        ("http://127.0.0.1:9/v1/", "lab/m", "http://127.0.0.1:9/v1/chat/completions"),
        ("https://lab.test", "keyed/m", "https://lab.test/v2/chat/completions"),
        ("https://lab.test", "lab/m", "key"),
        ("http://lab.test", "keyed/m", "unencrypted"),
        ("https://me:canary@lab.test", "keyed/m", "the variable LAB_URL must hold a URL"),
    ] {
        rig.world.set_variable("LAB_URL", url);
        let result = rig.chat(json!({ "model": model }));
        if expected.starts_with("http") {
            assert_eq!(rig.world.sent().last().unwrap().url, expected);
        } else {
            says(&result["error"]["message"], expected);
        }
        assert!(!result.to_string().contains("canary"));
    }
    assert_eq!(called(&rig), "127 lab");
}
