//! Native tests, in one binary so that they link once.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice
)]

mod catalog;
mod circuits;
mod engine;
mod eval;
mod gateway;
mod import;
mod json;
mod kinds;
mod layers;
mod output;
mod prompt;
mod providers;
mod simulation;
mod support;
mod wire;
