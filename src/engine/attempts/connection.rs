//! One attempt's connection to its provider, with every wait on it bounded.

use std::cell::Cell;
use std::task::{Context, Poll};

use crate::catalog::ProviderSettings;
use crate::chat::{Bound, Error, ErrorClass};
use crate::engine::driver::{DriverCall, DriverEvent, DriverReply};
use crate::engine::run::Run;
use crate::engine::timeouts::{Deadline, Timeouts};
use crate::govern::{OutputMeter, SeenOutput};
use crate::host::{Cancellation, Credential, HttpResponse};
use crate::json::Document;
use crate::limits;
use crate::select::Target;
use crate::wire::{self, Encoded};

/// A consumer may fall behind for this long, or for the idle timeout if that is longer.
const CONSUMER_TIMEOUT_MS: u64 = 600_000;
/// Most replies are smaller, and are not worth the bookkeeping.
const SMALLEST_COUNTED_REPLY_BYTES: usize = 64 * 1024;

/// Where a call goes, and on what terms.
pub struct Destination {
    pub target: Target,
    pub provider: ProviderSettings,
    pub deadline: Option<Deadline>,
}

impl Destination {
    /// `since` is when the run turned to this target.
    pub(super) fn new(run: &Run, target: Target, since: u64) -> Self {
        let provider = run.plan.provider_at(&target.offering().vendor, &run.engine.catalog);
        Self { provider, deadline: Self::deadline_of(run, &target, since), target }
    }

    /// A vendor's deadline applies unless the request or its prompt has one.
    pub(super) fn deadline_of(run: &Run, target: &Target, since: u64) -> Option<Deadline> {
        match target.offering().vendor.provider.deadline_ms {
            vendors @ Some(_) if run.plan.provider.deadline_ms.is_none() => run.deadline_from(since, vendors),
            _ => run.deadline(),
        }
    }
}

/// What can be seen of an attempt from outside while it runs, and the way to stop it.
pub struct Activity {
    pub cancellation: Cancellation,
    called_at: Cell<Option<u64>>,
    silent_since: Cell<Option<u64>>,
    first_content_at: Cell<Option<u64>>,
}

impl Activity {
    pub fn new(cancellation: Cancellation) -> Self {
        Self {
            cancellation,
            called_at: Cell::default(),
            silent_since: Cell::default(),
            first_content_at: Cell::default(),
        }
    }

    /// When the provider was last heard from, or else called. None before the call and after the first content.
    pub fn silent_since(&self) -> Option<u64> {
        self.silent_since.get()
    }

    /// When the provider was called. None before that, and after the first content or the end of the call.
    pub fn waiting_since(&self) -> Option<u64> {
        self.silent_since.get().and(self.called_at.get())
    }

    /// It lost to a call that had a head start, so its silence says nothing about its provider.
    pub fn excuse_silence(&self) {
        self.silent_since.set(None);
    }

    pub fn has_content(&self) -> bool {
        self.first_content_at.get().is_some()
    }

    pub fn has_stopped_as(&self, code: &str) -> bool {
        self.cancellation.reason().is_some_and(|reason| reason.code.as_deref() == Some(code))
    }
}

pub struct Connection<'a> {
    run: &'a Run,
    pub target: &'a Target,
    provider: &'a ProviderSettings,
    activity: &'a Activity,
    output: &'a Cell<OutputMeter>,
    /// How many calls the run has begun, this one included.
    pub number: u32,
    /// The provider may have begun work. A call clears this when it knows better.
    pub may_be_billed: bool,
    timeouts: Timeouts,
    idle_ms: Option<u64>,
    /// No idle limit can pass before the timeout does, so chunks need not be seen one by one.
    ignores_idling: bool,
    has_responded: bool,
    consumer_stalled: bool,
    /// The host has been told of the reply's size.
    is_counted: bool,
}

/// What is left of a connection when its call has ended.
pub struct Closed {
    pub may_be_billed: bool,
    pub first_content_at: Option<u64>,
    pub silent_since: Option<u64>,
    pub has_responded: bool,
    /// Time ran out while the consumer was behind, which says nothing about the provider.
    pub consumer_stalled: bool,
}

