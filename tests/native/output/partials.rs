use fairlead::json::Writer;
use fairlead::output::PartialParser;

/// The edits of each piece.
pub fn edits<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut parser = PartialParser::default();
    let batch = |piece| {
        let mut edits = Writer::default();
        parser.push(piece, edits.array());
        edits.end_array().take()
    };
    pieces.into_iter().map(batch).collect()
}

#[test]
fn nothing_half_is_emitted() {
    assert_eq!(
        edits([r#"{"ke"#, r#"y":1"#, "2,\"b\":[tr", r#"ue,"x\"#, r"n\ud83d", r"\ude", r#"00"]}"#]),
        [
            "[]",
            "[]",
            r#"[[{}],["key",12],["b",[]]]"#,
            r#"[[0,true],[1,"x"]]"#,
            r#"["\n"]"#,
            "[]",
            r#"["\ud83d\ude00",0,0]"#
        ]
    );
}

#[test]
fn prose_and_fences_are_skipped() {
    let text = "See [note] on {name}:\n```json\n{\"a\":1}\n```\nOr {\"b\":2}";
    assert_eq!(edits([text]), [r#"[[{}],["a",1],0]"#]);
}

#[test]
fn a_citation_is_no_partial_value() {
    assert_eq!(edits(["I cannot answer that [1", "], or {} [2, 3]."]), ["[]", "[]"]);
    assert_eq!(edits(["Here: [1, ", "\"a\"]"]), ["[]", r#"[[[]],[0,1],[1,"a"],0]"#]);
    assert_eq!(edits(["Here:\n```json\n[1, "]), ["[[[]],[0,1]]"]);
}

#[test]
fn edits_stop_where_the_text_stops_being_json() {
    assert_eq!(edits([r#"{"a":1,b:{"c":2}}"#]), [r#"[[{}],["a",1]]"#]);
    assert_eq!(edits([r#"{a:{"c":2}}"#]), ["[]"]);
    assert_eq!(edits([r#"[True,{"c":2}]"#]), ["[]"]);
}

#[test]
fn edits_grow_no_faster_than_the_output() {
    let text = format!("[{}0]", r#"{"a":"bc"},"#.repeat(2000));
    let size: usize = edits(text.split_inclusive(|_| true)).iter().map(String::len).sum();
    assert!(size < 8 * text.len(), "{size}");
}
