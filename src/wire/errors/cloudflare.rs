//! Errors that Cloudflare raises itself, in front of a provider or on a Worker's way out.
//!
//! They borrow HTTP statuses that mean something else from a provider: 1042 comes as a 404.

use crate::chat::{Error, ErrorClass};

/// How much of an error page is searched for its code.
const SEARCHED_BYTES: usize = 16 * 1024;

/// None unless the reply is one of Cloudflare's own.
pub fn read_error(status: u16, body: &[u8]) -> Option<Error> {
    let code = match status {
        520..=526 => status,
        _ => code_in(body)?,
    };
    let (class, meaning) = match code {
        520 => (ErrorClass::Server, "the provider closed the connection or sent an unreadable reply"),
        521..=523 => (ErrorClass::Unavailable, "the provider could not be reached"),
        524 => (ErrorClass::Server, "the provider took too long to begin its reply; stream the request"),
        525 | 526 => (ErrorClass::Unavailable, "no secure connection to the provider could be made"),
        1001 | 1016 => (ErrorClass::Unavailable, "the provider's host name does not resolve"),
        1003 => {
            (ErrorClass::Unavailable, "a Worker cannot call this IP address; give the vendor a host name")
        }
        1015 => (ErrorClass::RateLimit, "the provider's firewall is limiting requests"),
        1019 => (ErrorClass::Unavailable, "the request loops between Workers; check the vendor's `baseUrl`"),
        1042 => (
            ErrorClass::Unavailable,
            "a Worker cannot call another in its own zone without the `global_fetch_strictly_public` flag",
        ),
        _ => (ErrorClass::Unavailable, "Cloudflare did not deliver the request to the provider"),
    };
    let mut error = Error::new(class, format!("Cloudflare error {code}: {meaning}"))
        .with_code(&format!("cloudflare_{code}"));
    error.status = Some(status);
    // In both cases the provider had the whole request, and goes on working after Cloudflare has left.
    error.may_be_billed = matches!(code, 520 | 524).then_some(true);
    // These come of the set-up, and no retry mends them.
    error.should_retry = matches!(code, 1003 | 1019 | 1042).then_some(false);
    Some(error)
}

/// The number in `error code: 1042`, which is the whole body unless the caller looked like a browser.
fn code_in(body: &[u8]) -> Option<u16> {
    let page = String::from_utf8_lossy(body.get(..SEARCHED_BYTES).unwrap_or(body)).to_ascii_lowercase();
    let page = page.trim_start();
    let after = match page.strip_prefix("error code: ") {
        Some(after) => after,
        None if page.starts_with('<') && page.contains("cloudflare") => {
            ["errorcode: ", "error code: ", "cf-error-code\">"]
                .iter()
                .find_map(|lead| page.split_once(lead))?
                .1
        }
        None => return None,
    };
    after.get(..4)?.parse().ok().filter(|code| (1000..1300).contains(code))
}
