//! Checks a tool call against the tools that were offered, and fills in its schema's defaults.

use std::fmt;

use crate::chat::{Tool, ToolCall};
use crate::engine::run::Run;
use crate::json::{Json, Kind, Node, Writer};
use crate::output::{Schema, Violation};

const MOST_QUOTED_CHARACTERS: usize = 1000;

/// Why a call is sent back. Its text is for the model.
pub(super) enum Rejection {
    UnknownTool { name: String, offered: Vec<String> },
    NotAnObject { written: String },
    Invalid(Vec<Violation>),
}

impl fmt::Display for Rejection {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::UnknownTool { name, offered } => {
                write!(out, "There is no tool `{name}`. The tools are: {}.", offered.join(", "))
            }
            Self::NotAnObject { written } => {
                write!(out, "The arguments are not a JSON object: {written:.MOST_QUOTED_CHARACTERS$}")
            }
            Self::Invalid(errors) => {
                out.write_str("The arguments are not valid:")?;
                errors.iter().try_for_each(|error| write!(out, "\n- {error}"))
            }
        }
    }
}

/// The call as its tool is to be given it. `has_own_schema`: the host validates its arguments.
pub(super) fn check(
    run: &Run,
    tools: &[Tool],
    call: &ToolCall,
    has_own_schema: bool,
) -> Result<ToolCall, Rejection> {
    let Some(tool) = tools.iter().find(|tool| tool.name == call.name) else {
        let offered = tools.iter().map(|tool| tool.name.clone()).collect();
        return Err(Rejection::UnknownTool { name: call.name.clone(), offered });
    };
    let not_an_object = || Rejection::NotAnObject {
        written: call
            .arguments
            .clone()
            .into_text()
            .map_or(call.arguments.raw().into(), |text| text.to_string()),
    };
    let given = call.arguments.document().map_err(|_| not_an_object())?;
    if given.root().kind() != Kind::Object {
        return Err(not_an_object());
    }
    let schema = match &tool.parameters {
        Some(schema) if !has_own_schema => schema,
        _ => return Ok(call.clone()),
    };
    match Schema::compile(schema) {
        Ok(compiled) => {
            let errors = compiled.validate(given.root());
            if !errors.is_empty() {
                return Err(Rejection::Invalid(errors));
            }
        }
        // A server's own tools may have any schema, and that server checks them.
        Err(problem) => {
            run.reporter.warn(&format!("the arguments of `{}` are not checked: {problem}", tool.name))
        }
    }
    let arguments = match schema.document() {
        Ok(schema) => with_defaults(given.root(), schema.root()),
        Err(_) => call.arguments.clone(),
    };
    Ok(ToolCall { arguments, ..call.clone() })
}

fn with_defaults(arguments: Node, schema: Node) -> Json {
    let mut out = Writer::default();
    write_with_defaults(arguments, schema, &mut out);
    out.take_json()
}

/// Follows `properties` and `items`. The scanner bounds the depth.
fn write_with_defaults(value: Node, schema: Node, out: &mut Writer) {
    let properties = schema.get("properties");
    match value.kind() {
        Kind::Object if properties.exists() => {
            out.object();
            for (key, member) in value.members() {
                let Some(key) = key.as_str() else { continue };
                write_with_defaults(member, properties.get(&key), out.key(&key));
            }
            for (key, property) in properties.members() {
                if let Some(key) = key.as_str()
                    && property.get("default").exists()
                    && !value.get(&key).exists()
                {
                    out.key(&key).value(property.get("default"));
                }
            }
            out.end_object();
        }
        Kind::Array if schema.get("items").exists() => {
            out.array();
            for item in value.items() {
                write_with_defaults(item, schema.get("items"), out);
            }
            out.end_array();
        }
        _ => {
            out.value(value);
        }
    }
}
