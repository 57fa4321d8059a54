//! What the attempt loop needs of a kind of call. Chat, embeddings and the rest differ only in this.

use super::connection::{Connection, Destination};
use super::unreported::RequestNotes;
use crate::catalog::Offering;
use crate::chat::{Error, Usage};
use crate::engine::billing::Observed;
use crate::govern::Demand;
use crate::host::Task;

pub trait Operation {
    type Call: Call;
    type Output;

    /// Builds the request for one candidate, which may turn out not to be called. An error passes the
    /// candidate over, unless it says that the request itself is invalid.
    fn prepare(&self, destination: &Destination) -> Result<Self::Call, Error>;

    /// What is worth keeping of a call that has ended.
    fn finish(&self, call: Self::Call, succeeded: bool) -> Self::Output;
}

/// A request that is ready for one candidate, and then its reply.
pub trait Call {
    /// What a budget must cover. None when the call is free, or child runs pay.
    fn demand(&self, offering: &Offering) -> Option<Demand>;

    /// What billing will need of the request. It is asked before the call is sent.
    fn notes(&self) -> RequestNotes {
        RequestNotes::default()
    }

    fn send<'a>(&'a mut self, connection: &'a mut Connection<'_>) -> Task<'a, Result<(), Error>>;

    /// What the call showed, however it ended.
    fn observed(&self) -> Observed;

    /// What the call used, going by what was sent and seen.
    fn estimate(&self) -> Usage;

    fn is_streamed(&self) -> bool {
        false
    }

    /// Changes the request so that the same candidate may accept it, if `error` shows how.
    fn adapt(&mut self, _error: &Error) -> bool {
        false
    }

    /// Part of an answer has reached the caller, so no other may follow.
    fn is_committed(&self) -> bool {
        false
    }
}

/// A call, where it goes, and when.
pub struct Scheduled<C> {
    pub call: C,
    pub destination: Destination,
    /// The wait before it is made.
    pub delay_ms: u64,
    /// How long it may be silent before the next candidate is called alongside it.
    pub race_after_ms: Option<u64>,
    /// How long it may take to give content before the same is done, as a hedge.
    pub hedge_after_ms: Option<u64>,
    pub is_hedge: bool,
}