impl<'a> Connection<'a> {
    pub(super) fn new(
        run: &'a Run,
        destination: &'a Destination,
        activity: &'a Activity,
        output: &'a Cell<OutputMeter>,
        number: u32,
    ) -> Self {
        let Destination { target, provider, deadline } = destination;
        let timeout_ms = run.plan.settings.timeout_ms.as_limit();
        let idle_ms = provider.idle_limit_ms();
        let mut timeouts = run.timeouts(&activity.cancellation, *deadline);
        timeouts.limit(Bound::Timeout, timeout_ms);
        Self {
            run,
            target,
            provider,
            activity,
            output,
            number,
            may_be_billed: false,
            timeouts,
            idle_ms,
            ignores_idling: idle_ms.is_none_or(|idle| timeout_ms.is_some_and(|timeout| timeout <= idle)),
            has_responded: false,
            consumer_stalled: false,
            is_counted: false,
        }
    }

    /// Releases the timer.
    pub(super) fn close(self) -> Closed {
        Closed {
            may_be_billed: self.may_be_billed,
            first_content_at: self.activity.first_content_at.get(),
            silent_since: self.activity.silent_since.take(),
            has_responded: self.has_responded,
            consumer_stalled: self.consumer_stalled,
        }
    }

    /// What stops this attempt. Child runs that work for it stop with it.
    pub fn cancellation(&self) -> &Cancellation {
        &self.activity.cancellation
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
        let engine = &self.run.engine;
        let host = &self.run.context.host;
        let vendor = &self.target.offering().vendor;
        let mut credential = self.target.credential.clone();
        self.run.reporter.secrets.remember(vendor, credential.as_ref());
        if let Some(account) = credential.take_if(|credential| credential.needs_exchange()) {
            let mut token = Box::pin(wire::auth::authorize(account, vendor, host, &engine.state.tokens));
            credential = Some(self.timeouts.bound(|context| token.as_mut().poll(context)).await??);
            self.run.reporter.secrets.remember(vendor, credential.as_ref());
        }
        let mut request = wire::address(vendor, encoded, credential.as_ref(), self.provider, host)?;
        request.body = bytes.unwrap_or(request.body);
        if credential.is_some()
            && let Some(warning) = wire::insecure_warning(vendor, self.provider)
        {
            self.run.reporter.warn(&warning);
        }
        let was_billable = self.begin_call()?;
        let mut sending = match &vendor.script {
            Some(script) => wire::scripted::send(script, request, host, &engine.scripts),
            None => host.http.send(request),
        };
        let mut response =
            self.timeouts.bound(|context| sending.as_mut().poll(context)).await?.map_err(|cause| {
                self.may_be_billed = was_billable || cause.may_have_been_sent;
                Error::new(ErrorClass::Network, format!("could not reach {}: {cause}", vendor.name))
            })?;
        self.has_responded = true;
        self.restart_silence();
        if (200..300).contains(&response.status()) {
            return Ok(response);
        }
        let rejection = self.read_rejection(&mut *response).await;
        self.may_be_billed = was_billable || rejection.may_be_billed == Some(true);
        Err(rejection)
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
        self.expect_whole(response, limits::REPLY_BYTES);
        let mut body = Vec::new();
        while self.read_chunk(response, &mut body).await? {
            check_reply_size(body.len())?;
            self.hold(body.capacity());
        }
        Ok(body)
    }

    /// Lets the host deliver a body of up to `max_bytes` as one chunk, unless its pauses must be timed.
    pub fn expect_whole(&self, response: &mut dyn HttpResponse, max_bytes: usize) {
        if self.ignores_idling {
            response.expect_whole(max_bytes);
        }
    }

