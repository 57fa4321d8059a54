//! What a request or a reply lost on its way.

use crate::chat::{Parameters, Protocol};
use crate::json::Node;

/// The names of fields that were left out. Each is listed once, and the list stays short.
#[derive(Clone, Default)]
pub struct Dropped(pub Vec<String>);

impl Dropped {
    const MOST_NAMES: usize = 32;
    const LONGEST_NAME: usize = 80;

    pub fn add(&mut self, name: &str) {
        if self.0.len() > Self::MOST_NAMES {
            return;
        }
        let name = if self.0.len() == Self::MOST_NAMES { "and more" } else { name };
        let name: String = name.chars().take(Self::LONGEST_NAME).collect();
        if !self.0.contains(&name) {
            self.0.push(name);
        }
    }

    /// Adds a block that only `protocol` knows.
    pub fn foreign(&mut self, protocol: Protocol) {
        self.add(&[protocol.as_str(), " content"].concat());
    }

    /// Adds those of the parameters that a protocol `lacks` which were asked for.
    pub fn lacking(&mut self, parameters: &Parameters, lacks: &[&str]) {
        let is_nonzero = |value: Option<f64>| value.is_some_and(|value| value != 0.0);
        let asked = [
            ("top_k", parameters.top_k.is_some()),
            ("min_p", is_nonzero(parameters.min_p)),
            ("frequency_penalty", is_nonzero(parameters.frequency_penalty)),
            ("presence_penalty", is_nonzero(parameters.presence_penalty)),
            ("seed", parameters.seed.is_some()),
            ("logprobs", parameters.logprobs == Some(true)),
            ("top_logprobs", parameters.top_logprobs.is_some()),
            ("stop", parameters.stops().is_some()),
            ("metadata", parameters.metadata.is_some()),
        ];
        for (name, _) in asked.into_iter().filter(|(name, is_asked)| *is_asked && lacks.contains(name)) {
            self.add(name);
        }
    }

    /// Adds, after `prefix`, each member of `object` that says something and is not among `known`.
    pub fn unknown(&mut self, object: Node, prefix: &str, known: &[&str]) {
        for (key, value) in object.members() {
            if !known.iter().any(|name| key.is(name)) && value.is_set() && value.raw() != "[]" {
                self.add(&[prefix, &key.as_str().unwrap_or_default()].concat());
            }
        }
    }
}
