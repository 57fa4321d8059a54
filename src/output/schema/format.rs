//! The values of `format`.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::output::dates;

#[derive(Debug)]
pub struct Format {
    pub name: &'static str,
    /// Shown to the model, which is then asked to try again.
    pub example: &'static str,
    pub accepts: fn(&str) -> bool,
}

pub static FORMATS: [Format; 12] = [
    Format { name: "date", example: "2030-01-31", accepts: dates::is_date },
    Format { name: "time", example: "09:30:00Z", accepts: dates::is_time },
    Format { name: "date-time", example: "2030-01-31T09:30:00Z", accepts: dates::is_date_time },
    Format { name: "duration", example: "P1DT2H", accepts: dates::is_duration },
    Format { name: "email", example: "name@example.com", accepts: is_email },
    Format { name: "hostname", example: "example.com", accepts: is_hostname },
    Format { name: "ipv4", example: "192.0.2.1", accepts: |text| text.parse::<Ipv4Addr>().is_ok() },
    Format { name: "ipv6", example: "2001:db8::1", accepts: |text| text.parse::<Ipv6Addr>().is_ok() },
    Format { name: "uri", example: "https://example.com/a", accepts: is_uri },
    Format { name: "uri-reference", example: "../a", accepts: is_uri_reference },
    Format { name: "uuid", example: "123e4567-e89b-42d3-a456-426614174000", accepts: is_uuid },
    Format { name: "jwt", example: "eyJhbGciOiJub25lIn0.e30.", accepts: is_jwt },
];

fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.chars().all(|letter| letter.is_ascii_alphanumeric() || punctuation.contains(letter))
}

fn is_hostname(text: &str) -> bool {
    let text = text.strip_suffix('.').unwrap_or(text);
    let is_label = |label: &str| {
        (1..=63).contains(&label.len()) && is_made_of(label, "-") && label.trim_matches('-') == label
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_email(text: &str) -> bool {
    text.split_once('@').is_some_and(|(name, host)| {
        name.split('.').all(|atom| !atom.is_empty() && is_made_of(atom, "!#$%&'*+/=?^_`{|}~-"))
            && host.contains('.')
            && !host.ends_with('.')
            && is_hostname(host)
    })
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_uri_reference(text: &str) -> bool {
    is_made_of(text, "-._~:/?#[]@!$&'()*+,;=%")
        && text.matches('#').count() <= 1
        && text.split('%').skip(1).all(|after| after.get(..2).is_some_and(is_hex))
}

fn is_uri(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && text.split_once(':').is_some_and(|(scheme, rest)| is_made_of(scheme, "+-.") && !rest.is_empty())
        && is_uri_reference(text)
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex)
}

/// Only the shape: three base64url parts, the first of them an object.
fn is_jwt(text: &str) -> bool {
    text.starts_with("ey") && text.matches('.').count() == 2 && is_made_of(text, "-_.")
}
