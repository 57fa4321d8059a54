//! What counts as a credential in a suite. It is decided by where a value stands and not by its name alone,
//! so a variable called `token` or `answer_key` is data.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use regex_lite::Regex;
use serde_saphyr::granit_parser::{Event, Parser};

const WORDS_OF_KEYS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH", "COOKIE"];
const HARMLESS_WORDS: [&str; 5] = ["TOKENS", "AUTHOR", "KEYWORD", "PASSAGE", "SECRETARY"];
/// How the names of a provider's credential settings end, in lower case and without separators.
const SETTING_ENDINGS: [&str; 12] = [
    "apikey",
    "privatekey",
    "secretkey",
    "accesskey",
    "accesskeyid",
    "secret",
    "password",
    "passphrase",
    "accesstoken",
    "authtoken",
    "bearertoken",
    "sessiontoken",
];
/// Where a suite holds cases and schemas, whose members may have any name.
const DATA_SECTIONS: [&str; 7] =
    ["vars", "value", "metadata", "answers", "tools", "response_format", "schema"];

/// Whether the name of a variable, header or query parameter is a key's: `OPENAI_API_KEY` and
/// `x-auth-token`, but not `MAX_TOKENS` or `AUTHOR`.
pub fn sounds_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase().replace("AUTHORIZATION", "AUTH");
    let name = HARMLESS_WORDS.iter().fold(name, |name, word| name.replace(word, ""));
    WORDS_OF_KEYS.iter().any(|word| name.contains(word))
}

/// Whether the text at `path` is used as a credential. `path` has the keys from the file's root.
pub fn is_credential(path: &[String]) -> bool {
    let Some((name, parents)) = path.split_last() else { return false };
    if parents.iter().any(|key| DATA_SECTIONS.contains(&key.as_str())) {
        return false;
    }
    // Anchors for providers' settings are kept under `x-` keys and `definitions`.
    let is_setting =
        parents.iter().any(|key| key == "config" || key == "definitions" || key.starts_with("x-"));
    match (parents.last().map(String::as_str), name.as_str()) {
        (Some("env"), _) => sounds_secret(name),
        (Some("headers" | "queryParams"), _) if is_setting || parents.iter().any(|key| key == "vendors") => {
            sounds_secret(name)
        }
        (Some("auth"), "token" | "value") | (Some("tls"), "key" | "pfx") => is_setting,
        (_, "value") => matches!(parents, [section, _] if section == "credentials"),
        _ => {
            let name = name.to_ascii_lowercase().replace(['_', '-'], "");
            is_setting && SETTING_ENDINGS.iter().any(|ending| name.ends_with(ending))
        }
    }
}

/// The values in a URL's query that are keys.
pub fn keys_in_url(url: &str) -> impl Iterator<Item = &str> {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    pairs.filter(|(name, value)| sounds_secret(name) && !value.is_empty()).map(|(_, value)| value)
}

/// The keys in the first line and the headers of a request that is written out as HTTP.
pub fn keys_in_request(request: &str) -> impl Iterator<Item = &str> {
    let mut head = request.trim_start().lines().take_while(|line| !line.trim().is_empty());
    let target = head.next().and_then(|line| line.split(' ').nth(1));
    let headers = head.filter_map(|line| line.split_once(':')).filter(|(name, _)| sounds_secret(name));
    target.into_iter().flat_map(keys_in_url).chain(headers.map(|(_, value)| value.trim()))
}

/// A YAML or JSON file's text with each credential that is written in it blanked. It may be half typed.
pub fn without_credentials(text: &str) -> String {
    let (scalars, parsed_bytes) = scalars(text);
    let mut blanks: Vec<(Range<usize>, &str)> = Vec::new();
    // A variable that fills a credential is one too.
    let mut credential_vars = IndexSet::new();
    for scalar in &scalars {
        let (is_whole, keys) = scalar.keys();
        for key in keys {
            if is_reference(key) {
                credential_vars.extend(variables_in(key));
            } else if is_whole {
                blanks.push((scalar.range.clone(), "\"\""));
            } else {
                let written = text.get(scalar.range.clone()).unwrap_or_default();
                let starts = written.match_indices(key).map(|(at, _)| scalar.range.start + at);
                blanks.extend(starts.map(|start| (start..start + key.len(), "")));
            }
        }
    }
    for scalar in scalars.iter().filter(|scalar| !is_reference(&scalar.value)) {
        if let [.., section, name] = scalar.path.as_slice()
            && section == "vars"
            && credential_vars.contains(name.as_str())
        {
            blanks.push((scalar.range.clone(), "\"\""));
        }
    }
    blanks.extend(keys_past_error(text, parsed_bytes).into_iter().map(|range| (range, "\"\"")));
    blanks.sort_by_key(|(range, _)| range.start);

    let mut kept = String::new();
    let mut position = 0;
    for (range, blank) in blanks {
        // An anchor that several aliases use is listed once for each.
        if let Some(before) = text.get(position..range.start) {
            kept.extend([before, blank]);
            position = range.end;
        }
    }
    kept + text.get(position..).unwrap_or_default()
}

