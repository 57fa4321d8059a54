//! One codec per protocol, without I/O, used toward providers and clients alike.

pub mod auth;
pub mod bedrock;
mod codec;
pub mod gemini;
pub mod responses;

pub use codec::*;
