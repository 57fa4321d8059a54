//! Why a catalog or a file did not load, and where.

use std::fmt;

use serde::Serialize;

use super::Catalog;
use crate::json::Problem;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields, rename = "CatalogProblem"))]
#[serde(rename_all = "camelCase")]
pub struct CatalogError {
    /// The cause alone, without the place.
    pub message: String,
    /// Such as `routes.chat.models[1]`; empty when the fault is in the whole.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The source line with a caret beneath it. Left out when the line could hold a key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
}

impl CatalogError {
    /// A fault in a prompt's `key` that was found after loading, such as a template that does not compile.
    pub fn in_prompt(catalog: &Catalog, prompt: &str, key: &str, message: String) -> Self {
        let found = catalog.prompts.get(prompt);
        let section = if found.is_some_and(|found| found.is_route) { "routes" } else { "prompts" };
        let origin = found.and_then(|found| found.origin.as_ref());
        Self {
            message,
            path: format!("{section}.{prompt}.{key}"),
            file: origin.map(|origin| origin.file.clone()),
            line: origin.and_then(|origin| origin.lines.get(key).copied()),
            ..Self::default()
        }
    }
}

impl From<Problem> for CatalogError {
    fn from(problem: Problem) -> Self {
        Self { path: problem.place(), message: problem.into_message(), ..Self::default() }
    }
}

impl fmt::Display for CatalogError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(file) = &self.file {
            out.write_str(file)?;
            for number in [self.line, self.column].into_iter().flatten() {
                write!(out, ":{number}")?;
            }
            out.write_str(": ")?;
        }
        if !self.path.is_empty() {
            write!(out, "{}: ", self.path)?;
        }
        out.write_str(&self.message)?;
        self.excerpt.iter().try_for_each(|excerpt| write!(out, "\n{excerpt}"))
    }
}

impl std::error::Error for CatalogError {}
