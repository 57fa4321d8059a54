//! The admin routes, and the part of them that a client may ask about its own budget.

mod budgets;
mod changes;
mod context;
mod entries;
mod export;
mod key_terms;
mod keys;
mod names;
mod offerings;
mod own_budget;
mod query;
mod routes;
mod stats;

pub use budgets::{BudgetReport, DeletedBudget};
pub use context::Page;
#[cfg(feature = "declarations")]
pub use key_terms::KeyRequest;
pub(super) use keys::missing_budget;
pub use keys::{IssuedKey, NewKey};
pub use names::Names;
pub use offerings::Offerings;
pub use own_budget::OwnBudget;
pub(super) use own_budget::answer as answer_own_budget;
pub(super) use routes::answer;
pub use stats::Stats;
