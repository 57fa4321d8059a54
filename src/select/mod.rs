//! Which offering is called, with which key, and which comes next when it fails.

mod candidates;
mod circuit;
mod credentials;
mod failover;
mod report;
mod roster;

pub use candidates::{Candidate, Query, Selection};
pub use circuit::Circuits;
pub use credentials::{Access, CredentialQuery, Keyring, Resolver};
pub use failover::{Decision, Failover, Reaction, backoff_ms};
pub use report::{Availability, CandidateReport, CandidateSource, SelectionReport};
pub use roster::{Roster, Seat};
