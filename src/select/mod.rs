//! Which offering is called, with which key, and which comes next when it fails.

mod candidates;
mod circuit;
mod cooldown;
mod credentials;
mod failover;
mod pool;
mod report;

pub use candidates::{Candidate, Query, Selection};
pub use circuit::Circuits;
pub use cooldown::Cooldowns;
pub use credentials::{Access, CredentialQuery, Keyring, Resolver};
pub use failover::{Decision, Failover, Reaction, backoff_ms};
pub use pool::{CandidatePool, Health, Target};
pub use report::{Availability, CandidateReport, CandidateSource, SelectionReport};
