//! Templates: the dialect's respelling, the lowering, and rendering with every builtin.

#![no_main]

use fairlead::catalog::Undefined;
use fairlead::json::Json;
use fairlead::prompt::Standalone;

const DATA: &str =
    r#"{"s":"Un café ☕","n":-2.5,"l":[3,"a",null,[1]],"o":{"a":1,"b":{"c":true}},"r":[{"a":2},{"a":1}]}"#;

libfuzzer_sys::fuzz_target!(|source: &str| {
    let Ok(template) = Standalone::compile(source, Undefined::Lenient) else { return };
    let rendered = template.render(&Json::parse(DATA).unwrap());
    if !source.contains('{') {
        assert_eq!(rendered.unwrap(), source);
    }
});
