//! Vendors, models, prompts and prices: loaded, checked for shape and names, and indexed once.

mod builtin;
mod error;
mod index;
mod load;
mod offering;
mod options;
mod price;
mod prompt;
mod sections;
mod settings;
mod vendor;

pub use error::*;
pub use index::*;
pub use offering::*;
pub use options::*;
pub use price::*;
pub use prompt::*;
pub use sections::*;
pub use settings::*;
pub use vendor::*;
