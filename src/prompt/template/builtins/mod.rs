//! The filters, tests, methods and functions that templates can use.

mod call;
mod list;
mod number;
mod pattern;
mod tables;
mod text;

pub use call::{Builtin, find};
pub use tables::{FILTERS, FUNCTIONS, METHODS, SLICE, TESTS};
