//! Remembers which offerings keep failing, so that runs stop waiting on them.

use indexmap::IndexMap;

use crate::catalog::Offering;
use crate::chat::ErrorClass;
use crate::sync::Lock;

const FAILURES_TO_OPEN: u32 = 3;
const OPEN_MS: u64 = 30_000;
/// Only a success removes an entry, so the table starts afresh at this size.
const MOST_CIRCUITS: usize = 10_000;

#[derive(Default)]
struct Circuit {
    failures: u32,
    open_until: u64,
}

/// Each agent has circuits of its own: a provider's 500 can be the request's fault, and one client must
/// not be able to shut the others out. Only failing offerings have an entry.
#[derive(Default)]
pub struct Circuits(Lock<IndexMap<String, Circuit>>);

impl Circuits {
    pub fn is_open(&self, offering: &Offering, agent: Option<&str>, now_ms: u64) -> bool {
        let circuits = self.0.lock();
        !circuits.is_empty()
            && circuits.get(&key(offering, agent)).is_some_and(|circuit| now_ms < circuit.open_until)
    }

    /// Notes that a call starts. If it is an open circuit's probe, other runs go on skipping.
    pub fn begin(&self, offering: &Offering, agent: Option<&str>, now_ms: u64) {
        let mut circuits = self.0.lock();
        if !circuits.is_empty()
            && let Some(circuit) = circuits.get_mut(&key(offering, agent))
        {
            circuit.hold_open(now_ms);
        }
    }

    pub fn end(&self, offering: &Offering, agent: Option<&str>, failure: Option<ErrorClass>, now_ms: u64) {
        let mut circuits = self.0.lock();
        match failure {
            Some(ErrorClass::Network | ErrorClass::Server | ErrorClass::Unavailable) => {
                if circuits.len() >= MOST_CIRCUITS {
                    circuits.clear();
                }
                let circuit = circuits.entry(key(offering, agent)).or_default();
                circuit.failures = circuit.failures.saturating_add(1);
                circuit.hold_open(now_ms);
            }
            // These say nothing about the provider.
            Some(ErrorClass::Cancelled | ErrorClass::Deadline) => {}
            _ if circuits.is_empty() => {}
            _ => {
                circuits.swap_remove(&key(offering, agent));
            }
        }
    }
}

impl Circuit {
    fn hold_open(&mut self, now_ms: u64) {
        if self.failures >= FAILURES_TO_OPEN {
            self.open_until = now_ms + OPEN_MS;
        }
    }
}

fn key(offering: &Offering, agent: Option<&str>) -> String {
    [&offering.vendor.name, &offering.api_name, agent.unwrap_or_default()].join("\n")
}
