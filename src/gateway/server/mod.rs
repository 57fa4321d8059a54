//! What a deployed gateway adds to the model routes: client keys, admin routes, stored state and traces.
//!
//! A host makes one [`Server`], and calls [`Server::answer`] with a [`Runtime`] for each request.

mod admin;
mod auth;
mod backlog;
mod caller;
mod cors;
mod dispatch;
mod effort;
mod heartbeat;
mod memory;
mod outbox;
mod readiness;
mod recorder;
mod rejections;
mod runtime;
mod shards;
mod shared;
mod traces;

pub use admin::{IssuedKey, KeyRequest, Names, NewKey, Page, Stats};
pub use dispatch::Server;
pub use runtime::Runtime;
