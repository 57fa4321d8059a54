//! Counts and logs the requests that the gateway turns away, which leave no run behind.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::runtime::Runtime;
use super::shared::Shared;
use crate::calendar;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::state::records::Count;
use crate::host::Severity;

/// One client's rejections of one kind are logged at most this often, so that a flood cannot fill the log.
const LOG_INTERVAL_MS: u64 = 1000;

/// By client and error code.
#[derive(Default)]
pub(super) struct Rejections(RefCell<BTreeMap<(Option<String>, String), LogThrottle>>);

#[derive(Default)]
struct LogThrottle {
    quiet_until: u64,
    unlogged: u64,
}

impl Rejections {
    /// `client` is None when the request's key was not accepted. Such a request is logged but not counted,
    /// since anyone at all could otherwise make the gateway write to its storage.
    pub fn note(&self, shared: &Shared, runtime: &Runtime, client: Option<&str>, response: &ErrorResponse) {
        let Some(code) = response.error.code.as_deref() else { return };
        let count = match (response.status, code) {
            (503, "overloaded") => Some(Count::Shed),
            (429, _) => Some(Count::RateLimited),
            (403, _) => Some(Count::Forbidden),
            (401 | 413 | 503, _) => None,
            _ => return,
        };
        self.log(runtime, client, response.status, code);
        if let (Some(client), Some(count)) = (client, count)
            && shared.engine.catalog.records.enabled
        {
            let day = calendar::day(runtime.now_ms());
            shared.outbox.post(runtime, |pending| pending.rejections.tally(&day, "", client).add(count, 1));
        }
    }

    /// The error's message is left out, since it may quote the request.
    fn log(&self, runtime: &Runtime, client: Option<&str>, status: u16, code: &str) {
        let mut throttles = self.0.borrow_mut();
        let throttle = throttles.entry((client.map(Into::into), code.into())).or_default();
        let now_ms = runtime.now_ms();
        if now_ms < throttle.quiet_until {
            throttle.unlogged += 1;
            return;
        }
        throttle.quiet_until = now_ms + LOG_INTERVAL_MS;
        let whose = client.map_or_else(String::new, |name| format!(" of client `{name}`"));
        let mut message = format!("refused a request{whose} with {status} {code}");
        let unlogged = std::mem::take(&mut throttle.unlogged);
        if unlogged > 0 {
            message.push_str(&format!(", and {unlogged} more since the last such line"));
        }
        runtime.log(Severity::Warning, "gateway", message);
    }
}
