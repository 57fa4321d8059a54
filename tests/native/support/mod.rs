//! A host with a fake clock and scripted providers, and an engine on top of it.

pub mod heap;
mod rig;
mod served;
mod values;
mod world;

pub use rig::{Rig, Tape};
pub use served::{Ending, Served, bedrock_frame};
pub use values::plus;
pub use world::{START_MS, Sent, World};
