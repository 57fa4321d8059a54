use serde_json::{Value, json};

use super::front::{Ask, Front};
use crate::support::{Sent, Served};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

fn export(traceparent: &str) -> Option<Sent> {
    let front = Front::new(json!({
        "routes": { "chat": { "models": ["n/down", "a/m"] } },
        "gateway": { "otlp": { "endpoint": "https://collector.test", "headersEnv": "OTLP_HEADERS" } },
    }));
    front.world.set_variable("OTLP_HEADERS", "Authorization=Basic%20abc==, x-team=a");
    front.world.serve("n", [Served::error(503, "could not read CANARY").after(30)]);
    front.world.serve("collector", [Served::json(json!({}))]);
    assert_eq!(front.ask(Ask::hello().header("traceparent", traceparent)).status, 200);
    front.world.advance(60);
    front.world.sent().into_iter().find(|sent| sent.to == "collector")
}

fn spans(sent: &Sent) -> &[Value] {
    sent.body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap()
}

fn attribute<'a>(span: &'a Value, key: &str) -> &'a Value {
    &span["attributes"].as_array().unwrap().iter().find(|it| it["key"] == key).unwrap()["value"]
}

#[test]
fn each_attempt_is_a_span_in_the_callers_trace() {
    let sent = export(&format!("00-{TRACE}-b7ad6b7169203331-01")).unwrap();
    assert_eq!(
        (&*sent.url, &*sent.headers["authorization"]),
        ("https://collector.test/v1/traces", "Basic abc==")
    );
    let [request, failed, served] = spans(&sent) else { panic!("{}", sent.body) };
    assert!(spans(&sent).iter().all(|span| span["traceId"] == TRACE));
    assert_eq!(request["parentSpanId"], "b7ad6b7169203331");
    assert_eq!([&failed["parentSpanId"], &served["parentSpanId"]], [&request["spanId"]; 2]);
    assert_eq!([&failed["name"], &served["name"]], ["chat down", "chat m"]);
    assert_eq!([&failed["status"], &served["status"]], [&json!({ "code": 2 }), &json!({})]);
    assert_eq!(attribute(failed, "error.type")["stringValue"], "unavailable");
    assert_eq!(attribute(served, "gen_ai.provider.name")["stringValue"], "a");
    assert_eq!(attribute(served, "gen_ai.usage.output_tokens")["intValue"], "10");
    let time = |key: &str| failed[key].as_str().unwrap().parse::<u64>().unwrap();
    assert_eq!(time("endTimeUnixNano") - time("startTimeUnixNano"), 30_000_000);
    assert!(!sent.body.to_string().contains("CANARY"));
}

#[test]
fn a_malformed_traceparent_starts_a_new_trace_and_an_unsampled_one_none() {
    for header in ["nonsense".into(), format!("00-{TRACE}-0000000000000000-01")] {
        let sent = export(&header).unwrap();
        let request = &spans(&sent)[0];
        assert!(request.get("parentSpanId").is_none() && request["traceId"] != TRACE);
        assert_eq!(request["traceId"].as_str().unwrap().len(), 32);
    }
    assert!(export(&format!("00-{TRACE}-b7ad6b7169203331-00")).is_none());
}

#[test]
fn a_collector_that_refuses_json_gets_protobuf_from_then_on() {
    let front = Front::new(json!({ "gateway": { "otlp": { "endpoint": "https://collector.test" } } }));
    let is_json = |sent: &Sent| sent.headers["content-type"] == "application/json";
    front.world.serve_with("collector", move |sent| Served::bytes(if is_json(sent) { 415 } else { 200 }, ""));
    for _ in 0..2 {
        front.ask(Ask::hello().header("traceparent", &format!("00-{TRACE}-b7ad6b7169203331-01")));
        front.world.advance(60);
    }
    let exports: Vec<_> = front.world.sent().into_iter().filter(|sent| sent.to == "collector").collect();
    assert_eq!(exports.iter().map(is_json).collect::<Vec<_>>(), [true, false, false]);
    assert!(front.world.logs().is_empty());
    // Field 1 of each of the two spans: 16 bytes, which are the trace's id.
    let field = [&[0x0a, 16][..], &u128::from_str_radix(TRACE, 16).unwrap().to_be_bytes()].concat();
    assert_eq!(exports[1].bytes.windows(field.len()).filter(|bytes| *bytes == field).count(), 2);
}
