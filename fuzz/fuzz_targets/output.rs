//! A model's text: extraction, JSON repair, scalars and partial objects.

#![no_main]

use fairlead::catalog::{RunFacts, Settings};
use fairlead::json::{Json, Text, Writer, decode_str};
use fairlead::output::{Contract, PartialParser};
use fairlead_fuzz::assert_json;

thread_local! {
    static CONTRACTS: [Contract; 4] = ["object", "number", "boolean", "date"].map(|kind| {
        let settings: Settings = decode_str(&format!(r#"{{"outputType":"{kind}"}}"#)).unwrap();
        Contract::compile(&settings.resolve(RunFacts::default())).unwrap()
    });
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    CONTRACTS.with(|contracts| {
        let [object, scalars @ ..] = contracts.each_ref().map(|it| it.parse(&Text::from(text), false).ok());
        scalars.iter().chain([&object]).flatten().for_each(|parsed| assert_json(parsed.value.raw()));
        if let Some(json) = Json::parse(text).ok().filter(|json| json.raw().starts_with(['{', '['])) {
            let parsed = object.expect("valid JSON was refused");
            assert_eq!((parsed.value, parsed.repairs), (json, vec![]));
        }
    });
    for pieces in [vec![text], text.split_inclusive(|_| true).collect()] {
        let (mut parser, mut edits) = (PartialParser::default(), Writer::default());
        edits.array();
        pieces.into_iter().for_each(|piece| parser.push(piece, &mut edits));
        assert_json(&edits.end_array().take());
    }
});
