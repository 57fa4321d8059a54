//! What happened in each run, and how that reaches a store.

mod failovers;
mod run;
mod saves;
mod step;
mod summary;

pub use run::{RunContent, RunRecord, RunType};
pub use saves::{SaveQueue, Saves, Store};
pub use step::{Step, ToolResult};
pub use summary::{CacheStatus, Status, Summary, ValidationAttempt, withhold};
