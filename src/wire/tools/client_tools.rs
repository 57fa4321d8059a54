//! How the calls in a reply are given back to the client.

use std::collections::HashMap;

/// How the client expects a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallForm {
    Function,
    /// OpenAI's `custom` tool, whose input is text.
    FreeForm,
    /// Responses' `tool_search`, when the client runs it.
    Search,
}

/// A tool as the client declared it.
#[derive(Clone, PartialEq)]
pub struct ClientTool {
    pub namespace: Option<String>,
    pub name: String,
    pub form: CallForm,
    /// The schema asked OpenAI to encrypt an argument, which no other provider can do.
    pub wanted_encryption: bool,
}

impl ClientTool {
    pub(super) fn plain(name: &str) -> Self {
        Self { namespace: None, name: name.into(), form: CallForm::Function, wanted_encryption: false }
    }
}

/// The tools that are not plain functions, by the name that providers know each by. It shares nothing with
/// the request, so a stream that holds it does not keep the request's body in memory.
#[derive(Default)]
pub struct ClientTools(pub(super) HashMap<String, ClientTool>);

impl ClientTools {
    /// A name that the model made up is passed on as a function's, for the client to answer.
    pub fn called(&self, name: &str) -> ClientTool {
        self.0.get(name).cloned().unwrap_or_else(|| ClientTool::plain(name))
    }
}
