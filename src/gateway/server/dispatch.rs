//! The server: sends each request to the code that answers it.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use super::attribution::Attribution;
use super::auth::check_admin;
use super::caller::{KeyHolder, KeyTerms};
use super::heartbeat::with_heartbeat;
use super::process::ProcessState;
use super::rate_limit;
use super::recorder::Recorder;
use super::runtime::Runtime;
use super::shared::Shared;
use super::{admin, cors, metrics, readiness, rejections, traces};
use crate::catalog::{Catalog, CatalogError, Presets};
use crate::engine::Engine;
use crate::gateway::access::Trusted;
use crate::gateway::endpoint::ApiEndpoint;
use crate::gateway::error_response::{ErrorResponse, SHUTTING_DOWN};
use crate::gateway::exchange::{HttpExchange, Incoming, Responder};
use crate::gateway::handler::ModelHandler;
use crate::gateway::state::rate::RateLimits;
use crate::gateway::state::{StateClient, Storage};
use crate::host::{Cancellation, Host};

pub struct Server {
    shared: Shared,
}

impl Server {
    /// `catalog` is JSON.
    pub fn new(catalog: &str) -> Result<Self, CatalogError> {
        Self::in_process(catalog, Arc::default())
    }

    /// A server for another thread of a process, or one that replaces a server whose catalog has changed.
    pub fn in_process(catalog: &str, process: Arc<ProcessState>) -> Result<Self, CatalogError> {
        let engine = Engine::with_state(Catalog::load(catalog, Presets::Listed)?, process.engine.clone())?;
        Ok(Self { shared: Shared::new(engine, catalog, process) })
    }

    pub fn process(&self) -> &Arc<ProcessState> {
        &self.shared.process
    }

    pub fn catalog(&self) -> &Catalog {
        &self.shared.engine.catalog
    }

    /// A client of `storage` whose failures this server's `/readyz` learns of.
    pub fn connect(&self, host: &Host, storage: Rc<dyn Storage>) -> StateClient {
        StateClient::new(storage, host.clock.clone(), self.shared.process.health.clone())
    }

    /// From now on, every new request is answered with 503.
    pub fn start_draining(&self) {
        self.shared.process.start_draining();
    }

    /// Ends a request that has outlasted the drain. Its client gets an error, and it settles at what it used.
    pub fn stop_request(cancellation: &Cancellation) {
        cancellation
            .cancel_because(SHUTTING_DOWN, "the gateway shut down before this request ended; try again");
    }

    /// Returns when the reply has ended. Saves and settlements go on in the host's background.
    pub async fn answer(&self, runtime: &Runtime, request: &mut dyn Incoming, responder: &mut dyn Responder) {
        let mut exchange = HttpExchange::new(request, responder);
        if cors::apply(&self.shared.engine.catalog.gateway.cors_origins, &mut exchange) {
            return;
        }
        if !self.shared.process.is_draining() {
            self.shared.alerts.resend(runtime);
        }
        // The rarer routes are boxed, so that the future of a model request stays small.
        let outcome = match exchange.path() {
            "/readyz" => Box::pin(readiness::answer(&self.shared, runtime, &mut exchange)).await,
            "/metrics" => self.answer_metrics(runtime, &mut exchange),
            _ if self.shared.process.is_draining() => {
                exchange.set_header("connection", "close".into());
                Err(ErrorResponse::new(503, SHUTTING_DOWN, "the gateway is shutting down; try again")
                    .retry_after(1000))
            }
            path if path.starts_with("/admin/") => {
                Box::pin(admin::answer(&self.shared, runtime, &mut exchange)).await
            }
            "/v1/budget" | "/v1/budget/periods" => Box::pin(self.answer_budget(runtime, &mut exchange)).await,
            "" => {
                exchange.reply(200, "text/plain", b"This is a Fairlead gateway. Its base URL ends in /v1.\n");
                Ok(())
            }
            _ => self.answer_model_route(runtime, &mut exchange).await,
        };
        if let Err(response) = outcome {
            exchange.fail(&response);
        }
    }

