//! One attempt's connection to its provider, with every wait on it bounded.

use std::task::{Context, Poll};

use super::driver::{DriverCall, DriverEvent, DriverReply};
use super::lineup::Lineup;
use super::run::Run;
use super::spend::Reservation;
use super::watch::{DEFAULT_TIMEOUT_MS, Watch};
use crate::catalog::{Millis, ProviderSettings};
use crate::chat::{Bound, Error, ErrorClass};
use crate::host::{Credential, HttpResponse};
use crate::json::Document;
use crate::limits;
use crate::select::Seat;
use crate::wire::{self, Encoded};

pub(super) struct Line<'a> {
    pub run: &'a mut Run,
    pub seat: &'a Seat,
    pub provider: &'a ProviderSettings,
    /// The provider may have begun work. An operation clears this when it knows better.
    pub may_be_billed: bool,
    watch: Watch,
    idle_ms: Option<u64>,
    /// No idle limit can pass before the timeout does, so chunks need not be seen one by one.
    ignores_idling: bool,
    first_content_at: Option<u64>,
    consumer_stalled: bool,
}

/// What is left of a line when its call has ended.
pub(super) struct Closed {
    pub may_be_billed: bool,
    pub first_content_at: Option<u64>,
    /// Time ran out while the consumer was behind, which says nothing about the provider.
    pub consumer_stalled: bool,
}

impl<'a> Line<'a> {
    pub fn new(
        run: &'a mut Run,
        lineup: &'a Lineup,
        provider: &'a ProviderSettings,
        reservation: &Reservation,
    ) -> Self {
        let timeout_ms = run.plan.settings.timeout_ms.as_limit();
        let idle_ms = provider.idle_timeout_ms.map_or(Some(DEFAULT_TIMEOUT_MS), Millis::as_limit);
        let mut watch = Watch::new(run, lineup.deadline(run));
        watch.limit(Bound::Timeout, timeout_ms);
        if let Some(renew) = reservation.renewal(run) {
            watch.renew_with(renew);
        }
        let ignores_idling = idle_ms.is_none_or(|idle| timeout_ms.is_some_and(|timeout| timeout <= idle));
        Self {
            run,
            seat: &lineup.seat,
            provider,
            may_be_billed: false,
            watch,
            idle_ms,
            ignores_idling,
            first_content_at: None,
            consumer_stalled: false,
        }
    }

    /// Releases the timer.
    pub fn close(self) -> Closed {
        let Self { may_be_billed, first_content_at, consumer_stalled, .. } = self;
        Closed { may_be_billed, first_content_at, consumer_stalled }
    }

    /// Sends a request and waits for a successful status.
    pub fn send(&mut self, encoded: Encoded) -> impl Future<Output = Result<Box<dyn HttpResponse>, Error>> {
        self.send_with(encoded, None)
    }

    /// `bytes` is a body that is not text.
    pub async fn send_with(
        &mut self,
        encoded: Encoded,
        bytes: Option<Vec<u8>>,
    ) -> Result<Box<dyn HttpResponse>, Error> {
        let (engine, host) = (self.run.engine.clone(), self.run.context.host.clone());
        let vendor = &self.seat.offering().vendor;
        let mut credential = self.seat.credential.clone();
        self.run.secrets.remember(vendor, credential.as_ref());
        if let Some(account) = credential.take_if(|credential| credential.needs_exchange()) {
            let mut token = Box::pin(wire::auth::authorize(account, vendor, &host, &engine.tokens));
            credential = Some(self.watch.bound(|context| token.as_mut().poll(context)).await??);
            self.run.secrets.remember(vendor, credential.as_ref());
        }
        let mut request = wire::address(vendor, encoded, credential.as_ref(), self.provider, &host)?;
        request.body = bytes.unwrap_or(request.body);
        if let Some(warning) = credential.and_then(|_| wire::insecure_warning(vendor, self.provider)) {
            self.run.warn(warning);
        }
        let was_billable = self.begin_call()?;
        let mut sending = match &vendor.script {
            Some(script) => wire::scripted::send(script, request, &host, &engine.scripts),
            None => host.http.send(request),
        };
        let mut response =
            self.watch.bound(|context| sending.as_mut().poll(context)).await?.map_err(|cause| {
                self.may_be_billed = was_billable || cause.may_have_been_sent;
                Error::new(ErrorClass::Network, format!("could not reach {}: {cause}", vendor.name))
            })?;
        self.watch.limit(Bound::Idle, self.idle_ms);
        if (200..300).contains(&response.status()) {
            return Ok(response);
        }
        self.may_be_billed = was_billable;
        Err(self.read_rejection(&mut *response).await)
    }

    /// Appends the next network chunk to `into`. False means that the body has ended.
    pub async fn read_chunk(
        &mut self,
        response: &mut dyn HttpResponse,
        into: &mut Vec<u8>,
    ) -> Result<bool, Error> {
        let read = self.receive(|context| response.poll_chunk(context, into)).await?;
        read.map_err(|cause| Error::new(ErrorClass::Network, format!("the reply was cut: {cause}")))
    }

    pub async fn read_body(&mut self, response: &mut dyn HttpResponse) -> Result<Vec<u8>, Error> {
        if self.ignores_idling {
            response.expect_whole(limits::REPLY_BYTES);
        }
        let mut body = Vec::new();
        while self.read_chunk(response, &mut body).await? {
            check_reply_size(body.len())?;
        }
        Ok(body)
    }

