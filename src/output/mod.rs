//! From a model's text to a checked value: extraction, repair, validation and partial values.

mod contract;
mod dates;
mod envelope;
mod example;
mod export;
mod extract;
mod markers;
mod partial;
mod rename;
mod repair;
mod scalar;
mod schema;
mod think;
#[cfg(feature = "tools")]
pub mod typescript;
mod violation;

pub use contract::{Contract, ParseFailure, Parsed};
pub use partial::PartialParser;
pub use repair::Repair;
pub use schema::{Schema, canonical};
pub use think::{Piece, ThinkSplitter};
pub use violation::Violation;
