//! What the npm package calls. Values cross as JSON text; `js/engine` is the other side.

mod bridge;
mod driver;
#[cfg(feature = "tools")]
mod eval;
#[cfg(feature = "tools")]
mod files;
mod hooks;
mod operations;
mod records;
mod sink;
mod tools;

use std::rc::Rc;

use js_sys::{Function, Uint8Array};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use self::bridge::{Bridge, Caller};
use self::operations::Response;
use super::{Body, Detached, Reply, Sender, WebRequest, WebResponder, settled};
use crate::catalog::{self, Catalog, CatalogError, Presets};
use crate::chat::Error;
use crate::engine::{Context, Engine};
use crate::gateway;
use crate::govern::{Backup, Ledger, MemoryLedger};
use crate::host::Cancellation;
use crate::host::library::{HookName, Operation};
use crate::json::{Document, Problem, Writer, encode};
use crate::limits::REQUEST_BYTES;
use crate::record::Saves;

/// An engine. It keeps no value of the user's, since one that named the engine would keep it alive:
/// each call brings the [`Bridge`] anew.
#[wasm_bindgen]
pub struct Core {
    engine: Rc<Engine>,
    /// As JSON, for evaluation, which loads it in another instance.
    catalog: String,
    /// The budgets, unless the user keeps them. Evaluation charges them from that instance.
    ledger: Rc<dyn Ledger>,
    saves: Saves,
    hooks: Vec<HookName>,
    drivers: Vec<String>,
}

#[wasm_bindgen]
impl Core {
    /// `hooks` and `drivers` name what the bridge has. `backup` outlives this instance, and keeps the spend.
    #[wasm_bindgen(constructor)]
    pub fn new(
        catalog: &str,
        hooks: Vec<String>,
        drivers: Vec<String>,
        backup: js_sys::Map,
    ) -> Result<Core, JsValue> {
        let hooks = hooks
            .iter()
            .map(|name| HookName::parse(name).ok_or_else(|| unknown("hook", name)))
            .collect::<Result<_, _>>()?;
        let engine = Catalog::load(catalog, Presets::All).and_then(Engine::new).map_err(thrown)?;
        let ledger =
            MemoryLedger::restore(Rc::new(backup)).map_err(|problem| JsError::new(&problem.to_string()))?;
        let ledger = Rc::new(ledger);
        Ok(Self { engine, catalog: catalog.into(), ledger, saves: Saves::default(), hooks, drivers })
    }

    /// Starts an operation, which answers through `caller`, and returns the port that cancels it.
    /// `request` is JSON in UTF-8, because wasm-bindgen copies a string's ASCII one character at a time.
    /// `problem` says why the request could not be written as JSON.
    pub fn start(
        &self,
        operation: &str,
        request: Uint8Array,
        problem: Option<String>,
        bridge: Bridge,
        caller: Caller,
    ) -> Result<u32, JsError> {
        let operation = Operation::parse(operation).ok_or_else(|| unknown("operation", operation))?;
        let context = Context {
            on_run_created: caller.on_run_created().map(hooks::hook),
            on_progress: caller.on_progress().map(hooks::hook),
            validator: caller.validate().map(hooks::async_hook),
            tools: caller
                .tools()
                .map(tools::host)
                .transpose()
                .map_err(|problem| JsError::new(&problem.to_string()))?,
            ..self.context(&bridge)
        };
        let engine = self.engine.clone();
        let request = match problem {
            Some(problem) => Err(Error::invalid(problem)),
            None => read_request(&request),
        };
        Ok(spawn(context.cancellation.clone(), async move {
            match operations::perform(&engine, operation, request, context, &caller).await {
                Ok(Response { json, records }) => caller.resolve(&json, records.as_deref()).ok(),
                Err(error) => caller.reject(&error.message).ok(),
            };
        }))
    }

    /// Answers a `Request` as the gateway would, and returns the port that cancels it.
    pub fn fetch(
        &self,
        method: String,
        url: String,
        body: Body,
        bridge: Bridge,
        reply: Reply,
        ended: Function,
    ) -> u32 {
        let engine = self.engine.clone();
        let context = self.context(&bridge);
        let mut responder = WebResponder::new(reply, context.cancellation.clone());
        spawn(context.cancellation.clone(), async move {
            gateway::answer(&engine, context, &mut WebRequest::new(method, url, body), &mut responder).await;
            ended.call0(&JsValue::UNDEFINED).ok();
        })
    }

    pub fn catalog(&self) -> String {
        self.catalog.clone()
    }

    pub fn counters(&self) -> Result<JsValue, JsError> {
        let plain = serde_wasm_bindgen::Serializer::json_compatible();
        Ok(self.engine.counters().serialize(&plain)?)
    }

    #[wasm_bindgen(js_name = resetCounters)]
    pub fn reset_counters(&self) {
        self.engine.reset_counters();
    }

    #[wasm_bindgen(js_name = thinkingSwitchable)]
    pub fn thinking_switchable(&self, model: &str) -> Result<Option<bool>, JsError> {
        self.engine.thinking_switchable(model).map_err(|message| JsError::new(&message))
    }
}

impl Core {
    fn context(&self, bridge: &Bridge) -> Context {
        let mut host = super::host(bridge.env(), Sender::from(bridge.clone()), Rc::new(Detached));
        let mut services = hooks::services(bridge, &self.hooks, &mut host);
        services.ledger.get_or_insert_with(|| self.ledger.clone());
        services.saves = self.saves.clone();
        services.drivers =
            self.drivers.iter().map(|name| (name.clone(), driver::named(name, bridge))).collect();
        Context::new(host, Rc::new(services))
    }
}

impl Backup for js_sys::Map {
    fn set(&self, key: &str, value: Option<&str>) {
        match value {
            Some(value) => drop(js_sys::Map::set(self, &key.into(), &value.into())),
            None => drop(self.delete(&key.into())),
        }
    }

    fn values(&self) -> Vec<String> {
        js_sys::Map::values(self).into_iter().flatten().filter_map(|value| value.as_string()).collect()
    }
}

fn unknown(what: &str, name: &str) -> JsError {
    JsError::new(&format!("there is no {what} `{name}`"))
}

/// Checks the size before copying, since wasm memory never shrinks.
fn read_request(utf8: &Uint8Array) -> Result<String, Error> {
    if utf8.length() as usize > REQUEST_BYTES {
        return Err(Error::invalid(format!("the request is over the limit of {} MB", REQUEST_BYTES >> 20)));
    }
    Ok(Document::text_of(utf8.to_vec()).map_err(Problem::from)?)
}

/// Starts `work` once its caller has yielded, in that caller's async context. Returns the port that cancels it.
fn spawn(cancellation: Cancellation, work: impl Future<Output = ()> + 'static) -> u32 {
    let work = Box::pin(work);
    let yielded = settled(Ok(JsValue::UNDEFINED));
    super::start(
        cancellation,
        Box::pin(async {
            yielded.await.ok();
            work.await;
        }),
    )
}

/// The models that have built-in prices, as a JSON list of `BuiltInModel`.
#[wasm_bindgen(js_name = builtInModels)]
pub fn built_in_models() -> String {
    encode(&catalog::built_in_models())
}

/// What `js/errors.ts` makes a `CatalogError` from.
fn thrown(error: CatalogError) -> String {
    let mut out = Writer::default();
    out.object().field("text", error.to_string().as_str()).key("problem").raw(&encode(&error));
    out.end_object().take()
}
