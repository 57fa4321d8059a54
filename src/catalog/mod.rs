//! Vendors, models, prompts and prices: loaded, checked for shape and names, and indexed once.

mod budget;
mod builtin;
mod error;
#[cfg(feature = "tools")]
pub mod files;
mod index;
mod load;
mod offering;
mod options;
mod pattern;
mod price;
mod prompt;
mod rules;
mod sections;
mod settings;
mod vendor;
mod weight;

pub use budget::*;
#[cfg(feature = "tools")]
pub use builtin::built_in_price;
pub use builtin::{BuiltInModel, built_in_models, undated};
pub use error::*;
pub use index::*;
#[cfg(feature = "declarations")]
pub use load::shape::*;
pub use offering::*;
pub use options::*;
pub use pattern::{capture, is_pattern, permits};
pub use price::*;
pub use prompt::*;
pub use sections::*;
pub use settings::*;
pub use vendor::*;
pub use weight::*;
