//! What a gateway keeps: budgets, issued keys, rate limits, cached answers, runs and audit events.
//!
//! The state is divided among named objects, each with a database of its own. A caller sends a typed
//! request through [`StateClient`], and an [`Object`] answers it in a transaction. A host supplies the two
//! parts that depend on its platform: [`Storage`], which carries a request to its object, and [`Sql`],
//! which is the object's database.

pub mod alerts;
pub mod budgets;
pub mod cache;
mod client;
mod durable_ledger;
mod error;
mod health;
pub mod keys;
pub mod ledger;
#[cfg(feature = "tools")]
mod local;
mod object;
pub mod periods;
pub mod probe;
mod protocol;
pub mod rate;
pub mod records;
mod schema;
mod sql;

pub use client::{StateClient, Storage};
pub use durable_ledger::DurableLedger;
pub use error::{FormatVersions, ObjectError, StorageError};
pub use health::{Health, makes_unready};
#[cfg(feature = "tools")]
pub use local::{LocalState, OpenDatabase, RunPage, RunQuery};
pub use object::Object;
pub use protocol::{ObjectId, StateCall, StateOperation, StateRequest, StateResponse};
pub use schema::Role;
pub use sql::{Row, Sql, Value};
