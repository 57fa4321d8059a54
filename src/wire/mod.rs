//! One codec per protocol, without I/O, used toward providers and clients alike.

mod address;
pub mod anthropic;
pub mod auth;
pub mod bedrock;
mod client;
mod codec;
pub mod errors;
mod exchange;
mod formats;
pub mod forward;
pub mod gemini;
mod input;
pub mod kinds;
pub mod openai;
mod protocols;
pub mod responses;
pub mod scripted;
pub mod shared;
pub mod signatures;
pub mod sse;
pub mod stored;
mod turns;

pub use address::{address, insecure_warning};
pub use client::*;
pub use codec::*;
pub use errors::{classify, read_error};
pub use exchange::*;
pub use input::{ChatInput, Exposure};
