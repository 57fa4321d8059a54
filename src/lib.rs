//! Fairlead runs prompts against language models and gets a right answer back.
//!
//! A module imports only from those declared above it. Only `web` and `worker` know JavaScript, so the
//! rest builds natively and is tested with a fake clock and scripted bytes.

#[macro_use]
mod declare;

pub mod limits;

mod calendar;

#[cfg(any(feature = "tools", feature = "server"))]
mod csv;

mod cursor;

mod digest;

pub mod sync;

pub mod regex;

pub mod json;

pub mod chat;

pub mod host;

pub mod catalog;

pub mod select;

pub mod prompt;

pub mod wire;

pub mod output;

pub mod govern;

pub mod record;

pub mod engine;

#[cfg(feature = "tools")]
pub mod eval;

#[cfg(feature = "tools")]
pub mod import;

pub mod gateway;

#[cfg(target_arch = "wasm32")]
pub mod web;

#[cfg(all(target_arch = "wasm32", feature = "worker"))]
pub mod worker;
