//! The names of periods: `total`, `2027-01` and `2027-01-02`. Days and months are those of UTC.

use crate::calendar::{self, DAY_MS};
use crate::catalog::Period;

const TOTAL: &str = "total";

/// The name of the period that holds `now_ms`.
pub fn name_at(period: Period, now_ms: u64) -> String {
    match period {
        Period::Total => TOTAL.into(),
        Period::Month => month_of(&calendar::day(now_ms)).into(),
        Period::Day => calendar::day(now_ms),
    }
}

/// When the period that holds `now_ms` ends.
pub(super) fn end_at(period: Period, now_ms: u64) -> Option<u64> {
    let today = calendar::utc(now_ms);
    let days_left = match period {
        Period::Total => return None,
        Period::Month => today.month().length(today.year()) - today.day() + 1,
        Period::Day => 1,
    };
    Some((now_ms / DAY_MS + u64::from(days_left)) * DAY_MS)
}

/// Whether all of the period `inner` lies within `outer`.
pub(super) fn contains(outer: &str, inner: &str) -> bool {
    outer == TOTAL || inner.starts_with(outer)
}

/// The month of a day. A longer period is returned as it is.
pub(super) fn month_of(name: &str) -> &str {
    name.get(.."2027-01".len()).unwrap_or(name)
}
