//! An admin route's query string. A parameter that nothing reads is an error, or a misspelt filter would
//! quietly match everything.

use crate::calendar::{self, DAY_MS};
use crate::chat::Error;
use crate::gateway::error_response::ErrorResponse;
use crate::gateway::server::attribution::is_tag_key;
use crate::gateway::state::records::Labels;
use crate::gateway::state::records::labels::{TAG_PREFIX, USER};
use crate::json::suggestion;
use crate::limits::TAGS;

pub(super) struct QueryString {
    untaken: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl QueryString {
    pub fn new(pairs: Vec<(String, String)>) -> Self {
        Self { untaken: pairs, known: Vec::new() }
    }

    pub fn take(&mut self, name: &'static str) -> Option<String> {
        self.known.push(name);
        let index = self.untaken.iter().position(|(key, _)| key == name)?;
        Some(self.untaken.remove(index).1)
    }

    pub fn read<T>(
        &mut self,
        name: &'static str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, ErrorResponse> {
        let wrong =
            |text: &str| Error::invalid(format!("`{name}` must be {expected}, not `{text:.80}`")).into();
        self.take(name).map(|text| read(&text).ok_or_else(|| wrong(&text))).transpose()
    }

    pub fn limit(&mut self, default: usize, max: usize) -> Result<usize, ErrorResponse> {
        let read = |text: &str| text.parse::<usize>().ok().filter(|limit| *limit > 0);
        Ok(self.read("limit", "a whole number above 0", read)?.unwrap_or(default).min(max))
    }

    /// `from` and `to`, both included. A date as `to` stands for the end of that day.
    pub fn period(&mut self) -> Result<(Option<u64>, Option<u64>), ErrorResponse> {
        let end = |text: &str| parse_time(text).map(|at| if is_date(text) { at + DAY_MS - 1 } else { at });
        Ok((self.read("from", TIME_FORMATS, parse_time)?, self.read("to", TIME_FORMATS, end)?))
    }

    /// The filters `user` and `tag:KEY`.
    pub fn labels(&mut self) -> Result<Labels, ErrorResponse> {
        let mut labels = Labels::default();
        labels.0.extend(self.take(USER).map(|user| (USER.into(), user)));
        self.known.push("tag:KEY");
        let tags: Vec<_> = self.untaken.extract_if(.., |(name, _)| is_tag(name)).collect();
        if tags.len() > TAGS {
            return Err(Error::invalid(format!("filter by at most {TAGS} tags")).into());
        }
        for (name, value) in tags {
            if labels.0.insert(name.clone(), value).is_some() {
                return Err(Error::invalid(format!("`{name:.80}` is given twice")).into());
            }
        }
        Ok(labels)
    }

    /// The `cursor` of a list that is paged by position.
    pub fn skipped(&mut self) -> Result<usize, ErrorResponse> {
        Ok(self.read("cursor", "a page's `nextCursor`", |text| text.parse().ok())?.unwrap_or(0))
    }

    pub fn wants_csv(&mut self) -> Result<bool, ErrorResponse> {
        let is_csv = |format: &str| matches!(format, "json" | "csv").then_some(format == "csv");
        Ok(self.read("format", "json or csv", is_csv)?.unwrap_or(false))
    }

    pub fn finish(&self) -> Result<(), ErrorResponse> {
        let Some((name, _)) = self.untaken.first() else { return Ok(()) };
        let message = match suggestion(name, self.known.iter().copied()) {
            _ if self.known.contains(&name.as_str()) => format!("`{name}` is given twice"),
            hint if hint.is_empty() => {
                format!("unknown parameter `{name:.80}`; this route takes {}", self.known.join(", "))
            }
            hint => format!("unknown parameter `{name:.80}`{hint}"),
        };
        Err(Error::invalid(message).into())
    }
}

/// Whether this is `tag:KEY`.
pub(super) fn is_tag(name: &str) -> bool {
    name.strip_prefix(TAG_PREFIX).is_some_and(is_tag_key)
}

pub(super) const TIME_FORMATS: &str = "a date, an RFC 3339 time, or milliseconds since the Unix epoch";

fn is_date(text: &str) -> bool {
    text.len() == "2027-01-02".len() && text.contains('-')
}

pub(super) fn parse_time(text: &str) -> Option<u64> {
    // In a query, an offset's unescaped `+` arrives as a space.
    let written = || calendar::read(text).or_else(|| calendar::read(&text.replace(' ', "+")));
    text.parse().ok().map(|ms: u64| ms.min(i64::MAX as u64 / 2)).or_else(written)
}
