//! One chat call to one offering, with the retries that only change how it is spelled.

mod answer;
mod billing;
mod body;
mod call;
mod content;
mod credit;
mod fields;
mod forwarding;
mod limit;
mod losses;
mod memory;
mod output;
mod parameters;
mod plan;
mod provider_tools;
mod rejected;
mod request;
mod terms;
mod thinking;
mod unstreamed;

use std::rc::Rc;
use std::sync::Arc;

pub use call::ChatCall;
pub use credit::Credit;
use credit::Recovery;
use losses::Losses;
pub use memory::DialectMemory;
use memory::{Fingerprint, SchemaForm};
use output::Output;
use rejected::{RejectedFields, Settings};
use request::RequestPlan;
pub use thinking::{ThinkingStatus, thinking_switchable};

use super::errors::error_within;
use super::protocols::provider_codec;
use super::{Dropped, Encoded, Exposure, StreamDecoder, openai};
use crate::catalog::Offering;
use crate::chat::{CacheTtl, Error, ErrorClass, Media, Metering, Protocol, Reply, Terms};
use crate::json::Document;

/// What a caller should know about a call that succeeded.
#[derive(Debug, Default)]
pub struct Notes {
    pub temperature_dropped: bool,
    pub thinking_status: Option<ThinkingStatus>,
    /// What was asked for and not sent, by name.
    pub dropped: Vec<String>,
    /// Each is to be logged once.
    pub warnings: Vec<String>,
}

pub struct ChatExchange {
    request: RequestPlan,
    memory: Arc<DialectMemory>,
    rejected: RejectedFields,
    /// The request as it was first made, if its schema's form was rejected.
    stepped_down_from: Option<Fingerprint>,
    recovery: Recovery,
    /// Kept apart, since they are wanted after the request has been released.
    terms: Terms,
    losses: Rc<Losses>,
    /// What the last request left out.
    dropped: Vec<String>,
    /// Why it left out `temperature`.
    temperature_dropped: Option<&'static str>,
}

/// Whether the offering's protocol has a form for this media.
pub fn carries(offering: &Offering, media: &Media) -> bool {
    let vendor = &offering.vendor;
    provider_codec(vendor.protocol).carries(media) || openai::is_document_url(media, &vendor.dialect)
}

impl ChatExchange {
    pub fn new(mut call: ChatCall, memory: Arc<DialectMemory>) -> Result<Self, Error> {
        let protocol = plan::protocol(&call);
        if protocol != Protocol::Anthropic {
            call.credit = Credit::Off;
        }
        let forwards = forwarding::suits(&call, protocol);
        let mut exchange = Self {
            terms: terms::requested(&call, protocol),
            losses: Rc::new(Losses::new(call.input.request().map(|request| request.protocol))),
            request: RequestPlan::new(call, protocol, forwards, &memory)?,
            memory,
            rejected: RejectedFields::default(),
            stepped_down_from: None,
            recovery: Recovery::default(),
            dropped: Vec::new(),
            temperature_dropped: None,
        };
        exchange.choose_first_output();
        exchange.omit_known_rejections()?;
        Ok(exchange)
    }

    /// The client speaks the provider's protocol, and gets the provider's own body or frames.
    /// [`Self::adapt`] may end that.
    pub fn forwards(&self) -> bool {
        self.request.verbatim_client().is_some()
    }

    pub fn protocol(&self) -> Protocol {
        self.request.protocol
    }

    /// The output limit that is sent, if any.
    pub fn max_tokens(&self) -> Option<u64> {
        self.request.max_tokens()
    }

    /// What this candidate's request could consume.
    pub fn exposure(&self) -> Exposure {
        let request = &self.request;
        let mut exposure = Exposure { terms: self.terms(), ..request.call.input.exposure() };
        if !request.forwards {
            exposure.provider_tools = request.search.iter().cloned().collect();
        }
        if request.adds_markers() {
            exposure.writes_cache = exposure.writes_cache.max(Some(CacheTtl::FiveMinutes));
        }
        exposure
    }

    /// The service tier and the region that the request asks for, unless the provider has rejected them.
    pub fn terms(&self) -> Terms {
        let was_dropped = |names: &[&str]| self.dropped.iter().any(|name| names.contains(&name.as_str()));
        let mut terms = self.terms.clone();
        if was_dropped(&["service_tier", "speed"]) {
            terms.service_tier = None;
        }
        if was_dropped(&["inference_geo"]) {
            terms.inference_geo = None;
        }
        terms
    }

    /// Whether the next request still carries a fallback credit token.
    pub fn redeems(&self) -> bool {
        self.request.call.credit.refused().is_some()
    }

