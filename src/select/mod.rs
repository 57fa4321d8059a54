//! Which offering is called, with which key, and which comes next when it fails.

mod balance;
mod candidates;
mod circuit;
mod cooldown;
mod credentials;
mod failover;
mod hedges;
mod pool;
mod report;
mod status;
mod traffic;
mod window;

pub use balance::Affinity;
pub use candidates::{Candidate, Query, Selection};
pub use circuit::Circuits;
pub use cooldown::Cooldowns;
pub use credentials::{Access, CredentialQuery, Keyring, Resolver};
pub use failover::{Decision, Failover, Reaction, backoff_ms};
pub use hedges::HedgeAllowance;
pub use pool::{CandidatePool, Health, Target};
pub use report::{Availability, CandidateReport, CandidateSource, SelectionReport};
pub use status::{OfferingHealth, OfferingStatus, offering_statuses};
pub use traffic::Traffic;
pub use window::WINDOW_SECONDS;
