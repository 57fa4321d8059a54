//! One codec per protocol, without I/O, used toward providers and clients alike.

pub mod auth;
pub mod bedrock;
mod client;
mod codec;
pub mod errors;
pub mod forward;
pub mod gemini;
pub mod responses;
pub mod shared;
pub mod signatures;
pub mod sse;

pub use client::*;
pub use codec::*;
pub use errors::{classify, read_error};
mod protocols;
