use fairlead::output::{Piece, ThinkSplitter};

use super::partials::edits;
use super::*;

/// The reasoning and the answer.
fn split<'a>(pieces: impl IntoIterator<Item = &'a str>) -> (String, String) {
    let (mut reasoning, mut answer) = (String::new(), String::new());
    let mut keep = |piece: Piece| match piece {
        Piece::Reasoning(text) => reasoning.push_str(text),
        Piece::Answer(text) => answer.push_str(text),
    };
    let mut splitter = ThinkSplitter::default();
    for piece in pieces {
        splitter.push(piece, &mut keep);
    }
    splitter.finish(&mut keep);
    (reasoning, answer)
}

#[test]
fn a_leading_think_block_is_reasoning_wherever_the_text_is_cut() {
    for (text, reasoning, answer) in [
        ("<think>\n7 < 8?</think>\n\n12", "7 < 8?", "12"),
        ("\u{feff}\n <THINK>a</Think> b ", "a", "b "),
        ("<thinking>a</think></thinking>b", "a</think>", "b"),
        ("[THINK]é[/THINK]b", "é", "b"),
        ("◁think▷a◁/think▷b", "a", "b"),
        ("<think>\n\n</think>\n\nb", "", "b"),
        ("<think>a</think>\n<think>b</think>c<think>d</think>", "ab", "c<think>d</think>"),
        ("<think>never closed</thi", "never closed</thi", ""),
        (" <thin", "", " <thin"),
        ("  <thinker>a", "", "  <thinker>a"),
        ("Use <think>a</think> tags", "", "Use <think>a</think> tags"),
        ("<reasoning>a</reasoning>b", "", "<reasoning>a</reasoning>b"),
    ] {
        let expected = (reasoning.to_owned(), answer.to_owned());
        assert_eq!(split(text.split_inclusive(|_| true)), expected, "{text}");
        for (at, _) in text.char_indices() {
            assert_eq!(split([&text[..at], &text[at..]]), expected, "{text} cut at {at}");
        }
    }
}

#[test]
fn a_draft_in_the_reasoning_is_never_the_value() {
    let draft = "Perhaps\n```json\n{\"crates\": 7}\n```\nNo.";
    for (before, after) in
        [("<think>", "</think>"), ("<scratchpad>", "</scratchpad>\n"), ("", "</think>\n\n")]
    {
        let reasoning = format!("{before}{draft}{after}");
        assert_eq!(value(OBJECT, &format!("{reasoning}{{\"crates\": 12}}")).unwrap(), r#"{"crates": 12}"#);
        assert_eq!(value(OBJECT, &format!("{reasoning}I cannot say.")), None);
        assert_eq!(value(r#"{"outputType":"number"}"#, &format!("{reasoning}12")).unwrap(), "12");
    }
    assert_eq!(value(OBJECT, &format!("<think>{draft}")), None);
    assert_eq!(edits([format!("<reasoning>{draft}</reasoning>[12]").as_str()]), ["[[[]],[0,12],0]"]);
}

#[test]
fn a_tag_inside_the_value_is_data() {
    for json in [r#"{"a": "<think>7</think>{}"}"#, r#"{"a": "\"</think>[1]"}"#] {
        assert_eq!(value(OBJECT, json).as_deref(), Some(json));
    }
}
