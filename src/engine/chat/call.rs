//! Chat as an operation of the attempt loop: one call, whole, streamed or through a driver.

use std::rc::Rc;

use super::listener::{Heard, Listener};
use super::outlet::Outlet;
use super::prepare::Prepared;
use super::refusal::Handover;
use crate::catalog::{Offering, ProviderSettings};
use crate::chat::{Error, Reply, Usage, estimate_tokens};
use crate::engine::DriverCall;
use crate::engine::attempts::{Observed, Operation};
use crate::engine::driver::DriverDeltas;
use crate::engine::line::{Line, check_reply_size};
use crate::engine::run::Run;
use crate::govern::{Demand, expose_vendor_options};
use crate::host::{HttpResponse, Task};
use crate::limits;
use crate::select::Seat;
use crate::wire::DEFAULT_MAX_TOKENS;
use crate::wire::errors::cut_stream;
use crate::wire::{ChatInput, DeltaSink, StreamDecoder};

/// After a stream's last event, how long its body may take to end. Reading to the end lets the
/// connection be used again.
const LINGER_MS: u64 = 250;

pub(super) struct ChatOperation<'a, 'sink> {
    pub input: ChatInput,
    pub handover: Handover,
    pub prepared: Option<Prepared>,
    /// The provider's own reply, when the client speaks its protocol.
    pub forwarded_body: Option<Rc<String>>,
    outlet: Option<&'a mut Outlet<'sink>>,
    heard: Heard,
    stream: bool,
    is_restartable: bool,
    schema_bytes: usize,
}

impl<'a, 'sink> ChatOperation<'a, 'sink> {
    pub fn new(run: &Run, input: ChatInput, outlet: Option<&'a mut Outlet<'sink>>) -> Self {
        Self {
            stream: match &input {
                ChatInput::Proxied(client) => client.stream,
                ChatInput::Neutral(_) => outlet.is_some(),
            },
            input,
            handover: Handover::new(run),
            prepared: None,
            forwarded_body: None,
            outlet,
            heard: Heard::default(),
            is_restartable: run.request.details.restartable == Some(true),
            schema_bytes: run.plan.contract.native_schema().map_or(0, |schema| schema.raw().len()),
        }
    }

    pub fn has_delivered(&self) -> bool {
        self.outlet.as_ref().is_some_and(|outlet| outlet.is_committed())
    }

    /// The last call's reply, with the exchange's notes on it put into the run.
    pub fn take_reply(&mut self, run: &mut Run, is_whole: bool) -> Reply {
        let exchange = self.prepared.as_mut().and_then(|prepared| prepared.exchange.as_mut());
        if let Some(exchange) = exchange.filter(|_| is_whole) {
            super::answer::note(run, exchange.conclude(&self.heard.metering, self.heard.saw_reasoning));
        }
        self.heard.take_reply()
    }

    async fn exchange(&mut self, line: &mut Line<'_>) -> Result<(), Error> {
        let prepared = self.prepared.as_mut().ok_or_else(|| Error::invalid("no request was prepared"))?;
        let is_only_forwarded = matches!(self.input, ChatInput::Proxied(_)) && self.outlet.is_some();
        self.heard =
            Heard::new(!is_only_forwarded || line.run.keeps_content(), prepared.native_prefill.as_deref());
        self.forwarded_body = None;
        let forwards = prepared.exchange.as_ref().is_some_and(|exchange| exchange.forwards());
        if let Some(outlet) = &mut self.outlet {
            outlet.begin(line.run, forwards);
        }
        if self.stream {
            line.await_first_content();
        }
        let Some(exchange) = &mut prepared.exchange else { return Box::pin(self.call_driver(line)).await };
        let encoded = prepared.encoded.take().map_or_else(|| exchange.encode(), Ok)?;
        super::answer::add_dropped(line.run, &encoded.dropped);
        let mut response = line.send(encoded).await?;
        if self.stream {
            let mut decoder = exchange.stream_decoder();
            return self.read_stream(line, &mut *response, &mut *decoder).await;
        }
        let document = exchange.joined(line.read_document(&mut *response, limits::JSON_DEPTH).await?);
        let reply = exchange.decode(&document).inspect_err(|error| {
            self.heard.metering = exchange.metering_of(&document);
            line.may_be_billed = self.heard.may_be_billed_after(error);
        })?;
        self.heard.whole(reply);
        self.forwarded_body = forwards.then(|| document.into_source());
        Ok(())
    }

    async fn read_stream(
        &mut self,
        line: &mut Line<'_>,
        response: &mut dyn HttpResponse,
        decoder: &mut dyn StreamDecoder,
    ) -> Result<(), Error> {
        let mut chunk = Vec::new();
        loop {
            chunk.clear();
            let has_more = match line.read_chunk(response, &mut chunk).await {
                Err(_) if decoder.is_complete() => false,
                read => read?,
            };
            let was_complete = decoder.is_complete();
            let mut listener = Listener { heard: &mut self.heard, outlet: self.outlet.as_deref_mut() };
            let decoded = if has_more && !was_complete {
                decoder.push(&chunk, &mut listener)
            } else {
                decoder.finish(&mut listener)
            };
            self.deliver(line)?;
            decoded.inspect_err(|error| {
                // A corrupt event is the model's work all the same; a proxy's error page is not.
                let is_corrupt = error.code.as_deref().is_some_and(|code| code.starts_with("malformed_"))
                    && !chunk.trim_ascii_start().starts_with(b"<");
                line.may_be_billed = is_corrupt || self.heard.may_be_billed_after(error);
            })?;
            if !has_more || was_complete {
                return Ok(());
            }
            if decoder.is_complete() {
                line.linger_at_most(LINGER_MS);
            } else {
                self.await_consumer(line).await?;
            }
        }
    }

