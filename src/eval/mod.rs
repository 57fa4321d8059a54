//! Evaluation: suites in promptfoo's format, run as pinned calls of the engine, graded and reported.

mod values;

mod result;

mod summary;

mod compare;

mod credentials;

mod suite;

mod cap;

mod call;

mod grade;

mod cell;

mod run;

pub mod report;

pub use call::{Sandbox, SandboxJob};
pub use compare::compare;
pub use credentials::without_credentials;
pub use result::*;
pub use run::{Evaluation, Observer, Runtime};
pub use suite::{Files, Gateway, Options, SuiteProblem, Surroundings};
pub use summary::summarize;
