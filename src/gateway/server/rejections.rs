//! Counts and logs the requests that the gateway turns away, which leave no run behind.

use super::runtime::Runtime;
use super::shared::Shared;
use crate::calendar;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::state::records::{Count, Labels};

/// `client` is None when the request's key was not accepted. Such a request is logged but not counted,
/// since anyone at all could otherwise make the gateway write to its storage.
pub(super) fn note(shared: &Shared, runtime: &Runtime, client: Option<&str>, response: &ErrorResponse) {
    let Some(code) = response.error.code.as_deref() else { return };
    let count = match (response.status, code) {
        (503, "overloaded") => Some(Count::Shed),
        (429, _) => Some(Count::RateLimited),
        (403, _) => Some(Count::Forbidden),
        (401 | 413 | 503, _) => None,
        _ => return,
    };
    shared.process.rejection_log.write(runtime, client, response.status, code);
    if let (Some(client), Some(count)) = (client, count)
        && shared.engine.catalog.records.enabled
    {
        let day = calendar::day(runtime.now_ms());
        shared.outbox.post(runtime, |pending| {
            pending.rejections.tally(&day, "", client, &Labels::default()).add(count, 1)
        });
    }
}
