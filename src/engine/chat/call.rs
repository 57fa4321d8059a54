//! One chat call: sends its request, and reads the reply whole, as a stream, or from a driver.

use std::rc::Rc;

use super::collector::{Collector, Relay};
use super::credit::Hop;
use super::shared::Chat;
use crate::catalog::Offering;
use crate::chat::{
    Error, ErrorClass, Finish, Metering, Parameters, Refusal, Reply, StopReason, Usage, estimate_tokens,
};
use crate::engine::answer::Sent;
use crate::engine::attempts::{Call, Connection, RequestNotes, check_reply_size};
use crate::engine::billing::Observed;
use crate::engine::driver::{DriverCall, DriverDeltas};
use crate::engine::job::ChatJob;
use crate::engine::stream::{EventBuffer, Opening};
use crate::govern::{Demand, expose_vendor_options, media_usage};
use crate::host::{HttpResponse, Task};
use crate::limits;
use crate::wire::errors::cut_stream;
use crate::wire::{self, ChatExchange, DeltaSink, Encoded, StreamDecoder};

/// After a stream's last event, how long its body may take to end. Reading to the end lets the
/// connection be used again.
const LINGER_MS: u64 = 250;

/// A request as it was built for one candidate.
pub(super) struct Prepared {
    pub offering: Rc<Offering>,
    /// The offering itself, or the refused one whose credit the request redeems.
    pub written_for: Rc<Offering>,
    pub parameters: Parameters,
    pub native_prefill: Option<String>,
    pub exposes_malformed_arguments: bool,
    /// To be reported if the request is sent.
    pub warnings: Vec<String>,
    /// None for a vendor with a driver.
    pub exchange: Option<ChatExchange>,
    /// The first try's request. Encoding it early shows whether the protocol can carry it.
    pub encoded: Option<Encoded>,
    pub sent: Sent,
}

enum Input {
    /// As fitted to the candidate.
    Held(ChatJob),
    /// Only an estimate of its tokens is kept.
    Released(Usage),
}

pub(super) struct ChatAttempt<'a, 'chat> {
    chat: &'a Chat<'chat>,
    hop: &'a Hop,
    input: Input,
    pub prepared: Prepared,
    pub collector: Collector,
    /// For the caller's live stream.
    pub events: Option<EventBuffer>,
    /// The provider's own reply, when the client speaks its protocol.
    pub forwarded_body: Option<Rc<String>>,
}

impl<'a, 'chat> ChatAttempt<'a, 'chat> {
    pub fn new(chat: &'a Chat<'chat>, hop: &'a Hop, job: ChatJob, prepared: Prepared) -> Self {
        let collector = Collector::default();
        Self { chat, hop, input: Input::Held(job), prepared, collector, events: None, forwarded_body: None }
    }

