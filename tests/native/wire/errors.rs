use fairlead::chat::ErrorClass::{self, *};
use fairlead::wire::{classify, read_error};

use super::harness::*;

#[test]
fn the_first_matching_rule_gives_the_class() {
    let cases: &[(u16, Option<&str>, &str, ErrorClass)] = &[
        (400, Some("context_length_exceeded"), "", ContextLength),
        (429, None, "Prompt Is Too Long", ContextLength),
        (402, None, "", NoCredit),
        (429, Some("insufficient_quota"), "rate limit", NoCredit),
        (400, None, "Your credit balance is too low", NoCredit),
        (403, None, "billing is off", NoCredit),
        (429, None, "quota exceeded, see billing", RateLimit),
        (500, None, "Too Many Requests", RateLimit),
        (401, None, "model not found", Authentication),
        (400, None, "API key not valid", Authentication),
        (404, None, "", Model),
        (400, None, "The model `x` does not exist", Model),
        (403, None, "", Unavailable),
        (503, None, "", Unavailable),
        (529, None, "", Unavailable),
        (502, None, "missing", Server),
        (422, None, "field required", VendorValidation),
        (400, None, "no", InvalidRequest),
        (418, None, "", Unknown),
    ];
    for (status, code, message, class) in cases {
        assert_eq!(classify(Some(*status), *code, message), *class, "{status} {message}");
    }
}

#[test]
fn every_vendors_shape_gives_its_message_and_class() {
    for (status, body, class) in [
        (429, json!({"error": {"message": "m", "type": "insufficient_quota", "code": "other"}}), NoCredit),
        (
            429,
            json!({"error": {"type": "rate_limit_error", "message": "m", "details": {"error_code": "enforced_spend_limit_reached"}}}),
            NoCredit,
        ),
        (
            429,
            json!({"error": {"type": "rate_limit_error", "message": "m", "details": {"error_code": "ramp_limit_exceeded"}}}),
            RateLimit,
        ),
        (
            400,
            json!({"error": {"code": 400, "type": "exceed_context_size_error", "message": "m"}}),
            ContextLength,
        ),
        (400, json!({"object": "error", "message": "m"}), InvalidRequest),
        (400, json!({"code": "bad", "error": "m"}), InvalidRequest),
        (422, json!({"detail": [{"msg": "m"}]}), InvalidRequest),
        (503, json!([{"error": {"code": 503, "status": "UNAVAILABLE", "message": "m"}}]), Unavailable),
        (500, json!({"errors": [{"code": 7000, "message": "m"}]}), Server),
    ] {
        let error = failure(status, body.clone());
        assert_eq!((error.class, &*error.message, error.status), (class, "m", Some(status)), "{body}");
    }
    let aws = |name: &str| (name == "x-amzn-errortype").then(|| "ExpiredTokenException:http://x".into());
    assert_eq!(read_error(403, &aws, br#"{"Message":"m"}"#, 0).class, Authentication);
}

#[test]
fn a_body_that_is_not_json_keeps_the_status_and_stays_private() {
    let error = read_error(502, &|_| None, b"<html>secret</html>", 0);
    assert_eq!((&*error.message, error.class, &error.body), ("HTTP 502", Server, &None));
}

#[test]
fn the_wait_comes_from_headers_or_the_body_and_nonsense_is_ignored() {
    let wait = |headers: Value, body: Value| {
        let header = |name: &str| headers[name].as_str().map(str::to_owned);
        read_error(429, &header, body.to_string().as_bytes(), 784_111_770_000).retry_after_ms
    };
    assert_eq!(wait(json!({"retry-after": "3"}), json!({})), Some(3000));
    assert_eq!(wait(json!({"retry-after": "3", "retry-after-ms": "250"}), json!({})), Some(250));
    assert_eq!(wait(json!({"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT"}), json!({})), Some(7000));
    for nonsense in ["-1", "later", "NaN", "inf", ""] {
        assert_eq!(wait(json!({"retry-after": nonsense}), json!({})), None);
    }
    assert_eq!(wait(json!({}), json!({"error": {"details": [{"retryDelay": "37s"}]}})), Some(37_000));
    let daily = json!({"error": {"details": [{"retryDelay": "2s"}, {"violations": [{"quotaId": "RequestsPerDay"}]}]}});
    assert_eq!(wait(json!({}), daily), Some(86_400_000));
}

#[test]
fn the_providers_word_on_retrying_is_kept() {
    let header = |name: &str| (name == "x-should-retry").then(|| "false".into());
    assert_eq!(read_error(500, &header, b"", 0).should_retry, Some(false));
}

#[test]
fn an_error_inside_a_success_is_classified_like_any_other() {
    for model in ["lab/m", "anthropic/m"] {
        let error = reply(model, json!({"error": {"message": "backend gone", "code": 503}})).unwrap_err();
        assert_eq!((error.class, error.status), (Unavailable, Some(503)));
        assert_eq!(reply(model, json!({"choices": []})).unwrap_err().class, Server);
    }
    assert!(reply("lab/m", json!({"error": null, "choices": [{"message": {"content": "error"}}]})).is_ok());
}

#[test]
fn a_safety_systems_error_is_a_refusal_whose_code_is_its_category() {
    let azure = json!({"code": "content_filter", "param": "prompt", "innererror": {"code": "ResponsibleAIPolicyViolation"}});
    let openai = json!({"type": "invalid_request_error", "code": "cyber_policy", "message": "billing"});
    for (error, category) in [(azure, "content_filter"), (openai, "cyber")] {
        let error = failure(400, json!({"error": error}));
        assert_eq!((error.class, error.code.as_deref()), (Refusal, Some(category)));
    }
}

#[test]
fn a_retired_or_misnamed_model_is_the_models_fault() {
    let groq = json!({"error": {"message": "It is gone", "code": "model_decommissioned"}});
    let bedrock = json!({"message": "The provided model identifier is invalid."});
    assert_eq!([groq, bedrock].map(|body| failure(400, body).class), [Model, Model]);
}

#[test]
fn a_list_of_faults_keeps_the_place_of_each() {
    let fault = |key| json!({"loc": ["body", key], "msg": "Extra inputs are not permitted"});
    let error = failure(422, json!({"message": {"detail": [fault("store"), fault("user")]}}));
    assert_eq!(error.message, "store: Extra inputs are not permitted; user: Extra inputs are not permitted");
}

#[test]
fn cloudflares_own_errors_are_named() {
    let read = |status, body: &str| read_error(status, &|_| None, body.as_bytes(), 0);
    let same_zone = read(404, "error code: 1042");
    assert_eq!((same_zone.class, same_zone.code.as_deref()), (Unavailable, Some("cloudflare_1042")));
    assert_eq!((same_zone.should_retry, same_zone.may_be_billed), (Some(false), None));
    let page = read(530, r#"<html>Cloudflare <span class="cf-error-code">1016</span>"#);
    assert!(page.message.contains("1016") && page.message.contains("host name"));
    assert_eq!([524, 522].map(|status| read(status, "<html>").may_be_billed), [Some(true), None]);
    assert_eq!(read(404, r#"{"error": {"message": "error code: 1042"}}"#).class, Model);
}
