//! A host with a fake clock and scripted providers, and an engine on top of it.

mod rig;
mod served;
mod world;

pub use rig::{Rig, Tape};
use serde_json::Value;
pub use served::{Ending, Served, bedrock_frame};
pub use world::{START_MS, Sent, World};

/// `base` with the keys of `more`.
pub fn plus(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}
