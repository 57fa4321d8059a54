use fairlead::chat::ModelKind::Rerank;
use serde_json::{Value, json};

use super::{call, message, rig};
use crate::support::{Rig, Served, plus};

fn request(more: Value) -> Value {
    plus(json!({ "model": "one", "query": "boats", "documents": ["cats", "yachts", "ships"] }), more)
}

fn backed(reply: &str) -> (Rig, Value) {
    let rig = rig("rerank", Value::Null, json!({ "offerings": null, "backingPrompt": "talker" }));
    rig.world.serve("b", [Served::text(reply)]);
    let result = call(&rig, Rerank, request(json!({})));
    (rig, result)
}

#[test]
fn documents_come_best_first_and_are_cut_to_the_number_asked_for() {
    let rig = rig("rerank", json!({ "search": 0.002 }), json!({}));
    let results = [(0, -3.0), (2, 0.5), (1, 4.0)]
        .map(|(index, score)| json!({ "index": index, "relevance_score": score }));
    rig.world.serve(
        "a",
        [Served::json(json!({ "results": results, "meta": { "billed_units": { "search_units": 1 } } }))],
    );
    let result = call(&rig, Rerank, request(json!({ "topK": 2 })));
    let expected = json!([{ "index": 1, "score": 4.0, "document": "yachts" }, { "index": 2, "score": 0.5, "document": "ships" }]);
    assert_eq!((&result["value"], &result["totalCostUsd"]), (&expected, &json!(0.002)));
    assert_eq!(rig.world.sent()[0].body["top_n"], 2);
    assert_eq!(call(&rig, Rerank, request(json!({})))["value"].as_array().unwrap().len(), 3);
}

#[test]
fn a_query_and_documents_are_required() {
    let rig = rig("rerank", Value::Null, json!({}));
    assert!(message(&call(&rig, Rerank, request(json!({ "query": "" })))).contains("`query`"));
    assert!(message(&call(&rig, Rerank, request(json!({ "documents": [] })))).contains("`documents`"));
}

#[test]
fn a_chat_model_ranks_numbered_entries_and_its_bad_entries_are_dropped() {
    let reply = r#"[{"index":2,"score":0.4},{"index":2,"score":1},{"index":7,"score":1},{"index":0,"score":1.5},{"index":1,"score":0.9}]"#;
    let (rig, result) = backed(reply);
    assert!(
        rig.world.sent()[0].body["messages"][0]["content"]
            .as_str()
            .unwrap()
            .contains("[0] cats\n[1] yachts\n[2] ships")
    );
    let expected = json!([{ "index": 1, "score": 0.9, "document": "yachts" }, { "index": 2, "score": 0.4, "document": "ships" }]);
    assert_eq!(result["value"], expected);
}

#[test]
fn a_chat_models_unparseable_ranking_fails() {
    assert_eq!(backed("The second one.").1["error"]["class"], "model");
    assert_eq!(backed(r#"{"best":1}"#).1["error"]["class"], "model");
}
