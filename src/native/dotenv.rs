//! `.env` files, read as Node reads them for `fairlead serve`.
//!
//! The crates for this expand `$NAME`, which would corrupt a password that holds a dollar sign, and refuse a
//! whole file for one line that Node would skip.

/// The variables in order. A later one replaces an earlier one of its name.
pub fn parse(text: &str) -> Vec<(String, String)> {
    let text = text.replace("\r\n", "\n");
    let lines: Vec<&str> = text.split(['\r', '\n']).map(str::trim).collect();
    let text = lines.join("\n");

    let mut variables = Vec::new();
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let (line, later_lines) = split_line(rest);
        let is_assignment = !line.starts_with('#') && line.contains('=');
        let Some((before, after)) = rest.split_once('=').filter(|_| is_assignment) else {
            rest = later_lines;
            continue;
        };
        let (value, after_value) = read_value(after.trim_start_matches([' ', '\t']));
        // The last word, so that `export NAME=…` works.
        if let Some(name) = before.split_whitespace().next_back() {
            variables.push((name.to_owned(), value));
        }
        rest = after_value;
    }
    variables
}

/// The value at the start of `text`, and the lines after it. A quoted value may span lines.
fn read_value(text: &str) -> (String, &str) {
    for quote in ['"', '\'', '`'] {
        if let Some((value, rest)) = text.strip_prefix(quote).and_then(|inside| inside.split_once(quote)) {
            let value = if quote == '"' { value.replace("\\n", "\n") } else { value.to_owned() };
            return (value, split_line(rest).1);
        }
    }
    let (line, rest) = split_line(text);
    let value = line.split_once('#').map_or(line, |(value, _comment)| value);
    (value.trim().to_owned(), rest)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
