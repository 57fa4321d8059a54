//! What every part of a suite is read with.

mod destinations;
mod glob;
mod loader;
mod source;

pub use destinations::{Destination, is_approved};
pub use loader::{Loader, named_in};
pub use source::{
    Fault, Loaded, Source, decode_text, extension_of, join, one_or_many, refers_to, refuse_keys,
    refuse_misspelling,
};
