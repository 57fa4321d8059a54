//! The codecs, driven through an exchange with scripted bytes.

mod addressing;
mod clients;
mod errors;
mod forwarding;
pub mod harness;
mod replies;
mod requests;
mod retries;
mod scripted;
mod signatures;
mod streams;
mod vendors;
