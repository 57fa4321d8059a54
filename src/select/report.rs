//! Why a run chose the model that it did.

use serde::Serialize;

use crate::catalog::SelectionStrategy;

words! {
    pub enum CandidateSource {
        Explicit = "explicit",
        Binding = "binding",
        ModelKind = "model_kind",
        PowerRank = "power_rank",
        PowerMatch = "power_match",
    }
}

words! {
    pub enum Availability {
        Available = "available",
        NoCredentials = "no_credentials",
        CircuitOpen = "circuit_open",
        /// Its provider asked for a wait that has not passed yet.
        RateLimited = "rate_limited",
        /// It has used its `tokensPerMinute`.
        AtTokenLimit = "at_token_limit",
        /// It cannot take this request, and was passed over without a call.
        Unsuitable = "unsuitable",
        NotEvaluated = "not_evaluated",
    }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct CandidateReport {
    pub model: String,
    pub vendor: String,
    pub source: CandidateSource,
    pub availability: Availability,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SelectionReport {
    pub strategy: SelectionStrategy,
    pub configuration: Option<String>,
    pub reason: &'static str,
    /// The winner was not the first candidate.
    pub fallback_used: bool,
    pub candidates: Vec<CandidateReport>,
}
