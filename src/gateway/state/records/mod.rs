//! A shard of the record store: runs, audit events, and the rollups that stats are answered from.
//!
//! Cloudflare bills each row written, and counts an index entry as a row. The tables are therefore laid out
//! so that a run costs three (its start, its end and one index entry) and an audit event costs one.

mod audit;
mod batch;
mod facets;
pub mod labels;
mod lost;
mod metadata;
mod reads;
mod rollups;
mod runs;
mod shard;
mod tally;
mod upgrade;

pub use audit::EventRow;
pub use batch::{Batch, PartRow, Save};
pub use facets::{Entry, Hit, Log, Search};
pub use labels::Labels;
pub use metadata::NoteShardCount;
pub use reads::{GetPart, GetRun, Load};
pub use rollups::{GetStats, GroupKey, StatsGroup};
pub use runs::RunRow;
pub(super) use shard::Shard;
pub use shard::Tidy;
pub use tally::{Count, Rollup, Rollups, Tally};
