use serde_json::json;

use super::harness::Bench;
use crate::support::Served;

#[test]
fn each_conversation_of_each_column_has_its_own_history() {
    let bench = Bench::new();
    bench.world.serve_with("a", |_| Served::text("A \"said\"\nthis").after(100));
    bench.world.serve_with("b", |_| Served::text("B").after(10));
    let prompt = r#"[{% for turn in _conversation %}{"role": "user", "content": "{{ turn.input }}"},
        {"role": "assistant", "content": "{{ turn.output }}"},{% endfor %}{"role": "user", "content": "{{ text }}"}]"#;
    let turn =
        |id: &str, text: &str| json!({ "vars": { "text": text }, "metadata": { "conversationId": id } });
    let tests = [turn("x", "one"), turn("y", "aside"), turn("x", "two")];
    bench.run(json!({ "prompts": [prompt], "providers": ["ma", "mb"], "tests": tests }));
    let said = |body: &serde_json::Value| {
        body["messages"].as_array().unwrap().iter().map(|it| it["content"].clone()).collect()
    };
    let chats: Vec<Vec<_>> = bench.world.sent().iter().map(|sent| said(&sent.body)).collect();
    let expected = json!([
        ["one"],
        ["one"],
        ["aside"],
        ["aside"],
        ["one", "A \"said\"\nthis", "two"],
        ["one", "B", "two"]
    ]);
    assert_eq!(json!(chats), expected);
}

#[test]
fn a_stored_output_fills_the_later_cases_of_its_own_column() {
    let tests = json!([
        { "vars": { "text": "fruit" }, "options": { "storeOutputAs": "chosen" } },
        { "vars": { "text": "why {{ chosen }}?" } },
    ]);
    let results = Bench::new().run(json!({ "prompts": ["a {{ text }}", "b {{ text }}"], "tests": tests }));
    let outputs: Vec<_> = results.cells.iter().map(|cell| &*cell.output).collect();
    assert_eq!(outputs, ["a fruit", "b fruit", "a why a fruit?", "b why b fruit?"]);
}

#[test]
fn serial_cases_run_first_and_one_at_a_time() {
    let bench = Bench::new();
    bench.world.serve_with("a", |_| Served::text("yes").after(1000));
    let case =
        |text: &str| json!({ "vars": { "text": text }, "options": { "runSerially": text.starts_with('s') } });
    let results = bench.run(json!({ "providers": ["ma"], "tests": (["p1", "s1", "p2", "s2"].map(case)) }));
    let order: Vec<_> =
        bench.world.sent().iter().map(|sent| sent.body["messages"][0]["content"].clone()).collect();
    assert_eq!((json!(order), results.totals.elapsed_ms), (json!(["s1", "s2", "p1", "p2"]), 3000));
}