    async fn call_driver(&mut self, line: &mut Line<'_>) -> Result<(), Error> {
        let (Some(prepared), Some(driver)) = (&self.prepared, &line.seat.offering().vendor.driver) else {
            return Err(Error::invalid("this vendor has no driver"));
        };
        let conversation = prepared.input.conversation()?;
        let call = DriverCall {
            messages: conversation.messages.clone(),
            tools: conversation.tools.clone(),
            tool_choice: conversation.tool_choice.clone(),
            parameters: prepared.parameters.clone(),
            schema: line.run.plan.contract.native_schema().cloned(),
            stream: self.stream,
            ..DriverCall::default()
        };
        let mut reply = line.call_driver(driver, call)?;
        let mut deltas = DriverDeltas::default();
        while !deltas.finished {
            let event = line.read_event(&mut *reply).await;
            let event =
                event.inspect_err(|error| line.may_be_billed = self.heard.may_be_billed_after(error))?;
            let event = event.ok_or_else(cut_stream)?;
            let mut listener = Listener { heard: &mut self.heard, outlet: self.outlet.as_deref_mut() };
            deltas.read(event, &mut |delta| listener.delta(delta));
            if self.stream {
                self.deliver(line)?;
            }
            if !deltas.finished {
                self.await_consumer(line).await?;
            }
        }
        Ok(())
    }

    /// Sends on what a chunk held, once there is content.
    fn deliver(&mut self, line: &mut Line<'_>) -> Result<(), Error> {
        if self.heard.saw_content {
            line.note_content();
        }
        if self.heard.keeps_parts() {
            check_reply_size(self.heard.characters)?;
        }
        let Some(outlet) = &mut self.outlet else { return Ok(()) };
        if !self.heard.saw_content {
            return check_reply_size(outlet.held_bytes());
        }
        outlet.commit(line.run, self.handover.is_fallback);
        Ok(())
    }

    /// The provider is not read while the consumer is behind.
    async fn await_consumer(&mut self, line: &mut Line<'_>) -> Result<(), Error> {
        let Some(outlet) = self.outlet.as_mut().filter(|outlet| outlet.is_committed()) else { return Ok(()) };
        line.await_consumer(|context| outlet.poll_ready(context)).await
    }
}

impl Operation for ChatOperation<'_, '_> {
    fn prepare(&mut self, run: &mut Run, seat: &Seat, provider: &ProviderSettings) -> Result<(), Error> {
        let credit = self.handover.credit_at(seat, run.now());
        self.prepared = Some(Prepared::new(run, seat, provider, &self.input, self.stream, credit)?);
        Ok(())
    }

    fn demand(&self, offering: &Offering) -> Option<Result<Demand, String>> {
        let prepared = self.prepared.as_ref()?;
        let sent = prepared.exchange.as_ref().and_then(|exchange| exchange.max_tokens());
        let max_tokens = sent.or(prepared.parameters.max_tokens).unwrap_or(DEFAULT_MAX_TOKENS);
        let mut exposure = prepared.input.exposure();
        exposure.text_bytes += self.schema_bytes as u64;
        let options = prepared.parameters.vendor_options.as_ref();
        if let Some(options) = options.and_then(|options| options.get(&offering.vendor.name)) {
            expose_vendor_options(&mut exposure, options);
        }
        Some(Demand::of_chat(exposure, offering, max_tokens))
    }

    fn call<'a>(&'a mut self, line: &'a mut Line<'_>) -> Task<'a, Result<(), Error>> {
        Box::pin(self.exchange(line))
    }

    fn observed(&self) -> Observed {
        let Heard { metering, finish, model, saw_content, .. } = &self.heard;
        Observed {
            is_fallback: self.handover.is_fallback || metering.iterations.iter().any(|step| step.is_fallback),
            metering: metering.clone(),
            finish: finish.clone(),
            reported_model: model.clone(),
            saw_output: *saw_content,
        }
    }

    fn estimate(&self) -> Usage {
        let sent = self.prepared.as_ref().map_or(0, |prepared| prepared.input.characters());
        let usage = Usage::tokens(estimate_tokens(sent), estimate_tokens(self.heard.characters));
        Usage { estimated: true, ..usage }
    }

    fn adapt(&mut self, error: &Error) -> bool {
        let Some(exchange) = self.prepared.as_mut().and_then(|prepared| prepared.exchange.as_mut()) else {
            return false;
        };
        let has_adapted = exchange.adapt(error);
        if has_adapted && !exchange.redeems() {
            self.handover.forget_token();
        }
        has_adapted
    }

    fn is_committed(&self) -> bool {
        self.has_delivered() && !self.is_restartable
    }
}
