//! JSON Schemas, rewritten to the part of the language that each provider takes.

mod absent;
mod narrow;
mod references;
mod tool_root;

pub use absent::{AbsentKeys, NullFilter};
pub use narrow::{Target, narrow};
pub use tool_root::{has_object_root, has_plain_root, with_plain_root, with_root_type};
