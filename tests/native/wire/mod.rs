//! The codecs, driven through an exchange with scripted bytes.

mod addressing;
mod clients;
mod costs;
mod crossing;
mod errors;
mod forwarding;
pub mod harness;
mod losses;
mod replies;
mod requests;
mod retries;
mod scripted;
mod signatures;
mod streams;
mod tools;
mod vendors;
