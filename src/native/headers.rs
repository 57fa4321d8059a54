//! A message's headers, copied out of hyper's buffer.
//!
//! hyper's header values are slices of the 8 KB or more that it read them into. Keeping them for as long as
//! a stream lasts would keep that too, at each of its two connections.

use std::ops::Range;

use hyper::HeaderMap;
use hyper::header::HeaderName;

pub struct Headers {
    places: Vec<(HeaderName, Range<usize>)>,
    values: String,
}

impl Headers {
    pub fn copy(headers: &HeaderMap) -> Self {
        let mut places = Vec::with_capacity(headers.len());
        let mut values = String::with_capacity(headers.values().map(|value| value.len()).sum());
        for (name, value) in headers {
            let start = values.len();
            values.push_str(&String::from_utf8_lossy(value.as_bytes()));
            places.push((name.clone(), start..values.len()));
        }
        Self { places, values }
    }

    /// Repeated values are joined, as `Headers.get` joins them in JavaScript.
    pub fn get(&self, name: &str) -> Option<String> {
        let places = self.places.iter().filter(|(known, _)| known == name);
        let mut values = places.filter_map(|(_, place)| self.values.get(place.clone()));
        let first = values.next()?.to_owned();
        Some(values.fold(first, |joined, value| joined + ", " + value))
    }
}
