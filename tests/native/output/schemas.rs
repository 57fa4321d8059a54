use fairlead::json::Document;
use fairlead::output::Schema;

use super::*;

fn check(schema: &str, value: &str) -> Vec<String> {
    let schema = Schema::compile(&Json::parse(schema).unwrap()).unwrap();
    schema.validate(Document::parse(value).unwrap().root()).iter().map(ToString::to_string).collect()
}

#[test]
fn each_keyword_accepts_and_refuses() {
    // A schema, a value that it accepts, one that it refuses, and the message.
    let table = r##"
{"type":"integer"} | 1.0e2 | 1.5 | must be an integer, found a number
{"type":"string","nullable":true} | null | 1 | must be a string or null, found a number
{"enum":[1,{"a":1,"b":"é"}]} | {"b":"\u00e9","a":10e-1} | "1" | must be one of 1, {"a":1,"b":"é"}
{"const":0} | -0.0 | false | must be 0
{"maximum":9007199254740992} | 9007199254740992 | 9007199254740993 | must be at most 9007199254740992
{"minimum":-1.5} | -1.5 | -1.51 | must be at least -1.5
{"exclusiveMinimum":0} | 1e-400 | 0 | must be greater than 0
{"maximum":1,"exclusiveMaximum":true} | 0.99 | 1 | must be less than 1
{"multipleOf":0.01} | 0.07 | 0.075 | must be a multiple of 0.01
{"multipleOf":16} | 1e999999 | 1e3 | must be a multiple of 16
{"maxLength":1} | "\ud83d\ude00" | "ab" | must have at most 1 character, found 2
{"minItems":1} | "" | [] | must have at least 1 item, found 0
{"maxProperties":1} | {"a":1} | {"a":1,"b":2} | must have at most 1 key, found 2
{"prefixItems":[{"const":1}],"items":false} | [1] | [1,2] | [1]: is not allowed
{"items":[{}],"additionalItems":{"const":2}} | [1,2] | [1,3] | [1]: must be 2
{"contains":{"const":1},"maxContains":1} | [2,1] | [1,1] | must have exactly 1 matching item, found 2
{"uniqueItems":true} | [1,"1",[1]] | [{"a":1},{"a":1.0}] | [1]: repeats item 0
{"patternProperties":{"^x":{}},"additionalProperties":false} | {"xa":1} | {"a":1} | a: is not allowed
{"propertyNames":{"maxLength":1}} | {"a":1} | {"ab":1} | ab: is not an allowed key
{"properties":{"a":{"const":1}}} | {"a":2,"a":1} | {"a":1,"a":2} | a: must be 1
{"dependentRequired":{"a":["b"]}} | {} | {"a":1} | b: is required when `a` is present
{"dependencies":{"a":{"required":["b"]}}} | {} | {"a":1} | b: is required
{"allOf":[{"minimum":1},{"maximum":2}]} | 2 | 3 | must be at most 2
{"anyOf":[{"type":"string"},{"type":"null"}]} | null | 1 | must be a string or null
{"oneOf":[{"minimum":1},{"maximum":2}]} | 3 | 2 | must match only one of its alternatives, but matches several
{"not":{"const":1}} | 2 | 1 | matches a schema that it must not
{"if":{"minimum":5},"then":{"const":6},"else":{"const":1}} | 6 | 2 | must be 1
{"items":{"$ref":"#"},"maxItems":1} | [[[]]] | [[1,2]] | [0]: must have at most 1 item, found 2
{"$ref":"#/definitions/a~1b%20c","definitions":{"a/b c":{"const":1}}} | 1 | 2 | must be 1
{"$ref":"#n","$defs":{"a":{"$anchor":"n","const":1}}} | 1 | 2 | must be 1
{"items":{"$id":"T","type":"array","items":{"$ref":"T"}}} | [[[]]] | [[1]] | [0][0]: must be an array, found a number
{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false} | {"a":1} | {"a":1,"b":2} | b: is not allowed
{"anyOf":[{"properties":{"a":{"const":1}}},{}],"unevaluatedProperties":false} | {"a":1} | {"a":2} | a: is not allowed
{"prefixItems":[{}],"contains":{"const":2},"unevaluatedItems":false} | [1,2] | [1,2,3] | [2]: is not allowed
{"$id":"http://a.test/b/c","$ref":"../d","$defs":{"x":{"$id":"/d","const":1}}} | 1 | 2 | must be 1
{"$ref":"#/$defs/a","maximum":1,"$defs":{"a":{}}} | 1 | 2 | must be at most 1
{"$schema":"http://json-schema.org/draft-07/schema#","$ref":"#/definitions/a","maximum":1,"definitions":{"a":{"const":2}}} | 2 | 1 | must be 2
{"type":"string","format":"file-path","unit":"kg","formal":true} | "a b" | 1 | must be a string, found a number
{"type":"integer","gt":3} | 4 | 3 | must be greater than 3
{"title":"t","x-note":{"oops":1},"format":"int32","const":1} | 1 | 2 | must be 1"##;
    for row in table.lines().skip(1) {
        let [schema, good, bad, message] = row.split(" | ").collect::<Vec<_>>()[..] else { panic!("{row}") };
        assert_eq!(check(schema, good), [""; 0], "{row}");
        assert_eq!(check(schema, bad), [message], "{row}");
    }
}

