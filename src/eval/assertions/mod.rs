//! Grading an output. What could not be graded is an error, which neither `not-` nor a threshold turns into a
//! pass.

mod assertion;
mod code;
mod compare;
mod context;
mod decision;
mod factuality;
mod g_eval;
mod grade;
mod json;
mod judge;
mod measures;
mod read;
mod refusal;
mod rubric;
mod run;
mod similar;
mod table;
mod text;
mod tools;

pub use assertion::{Answered, Assertion, Graders};
pub use code::{component, score_with};
pub use decision::grade_decision;
pub use grade::Grade;
pub use read::{read_assertions, read_rubric_prompt};
pub use run::{compare_cells, grade_all, transform};
pub use table::is_assertion;
