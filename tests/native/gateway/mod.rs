//! The routes and the server on a fake host. Their state is in real SQLite.

mod admin;
mod alerts;
mod attribution;
mod budgets;
mod cache;
mod cache_sharing;
mod cache_storage;
mod clients;
mod front;
mod isolation;
mod key_limits;
mod large_replies;
mod load;
mod metrics;
mod objects;
#[cfg(feature = "native")]
mod postgres;
mod readiness;
mod records;
mod rejections;
mod released;
mod routes;
mod saving;
mod sharing;
mod sqlite;
mod stored_budgets;
mod traces;
