//! Writes a catalog as a person would: short values on one line, and long ones in blocks.

use serde_json::{Map, Value};

const LINE_WIDTH: usize = 110;

pub fn write(sections: &Map<String, Value>) -> String {
    let mut out = String::new();
    for (name, section) in sections {
        out += &format!("{name}:\n");
        write_block(section, "  ", &mut out);
    }
    out
}

fn write_block(value: &Value, indent: &str, out: &mut String) {
    let entries: Vec<_> = match value {
        Value::Object(members) => {
            members.iter().map(|(key, value)| (format!("{}:", text(key)), value)).collect()
        }
        Value::Array(items) => items.iter().map(|item| ("-".into(), item)).collect(),
        _ => Vec::new(),
    };
    for (label, value) in entries {
        let line = format!("{indent}{label} {}\n", flow(value));
        let mut block = String::new();
        if line.len() > LINE_WIDTH {
            write_block(value, &format!("{indent}  "), &mut block);
        }
        *out += &match label.as_str() {
            _ if block.is_empty() => line,
            "-" => format!("{indent}- {}", block.trim_start()),
            _ => format!("{indent}{label}\n{block}"),
        };
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(string) => text(string),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(members) if !members.is_empty() => {
            let members = members.iter().map(|(key, value)| format!("{}: {}", text(key), flow(value)));
            format!("{{ {} }}", members.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// In quotes, unless no version of YAML could take it for anything but text.
fn text(text: &str) -> String {
    const WORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
        && !WORDS.contains(&text.to_ascii_lowercase().as_str());
    if is_plain { text.into() } else { Value::from(text).to_string() }
}
