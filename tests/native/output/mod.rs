mod categories;
mod envelopes;
mod examples;
mod extraction;
mod partials;
mod patterns;
mod properties;
mod reasoning;
mod repairs;
mod scalars;
mod schemas;

use fairlead::catalog::{ResolvedSettings, RunFacts, Settings};
use fairlead::json::{Json, Text, decode_str};
use fairlead::output::{Contract, ParseFailure, Parsed};

const OBJECT: &str = r#"{"outputType":"object"}"#;

fn settings(json: &str) -> ResolvedSettings {
    decode_str::<Settings>(json).unwrap().resolve(RunFacts::default())
}

fn contract(json: &str) -> Contract {
    Contract::compile(&settings(json)).unwrap()
}

fn refusal(json: &str) -> String {
    Contract::compile(&settings(json)).unwrap_err().to_string()
}

fn parse(settings: &str, text: &str) -> Result<Parsed, ParseFailure> {
    contract(settings).parse(&Text::from(text), false)
}

fn value(settings: &str, text: &str) -> Option<String> {
    parse(settings, text).ok().map(|parsed| parsed.value.raw().to_owned())
}

fn violations(settings: &str, value: &str) -> Vec<String> {
    contract(settings).validate(&Json::parse(value).unwrap()).iter().map(ToString::to_string).collect()
}

fn with_schema(schema: &str) -> String {
    format!(r#"{{"outputSchema":{schema}}}"#)
}