    /// Reads a JSON reply, indexed to `depth`.
    pub async fn read_document(
        &mut self,
        response: &mut dyn HttpResponse,
        depth: usize,
    ) -> Result<Document, Error> {
        let body = self.read_body(response).await?;
        let is_json_like = body.trim_ascii_start().starts_with(b"{");
        let quoted = (self.provider.expose_error_body == Some(true)).then(|| {
            let mut text = self.run.secrets.quote(&body);
            // A refusal that was cut short may still hold its credit token.
            text.truncate(text.find("fallback_credit_token").unwrap_or(text.len()));
            text
        });
        Document::text_of(body).and_then(|text| Document::parse_to_depth(text, depth)).map_err(|cause| {
            // A proxy's error page is not the model's work.
            self.may_be_billed &= is_json_like;
            let mut error = wire::errors::malformed(&format!("invalid JSON: {cause}"));
            (error.status, error.body) = (Some(response.status()), quoted);
            error
        })
    }

    /// Starts a call to the vendor's driver. `call` lacks what the line knows.
    pub fn call_driver(&mut self, name: &str, call: DriverCall) -> Result<Box<dyn DriverReply>, Error> {
        let services = self.run.context.services.clone();
        let Some((_, driver)) = services.drivers.iter().find(|(known, _)| known == name) else {
            return Err(Error::invalid(format!("there is no driver `{name}`: pass it in `drivers`")));
        };
        let (offering, credential) = (self.seat.offering(), self.seat.credential.as_ref());
        self.run.secrets.remember(&offering.vendor, credential);
        self.begin_call()?;
        Ok(driver.call(&DriverCall {
            kind: self.run.record.kind,
            run_id: self.run.summary.id.clone(),
            agent_id: self.run.agent_id().map(Into::into),
            model: offering.model.clone(),
            vendor: offering.vendor.name.clone(),
            api_name: offering.api_name.clone(),
            api_key: match credential {
                Some(Credential::Key(key) | Credential::AccessToken(key)) => Some(key.expose().into()),
                _ => None,
            },
            ..call
        }))
    }

    pub async fn read_event(&mut self, reply: &mut dyn DriverReply) -> Result<Option<DriverEvent>, Error> {
        Ok(self.receive(|context| reply.poll_event(context)).await?.transpose()?)
    }

    pub fn await_first_content(&mut self) {
        let limit = self.run.plan.settings.first_content_timeout_ms.as_limit();
        self.watch.limit(Bound::FirstContent, limit);
    }

    /// From here on, only a timeout that the request or its prompt set can cut the stream.
    pub fn note_content(&mut self) {
        if self.first_content_at.is_none() {
            self.first_content_at = Some(self.run.now());
            self.watch.limit(Bound::FirstContent, None);
            if self.run.plan.own_timeout.is_none() {
                self.watch.limit(Bound::Timeout, None);
            }
        }
    }

    /// Shortens the idle limit, for the wait between a stream's last event and the end of its body.
    pub fn linger_at_most(&mut self, ms: u64) {
        self.idle_ms = Some(ms);
        self.watch.limit(Bound::Idle, self.idle_ms);
    }

    /// Waits for a consumer that is behind. That is not the provider's silence, but it is not endless.
    pub async fn await_consumer(&mut self, ready: impl FnMut(&mut Context) -> Poll<()>) -> Result<(), Error> {
        self.watch.limit(Bound::Idle, self.idle_ms.max(Some(DEFAULT_TIMEOUT_MS)));
        let waited = self.watch.bound(ready).await;
        self.consumer_stalled = waited.is_err();
        waited.map_err(|error| match error.bound {
            Some(Bound::Idle) => Error::new(ErrorClass::Cancelled, "the stream's consumer stopped reading"),
            _ => error,
        })?;
        self.watch.limit(Bound::Idle, self.idle_ms);
        Ok(())
    }

    async fn receive<T>(&mut self, next: impl FnMut(&mut Context) -> Poll<T>) -> Result<T, Error> {
        let received = self.watch.bound(next).await?;
        self.watch.limit(Bound::Idle, self.idle_ms);
        // A provider that always has more ready would never let the timer fire.
        self.watch.check().map(|()| received)
    }

    /// Counts a call against the run's cap. Returns whether an earlier one on this line may be billed.
    fn begin_call(&mut self) -> Result<bool, Error> {
        self.watch.check()?;
        if !self.run.has_calls_left() {
            return Err(Error::invalid("this run needs more calls than `maxCalls` allows"));
        }
        self.run.calls += 1;
        self.watch.limit(Bound::Idle, self.idle_ms);
        Ok(std::mem::replace(&mut self.may_be_billed, true))
    }

    async fn read_rejection(&mut self, response: &mut dyn HttpResponse) -> Error {
        let mut body = Vec::new();
        while body.len() < limits::ERROR_BODY_BYTES {
            match self.read_chunk(response, &mut body).await {
                Ok(true) => {}
                Err(error) if error.class != ErrorClass::Network => return error,
                // The status says enough, even if its body is cut.
                Ok(false) | Err(_) => break,
            }
        }
        let body = self.run.secrets.quote(&body);
        let mut error = wire::read_error(
            response.status(),
            &|name| response.header(name),
            body.as_bytes(),
            self.run.now(),
        );
        error.body = Some(body).filter(|_| self.provider.expose_error_body == Some(true));
        error
    }
}

pub(super) fn check_reply_size(bytes: usize) -> Result<(), Error> {
    if bytes > limits::REPLY_BYTES {
        return Err(Error::new(
            ErrorClass::Server,
            format!("the reply is larger than {} MB", limits::REPLY_BYTES >> 20),
        ));
    }
    Ok(())
}
