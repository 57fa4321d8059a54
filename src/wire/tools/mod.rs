//! A client's tools. They are read here and nowhere else, so that translation and budgets see the same ones.
//!
//! Every protocol has functions that take a JSON object. Tools of other forms are offered to another
//! protocol as such functions, and [`ClientTools`] says how to give their calls back.

mod client_tools;
mod free_form;
mod function;
mod places;
mod provider;
mod toolbox;

pub use client_tools::{CallForm, ClientTool, ClientTools};
pub use free_form::{InputStream, free_form_arguments};
pub use function::{TOOL_SEARCH, ToolName};
pub use places::definitions;
pub use provider::{ProviderTool, ProviderToolKind, WebSearch};
pub use toolbox::Toolbox;
