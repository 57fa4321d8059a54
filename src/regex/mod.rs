//! JavaScript's regular expressions, for schemas and templates.
//!
//! Patterns and texts both come from outside, so a search is given a budget of steps. The crates that
//! have lookaround either take no budget or are too large for the browser build. Text is read by code
//! points, as under the `u` flag.

mod categories;
mod parse;
mod program;
mod search;
mod sets;

pub use parse::Flags;
pub use program::Regex;
pub use search::{Match, OverBudget};
