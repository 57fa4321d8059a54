//! Assertions on tool calls, in the form of any vendor.

use indexmap::IndexSet;

use super::assertion::{Graded, Subject};
use super::grade::Grade;
use crate::eval::values::{document, parse, text_of};
use crate::json::{Json, Kind, Node, Writer};
use crate::output::Schema;

/// Each call names a tool that the provider was given, and its arguments follow that tool's schema.
pub fn is_valid(it: &Subject) -> Graded {
    let claim = "be valid tool calls";
    match first_fault(it)? {
        Some(fault) => it.expect(false, format!("{claim} ({fault})")),
        None => it.expect(true, claim.into()),
    }
}

/// The harmonic mean of precision and recall, over the names of the tools that were called.
pub fn f1(it: &Subject) -> Graded {
    let expected: IndexSet<_> = it.list()?.into_iter().collect();
    let called: IndexSet<_> = calls_in(&it.output.text).into_iter().map(|(name, _)| name).collect();
    let score = 2.0 * expected.intersection(&called).count() as f64 / (expected.len() + called.len()) as f64;
    let least = it.assertion.threshold.unwrap_or(1.0);
    let listed = |names: IndexSet<String>| names.into_iter().collect::<Vec<_>>().join(", ");
    let reason = format!(
        "F1 is {score:.2}, against a threshold of {least}. Expected [{}], and [{}] were called",
        listed(expected),
        listed(called)
    );
    Ok(Grade::new((score >= least) != it.assertion.is_negated, score, reason))
}

fn first_fault(it: &Subject) -> Result<Option<String>, String> {
    let output = &it.output.text;
    // A provider that ran a remote tool itself has checked the call already.
    if output.contains("MCP Tool Error") || output.contains("MCP Tool Result") {
        return Ok(output.lines().find(|line| line.contains("MCP Tool Error")).map(String::from));
    }
    let calls = calls_in(output);
    if calls.is_empty() {
        return Ok(Some("it has none".into()));
    }
    let lists = ["tools", "functions"].into_iter().filter_map(|key| it.cell.config.get(key));
    let lists = lists.map(document).collect::<Result<Vec<_>, _>>()?;
    let definitions: Vec<_> = lists.iter().flat_map(|list| functions_in(list.root())).collect();
    for (name, arguments) in calls {
        let Some(definition) = definitions.iter().find(|definition| definition.get("name").is(&name)) else {
            return Ok(Some(format!("the provider has no tool `{name}`")));
        };
        let Some(arguments) = parse(&arguments) else {
            return Ok(Some(format!("the arguments of `{name}` are not JSON")));
        };
        let schema = definition.get("parameters").or(definition.get("input_schema"));
        let Some(schema) = schema.or(definition.get("parametersJsonSchema")).if_set() else { continue };
        let schema = Schema::compile(&with_usual_types(schema))
            .map_err(|problem| format!("the schema of `{name}` cannot be used: {problem}"))?;
        if let Some(violation) = schema.validate(arguments.root()).first() {
            return Ok(Some(format!("in the arguments of `{name}`, {violation}")));
        }
    }
    Ok(None)
}

/// The name and arguments of each call. Calls may also stand on lines of their own, between text.
fn calls_in(output: &str) -> Vec<(String, String)> {
    let documents =
        parse(output).map_or_else(|| output.lines().filter_map(parse).collect(), |whole| vec![whole]);
    let call = |call: Node| {
        let arguments = call.get("arguments").or(call.get("input")).or(call.get("args"));
        (text_of(call.get("name")), if arguments.is_set() { text_of(arguments) } else { "{}".into() })
    };
    documents.iter().flat_map(|document| functions_in(document.root())).map(call).collect()
}

/// The objects that have a function's name, wherever a vendor nests its definitions or its calls.
fn functions_in(value: Node<'_>) -> Vec<Node<'_>> {
    const NESTS: [&str; 5] =
        ["tool_calls", "function", "function_call", "functionCall", "functionDeclarations"];
    if let Some(inner) = NESTS.into_iter().find_map(|key| value.get(key).if_set()) {
        return functions_in(inner);
    }
    match value.get("name").kind() {
        Kind::String => vec![value],
        _ => value.items().flat_map(functions_in).collect(),
    }
}

/// Gemini's schemas spell their types in capitals.
fn with_usual_types(schema: Node) -> Json {
    let mut out = Writer::default();
    match schema.kind() {
        Kind::Object => {
            out.object();
            for (key, value) in schema.members() {
                match value.as_str() {
                    Some(kind) if key.is("type") => out.field("type", kind.to_ascii_lowercase()),
                    _ => out.field(&text_of(key), with_usual_types(value)),
                };
            }
            out.end_object()
        }
        Kind::Array => out.value(schema.items().map(with_usual_types).collect::<Vec<_>>().as_slice()),
        _ => out.value(schema),
    };
    out.take_json()
}
