//! Providers that are models: promptfoo's ids, and the catalog's names. Each call is one pinned run of the
//! engine.

mod access;
mod backend;
mod connection;
mod fields;
mod reply;
mod request;
mod target;

pub use access::has_key;
pub use backend::read;
