//! `/metrics`: what this process has done since it started, in Prometheus' text format.

mod counts;
mod histogram;
mod table;
mod text;

pub(super) use counts::Metrics;
pub(super) use text::{CONTENT_TYPE, write};
