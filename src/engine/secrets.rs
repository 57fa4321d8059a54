//! The keys that a run has sent, to be struck from whatever it reports: providers echo them.

use std::cell::RefCell;

use crate::catalog::Vendor;
use crate::chat::Error;
use crate::host::{Credential, Secret};
use crate::limits;

/// Shorter keys are placeholders for local servers, and striking them out would garble messages.
const SHORTEST: usize = 4;
const SHORTEST_IN_HEADER: usize = 16;

/// Longest first, since one may hold another.
#[derive(Default)]
pub(super) struct Secrets(RefCell<Vec<Secret>>);

impl Secrets {
    pub fn remember(&self, vendor: &Vendor, credential: Option<&Credential>) {
        let mut known = self.0.borrow_mut();
        let headers = vendor.headers.iter().map(|(_, value)| value);
        let headers =
            headers.filter(|value| value.len() >= SHORTEST_IN_HEADER).map(|value| Secret::new(value));
        for secret in credential.map(Credential::secrets).into_iter().flatten().chain(headers) {
            let length = secret.expose().len();
            if length >= SHORTEST && !known.contains(&secret) {
                let place = known.partition_point(|other| other.expose().len() > length);
                known.insert(place, secret);
            }
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.borrow().iter().map(Secret::expose).fold(text.into(), |text, secret| {
            // Some servers escape slashes in JSON.
            text.replace(secret, "[redacted]").replace(&secret.replace('/', "\\/"), "[redacted]")
        })
    }

    pub fn redacted(&self, mut error: Error) -> Error {
        let details = &mut *error;
        for text in
            [Some(&mut details.message), details.code.as_mut(), details.body.as_mut()].into_iter().flatten()
        {
            *text = self.redact(text);
        }
        error
    }

    /// The start of a provider's body. Keys are struck out before it is cut, so that no half of one is left.
    pub fn quote(&self, body: &[u8]) -> String {
        let mut text = self.redact(&String::from_utf8_lossy(body));
        text.truncate(text.floor_char_boundary(limits::ERROR_BODY_BYTES));
        // The body itself may have been cut inside a key.
        for secret in self.0.borrow().iter().map(Secret::expose) {
            let mut starts = (SHORTEST..secret.len()).rev().filter_map(|length| secret.get(..length));
            let kept = starts.find_map(|start| text.strip_suffix(start)).map_or(text.len(), str::len);
            text.truncate(kept);
        }
        text
    }
}
