//! The template language: Jinja's syntax, with the results that Nunjucks gives.
//!
//! minijinja parses. Its evaluator follows Python and cannot be told otherwise (`"5" > 3`, `"a" + 1`,
//! `set` inside a loop), so the parsed tree is walked here.

mod builtins;
mod data;
mod dialect;
mod evaluate;
mod execute;
mod fault;
mod lower;
mod meter;
mod operator;
mod print;
mod tree;
#[cfg(feature = "tools")]
mod usage;
mod value;

pub use data::Data;
pub use execute::{Context, render};
pub use fault::{Diagnostic, Fault, Outcome};
pub use meter::Meter;
pub use tree::Compiled;
#[cfg(feature = "tools")]
pub use usage::Usage;
pub use value::{Members, Value};