    fn answer_metrics(&self, runtime: &Runtime, exchange: &mut HttpExchange) -> Result<(), ErrorResponse> {
        exchange.set_header("cache-control", "no-store".into());
        check_admin(&runtime.host, exchange)?;
        exchange.require_method(&["GET"])?;
        let offerings = self.shared.engine.offerings(runtime.now_ms());
        let page = metrics::write(&self.shared.process.metrics, &offerings);
        exchange.reply(200, metrics::CONTENT_TYPE, page.as_bytes());
        Ok(())
    }

    async fn answer_budget(
        &self,
        runtime: &Runtime,
        exchange: &mut HttpExchange<'_>,
    ) -> Result<(), ErrorResponse> {
        let identifying = self.shared.auth.identify(self.catalog(), runtime, exchange);
        let terms = identifying.await.inspect_err(|it| rejections::note(&self.shared, runtime, None, it))?;
        admin::answer_own_budget(self.catalog(), runtime, exchange, &terms).await
    }

    async fn answer_model_route(
        &self,
        runtime: &Runtime,
        exchange: &mut HttpExchange<'_>,
    ) -> Result<(), ErrorResponse> {
        let Shared { engine, auth, .. } = &self.shared;
        let endpoint = ApiEndpoint::of(exchange)?;
        if matches!(endpoint, ApiEndpoint::Health) {
            let context = self.shared.run_context(runtime, None, None, None);
            return ModelHandler { engine, context, exchange, permissions: &Trusted }
                .answer(endpoint)
                .await
                .map(drop);
        }
        let note = |client, response: &ErrorResponse| {
            self.shared.process.metrics.count_rejection(client, response);
            rejections::note(&self.shared, runtime, client, response);
        };
        let terms =
            auth.identify(&engine.catalog, runtime, exchange).await.inspect_err(|it| note(None, it))?;
        self.serve(runtime, exchange, endpoint, &terms).await.inspect_err(|it| note(Some(&terms.name), it))
    }

    async fn serve(
        &self,
        runtime: &Runtime,
        exchange: &mut HttpExchange<'_>,
        endpoint: ApiEndpoint,
        terms: &Rc<KeyTerms>,
    ) -> Result<(), ErrorResponse> {
        let Shared { engine, process, outbox, alerts, .. } = &self.shared;
        let attribution = Attribution::from_headers(exchange.request)?;
        let mut place = None;
        if endpoint.starts_a_run() && terms.limits != RateLimits::default() {
            place = Box::pin(rate_limit::admit(terms, runtime, exchange)).await?;
        }
        let caller =
            KeyHolder::new(terms.clone(), attribution, process.memory.permit(runtime.host.clock.clone()));
        let recorder = Recorder::new(&engine.catalog.records, outbox, runtime);
        let cache = self.shared.cache(runtime, &terms.key_id, exchange.request);
        let watched = alerts.watch(runtime, terms.stored_budgets());
        let context = self.shared.run_context(runtime, recorder.as_ref(), cache.clone(), watched.clone());
        let handler = ModelHandler { engine, context, exchange, permissions: &caller };
        let outcome = {
            let answering = pin!(handler.answer(endpoint));
            let beating = pin!(with_heartbeat(answering, runtime, &caller, recorder.as_deref()));
            match &place {
                Some(place) => Box::pin(place.keep_during(runtime, beating)).await,
                None => beating.await,
            }
        };
        if let Some(place) = place {
            place.free(runtime, outcome.as_ref().ok().and_then(|result| result.as_ref()?.usage));
        }
        if let Some(watched) = watched {
            alerts.check_asked(runtime, &watched);
        }
        let Some(result) = outcome? else { return Ok(()) };
        if let Some(cache) = cache {
            cache.finish(&result);
        }
        process.metrics.count_run(&engine.catalog, &result);
        if engine.catalog.gateway.otlp.is_some() {
            outbox.post(runtime, |pending| {
                traces::write(&*runtime.host.random, exchange, &result, &mut pending.spans)
            });
        }
        Ok(())
    }
}
