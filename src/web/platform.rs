//! Time, randomness, signing, variables and logging.

use std::cell::RefCell;

use gloo_timers::future::TimeoutFuture;
use js_sys::{Array, Date, JSON, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::console;

use super::executor::{spawn, time_of_turn};
use super::thrown::property;
use super::{describe, settled};
use crate::host::{Answer, Background, Clock, Environment, LogEntry, Logger, Random, Severity, Signer, Task};
use crate::json::Writer;

/// `setTimeout` fires at once when given more.
const LONGEST_TIMER_MS: u64 = i32::MAX as u64;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = Intl)]
    type DateTimeFormat;

    #[wasm_bindgen(constructor, catch, js_namespace = Intl)]
    fn new(locale: &str, options: &JsValue) -> Result<DateTimeFormat, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn format(this: &DateTimeFormat, at_ms: f64) -> Result<String, JsValue>;

    type FileSystem;

    #[wasm_bindgen(catch, js_namespace = ["globalThis", "process"], js_name = getBuiltinModule)]
    fn builtin_module(name: &str) -> Result<FileSystem, JsValue>;

    #[wasm_bindgen(method, catch, js_name = readFileSync)]
    fn read(this: &FileSystem, path: &str, encoding: &str) -> Result<String, JsValue>;

    #[wasm_bindgen(catch, js_namespace = crypto, js_name = getRandomValues)]
    fn fill_randomly(bytes: &mut [u8]) -> Result<(), JsValue>;

    #[wasm_bindgen(catch, js_namespace = ["crypto", "subtle"], js_name = importKey)]
    fn import_key(
        format: &str,
        key: &Uint8Array,
        algorithm: &JsValue,
        extractable: bool,
        usages: &Array,
    ) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(catch, js_namespace = ["crypto", "subtle"])]
    fn sign(algorithm: &JsValue, key: &JsValue, message: &Uint8Array) -> Result<JsValue, JsValue>;
}

/// Formatters are slow to make, so those of the last zone are kept.
struct Zone {
    name: String,
    offset: DateTimeFormat,
    abbreviation: DateTimeFormat,
}

thread_local! {
    static ZONE: RefCell<Option<Zone>> = const { RefCell::new(None) };
    static RANDOM: RefCell<fastrand::Rng> = RefCell::new(fastrand::Rng::with_seed(seed()));
}

fn seed() -> u64 {
    let mut bytes = [0; 8];
    match fill_randomly(&mut bytes) {
        Ok(()) => u64::from_le_bytes(bytes),
        Err(_) => js_sys::Math::random().to_bits(),
    }
}

impl Zone {
    fn new(name: &str) -> Option<Self> {
        let formatter = |style: &str| {
            let mut options = Writer::default();
            options.object().field("timeZone", name).field("timeZoneName", style).end_object();
            DateTimeFormat::new("en-US", &JSON::parse(options.take_json().raw()).ok()?).ok()
        };
        Some(Self { name: name.into(), offset: formatter("longOffset")?, abbreviation: formatter("short")? })
    }

    fn at(&self, at_ms: u64) -> Option<(i32, String)> {
        // A formatter writes `1/2/2027, GMT-05:00`.
        let label = |formatter: &DateTimeFormat| {
            formatter.format(at_ms as f64).ok()?.rsplit(' ').next().map(str::to_owned)
        };
        let offset = label(&self.offset)?;
        let counts =
            offset.split(|letter: char| !letter.is_ascii_digit()).filter_map(|n| n.parse::<u8>().ok());
        let seconds: i32 = counts.zip([3600, 60, 1]).map(|(count, unit)| i32::from(count) * unit).sum();
        Some((if offset.contains('+') { seconds } else { -seconds }, label(&self.abbreviation)?))
    }
}

pub(super) struct Platform;

impl Clock for Platform {
    fn now_ms(&self) -> u64 {
        let clock = || Date::now() as u64;
        if cfg!(feature = "worker") { time_of_turn(clock) } else { clock() }
    }

    fn sleep(&self, mut ms: u64) -> Task<'static, ()> {
        Box::pin(async move {
            while ms > LONGEST_TIMER_MS {
                TimeoutFuture::new(LONGEST_TIMER_MS as u32).await;
                ms -= LONGEST_TIMER_MS;
            }
            TimeoutFuture::new(ms as u32).await;
        })
    }

    fn zone(&self, timezone: &str, at_ms: u64) -> Option<(i32, String)> {
        if timezone == "UTC" {
            return Some((0, timezone.into()));
        }
        let zone = ZONE.take().filter(|zone| zone.name == timezone).or_else(|| Zone::new(timezone))?;
        let answer = zone.at(at_ms);
        ZONE.set(Some(zone));
        answer
    }
}

impl Random for Platform {
    fn next_u64(&self) -> u64 {
        RANDOM.with_borrow_mut(|random| random.u64(..))
    }
}

impl Signer for Platform {
    fn sign_rs256(&self, key: &[u8], message: &[u8]) -> Answer<Vec<u8>> {
        let key = Uint8Array::from(key);
        let message = Uint8Array::from(message);
        let signing = async move {
            let algorithm = JSON::parse(r#"{"name":"RSASSA-PKCS1-v1_5","hash":"SHA-256"}"#)?;
            let usages = Array::of1(&"sign".into());
            let key = settled(import_key("pkcs8", &key, &algorithm, false, &usages)).await?;
            Ok(Uint8Array::new(&settled(sign(&algorithm, &key, &message)).await?).to_vec())
        };
        Box::pin(async { signing.await.map_err(|error| describe(&error)) })
    }
}

/// The properties of an object, such as `process.env` or a Worker's `env`.
pub struct Variables(pub JsValue);

impl Environment for Variables {
    fn variable(&self, name: &str) -> Option<String> {
        property(&self.0, name).as_string()
    }

    fn file_named_by(&self, variable: &str) -> Result<String, String> {
        let path = self.filled(variable).ok_or("the variable is not set")?;
        let files = builtin_module("node:fs").ok().filter(|files| files.is_object());
        files.ok_or("this runtime has no files")?.read(&path, "utf8").map_err(|error| describe(&error))
    }
}

/// Work that needs nothing to keep it alive.
pub struct Detached;

impl Background for Detached {
    fn spawn(&self, task: Task<'static, ()>) {
        spawn(task);
    }
}

pub struct Console;

impl Logger for Console {
    fn log(&self, entry: LogEntry) {
        let line = format!("fairlead: {}", entry.message).into();
        match entry.severity {
            // Only `verbose` asks for these.
            Severity::Debug | Severity::Info => console::info_1(&line),
            Severity::Warning => console::warn_1(&line),
            Severity::Error => console::error_1(&line),
        }
    }
}