    /// The next try's request.
    pub fn encode(&mut self) -> Result<Encoded, Error> {
        let mut encoded = self.write(self.request.call.stream)?;
        let call = &self.request.call;
        call.credit.attach(&call.offering, &self.recovery, &mut encoded);
        Ok(encoded)
    }

    /// The request that counts this call's input tokens, or None if the provider cannot count.
    pub fn encode_count(&mut self) -> Result<Option<Encoded>, Error> {
        let chat = self.write(false)?;
        Ok(provider_codec(self.protocol()).count_request(chat, self.offering()))
    }

    pub fn decode_count(&self, body: &Document) -> Result<u64, Error> {
        provider_codec(self.protocol()).read_count(body.root()).ok_or_else(|| {
            error_within(body.root(), false)
                .unwrap_or_else(|| super::errors::malformed("a reply with no token count"))
        })
    }

    /// Whether to encode and send again, because `error` rejected only how the request was spelled.
    /// Each remedy can be used only so often, so the retries end.
    pub fn adapt(&mut self, error: &Error) -> bool {
        let is_rejection = matches!(
            error.class,
            ErrorClass::InvalidRequest | ErrorClass::VendorValidation | ErrorClass::Model
        );
        if !is_rejection || !matches!(error.status, Some(400 | 422)) {
            return false;
        }
        let message = error.message.to_ascii_lowercase();
        if self.redeems() {
            return self.recover_credit(&message);
        }
        let useless = self.rejected.take_useless(error);
        let has_remedy = self.remedy(error, &message);
        if has_remedy {
            self.rejected.undo(useless);
        }
        has_remedy
    }

    /// Applies the first remedy that suits. `message` is the error's, in lower case.
    fn remedy(&mut self, error: &Error, message: &str) -> bool {
        let sent_limit = self.max_tokens();
        let RequestPlan { call, dropped, .. } = &mut self.request;
        if limit::lower_as_told(call, sent_limit, message, dropped)
            || self.translate_instead(message)
            || self.request.drop_search(message)
            || self.request.drop_markers(message)
        {
            return true;
        }
        let Ok(sent) = self.settings() else { return false };
        if sent.has_mistake(error) {
            return false;
        }
        let protocol = self.protocol();
        // Thinking has other spellings, which are tried before it is given up.
        self.rejected.omit_named(error, &sent, protocol, &|field| !field.concerns_thinking())
            || self.request.drop_reasoning(message)
            || self.request.rewrite_content(message)
            || self.step_down(error)
            || self.request.thinking.advance(message)
            || self.rejected.omit_named(error, &sent, protocol, &|_| true)
    }

    /// A whole reply's body, behind the refused answer that it continues, if it continues one.
    pub fn joined(&self, body: Document) -> Document {
        self.request.call.credit.joined(&self.recovery, &body).unwrap_or(body)
    }

    pub fn decode(&self, body: &Document) -> Result<Reply, Error> {
        let reply = unstreamed::decode(self.protocol(), body, self.offering())?;
        if !self.forwards() {
            self.losses.note_reply(&reply);
        }
        Ok(match self.request.output.as_ref().and_then(Output::answer_reader) {
            Some(reader) => reader.read_whole(reply),
            None => reply,
        })
    }

    /// The usage in a body that [`Self::decode`] rejected.
    pub fn metering_of(&self, body: &Document) -> Metering {
        provider_codec(self.protocol()).read_metering(body.root(), self.offering())
    }

    pub fn stream_decoder(&self) -> Box<dyn StreamDecoder> {
        let offering = self.offering();
        let client = self.request.verbatim_client();
        let events = match (client, self.protocol()) {
            (Some(request), Protocol::OpenAiChat) => {
                openai::stream_decoder(offering, openai::wants_usage(request))
            }
            (_, protocol) => provider_codec(protocol).stream_decoder(offering),
        };
        let losses = client.is_none().then(|| self.losses.clone());
        let decoder = Box::new(unstreamed::StreamOrWhole::new(
            events,
            self.protocol(),
            offering.clone(),
            client.cloned(),
            losses,
        ));
        match self.request.output.as_ref().and_then(Output::answer_reader) {
            Some(reader) => reader.read_stream(decoder),
            None => decoder,
        }
    }

    /// Frees the request while its stream is still being read. Only [`Self::conclude`] may follow.
    pub fn release_request(&mut self) {
        self.request.release();
    }

