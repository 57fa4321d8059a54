use serde_json::json;

use super::harness::{Bench, assert_has, cases, statuses};

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let asserting = |assertion| json!({ "tests": [{ "assert": [assertion] }] });
    let bench = Bench::new().file("p.py", "").file("t.xlsx", "");
    for (suite, message) in [
        (asserting(json!({ "type": "not-ruby" })), "`not-ruby` is not supported"),
        (asserting(json!({ "type": "contain", "value": "a" })), "did you mean `contains`"),
        (
            asserting(json!({ "type": "assert-set", "assert": [{ "type": "bleu" }] })),
            "`bleu` is not supported",
        ),
        (asserting(json!({ "type": "contains" })), "`value` is required"),
        (asserting(json!({ "type": "latency" })), "`threshold` is required"),
        (asserting(json!({ "type": "equals", "value": "a", "wieght": 2 })), "did you mean `weight`"),
        (asserting(json!({ "type": "regex", "value": "a" })), "need a `sandbox`"),
        (asserting(json!({ "type": "is-json", "value": { "type": "thing" } })), "the schema cannot be used"),
        (asserting(json!({ "type": "contains", "value": "file://p.py" })), "only the command line runs p.py"),
        (asserting(json!({ "$ref": "#/nowhere" })), "`#/nowhere` names nothing"),
        (json!({ "providers": ["wss://example.test/chat"] }), "`wss` providers are not supported"),
        (json!({ "providers": ["python:p.py"] }), "only the command line runs p.py"),
        (
            json!({ "providers": [{ "id": "browser", "config": { "steps": [] } }] }),
            "`browser` providers are not supported",
        ),
        (
            json!({ "providers": [{ "id": "fal:x", "config": { "temprature": 1 } }] }),
            "`fal` providers are not supported",
        ),
        (json!({ "providers": ["file://main.go:CallApi"] }), "`.go` providers are not supported"),
        (json!({ "prompts": ["About {{ ticket }"] }), "`{{ ticket }` lacks its last brace"),
        (json!({ "defaulttest": {} }), "did you mean `defaultTest`"),
        (json!({ "providers": ["openai:image:x"] }), "`openai:image` providers are not supported"),
        (json!({ "providers": ["mx"] }), "unknown model `mx`"),
        (
            json!({ "providers": [{ "id": "a:m", "config": { "temprature": 1 } }] }),
            "did you mean `temperature`",
        ),
        (
            json!({ "providers": [{ "id": "a:m", "config": { "passthrough": { "model": "x" } } }] }),
            "`model` is not supported",
        ),
        (json!({ "prompts": ["file://p.py:make"] }), "only the command line runs p.py"),
        (json!({ "prompts": ["{{ a b }}"] }), "suite:1"),
        (json!({ "tests": "t.xlsx" }), "save the sheet as CSV"),
        (json!({ "tests": "https://docs.example.test/sheet" }), "`https://` is not supported"),
        (json!({ "tests": "file://none/*.yaml" }), "no file matches"),
        (json!({ "tests": [] }), "no case to run"),
        (json!({ "tests": [{ "text": "a" }] }), "variables go under `vars`"),
        (json!({ "tests": [{ "providers": ["other"] }] }), "would never run"),
        (json!({ "tests": [{ "options": { "transfrom": "x" } }] }), "did you mean `transform`"),
        (json!({ "redteam": {} }), "`redteam` is not supported"),
    ] {
        assert_has(&bench.refusal(suite), message);
    }
}

#[test]
fn every_fault_is_listed_with_its_file_and_line() {
    let bench = Bench::new().file("more.jsonl", "{}\n\n{\"assert\": [{\"type\": \"pi\"}]}\n");
    let suite = "x-anchors: {}\nprompts: [a]\nproviders: [echo]\ntests:\n  - assert:\n    - type: gleu\n  - file://more.jsonl\n";
    let expected =
        "suite:6: the assertion `gleu` is not supported\nmore.jsonl:3: the assertion `pi` is not supported";
    assert_eq!(bench.refusal(json!(suite)), expected);
}