#[test]
fn formats_are_checked() {
    for (format, good, bad) in [
        ("date", "2028-02-29", "2100-02-29"),
        ("time", "15:59:60-08:00", "15:59:60Z"),
        ("date-time", "2027-01-02t03:04:05z", "2027-01-02"),
        ("duration", "P1YT1.5S", "P1DT"),
        ("email", "o'hara+x@a.example", "a..b@a.example"),
        ("hostname", "a-b.example", "-a.example"),
        ("ipv4", "192.0.2.1", "192.0.2.01"),
        ("ipv6", "::ffff:192.0.2.1", "1::2::3"),
        ("uri", "urn:a:b%20c", "example.com/a"),
        ("uri-reference", "../a?b#c", "a b"),
        ("uuid", "123E4567-e89b-42d3-a456-426614174000", "123e4567e89b42d3a456426614174000"),
        ("jwt", "eyJhbGciOiJub25lIn0.e30.", "a.b"),
    ] {
        let count = |text| check(&format!(r#"{{"format":"{format}"}}"#), &format!("\"{text}\"")).len();
        assert_eq!((count(good), count(bad)), (0, 1), "{format}");
    }
}

#[test]
fn a_tagged_union_reports_on_the_branch_that_was_meant() {
    let schema = r#"{"oneOf":[
        {"properties":{"kind":{"const":"a"}},"required":["x"]},
        {"properties":{"kind":{"const":"b"}},"required":["y","z"]}]}"#;
    assert_eq!(check(schema, r#"{"kind":"b"}"#), ["y: is required", "z: is required"]);
    let both = r#"must be an object whose `kind` is "a" or an object whose `kind` is "b""#;
    assert_eq!(check(schema, r#"{"kind":"c"}"#), [both]);
}

#[test]
fn what_cannot_be_checked_is_refused_by_name() {
    for (schema, expected) in [
        (
            r#"{"items":{"minlength":1}}"#,
            "outputSchema.items.minlength: the keyword `minlength` cannot be checked; did you mean `minLength`?",
        ),
        (r#"{"requried":[]}"#, "did you mean `required`?"),
        (r##"{"$dynamicRef":"#a"}"##, "the keyword `$dynamicRef` cannot"),
        (r#"{"$schema":"https://example.com/dialect"}"#, "is no known draft"),
        (r#"{"format":"datetime"}"#, "did you mean `date-time`?"),
        (r#"{"type":"str"}"#, "outputSchema.type: expected object"),
        (r#"{"required":true}"#, "expected a list of keys"),
        (r#"{"multipleOf":0}"#, "expected a positive number"),
        (r#"{"$ref":"https://example.com/a"}"#, "is outside this schema"),
        (r##"{"$ref":"#/$defs/a"}"##, "leads nowhere"),
        (r##"{"anyOf":[{"$ref":"#"}]}"##, "in a circle"),
    ] {
        let message = refusal(&with_schema(schema));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_schema_checked_elsewhere_is_only_passed_on() {
    let schema = r#"{"type":"object","required":["a"],"propertyNames":{"pattern":"\\p{L}"}}"#;
    let contract = Contract::compile_checked_elsewhere(&settings(&with_schema(schema))).unwrap();
    assert_eq!(contract.native_schema().unwrap().raw(), schema);
    assert_eq!(contract.validate(&Json::parse("{}").unwrap()), []);
}

#[test]
fn a_recursive_union_is_checked_at_the_greatest_depth() {
    let schema = r##"{"anyOf":[{"items":{"$ref":"#"},"minItems":2},{"type":"array","items":{"$ref":"#"}}],"type":"array"}"##;
    let nested = |inside| format!("{}{inside}{}", "[".repeat(127), "]".repeat(127));
    assert_eq!(check(schema, &nested("")), [""; 0]);
    assert_eq!(check(schema, &nested("1")), ["must match one of its 2 alternatives"]);
}

#[test]
fn violations_and_work_are_bounded() {
    let found = check(r#"{"items":false}"#, &format!("[{}0]", "0,".repeat(5000)));
    assert_eq!((found.len(), found[100].as_str()), (101, "has more errors than the 100 listed"));
    for (pattern, length) in [("a{1,1000}b", 1 << 20), ("b", 10 << 20)] {
        let costly =
            check(&format!(r#"{{"not":{{"pattern":"{pattern}"}}}}"#), &format!("\"{}\"", "a".repeat(length)));
        assert!(costly[0].contains("too costly"), "{costly:?}");
    }
}
