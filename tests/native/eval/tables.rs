use serde_json::{Value, json};

use super::harness::{Bench, assert_has, statuses};

const CLEAN: &str =
    "text,code,__expected,__threshold\n\"é, \"\"a\"\"\nb\",007,contains: é,0.5\nplain,1e3,other,\n";

fn suite() -> Value {
    json!({ "prompts": ["{{ text }} {{ code }}"], "tests": "file://cases.csv" })
}

#[test]
fn a_file_as_spreadsheets_and_windows_save_it_reads_as_a_clean_one() {
    let clean = Bench::new().file("cases.csv", CLEAN).run(suite());
    assert_eq!(
        clean.cells.iter().map(|cell| &*cell.output).collect::<Vec<_>>(),
        ["é, \"a\"\nb 007", "plain 1e3"]
    );
    assert_eq!(statuses(&clean), ["pass", "fail"]);

    let separated = |by: &str| CLEAN.replace(',', by).replace(&format!("é{by} "), "é, ");
    let texts = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        separated("\t"),
        CLEAN.trim_end().into(),
        separated(";").replace("0.5", "0,5"),
        format!("sep=;\n{}", separated(";")),
        format!("Cases for March,,,\nMade by the team, twice; see notes\n,,,\n{CLEAN}"),
        format!("\n{}\n,,,\n  \n", CLEAN.replace("\nplain", "\n\nplain")),
        CLEAN.replace("text,code,__expected", " Text ,CODE, __Expected"),
        CLEAN
            .replace("__threshold\n", "__threshold,,\n")
            .replace("0.5\n", "0.5,,\n")
            .replace("other,", "other,,,"),
        CLEAN.replace(",007,", " , 007 , ").replace("0.5", "0.5  "),
    ];
    for text in texts {
        let results = Bench::new().file("cases.csv", &text).run(suite());
        assert_eq!((&results.cases, &results.cells), (&clean.cases, &clean.cells), "{text}");
    }
}

#[test]
fn spaces_stay_only_inside_quotes_and_quotes_typed_by_hand_are_text() {
    let table = "text,code\n a , \" b, c \" \n\"Hello\" she said,5\" nail\n\"\",\"\"\"x,\"";
    let plan = Bench::new().file("cases.csv", table).plan(suite());
    let vars: Vec<_> = plan["cases"].as_array().unwrap().iter().map(|case| case["vars"].clone()).collect();
    let expected = [("a", " b, c "), ("\"Hello\" she said", "5\" nail"), ("", "\"x,")];
    assert_eq!(vars, expected.map(|(text, code)| json!({ "text": text, "code": code })));
}

#[test]
fn a_file_that_could_be_misread_gets_its_cause_and_line() {
    for (bytes, message) in [
        (&b"text\nok\ncaf\xe9\n"[..], "cases.csv:3: this is not UTF-8"),
        (b"\xff\xfet\0e\0x\0t\0", "cases.csv:1: this is not UTF-8"),
        (b"t\0e\0x\0t\0\n\0a\0", "cases.csv:1: this is not UTF-8"),
        (b"text,code\n\n \na,\"open\"\"", "cases.csv:4: a quote opens here"),
        (b"text,__expected,__config:__expected2:threshold\na,b,1", "is for `__expected2`, and there is none"),
        (b"text,code\n\"open,1\nnext,2\n", "cases.csv:2: a quote opens here"),
        (b"text,code\n\"open,1\n\"next\",2\n", "cases.csv:2: a quote opens here"),
        (
            b"text,code\n\"a\nb\",1\nParis, France,2\n",
            "cases.csv:4: the header has 2 cells and this row has 3",
        ),
        (b"text,code\na,1\nTotal\n", "cases.csv:3: the header has 2 cells and this row has 1"),
        (b"text,code\na,1\nTotal,\n", "cases.csv:3: this looks like a row of totals"),
        (b"text,text\na,b\n", "two columns are named `text`"),
        (b"text,__expectde\na,b\n", "did you mean `__expected`"),
        (b"text,_expected\na,b\n", "did you mean `__expected`"),
        (b"text,__expected\na,ruby: true\n", "cases.csv:2: the assertion `ruby` is not supported"),
        (b"text,__threshold\na,\"1,000\"\n", "`1,000` is not a plain number"),
        (b"text,__expected\n", "the file has no cases"),
    ] {
        assert_has(&Bench::new().file("cases.csv", bytes).refusal(suite()), message);
    }
}

#[test]
fn a_column_that_lost_its_underscores_is_pointed_out() {
    let plan = Bench::new().file("cases.csv", "text,code,Expected\na,1,b").plan(suite());
    assert_has(plan["warnings"][0].as_str().unwrap(), "did you mean `__expected`");
    assert_has(plan["warnings"][1].as_str().unwrap(), "no case has an assertion");
}

#[test]
fn a_threshold_column_belongs_to_its_own_expectation() {
    for (columns, named) in [(["1", "2"], "2"), (["1", "3"], "3"), (["2", "1"], "1"), (["", ""], "2")] {
        let [first, second] = columns;
        let table = format!(
            "text,__expected{first},__expected{second},__config:__expected{named}:threshold\n\
             kitten,,levenshtein: sitting,3\nkitten,,levenshtein: sitting,2"
        );
        let results = Bench::new().file("t.csv", &table).run(json!({ "tests": "t.csv" }));
        assert_eq!(statuses(&results), ["pass", "fail"], "{table}");
    }
}

#[test]
fn a_value_is_not_taken_for_the_header_and_no_row_is_dropped_unseen() {
    let plan = |table: &str| {
        Bench::new().file("t.csv", table).plan(json!({ "prompts": ["{{ question }}"], "tests": "t.csv" }))
    };
    for (table, cases, warning) in [
        (
            "Input,Category\na,fact\nb,question\nc,fact\nd,fact",
            4,
            "names none of the suite's variables and line 3 does",
        ),
        ("Input,Answer\na,b\n___ is red,rose\nc,d", 3, "`question` is not set"),
        ("question,note\na,b\n___ question,__x\nc,d", 3, ""),
        ("question\na\nquestion\nb", 3, ""),
        ("March\nquestion,note\na,b", 1, "line 2 is taken as the header, and what is above it (`March`)"),
        ("question,note\na,b\nquestion,note\nc,d", 2, "line 3 repeats the header"),
    ] {
        let plan = plan(table);
        assert_eq!(plan["cases"].as_array().unwrap().len(), cases, "{table}");
        assert_has(&plan["warnings"].to_string(), warning);
    }
    let doubtful = Bench::new().file("t.csv", "Input\na\nquestion\nb");
    let refusal = doubtful.refusal(json!({ "prompts": ["{{ question }}"], "tests": "t.csv" }));
    assert_has(&refusal, "t.csv:3: the header may be this line (`question`) or line 1");
}
