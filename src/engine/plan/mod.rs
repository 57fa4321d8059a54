//! The first stage: a request is laid over its prompt, its route and the catalog's defaults.

mod cache;
mod layers;

pub(super) use cache::Plans;
pub(super) use layers::{Plan, PlanQuery};
