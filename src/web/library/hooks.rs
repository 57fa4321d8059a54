//! The services that a user has replaced, as the engine's hooks and traits.

use std::rc::Rc;

use js_sys::Function;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;

use super::bridge::Bridge;
use crate::catalog::Budget;
use crate::engine::Services;
use crate::govern::{BudgetStatus, Charge, Hold, Ledger, Verdict};
use crate::host::{Answer, AsyncHook, Hook, Host, LogEntry, Logger};
use crate::json::{decode_str, encode};
use crate::record::{RunRecord, Store};
use crate::web::{describe, settled};

pub(super) fn services(bridge: &Bridge, names: &[String], host: &mut Host) -> Services {
    let mut services = Services::default();
    for name in names {
        let function = || bridge.hook(name);
        match name.as_str() {
            "logger" => host.logger = Rc::new(JsLogger(function())),
            "store.insert" => services.store = Some(Rc::new(Methods(bridge.clone()))),
            "ledger.reserve" => services.ledger = Some(Rc::new(Methods(bridge.clone()))),
            "audit" => services.audit = Some(async_hook(function())),
            "telemetry" => services.telemetry = Some(hook(function())),
            "credentials" => services.credentials = Some(async_hook(function())),
            "placeholders" => services.placeholders = Some(async_hook(function())),
            "policies.failover.settings" => services.failover_settings = Some(hook(function())),
            "policies.failover.decide" => services.failover_decision = Some(hook(function())),
            "policies.failover.delayMs" => services.failover_delay = Some(hook(function())),
            "policies.failover.order" => services.failover_order = Some(hook(function())),
            "policies.effort" => services.effort = Some(hook(function())),
            "policies.thinking" => services.thinking = Some(hook(function())),
            _ => {}
        }
    }
    services
}

/// A hook takes a JSON list of its arguments.
fn call(function: &Function, arguments: &[String]) -> Result<JsValue, JsValue> {
    function.call1(&JsValue::UNDEFINED, &format!("[{}]", arguments.join(",")).into())
}

fn read<T: DeserializeOwned>(answer: Result<JsValue, JsValue>) -> Result<T, String> {
    let text = answer.map_err(|error| describe(&error))?.as_string();
    decode_str(text.as_deref().unwrap_or("null"))
        .map_err(|problem| format!("its answer is not valid: {problem}"))
}

fn ask<T: DeserializeOwned + 'static>(function: &Function, arguments: &[String]) -> Answer<T> {
    let answer = settled(call(function, arguments));
    Box::pin(async { read(answer.await) })
}

pub(super) fn hook<Question: Serialize, T: DeserializeOwned>(function: Function) -> Hook<Question, T> {
    Rc::new(move |question| read(call(&function, &[encode(question)])))
}

pub(super) fn async_hook<Question: Serialize, T: DeserializeOwned + 'static>(
    function: Function,
) -> AsyncHook<Question, T> {
    Rc::new(move |question| ask(&function, &[encode(question)]))
}

struct JsLogger(Function);

impl Logger for JsLogger {
    fn log(&self, entry: LogEntry) {
        // A logger's own failure has nowhere to go.
        call(&self.0, &[encode(&entry)]).ok();
    }
}

/// The methods of the user's store or ledger.
struct Methods(Bridge);

impl Methods {
    fn ask<T: DeserializeOwned + 'static>(&self, method: &str, arguments: &[String]) -> Answer<T> {
        ask(&self.0.hook(method), arguments)
    }
}

impl Store for Methods {
    fn insert(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.ask("store.insert", &[encode(&**record)])
    }

    fn update(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.ask("store.update", &[encode(&**record)])
    }
}

impl Ledger for Methods {
    fn reserve(&self, hold: &Hold, _now_ms: u64) -> Answer<Verdict> {
        self.ask("ledger.reserve", &[encode(hold)])
    }

    fn renew(&self, hold: &Hold, _now_ms: u64) -> Answer<()> {
        self.ask("ledger.renew", &[encode(hold)])
    }

    fn settle(&self, hold: &Hold, charge: Charge, _now_ms: u64) -> Answer<()> {
        self.ask("ledger.settle", &[encode(hold), encode(&charge)])
    }

    fn status(&self, budget: &Budget, _now_ms: u64) -> Answer<BudgetStatus> {
        self.ask("ledger.status", &[terms(budget)])
    }

    fn reset(&self, budget: &Budget, _now_ms: u64) -> Answer<()> {
        self.ask("ledger.reset", &[terms(budget)])
    }
}

fn terms(Budget { name, ceiling, period, .. }: &Budget) -> String {
    format!(r#"{{"name":{},"ceilingUsd":{},"period":"{period}"}}"#, encode(name), encode(ceiling))
}
