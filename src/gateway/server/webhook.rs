//! Posts the stored alerts to the webhook. Its URL is a secret, so it is never logged.

use super::runtime::Runtime;
use crate::gateway::exchange::JSON;
use crate::gateway::state::ObjectId;
use crate::gateway::state::alerts::{CLAIM_MS, ClaimAlerts, ClaimedAlert, NoteAlertSent};
use crate::host::{HttpRequest, Secret, Severity};

const TIMEOUT_MS: u64 = 5000;
const RETRY_PAUSES_MS: [u64; 4] = [1000, 2000, 4000, 8000];
/// No post begins later than this after its claim, so that it has been noted before the claim ends. That also
/// fits the 30 seconds that a Worker gives work after a reply.
const LAST_POST_MS: u64 = CLAIM_MS - 2 * TIMEOUT_MS - 2000;

/// What is not accepted now stays stored, and is claimed again later.
pub(super) async fn send_alerts(runtime: &Runtime, url_variable: &str) {
    let last_post_at = runtime.now_ms() + LAST_POST_MS;
    let Ok(alerts) = runtime.call_within(TIMEOUT_MS, ObjectId::Keys, ClaimAlerts {}).await else { return };
    for ClaimedAlert { cause, body } in alerts {
        if runtime.now_ms() > last_post_at {
            return;
        }
        if let Err(why) = post_with_retries(runtime, url_variable, &body, last_post_at).await {
            let message = format!("a budget alert was not sent, and will be tried again: {why}");
            return runtime.log(Severity::Error, "alerts", message);
        }
        if let Err(why) = runtime.call_within(TIMEOUT_MS, ObjectId::Keys, NoteAlertSent { cause }).await {
            runtime.log(Severity::Error, "alerts", format!("a budget alert may be sent twice: {why}"));
        }
    }
}

async fn post_with_retries(
    runtime: &Runtime,
    url_variable: &str,
    body: &str,
    last_post_at: u64,
) -> Result<(), String> {
    let url = Secret::new(&runtime.host.environment.variable(url_variable).unwrap_or_default());
    if !["https://", "http://"].iter().any(|scheme| url.expose().starts_with(scheme)) {
        return Err(format!(
            "set {url_variable} to the webhook's URL, starting with `https://` or `http://`"
        ));
    }
    let mut pauses = RETRY_PAUSES_MS.into_iter();
    loop {
        match (post(runtime, &url, body).await, pauses.next()) {
            (Err(_), Some(pause_ms)) if runtime.now_ms() + pause_ms <= last_post_at => {
                runtime.host.clock.sleep(pause_ms).await;
            }
            (outcome, _) => return outcome,
        }
    }
}

async fn post(runtime: &Runtime, url: &Secret, body: &str) -> Result<(), String> {
    let headers = vec![("content-type".into(), JSON.into())];
    let sending =
        runtime.host.http.send(HttpRequest { url: url.expose().into(), headers, body: body.into() });
    match runtime.within(TIMEOUT_MS, sending).await {
        Some(Ok(response)) if (200..300).contains(&response.status()) => Ok(()),
        Some(Ok(response)) => Err(format!("the webhook answered {}", response.status())),
        // The host's own words may quote the URL.
        Some(Err(_)) => Err("the webhook could not be reached".into()),
        None => Err(format!("the webhook gave no answer in {TIMEOUT_MS} ms")),
    }
}
