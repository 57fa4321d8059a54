//! Moments, which are milliseconds since the Unix epoch everywhere, as dates and times.

use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, UtcDateTime};

pub const HOUR_MS: u64 = 60 * 60 * 1000;
pub const DAY_MS: u64 = 24 * HOUR_MS;

/// To the second. A moment past the year 9999 is the last of that year.
pub fn utc(at_ms: u64) -> UtcDateTime {
    UtcDateTime::from_unix_timestamp((at_ms / 1000) as i64).unwrap_or(UtcDateTime::MAX)
}

/// The UTC date, as `2027-01-02`.
pub fn day(at_ms: u64) -> String {
    date(utc(at_ms))
}

pub fn date(at: UtcDateTime) -> String {
    format!("{:04}-{:02}-{:02}", at.year(), u8::from(at.month()), at.day())
}

/// The UTC time, as `2027-01-02T03:04:05Z`.
#[cfg(feature = "server")]
pub fn time(at_ms: u64) -> String {
    let at = utc(at_ms);
    format!("{}T{:02}:{:02}:{:02}Z", date(at), at.hour(), at.minute(), at.second())
}

/// Reads an RFC 3339 time, or a date as its first moment in UTC. Anything before the epoch is 0.
pub fn read(text: &str) -> Option<u64> {
    let parse = |text: &str| OffsetDateTime::parse(text, &Rfc3339).ok();
    let moment = parse(text).or_else(|| parse(&format!("{text}T00:00:00Z")))?;
    Some((moment.unix_timestamp() * 1000 + i64::from(moment.millisecond())).try_into().unwrap_or(0))
}
