//! Vendors, models, prompts and prices: loaded, checked for shape and names, and indexed once.

mod offering;
mod options;
mod price;
mod prompt;
mod settings;
mod vendor;

pub use offering::*;
pub use options::*;
pub use price::*;
pub use prompt::*;
pub use settings::*;
pub use vendor::*;
