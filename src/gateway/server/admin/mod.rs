//! The admin routes.

mod budgets;
mod context;
mod entries;
mod keys;
mod names;
mod query;
mod routes;
mod stats;

pub use context::Page;
pub(super) use keys::key_problem;
pub use keys::{IssuedKey, KeyRequest, NewKey};
pub use names::Names;
pub(super) use routes::answer;
pub use stats::Stats;
