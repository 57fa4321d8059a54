//! RFC 3339 dates and times. Date libraries accept many more spellings, so they cannot check these.

use crate::cursor::is_digits;

/// The numbers in `text`, if it is runs of digits of these widths with `separator` between them.
fn fields<const COUNT: usize>(text: &str, separator: char, widths: [usize; COUNT]) -> Option<[i16; COUNT]> {
    let mut parts = text.split(separator);
    let mut numbers = [0; COUNT];
    for (number, width) in numbers.iter_mut().zip(widths) {
        *number = parts.next().filter(|part| part.len() == width && is_digits(part))?.parse().ok()?;
    }
    parts.next().is_none().then_some(numbers)
}

pub fn is_date(text: &str) -> bool {
    fields(text, '-', [4, 2, 2]).is_some() && crate::calendar::read(text).is_some()
}

pub fn is_time(text: &str) -> bool {
    let check = || {
        let (clock, zone) = text.split_at_checked(text.find(['Z', 'z', '+', '-'])?)?;
        let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
        let [hour, minute, second] = fields(clock, ':', [2, 2, 2])?;
        let offset = match zone.split_at_checked(1)? {
            ("Z" | "z", rest) => rest.is_empty().then_some(0)?,
            (sign, rest) => {
                let [hours, minutes] = fields(rest, ':', [2, 2]).filter(|[h, m]| *h < 24 && *m < 60)?;
                (hours * 60 + minutes) * if sign == "-" { -1 } else { 1 }
            }
        };
        let is_leap_second = second == 60 && (hour * 60 + minute - offset + 1) % (24 * 60) == 0;
        Some(hour < 24 && minute < 60 && (second < 60 || is_leap_second) && is_digits(fraction))
    };
    check() == Some(true)
}

pub fn is_date_time(text: &str) -> bool {
    text.split_once(['T', 't', ' ']).is_some_and(|(date, time)| is_date(date) && is_time(time))
}

/// An ISO 8601 duration, such as `P1DT2H` or `P3W`.
pub fn is_duration(text: &str) -> bool {
    let is_amounts = |mut rest: &str, units: &str| {
        for unit in units.chars() {
            if let Some((amount, after)) = rest.split_once(unit) {
                let fractional = amount.split_once(['.', ',']).filter(|_| unit == 'S');
                let (whole, fraction) = fractional.unwrap_or((amount, "0"));
                if !is_digits(whole) || !is_digits(fraction) {
                    return false;
                }
                rest = after;
            }
        }
        rest.is_empty()
    };
    text.strip_prefix('P').is_some_and(|rest| match rest.split_once('T') {
        Some((date, time)) => !time.is_empty() && is_amounts(date, "YMD") && is_amounts(time, "HMS"),
        None => !rest.is_empty() && (is_amounts(rest, "YMD") || is_amounts(rest, "W")),
    })
}
