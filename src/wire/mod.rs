//! One codec per protocol, without I/O, used toward providers and clients alike.

mod codec;

pub use codec::*;
