//! Running a suite that has been read.

mod cell;
mod evaluation;
mod history;
mod hooks;
mod render;
mod schedule;

pub use evaluation::{Evaluation, Observer, Runtime};
