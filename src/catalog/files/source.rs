//! A file's text, and errors that quote it.

use serde::Deserialize;

use super::tree::Place;
use crate::catalog::CatalogError;
use crate::json::Problem;
use crate::limits;

const EXCERPT_CHARACTERS: usize = 240;
/// How the top-level sections that can hold keys start, in catalogs and suites. JSON counts as one.
const SECTIONS_WITH_KEYS: [&str; 8] = ["vendors", "clients", "gateway", "providers", "env", "x-", "{", "["];
const WORDS_NEAR_KEYS: [&str; 10] =
    ["key", "secret", "token", "passw", "auth", "bearer", "credent", "header", "value", "://"];
/// No word is this long, and the random part of a key is.
const OPAQUE_RUN: usize = 20;

#[derive(Clone, Debug, Deserialize)]
pub struct SourceFile {
    /// The path, as errors should show it.
    pub name: String,
    pub text: String,
}

impl SourceFile {
    /// Without what editors add unseen: a byte-order mark, carriage returns, and spaces that end a line.
    pub(super) fn cleaned(&self) -> Result<Self, CatalogError> {
        if self.text.len() > limits::REQUEST_BYTES {
            let message = format!("the file is larger than {} MB; split it", limits::REQUEST_BYTES >> 20);
            return Err(CatalogError { message, file: Some(self.name.clone()), ..CatalogError::default() });
        }
        let text = self.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines: Vec<_> = text.split(['\n', '\r']).map(|line| line.trim_end_matches([' ', '\t'])).collect();
        Ok(Self { name: self.name.clone(), text: lines.join("\n") })
    }

    pub(super) fn error_at(&self, place: Place, problem: Problem) -> CatalogError {
        CatalogError {
            file: Some(self.name.clone()),
            line: Some(place.line),
            column: Some(place.column),
            excerpt: self.excerpt(place),
            ..problem.into()
        }
    }

    fn excerpt(&self, place: Place) -> Option<String> {
        let above: Vec<_> = self.text.split('\n').take(place.line as usize).collect();
        let line = above.last().filter(|line| !line.is_empty() && !could_hold_key(&above))?;
        let column = (place.column as usize).saturating_sub(1);
        let skipped = column.saturating_sub(EXCERPT_CHARACTERS / 2);
        let shown: String = line.chars().skip(skipped).take(EXCERPT_CHARACTERS).collect();
        let (number, indent) = (place.line.to_string(), " ".repeat(column - skipped));
        Some(format!("  {number} | {}\n  {} | {indent}^", shown.replace('\t', " "), " ".repeat(number.len())))
    }
}

/// Judges the last of `lines` by itself and by those that it is indented under. Errs toward hiding.
fn could_hold_key(lines: &[&str]) -> bool {
    let is_opaque =
        |run: &str| run.len() >= OPAQUE_RUN && run.contains(|letter: char| letter.is_ascii_digit());
    let mut inner_indent = usize::MAX;
    for line in lines.iter().rev() {
        let content = line.trim_start_matches([' ', '\t', '-']);
        let indent = line.len() - content.len();
        let is_aside = inner_indent != usize::MAX && (content.is_empty() || content.starts_with('#'));
        if indent >= inner_indent || is_aside {
            continue;
        }
        inner_indent = indent;
        let words = content.trim_start_matches(['"', '\'']).to_ascii_lowercase().replace("tokens", "");
        if WORDS_NEAR_KEYS.iter().any(|word| words.contains(word))
            || content.split(|letter: char| !letter.is_ascii_alphanumeric()).any(is_opaque)
            || (indent == 0 && SECTIONS_WITH_KEYS.iter().any(|start| words.starts_with(start)))
        {
            return true;
        }
    }
    false
}
