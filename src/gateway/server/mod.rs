//! What a deployed gateway adds to the model routes: client keys, admin routes, stored state and traces.

mod admin;
mod caller;
mod clients;
mod cors;
mod load;
mod outbox;
mod recorder;
mod traces;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::Poll;

pub use admin::{KeyRequest, NewKey, Page, Stats};

pub use super::state::keys::IssuedKey;

use super::access::Trusted;
use super::exchange::Exchange;
use super::failure::Failure;
use super::routes::{Call, Route};
use super::state::Objects;
use super::state::ledger::DurableLedger;
use super::{Incoming, Responder};
use crate::catalog::{Catalog, CatalogError, Presets};
use crate::chat::Error;
use crate::engine::{Context, Engine, RunResult, Services};
use crate::host::{Answer, Cancellation, Host};
use crate::limits::BYTES_IN_FLIGHT;
use caller::Caller;
use clients::Clients;
use load::Load;
use outbox::Outbox;
use recorder::Recorder;

/// How often a long request says that it is alive.
const HEARTBEAT_MS: u64 = 60_000;
/// A body that takes more heartbeats than this to arrive is given up on, since it holds memory.
const UPLOAD_HEARTBEATS: u32 = 2;

/// It holds plain data only, so a Worker's requests share it.
pub struct Server {
    engine: Rc<Engine>,
    clients: Clients,
    load: Load,
    outbox: Rc<Outbox>,
}

/// The host as one request to the server sees it.
#[derive(Clone)]
pub struct Runtime {
    pub host: Host,
    pub objects: Rc<dyn Objects>,
    /// Bytes that are good enough for a key.
    pub secret_bytes: fn() -> Result<[u8; 32], String>,
    /// Cancelled when the client leaves.
    pub cancellation: Cancellation,
}

impl Runtime {
    /// Waits for an object, on behalf of a client who cannot be served without it.
    async fn stored<T>(&self, answer: Answer<T>) -> Result<T, Failure> {
        let answer = self.cancellation.or_cancelled(answer).await.ok_or_else(Error::cancelled)?;
        answer.map_err(|why| {
            Failure::new(503, "storage_unavailable", format!("the gateway's storage failed: {why}"))
        })
    }
}

impl Server {
    /// `catalog` is JSON.
    pub fn new(catalog: &str) -> Result<Self, CatalogError> {
        let engine = Engine::new(Catalog::load(catalog, Presets::Listed)?)?;
        let outbox = Rc::new(Outbox::new(&engine.catalog));
        Ok(Self { engine, clients: Clients::default(), load: Load::new(BYTES_IN_FLIGHT), outbox })
    }

    /// Returns when the reply has ended. Saves and settlements go on in the host's background.
    pub async fn answer(&self, runtime: &Runtime, request: &mut dyn Incoming, responder: &mut dyn Responder) {
        let mut exchange = Exchange::new(request, responder);
        if cors::apply(&self.engine.catalog.gateway.cors_origins, &mut exchange) {
            return;
        }
        let outcome = match exchange.path() {
            path if path.starts_with("/admin/") => {
                Box::pin(admin::answer(self, runtime, &mut exchange)).await
            }
            "" => {
                exchange.reply(200, "text/plain", b"This is a Fairlead gateway. Its base URL ends in /v1.\n");
                Ok(())
            }
            _ => self.serve_client(runtime, &mut exchange).await,
        };
        if let Err(failure) = outcome {
            exchange.fail(&failure);
        }
    }

    async fn serve_client(&self, runtime: &Runtime, exchange: &mut Exchange<'_>) -> Result<(), Failure> {
        let (engine, route) = (&self.engine, Route::of(exchange)?);
        if matches!(route, Route::Health) {
            let context = self.context(runtime, None);
            return Call { engine, context, exchange, access: &Trusted }.answer(route).await.map(drop);
        }
        let client = self.clients.identify(&engine.catalog, runtime, exchange).await?;
        if route.starts_a_run() {
            client.take_turn(runtime).await?;
        }
        let caller = Caller::new(client, self.load.share(runtime.host.clock.clone()));
        let recorder = Recorder::new(&engine.catalog.records, &self.outbox, runtime);
        let call =
            Call { engine, context: self.context(runtime, recorder.as_ref()), exchange, access: &caller };
        let result = with_heartbeat(pin!(call.answer(route)), runtime, &caller, recorder.as_deref()).await?;
        if let Some(result) = result {
            self.trace(runtime, exchange, &result);
        }
        Ok(())
    }

    fn context(&self, runtime: &Runtime, recorder: Option<&Rc<Recorder>>) -> Context {
        let mut services = Services {
            ledger: Some(Rc::new(DurableLedger(runtime.objects.clone()))),
            is_gateway: true,
            ..Services::default()
        };
        if let Some(recorder) = recorder {
            recorder.attach(&self.engine.catalog.records, &mut services);
        }
        Context {
            cancellation: runtime.cancellation.clone(),
            ..Context::new(runtime.host.clone(), Rc::new(services))
        }
    }

    fn trace(&self, runtime: &Runtime, exchange: &Exchange, result: &RunResult) {
        if self.engine.catalog.gateway.otlp.is_some() {
            self.outbox.post(runtime, |pending| {
                traces::write(&*runtime.host.random, exchange, result, &mut pending.spans)
            });
        }
    }
}

/// A request that is killed runs no destructor, so what it holds must lapse unless it is renewed.
/// One that holds nothing worth renewing sets no timer.
async fn with_heartbeat<T>(
    mut work: Pin<&mut impl Future<Output = T>>,
    runtime: &Runtime,
    caller: &Caller<'_>,
    recorder: Option<&Recorder>,
) -> T {
    let (mut timer, mut beats) = (None, 0);
    poll_fn(|context| {
        if let Poll::Ready(output) = work.as_mut().poll(context) {
            return Poll::Ready(output);
        }
        while recorder.is_some() || caller.share.is_large() {
            let beat = timer.get_or_insert_with(|| runtime.host.clock.sleep(HEARTBEAT_MS));
            std::task::ready!(beat.as_mut().poll(context));
            (timer, beats) = (None, beats + 1);
            caller.share.renew();
            recorder.iter().for_each(|recorder| recorder.keep_alive());
            if beats >= UPLOAD_HEARTBEATS && !caller.is_admitted() {
                runtime.cancellation.cancel();
            }
        }
        Poll::Pending
    })
    .await
}
