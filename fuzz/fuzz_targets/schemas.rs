//! The example syntax and the schema validator. An input is an example or a schema on one line, and
//! then an output to check against it.

#![no_main]

use fairlead::catalog::{RunFacts, Settings};
use fairlead::json::{Json, Text, decode_str};
use fairlead::output::{Contract, Schema};
use fairlead_fuzz::{assert_json, first_line};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (rules, output) = first_line(input);
    if Json::parse(rules).is_err() {
        return;
    }
    for key in [r#""outputSchema""#, r#""cleanValidationSyntax":true,"outputExample""#] {
        let Ok(settings) = decode_str::<Settings>(&format!("{{{key}:{rules}}}")) else { continue };
        let Ok(contract) = Contract::compile(&settings.resolve(RunFacts::default())) else { continue };
        if let Some(exported) = contract.json_schema() {
            assert_json(exported.raw());
            let _ = Schema::compile(&exported);
        }
        if let Ok(parsed) = contract.parse(&Text::from(output), false) {
            assert_json(parsed.value.raw());
            contract.validate(&parsed.value).iter().for_each(|violation| drop(violation.to_string()));
        }
    }
});
