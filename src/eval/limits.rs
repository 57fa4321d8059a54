//! The limits on one evaluation.

pub use crate::limits::REQUEST_BYTES;

/// Cells in one evaluation.
pub const EVAL_CELLS: usize = 250_000;
pub const EVAL_CONCURRENCY: usize = 256;
/// How deep a suite's `**` looks.
pub const EVAL_FOLDER_DEPTH: usize = 16;
/// One `regex`, `javascript` or transform.
pub const EVAL_SCRIPT_MS: u64 = 5000;
/// The product of the two lengths that `levenshtein` compares.
pub const EVAL_EDIT_STEPS: usize = 100_000_000;
