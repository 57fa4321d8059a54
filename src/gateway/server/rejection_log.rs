//! Logs the requests that the gateway turns away.

use std::collections::BTreeMap;

use super::runtime::Runtime;
use crate::host::Severity;
use crate::sync::Lock;

/// One client's rejections of one kind are logged at most this often, so that a flood cannot fill the log.
const LOG_INTERVAL_MS: u64 = 1000;

/// By client and error code.
#[derive(Default)]
pub(super) struct RejectionLog(Lock<BTreeMap<(Option<String>, String), LogThrottle>>);

#[derive(Default)]
struct LogThrottle {
    quiet_until: u64,
    unlogged: u64,
}

impl RejectionLog {
    /// The error's message is left out, since it may quote the request.
    pub fn write(&self, runtime: &Runtime, client: Option<&str>, status: u16, code: &str) {
        let mut throttles = self.0.lock();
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
        drop(throttles);
        if unlogged > 0 {
            message.push_str(&format!(", and {unlogged} more since the last such line"));
        }
        runtime.log(Severity::Warning, "gateway", message);
    }
}
