//! Evaluation: suites in promptfoo's format, run as pinned calls of the engine, graded and reported.
//!
//! A module imports only from those above it. To add an assertion or a kind of provider, write a file in
//! `assertions/` or `providers/` and give it a line in that folder's `table.rs`.

mod values;

mod result;

mod summary;

mod compare;

mod credentials;

mod secrets;

mod host;

mod options;

mod template;

mod read;

mod script;

mod cap;

mod cache;

mod session;

mod providers;

mod assertions;

mod suite;

mod run;

pub mod report;

pub use compare::compare;
pub use credentials::without_credentials;
pub use host::*;
pub use options::{Gateway, Options};
pub use result::*;
pub use run::{Evaluation, Observer, Runtime};
pub use summary::summarize;
