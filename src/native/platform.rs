//! Time, randomness, signing, variables and logging.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::ready;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fairlead::host::{Answer, Clock, Environment, LogEntry, Logger, Random, Severity, Signer, Task};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};

/// The only abbreviations that JavaScript's `Intl` gives in English, which the other hosts use.
const AMERICAN_ZONES: [&str; 13] =
    ["AST", "ADT", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT", "AKST", "AKDT", "HST"];

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

pub fn secret_bytes() -> Result<[u8; 32], String> {
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).map_err(|_| "the system gave no random bytes")?;
    Ok(bytes)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub struct Platform(RefCell<fastrand::Rng>);

impl Platform {
    pub fn new() -> Result<Self, String> {
        let seed = secret_bytes()?.first_chunk().copied().unwrap_or_default();
        Ok(Self(RefCell::new(fastrand::Rng::with_seed(u64::from_le_bytes(seed)))))
    }
}

impl Clock for Platform {
    fn now_ms(&self) -> u64 {
        now_ms()
    }

    fn sleep(&self, ms: u64) -> Task<'static, ()> {
        Box::pin(tokio::time::sleep(Duration::from_millis(ms)))
    }

    fn zone(&self, timezone: &str, at_ms: u64) -> Option<(i32, String)> {
        if timezone == "UTC" {
            return Some((0, timezone.into()));
        }
        let zone = TimeZone::get(timezone).ok()?;
        let found = zone.to_offset_info(Timestamp::from_millisecond(at_ms.try_into().ok()?).ok()?);
        let seconds = found.offset().seconds();
        Some((seconds, zone_label(found.abbreviation(), seconds)))
    }
}

fn zone_label(abbreviation: &str, offset_seconds: i32) -> String {
    if abbreviation == "UTC" || (offset_seconds < 0 && AMERICAN_ZONES.contains(&abbreviation)) {
        return abbreviation.into();
    }
    let sign = if offset_seconds < 0 { '-' } else { '+' };
    match (offset_seconds.abs() / 3600, offset_seconds.abs() / 60 % 60) {
        (0, 0) => "GMT".into(),
        (hours, 0) => format!("GMT{sign}{hours}"),
        (hours, minutes) => format!("GMT{sign}{hours}:{minutes:02}"),
    }
}

impl Random for Platform {
    fn next_u64(&self) -> u64 {
        self.0.borrow_mut().u64(..)
    }
}

impl Signer for Platform {
    fn sign_rs256(&self, key: &[u8], message: &[u8]) -> Answer<Vec<u8>> {
        let sign = || {
            let key = RsaKeyPair::from_pkcs8(key).map_err(|why| format!("the key was refused: {why}"))?;
            let mut signature = vec![0; key.public().modulus_len()];
            key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature)
                .map_err(|_| "the key could not sign")?;
            Ok(signature)
        };
        Box::pin(ready(sign()))
    }
}

impl Logger for Platform {
    fn log(&self, entry: LogEntry) {
        let LogEntry { severity, category, message, run_id, prompt, model } = entry;
        match severity {
            // Only `verbose` asks for these.
            Severity::Debug | Severity::Info => tracing::info!(category, run_id, prompt, model, "{message}"),
            Severity::Warning => tracing::warn!(category, run_id, prompt, model, "{message}"),
            Severity::Error => tracing::error!(category, run_id, prompt, model, "{message}"),
        }
    }
}

/// It holds keys, so it has no `Debug`.
#[derive(Clone)]
pub struct Variables(pub BTreeMap<String, String>);

impl Environment for Variables {
    fn variable(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    fn file_named_by(&self, variable: &str) -> Result<String, String> {
        let path = self.filled(variable).ok_or("the variable is not set")?;
        std::fs::read_to_string(path).map_err(|error| error.to_string())
    }
}