/// A template that only names where the key is. A `default` could hold one.
fn is_reference(value: &str) -> bool {
    value.contains("{{") && !value.contains("default") || value.contains("${") || value.starts_with("file://")
}

/// The `name` of each `{{ name }}`.
fn variables_in(template: &str) -> impl Iterator<Item = &str> {
    template.split("{{").skip(1).filter_map(|tag| tag.split(['}', '|']).next()).map(str::trim)
}

#[derive(Clone)]
struct Scalar {
    path: Vec<String>,
    value: String,
    /// Of an alias, where its anchor's value is written.
    range: Range<usize>,
}

impl Scalar {
    /// Whether all of it is a key, and the keys in it.
    fn keys(&self) -> (bool, Vec<&str>) {
        let is_data = self.path.iter().any(|key| DATA_SECTIONS.contains(&key.as_str()));
        match self.path.last().map(String::as_str) {
            _ if self.value.is_empty() || self.range.is_empty() => (false, Vec::new()),
            _ if is_credential(&self.path) => (true, vec![&self.value]),
            Some("request") if !is_data => (false, keys_in_request(&self.value).collect()),
            Some("id" | "url" | "apiBaseUrl" | "baseUrl" | "providers" | "targets" | "provider")
                if !is_data =>
            {
                (false, keys_in_url(&self.value).collect())
            }
            _ => (false, Vec::new()),
        }
    }
}

enum Container {
    List,
    /// With the key whose value is being read.
    Object(Option<String>),
}

/// The values that are neither lists nor objects, and how far the text could be parsed.
fn scalars(text: &str) -> (Vec<Scalar>, usize) {
    let mut found = Vec::new();
    let mut open = Vec::new();
    let mut anchors = IndexMap::new();
    let mut parsed_bytes = 0;
    for scanned in Parser::new_from_str(text) {
        let Ok((event, span)) = scanned else { return (found, parsed_bytes) };
        let scalar = match event {
            Event::MappingStart { .. } => {
                open.push(Container::Object(None));
                continue;
            }
            Event::SequenceStart { .. } => {
                open.push(Container::List);
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                None
            }
            Event::Alias { anchor_id, .. } => anchors.get(&anchor_id).cloned(),
            Event::Scalar { value, anchor_id, .. } => {
                if let Some(Container::Object(key @ None)) = open.last_mut() {
                    *key = Some(value.to_string());
                    continue;
                }
                let start = span.byte_range().map_or(0, |range| range.start);
                let length = span.slice(text).map_or(0, |written| written.trim_end().len());
                parsed_bytes = parsed_bytes.max(start + length);
                let scalar =
                    Scalar { path: Vec::new(), value: value.to_string(), range: start..start + length };
                if anchor_id != 0 {
                    anchors.insert(anchor_id, scalar.clone());
                }
                Some(scalar)
            }
            _ => continue,
        };
        if let Some(scalar) = scalar {
            let keys = open.iter().filter_map(|container| match container {
                Container::Object(key) => key.clone(),
                Container::List => None,
            });
            found.push(Scalar { path: keys.collect(), ..scalar });
        }
        if let Some(Container::Object(key)) = open.last_mut() {
            *key = None;
        }
    }
    (found, text.len())
}

/// Past a syntax error there are no paths, so only names that are never data are looked for.
fn keys_past_error(text: &str, parsed_bytes: usize) -> Vec<Range<usize>> {
    const PAIR: &str = r#"(?i)(?:api[-_]?key|private[-_]?key|client[-_]?secret|authorization|[-_]token)["']?[ \t]*:[ \t]*("[^"\n]*"?|'[^'\n]*'?|[^\s,}][^\n,}]*)"#;
    let Some(rest) = text.get(parsed_bytes..).filter(|rest| !rest.is_empty()) else { return Vec::new() };
    let Ok(pair) = Regex::new(PAIR) else { return Vec::new() };
    let values = pair.captures_iter(rest).filter_map(|found| found.get(1));
    let written = values.filter(|value| !is_reference(value.as_str()));
    written.map(|value| parsed_bytes + value.start()..parsed_bytes + value.end()).collect()
}
