//! The response cache. Answers are in the stored state, so every isolate and replica has the same ones.
//!
//! Identical requests share one call, in two steps. Those of one process join a flight, and only its leader
//! asks the storage. There it claims the key, or waits for the leader of another process who has.

mod flights;
mod key;
mod lead;
mod request;
mod sources;

pub(super) use flights::Flights;
pub(super) use request::RequestCache;
pub(super) use sources::Sources;