    async fn exchange(&mut self, connection: &mut Connection<'_>) -> Result<(), Error> {
        let chat = self.chat;
        for warning in std::mem::take(&mut self.prepared.warnings) {
            chat.run.reporter.warn(&warning);
        }
        if let Some(stream) = chat.live_stream {
            stream.restart();
        }
        if chat.delivery.asks_for_stream {
            connection.await_first_content();
        }
        self.begin_reply(self.prepared.exchange.as_ref().is_some_and(ChatExchange::forwards));
        match self.send_and_read(connection).await {
            Err(error) if error.class == ErrorClass::Refusal && !self.collector.saw_content => {
                self.take_as_refusal(&error);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn begin_reply(&mut self, forwards: bool) {
        let chat = self.chat;
        let keeps_parts = chat.delivery.keeps_reply || chat.run.reporter.keeps_content();
        self.collector = Collector::new(keeps_parts, self.prepared.native_prefill.as_deref());
        if let (Some(stream), Input::Held(job)) = (chat.live_stream, &self.input) {
            self.events = Some(stream.buffer(&job.recipient, &self.prepared.offering.model, forwards));
        }
    }

    /// Some providers refuse with an error in place of a reply. The caller gets the reply that others give.
    fn take_as_refusal(&mut self, error: &Error) {
        let refusal = Refusal {
            category: error.code.clone(),
            explanation: Some(error.message.clone()),
            ..Refusal::default()
        };
        let finish = Finish { reason: StopReason::Refusal, stop_sequence: None, refusal: Some(refusal) };
        let reply = Reply { finish, metering: self.collector.metering.clone(), ..Reply::default() };
        self.begin_reply(false);
        let mut relay = Relay { collector: &mut self.collector, events: self.events.as_mut() };
        for delta in wire::deltas_of(reply) {
            relay.delta(delta);
        }
    }

    async fn send_and_read(&mut self, connection: &mut Connection<'_>) -> Result<(), Error> {
        let Some(exchange) = &mut self.prepared.exchange else {
            return Box::pin(self.call_driver(connection)).await;
        };
        let encoded = self.prepared.encoded.take().map_or_else(|| exchange.encode(), Ok)?;
        self.prepared.sent.add_dropped(&encoded.dropped);
        let mut response = connection.send(encoded).await?;
        if self.chat.delivery.asks_for_stream {
            let mut decoder = exchange.stream_decoder();
            return self.read_stream(connection, &mut *response, &mut *decoder).await;
        }
        let document = exchange.joined(connection.read_document(&mut *response, limits::JSON_DEPTH).await?);
        let reply = exchange.decode(&document).inspect_err(|error| {
            self.collector.metering = exchange.metering_of(&document);
            connection.may_be_billed = self.collector.may_be_billed_after(error);
        })?;
        self.collector.whole(reply);
        self.forwarded_body = exchange.forwards().then(|| document.into_source());
        Ok(())
    }

    async fn read_stream(
        &mut self,
        connection: &mut Connection<'_>,
        response: &mut dyn HttpResponse,
        decoder: &mut dyn StreamDecoder,
    ) -> Result<(), Error> {
        let mut chunk = Vec::new();
        loop {
            chunk.clear();
            let has_more = match connection.read_chunk(response, &mut chunk).await {
                Err(_) if decoder.is_complete() => false,
                read => read?,
            };
            let was_complete = decoder.is_complete();
            let mut relay = Relay { collector: &mut self.collector, events: self.events.as_mut() };
            let decoded = if has_more && !was_complete {
                decoder.push(&chunk, &mut relay)
            } else {
                decoder.finish(&mut relay)
            };
            self.deliver(connection)?;
            decoded.inspect_err(|error| {
                // A corrupt event is the model's work all the same; a proxy's error page is not.
                let is_corrupt = error.code.as_deref().is_some_and(|code| code.starts_with("malformed_"))
                    && !chunk.trim_ascii_start().starts_with(b"<");
                connection.may_be_billed = is_corrupt || self.collector.may_be_billed_after(error);
            })?;
            if !has_more || was_complete {
                return Ok(());
            }
            if decoder.is_complete() {
                connection.linger_at_most(LINGER_MS);
            } else {
                self.await_consumer(connection).await?;
            }
        }
    }

    async fn call_driver(&mut self, connection: &mut Connection<'_>) -> Result<(), Error> {
        let (Input::Held(job), Some(driver)) = (&self.input, &self.prepared.offering.vendor.driver) else {
            return Err(Error::invalid("this vendor has no driver"));
        };
        let conversation = job.input.conversation()?;
        let is_streamed = self.is_streamed();
        let call = DriverCall {
            messages: conversation.messages.clone(),
            tools: conversation.tools.clone(),
            tool_choice: conversation.tool_choice.clone(),
            parameters: self.prepared.parameters.clone(),
            schema: job.input.schema().or_else(|| self.chat.run.plan.contract.native_schema().cloned()),
            stream: is_streamed,
            ..DriverCall::default()
        };
        let mut reply = connection.call_driver(driver, call)?;
        let mut deltas = DriverDeltas::default();
        while !deltas.finished {
            let event = connection.read_event(&mut *reply).await;
            let event = event
                .inspect_err(|error| connection.may_be_billed = self.collector.may_be_billed_after(error))?;
            let mut relay = Relay { collector: &mut self.collector, events: self.events.as_mut() };
            deltas.read(event.ok_or_else(cut_stream)?, &mut |delta| relay.delta(delta));
            if is_streamed {
                self.deliver(connection)?;
            }
            if !deltas.finished {
                self.await_consumer(connection).await?;
            }
        }
        Ok(())
    }

    /// A reply that does not say how it was served, or was cut before it did, is priced as it was asked for.
    fn with_requested_terms(&self, mut metering: Metering) -> Metering {
        if let Some(exchange) = &self.prepared.exchange {
            let requested = exchange.terms();
            metering.service_tier = metering.service_tier.or(requested.service_tier);
            metering.inference_geo = metering.inference_geo.or(requested.inference_geo);
        }
        metering
    }

    /// Sends on what a chunk held, once there is content.
    fn deliver(&mut self, connection: &mut Connection<'_>) -> Result<(), Error> {
        connection.note_output(self.collector.output);
        if self.collector.saw_content {
            connection.note_content();
        }
        if self.collector.keeps_parts() {
            check_reply_size(self.collector.characters)?;
        }
        let (Some(stream), Some(events)) = (self.chat.live_stream, &mut self.events) else { return Ok(()) };
        if !self.collector.saw_content {
            return check_reply_size(events.held_bytes());
        }
        stream.deliver(events, || Opening {
            run_id: self.chat.run.id().into(),
            model: self.prepared.offering.model.clone(),
            vendor: self.prepared.offering.vendor.name.clone(),
            attempts: connection.number,
            served_by_fallback: self.hop.is_fallback,
            dropped: self.prepared.sent.dropped.clone(),
            cache: self.chat.run.cache_status.get(),
        });
        self.release_input();
        Ok(())
    }

    /// Frees the request once nothing can send it again, unless the record is to keep it.
    fn release_input(&mut self) {
        if let Input::Held(job) = &self.input
            && self.chat.is_committed()
            && self.prepared.sent.messages.is_none()
        {
            self.input = Input::Released(self.estimate_input(job));
            if let Some(exchange) = &mut self.prepared.exchange {
                exchange.release_request();
            }
            self.chat.release_job();
        }
    }

    fn estimate_input(&self, job: &ChatJob) -> Usage {
        let mut usage = media_usage(&job.input.exposure(), &self.prepared.offering);
        usage.input_tokens += estimate_tokens(job.input.characters());
        usage
    }

    /// The provider is not read while the consumer is behind.
    async fn await_consumer(&mut self, connection: &mut Connection<'_>) -> Result<(), Error> {
        match self.chat.live_stream {
            Some(stream) if stream.has_content() => {
                connection.await_consumer(|context| stream.poll_ready(context)).await
            }
            _ => Ok(()),
        }
    }
}

impl Call for ChatAttempt<'_, '_> {
    fn demand(&self, offering: &Offering) -> Option<Demand> {
        let Input::Held(job) = &self.input else { return None };
        let Prepared { exchange, parameters, .. } = &self.prepared;
        let sent = exchange.as_ref().and_then(ChatExchange::max_tokens);
        let max_tokens = sent.or(parameters.max_tokens);
        let mut exposure = exchange.as_ref().map_or_else(|| job.input.exposure(), ChatExchange::exposure);
        if let Some(schema) = self.chat.run.plan.contract.native_schema() {
            exposure.text_bytes += schema.raw().len() as u64;
        }
        if let Some(options) =
            parameters.vendor_options.as_ref().and_then(|options| options.get(&offering.vendor.name))
        {
            expose_vendor_options(&mut exposure, options);
        }
        Some(Demand::of_chat(exposure, offering, max_tokens))
    }

    fn notes(&self) -> RequestNotes {
        match &self.prepared.exchange {
            Some(exchange) => RequestNotes::of(exchange, &self.prepared.offering),
            None => RequestNotes::default(),
        }
    }

    fn send<'a>(&'a mut self, connection: &'a mut Connection<'_>) -> Task<'a, Result<(), Error>> {
        Box::pin(self.exchange(connection))
    }

    fn observed(&self) -> Observed {
        let Collector { metering, finish, model, saw_content, .. } = &self.collector;
        Observed {
            is_fallback: self.hop.is_fallback || metering.iterations.iter().any(|step| step.is_fallback),
            metering: self.with_requested_terms(metering.clone()),
            finish: finish.clone(),
            reported_model: model.clone(),
            saw_output: *saw_content,
        }
    }

    fn estimate(&self) -> Usage {
        let input = match &self.input {
            Input::Held(job) => self.estimate_input(job),
            Input::Released(usage) => *usage,
        };
        Usage { output_tokens: estimate_tokens(self.collector.characters), estimated: true, ..input }
    }

    fn is_streamed(&self) -> bool {
        self.chat.delivery.asks_for_stream
    }

    fn adapt(&mut self, error: &Error) -> bool {
        let Some(exchange) = &mut self.prepared.exchange else { return false };
        let has_adapted = exchange.adapt(error);
        if has_adapted && !exchange.redeems() {
            self.hop.reject_token();
        }
        has_adapted
    }

    fn is_committed(&self) -> bool {
        self.chat.is_committed()
    }
}
