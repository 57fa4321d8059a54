//! Remembers which offerings keep failing, so that runs stop waiting on them.

use indexmap::IndexMap;

use crate::catalog::{Offering, ResolvedSettings};
use crate::chat::ErrorClass;
use crate::sync::Lock;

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
pub struct Circuits(Lock<IndexMap<(u64, String), Circuit>>);

impl Circuits {
    pub fn is_open(&self, offering: &Offering, agent: Option<&str>, now_ms: u64) -> bool {
        let circuits = self.0.lock();
        !circuits.is_empty()
            && circuits.get(&key(offering, agent)).is_some_and(|circuit| now_ms < circuit.open_until)
    }

    /// Notes that a call starts. If it is an open circuit's probe, other runs go on skipping.
    pub fn begin(&self, offering: &Offering, agent: Option<&str>, settings: &ResolvedSettings, now_ms: u64) {
        let mut circuits = self.0.lock();
        if !circuits.is_empty()
            && let Some(circuit) = circuits.get_mut(&key(offering, agent))
        {
            circuit.hold_open(settings, now_ms);
        }
    }

    pub fn end(
        &self,
        offering: &Offering,
        agent: Option<&str>,
        failure: Option<ErrorClass>,
        settings: &ResolvedSettings,
        now_ms: u64,
    ) {
        let mut circuits = self.0.lock();
        match failure {
            Some(ErrorClass::Network | ErrorClass::Server | ErrorClass::Unavailable) => {
                if circuits.len() >= MOST_CIRCUITS {
                    circuits.clear();
                }
                let circuit = circuits.entry(key(offering, agent)).or_default();
                circuit.failures = circuit.failures.saturating_add(1);
                circuit.hold_open(settings, now_ms);
            }
            // These say nothing about the provider.
            Some(ErrorClass::Cancelled | ErrorClass::Deadline) => {}
            _ if circuits.is_empty() => {}
            _ => {
                circuits.swap_remove(&key(offering, agent));
            }
        }
    }

    /// For how many agents a deployment's circuit is open.
    pub(super) fn count_open(&self, deployment: u64, now_ms: u64) -> u32 {
        let circuits = self.0.lock();
        circuits.iter().filter(|((id, _), circuit)| *id == deployment && now_ms < circuit.open_until).count()
            as u32
    }
}

impl Circuit {
    fn hold_open(&mut self, settings: &ResolvedSettings, now_ms: u64) {
        if settings.has_circuits() && self.failures >= settings.circuit_failures {
            self.open_until = now_ms.saturating_add(settings.circuit_open_ms.0);
        }
    }
}

fn key(offering: &Offering, agent: Option<&str>) -> (u64, String) {
    (offering.deployment(), agent.unwrap_or_default().into())
}
