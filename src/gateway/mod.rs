//! The gateway's HTTP routes, on any host's requests and responses.
//!
//! The files here answer the model routes, for the library's `engine.fetch` as well as for a deployed
//! gateway. [`server`] adds what only a deployed gateway has, and [`state`] is what it stores.

mod access;
mod body;
mod endpoint;
mod error_response;
mod event_stream;
mod exchange;
mod handler;
mod listing;
mod relayed_body;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "state")]
pub mod state;

pub use exchange::{Head, Incoming, Responder};
pub use handler::answer;