#[test]
fn a_suite_that_never_ends_or_explodes_is_refused() {
    let bench = Bench::new().file("loop.yaml", "- file://loop.yaml\n- file://loop.yaml\n- file://loop.yaml");
    assert_has(&bench.refusal(json!({ "tests": "file://loop.yaml" })), "includes itself");
    let list: Vec<_> = (0..1000).map(|n| n.to_string()).collect();
    assert_has(
        &bench.refusal(json!({ "tests": [{ "vars": { "a": list, "b": list, "c": list } }] })),
        "past 250000 cases",
    );
    assert_has(
        &bench.refusal(json!({ "evaluateOptions": { "repeat": 1u64 << 31 } })),
        "more than 250000 cells",
    );
}

#[test]
fn globs_match_by_folder_alternative_and_class() {
    let files = ["p/a.txt", "p/b.md", "p/deep/c.txt", "p/a.txt.bak", "q/é.md", "q/deep/d.md"];
    let bench = files.iter().fold(Bench::new(), |bench, path| bench.file(path, "text"));
    let matched = |glob: &str| {
        let plan = bench.plan(json!({ "prompts": [format!("file://{glob}")] }));
        plan["columns"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["prompt"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(matched("p/*.txt"), "p/a.txt");
    assert_eq!(matched("./p/**/*.txt"), "p/a.txt p/deep/c.txt");
    assert_eq!(matched("p\\?.{txt,md}"), "p/a.txt p/b.md");
    assert_eq!(matched("p/[!a].*"), "p/b.md");
    assert_eq!(matched("q/?.md"), "q/é.md");
    assert_eq!(matched("q/**"), "q/deep/d.md q/é.md");
    assert_eq!(matched("p/{a.{txt,j2},b.md}"), "p/a.txt p/b.md");
}

#[test]
fn the_caller_can_replace_and_narrow_the_suite() {
    let options =
        json!({ "tests": ["t.csv"], "providers": ["ma", "ma"], "filter": "PP", "limit": 1, "repeat": 3 });
    let plan = Bench::new()
        .file("t.csv", "text\npear\napple\npineapple")
        .options(options)
        .plan(json!({ "tests": cases(&["x"]) }));
    assert_eq!((&plan["cases"][0]["vars"], &plan["cells"]), (&json!({ "text": "apple" }), &json!(6)));
    assert_eq!(
        (&plan["columns"][0]["label"], &plan["columns"][1]["label"]),
        (&json!("ma"), &json!("ma (2)"))
    );
}

#[test]
fn a_variable_that_no_case_sets_is_pointed_out() {
    let plan = Bench::new().plan(json!({ "prompts": ["{{ txet }}"], "tests": cases(&["a"]) }));
    assert_has(plan["warnings"][0].as_str().unwrap(), "`txet` is not set in 1 of 1 cases");
}

#[test]
fn a_flood_of_braces_is_an_error_and_not_a_long_search() {
    let tests =
        json!([{ "providerOutput": "{\"".repeat(20_000), "assert": [{ "type": "not-contains-json" }] }]);
    assert_eq!(statuses(&Bench::new().run(json!({ "tests": tests }))), ["error"]);
}

#[test]
fn files_of_variables_start_at_the_file_of_tests_that_names_them() {
    let bench = Bench::new()
        .file("tests/t.yaml", "- vars: ../vars/*.yaml\n- vars: own.yaml\n- vars: vars/a.yaml")
        .file("vars/a.yaml", "text: shared")
        .file("tests/own.yaml", "text: own");
    let results = bench.run(json!({ "tests": "tests/t.yaml" }));
    assert_eq!(
        results.cells.iter().map(|cell| &*cell.output).collect::<Vec<_>>(),
        ["shared", "own", "shared"]
    );
}

#[test]
fn literal_variables_are_neither_files_nor_templates_nor_lists_of_cases() {
    let vars = json!({ "a": "file://a.txt", "b": "{{ env.A_KEY }}\n", "c": ["x", "y"] });
    let suite = json!({ "prompts": ["{{ a }} {{ b }} {{ c }}"], "defaultTest": { "options": { "literalVars": true } }, "tests": [{ "vars": vars }] });
    let results = Bench::new().run(suite);
    assert_eq!(
        (results.cells.len(), &*results.cells[0].output),
        (1, "file://a.txt {{ env.A_KEY }}\n [\"x\",\"y\"]")
    );
}
