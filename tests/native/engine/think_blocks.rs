//! A leading think block is reasoning, wherever an answer is read.

use super::harness::*;

const DRAFTED: &str = "<think>\n```json\n{\"crates\": 7}\n```\n</think>\n\n{\"crates\": 12}";
const DRAFT: &str = "```json\n{\"crates\": 7}\n```\n";
const ANSWER: &str = "{\"crates\": 12}";

fn in_threes() -> Served {
    Served::stream(
        &DRAFTED.as_bytes().chunks(3).map(|bytes| str::from_utf8(bytes).unwrap()).collect::<Vec<_>>(),
    )
}

fn joined(events: &[Value], kind: &str) -> String {
    events.iter().filter(|event| event["type"] == kind).map(|event| event["text"].as_str().unwrap()).collect()
}

#[test]
fn a_whole_reply_gives_the_answer_as_its_text_and_value() {
    let rig = plain();
    rig.world.serve("a", [Served::text(DRAFTED)]);
    let parts = json!([{ "type": "reasoning", "text": DRAFT }, { "type": "text", "text": ANSWER }]);
    has(&rig.chat(json!({ "model": "ma" })), json!({ "value": ANSWER, "message": { "content": parts } }));
    has(
        &rig.chat(json!({ "model": "ma", "outputType": "object" })),
        json!({ "text": ANSWER, "value": { "crates": 12 } }),
    );
}

#[test]
fn a_stream_sends_the_block_as_reasoning_and_no_draft_as_a_partial_value() {
    let rig = plain();
    rig.world.serve("a", [in_threes()]);
    let (events, result) = rig.stream(json!({ "model": "ma", "outputType": "object" }));
    assert_eq!([joined(&events, "reasoning"), joined(&events, "text")], [DRAFT, ANSWER]);
    let edits: String = events.iter().filter_map(|event| event.get("edits")).map(Value::to_string).collect();
    assert!(edits.contains("12") && !edits.contains('7'), "{edits}");
    has(&result, json!({ "value": { "crates": 12 } }));
}

#[test]
fn text_that_only_looked_like_a_tag_is_delivered() {
    let rig = plain();
    rig.world.serve("a", [Served::stream(&[" ", "<thi"]), Served::text(" <thi")]);
    assert_eq!(joined(&rig.stream(json!({ "model": "ma" })).0, "text"), " <thi");
    has(&rig.chat(json!({ "model": "ma" })), json!({ "text": " <thi" }));
}

#[test]
fn a_block_that_the_token_limit_cut_gives_no_value() {
    let rig = plain();
    rig.world.serve("a", [Served::openai(json!({ "content": "<think>{\"crates\": 7}" }), "length")]);
    let result = rig.chat(json!({ "model": "ma", "outputType": "object", "maxRetries": 0 }));
    has(&result, json!({ "success": false, "text": "", "value": null }));
}

#[test]
fn a_client_gets_the_providers_bytes_unless_its_reply_is_translated_or_typed() {
    let rig = rig(json!({ "routes": { "typed": { "models": ["ma"], "outputType": "object" } } }));
    let message = |model| {
        serde_json::from_str::<Value>(&proxy(&rig, json!({ "model": model })).0).unwrap()["choices"][0]["message"].take()
    };
    rig.world.serve("a", [Served::text(DRAFTED)]);
    rig.world.serve("n", [claude(DRAFTED)]);
    has(&message("ma"), json!({ "content": DRAFTED, "reasoning_content": null }));
    has(&message("mn"), json!({ "content": ANSWER, "reasoning_content": DRAFT }));
    has(&message("typed"), json!({ "content": ANSWER }));

    rig.world.serve("a", [in_threes()]);
    let (stream, _) = proxy(&rig, json!({ "model": "ma", "stream": true }));
    assert!(stream.contains(r#""content":"<th""#) && !stream.contains("reasoning"), "{stream}");
}

#[test]
fn a_client_of_a_route_for_one_string_gets_it_unwrapped() {
    let rig =
        rig(json!({ "routes": { "word": { "models": ["ma"], "outputSchema": { "type": "string" } } } }));
    rig.world.serve("a", [Served::text(r#"{"value":"Paris"}"#)]);
    assert!(proxy(&rig, json!({ "model": "word" })).0.contains(r#""content":"Paris""#));
}

#[test]
fn a_judges_draft_does_not_choose_the_winner() {
    let rig = rig(json!({ "prompts": { "judge": { "template": "{{ candidates }}", "model": "mn" } } }));
    let ranking = |first, second| json!({ "rankings": [{ "candidateId": first, "rank": 1 }, { "candidateId": second, "rank": 2 }] });
    let (draft, verdict) = (ranking("candidate_1", "candidate_2"), ranking("candidate_2", "candidate_1"));
    rig.world.serve("n", [claude(&format!("<think>```json\n{draft}\n```</think>{verdict}"))]);
    let request = json!({ "models": ["ma", "mb"], "parallelMode": "static_count", "parallelCount": 2, "resultSelectorPrompt": "judge" });
    has(&rig.chat(request), json!({ "model": "mb" }));
}