    /// Tells the host how many bytes of the reply are held. False means that its memory is short.
    pub fn hold(&mut self, bytes: usize) -> bool {
        self.is_counted |= bytes >= SMALLEST_COUNTED_REPLY_BYTES;
        match &self.run.context.services.reply_memory {
            Some(memory) if self.is_counted => memory.hold(bytes),
            _ => true,
        }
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
            let mut text = self.run.reporter.secrets.quote(&body);
            // A refusal that was cut short may still hold its credit token.
            text.truncate(text.find("fallback_credit_token").unwrap_or(text.len()));
            text
        });
        Document::text_of(body).and_then(|text| Document::parse_to_depth(text, depth)).map_err(|cause| {
            // A proxy's error page is not the model's work.
            self.may_be_billed &= is_json_like;
            let mut error = wire::errors::malformed(&format!("invalid JSON: {cause}"));
            error.status = Some(response.status());
            error.body = quoted;
            error
        })
    }

    /// Starts a call to the vendor's driver. `call` lacks what the connection knows.
    pub fn call_driver(&mut self, name: &str, call: DriverCall) -> Result<Box<dyn DriverReply>, Error> {
        let services = &self.run.context.services;
        let Some((_, driver)) = services.drivers.iter().find(|(known, _)| known == name) else {
            return Err(Error::invalid(format!("there is no driver `{name}`: pass it in `drivers`")));
        };
        let offering = self.target.offering();
        let credential = self.target.credential.as_ref();
        self.run.reporter.secrets.remember(&offering.vendor, credential);
        self.begin_call()?;
        Ok(driver.call(&DriverCall {
            kind: self.run.kind(),
            run_id: self.run.id().into(),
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
        self.timeouts.limit(Bound::FirstContent, limit);
    }

    /// From here on, only a timeout that the request or its prompt set can cut the stream.
    pub fn note_content(&mut self) {
        if !self.activity.has_content() {
            self.activity.first_content_at.set(Some(self.run.now()));
            self.activity.silent_since.set(None);
            self.timeouts.limit(Bound::FirstContent, None);
            if !self.run.plan.timeout_cuts_streams() {
                self.timeouts.limit(Bound::Timeout, None);
            }
        }
    }

    /// Part of a stream has been read. `seen` counts all of it so far.
    pub fn note_output(&self, seen: SeenOutput) {
        let mut meter = self.output.get();
        meter.observe(seen, self.run.now());
        self.output.set(meter);
    }

    /// Shortens the idle limit, for the wait between a stream's last event and the end of its body.
    pub fn linger_at_most(&mut self, ms: u64) {
        self.idle_ms = Some(ms);
        self.timeouts.limit(Bound::Idle, self.idle_ms);
    }

    /// Waits for a consumer that is behind. That is not the provider's silence, but it is not endless.
    pub async fn await_consumer(&mut self, ready: impl FnMut(&mut Context) -> Poll<()>) -> Result<(), Error> {
        self.timeouts.limit(Bound::Idle, self.idle_ms.max(Some(CONSUMER_TIMEOUT_MS)));
        let waited = self.timeouts.bound(ready).await;
        self.consumer_stalled = waited.is_err();
        waited.map_err(|error| match error.bound {
            Some(Bound::Idle) => Error::new(ErrorClass::Cancelled, "the stream's consumer stopped reading"),
            _ => error,
        })?;
        self.timeouts.limit(Bound::Idle, self.idle_ms);
        Ok(())
    }

    async fn receive<T>(&mut self, next: impl FnMut(&mut Context) -> Poll<T>) -> Result<T, Error> {
        let received = self.timeouts.bound(next).await?;
        self.has_responded = true;
        self.restart_silence();
        // A provider that always has more ready would never let the timer fire.
        self.timeouts.check().map(|()| received)
    }

    fn restart_silence(&mut self) {
        self.timeouts.limit(Bound::Idle, self.idle_ms);
        if !self.activity.has_content() {
            self.activity.silent_since.set(Some(self.run.now()));
        }
    }

    /// Returns whether an earlier request of this attempt, such as a part of a batch, may be billed.
    fn begin_call(&mut self) -> Result<bool, Error> {
        self.timeouts.check()?;
        self.restart_silence();
        self.activity.called_at.set(self.activity.called_at.get().or(self.activity.silent_since.get()));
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
        let body = self.run.reporter.secrets.quote(&body);
        let mut error = wire::read_error(
            response.status(),
            &|name| response.header(name),
            body.as_bytes(),
            self.run.now(),
        );
        if self.provider.expose_error_body == Some(true) {
            error.body = Some(body);
        }
        error
    }
}

pub fn check_reply_size(bytes: usize) -> Result<(), Error> {
    if bytes > limits::REPLY_BYTES {
        return Err(Error::new(
            ErrorClass::Server,
            format!("the reply is larger than {} MB", limits::REPLY_BYTES >> 20),
        ));
    }
    Ok(())
}
