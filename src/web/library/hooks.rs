//! The services that a user has replaced, as the engine's hooks and traits.

use std::rc::Rc;

use js_sys::Function;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

use super::bridge::Bridge;
use crate::catalog::Budget;
use crate::engine::Services;
use crate::govern::{Admission, BudgetStatus, Charge, Hold, Ledger};
use crate::host::library::HookName;
use crate::host::{Answer, AsyncHook, Hook, Host, LogEntry, Logger};
use crate::json::{decode_str, encode};
use crate::record::{RunRecord, Store};
use crate::web::{describe, settled};

/// Every hook, as a JSON list of `HookSpec`.
#[wasm_bindgen(js_name = hookSpecs)]
pub fn hook_specs() -> String {
    encode(&HookName::ALL.iter().map(|name| name.spec()).collect::<Vec<_>>())
}

pub(super) fn services(bridge: &Bridge, names: &[HookName], host: &mut Host) -> Services {
    let mut services = Services::default();
    for name in names {
        let function = || bridge.hook(name.as_str());
        match name {
            HookName::Logger => host.logger = Rc::new(JsLogger(function())),
            HookName::StoreInsert => services.store = Some(Rc::new(Methods(bridge.clone()))),
            HookName::LedgerReserve => services.ledger = Some(Rc::new(Methods(bridge.clone()))),
            // A store or a ledger has all of its methods, so the first one has installed it.
            HookName::StoreUpdate
            | HookName::LedgerRenew
            | HookName::LedgerSettle
            | HookName::LedgerStatus
            | HookName::LedgerReset => {}
            HookName::Audit => services.audit = Some(async_hook(function())),
            HookName::Telemetry => services.telemetry = Some(hook(function())),
            HookName::Credentials => services.credentials = Some(async_hook(function())),
            HookName::Placeholders => services.placeholders = Some(async_hook(function())),
            HookName::FailoverSettings => services.failover_settings = Some(hook(function())),
            HookName::FailoverDecide => services.failover_decision = Some(hook(function())),
            HookName::FailoverDelay => services.failover_delay = Some(hook(function())),
            HookName::FailoverOrder => services.failover_order = Some(hook(function())),
            HookName::Effort => services.effort = Some(hook(function())),
            HookName::Thinking => services.thinking = Some(hook(function())),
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
    fn ask<T: DeserializeOwned + 'static>(&self, method: HookName, arguments: &[String]) -> Answer<T> {
        ask(&self.0.hook(method.as_str()), arguments)
    }
}

impl Store for Methods {
    fn insert(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.ask(HookName::StoreInsert, &[encode(&**record)])
    }

    fn update(&self, record: &Rc<RunRecord>) -> Answer<()> {
        self.ask(HookName::StoreUpdate, &[encode(&**record)])
    }
}

impl Ledger for Methods {
    fn reserve(&self, hold: &Hold, _now_ms: u64) -> Answer<Admission> {
        self.ask(HookName::LedgerReserve, &[encode(hold)])
    }

    fn renew(&self, hold: &Hold, _now_ms: u64) -> Answer<()> {
        self.ask(HookName::LedgerRenew, &[encode(hold)])
    }

    fn settle(&self, hold: &Hold, charge: Charge, _now_ms: u64) -> Answer<()> {
        self.ask(HookName::LedgerSettle, &[encode(hold), encode(&charge)])
    }

    fn status(&self, budget: &Budget, _now_ms: u64) -> Answer<BudgetStatus> {
        self.ask(HookName::LedgerStatus, &[terms(budget)])
    }

    fn reset(&self, budget: &Budget, _now_ms: u64) -> Answer<()> {
        self.ask(HookName::LedgerReset, &[terms(budget)])
    }
}

fn terms(Budget { name, ceiling, period, .. }: &Budget) -> String {
    format!(r#"{{"name":{},"ceilingUsd":{},"period":"{period}"}}"#, encode(name), encode(ceiling))
}