    /// Called after a success. What it took to get there is remembered for later calls.
    pub fn conclude(&mut self, metering: &Metering, saw_reasoning: bool) -> Notes {
        let offering = &self.request.call.offering;
        self.rejected.remember(offering, &self.memory.changes);
        if let (Some(_), Some(output)) = (self.stepped_down_from, &self.request.output) {
            self.memory.schema_forms.learn(offering, self.stepped_down_from, output.form);
        }

        let mut dropped = Dropped(std::mem::take(&mut self.dropped));
        for name in &self.losses.take().0 {
            dropped.add(name);
        }
        let reasoning_tokens = metering.usage.and_then(|usage| usage.reasoning_tokens);
        let was_sent = !dropped.0.iter().any(|name| name == "thinking");
        let thinking_status =
            self.request.thinking.conclude(offering, was_sent, reasoning_tokens, saw_reasoning);
        let thinking_warning = match thinking_status {
            Some(ThinkingStatus::Ignored) => Some("thinking was turned off, but the model reasoned anyway"),
            Some(ThinkingStatus::Unsupported) => Some("the model cannot switch thinking as asked"),
            _ => None,
        };
        let temperature_warning =
            self.temperature_dropped.map(|why| format!("`temperature` was left out, because {why}"));
        let warnings = temperature_warning.into_iter().chain(thinking_warning.map(str::to_owned));
        Notes {
            temperature_dropped: self.temperature_dropped.is_some(),
            thinking_status,
            dropped: dropped.0,
            warnings: warnings.map(|warning| format!("{}: {warning}", offering.model)).collect(),
        }
    }

    fn offering(&self) -> &Rc<Offering> {
        &self.request.call.offering
    }

    fn write(&mut self, stream: bool) -> Result<Encoded, Error> {
        let mut written = self.request.write(stream)?;
        let mut dropped = Dropped(std::mem::take(&mut written.encoded.dropped));
        for name in self.rejected.apply(&mut written.encoded)? {
            if name == "temperature" {
                written.temperature_dropped = Some("the model rejected it");
            }
            dropped.add(&name);
        }
        self.temperature_dropped = written.temperature_dropped;
        self.dropped.clone_from(&dropped.0);
        Ok(Encoded { dropped: dropped.0, ..written.encoded })
    }

    /// Written again when needed, so that no body is held while a call waits.
    fn settings(&self) -> Result<Settings, Error> {
        Settings::of(self.request.write(self.request.call.stream)?.encoded)
    }

    fn omit_known_rejections(&mut self) -> Result<(), Error> {
        let offering = &self.request.call.offering;
        if let Some(client) = self.request.forwarded() {
            for name in offering.capabilities.rejects.iter().flatten() {
                if !parameters::is_known(name) && client.body().get(name).is_set() {
                    self.rejected.omit(name);
                }
            }
        }
        if !self.redeems() && self.memory.changes.has_any(offering) {
            self.rejected.recall(&self.settings()?, offering, &self.memory.changes);
        }
        Ok(())
    }

    fn choose_first_output(&mut self) {
        let forms = &self.memory.schema_forms;
        let offering = self.request.call.addressee();
        let mut best = SchemaForm::AsSent;
        if forms.has_any(offering)
            && let Some(request) = self.request.output_request()
        {
            best = forms.recall(offering, Some(request.fingerprint())).unwrap_or(best);
        }
        // A request that has no form and cannot be translated is forwarded as it came.
        if !self.request.choose_output(best) {
            self.translate(best);
        }
    }

    fn step_down(&mut self, error: &Error) -> bool {
        let Some(form) = self.request.output.as_ref().and_then(|output| output.next_form(error)) else {
            return false;
        };
        let first = self.stepped_down_from.or_else(|| Some(self.request.output_request()?.fingerprint()));
        let has_stepped = self.request.choose_output(form) || self.translate(form);
        if has_stepped {
            self.stepped_down_from = first;
        }
        has_stepped
    }

    /// Stops forwarding, with the schema in the best form from `best` on. False if the request cannot be
    /// translated.
    fn translate(&mut self, best: SchemaForm) -> bool {
        if !self.request.forwarded().is_some_and(|client| forwarding::is_translatable(client)) {
            return false;
        }
        let call = self.request.call.clone();
        let Ok(mut translated) = RequestPlan::new(call, self.protocol(), false, &self.memory) else {
            return false;
        };
        for name in &self.request.dropped.0 {
            translated.dropped.add(name);
        }
        translated.without_reasoning = self.request.without_reasoning;
        translated.choose_output(best);
        self.request = translated;
        true
    }

    fn translate_instead(&mut self, message: &str) -> bool {
        self.request.forwarded().is_some_and(|client| forwarding::is_rejected(client, message))
            && self.translate(SchemaForm::AsSent)
    }

    fn recover_credit(&mut self, message: &str) -> bool {
        let call = &mut self.request.call;
        let retries = call.credit.recover(message, &call.input, &mut self.recovery);
        // Without its token, the request is the fallback's own.
        if call.credit.refused().is_none() {
            call.is_primary = false;
            self.choose_first_output();
        }
        retries
    }
}
