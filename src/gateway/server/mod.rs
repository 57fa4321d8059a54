//! What a deployed gateway adds to the model routes: client keys, admin routes, stored state, a response
//! cache, metrics and traces.
//!
//! A host makes one [`Server`] for each of its threads, all on one [`ProcessState`], and calls
//! [`Server::answer`] with a [`Runtime`] for each request.

mod admin;
mod alerts;
mod attribution;
mod auth;
mod backlog;
mod cache;
mod caller;
mod cors;
mod dispatch;
mod effort;
mod heartbeat;
mod memory;
mod metrics;
mod outbox;
mod probes;
mod process;
mod rate_headers;
mod rate_limit;
mod readiness;
mod recorder;
mod rejection_log;
mod rejections;
mod runtime;
mod shards;
mod shared;
mod traces;
mod webhook;

#[cfg(feature = "declarations")]
pub use admin::KeyRequest;
pub use admin::{BudgetReport, DeletedBudget, IssuedKey, Names, NewKey, Offerings, OwnBudget, Page, Stats};
pub use dispatch::Server;
pub use process::ProcessState;
pub use runtime::Runtime;
