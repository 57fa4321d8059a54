//! One chat call to one offering, with the retries that only change how it is spelled.

mod billing;
mod body;
mod credit;
mod forwarding;
mod limit;
mod losses;
mod plan;
mod provider_tools;
mod thinking;
mod unstreamed;

use std::rc::Rc;

pub use credit::Credit;
use credit::Recovery;
use losses::Losses;
use thinking::Thinking;
pub use thinking::{DialectMemory, ThinkingStatus, thinking_switchable};

use super::errors::error_within;
use super::forward::Forwarding;
use super::protocols::provider_codec;
use super::signatures::Trust;
use super::{
    ChatInput, ClientRequest, Dropped, Encoded, Encoding, Exposure, ProviderTool, StreamDecoder, cache,
    openai,
};
use crate::catalog::{Offering, PromptCaching, ProviderSettings, ThinkingMode};
use crate::chat::{CacheTtl, Conversation, Error, ErrorClass, Media, Metering, Parameters, Protocol, Reply};
use crate::json::{Document, Json};

#[derive(Clone)]
pub struct ChatCall {
    pub offering: Rc<Offering>,
    pub input: ChatInput,
    /// Final. For a proxied request: the client's, filled from the route's and clamped.
    pub parameters: Parameters,
    pub provider: ProviderSettings,
    pub schema: Option<Json>,
    pub stream: bool,
    /// The model is the one first selected, so signatures without an issuer are presumed its own.
    /// When a credit is redeemed, this is said of the model that refused.
    pub is_primary: bool,
    pub is_primary_vendor: bool,
    pub credit: Credit,
}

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
    call: ChatCall,
    protocol: Protocol,
    forwards: bool,
    /// The client's web search, where a translation offers the provider's own.
    search: Option<ProviderTool>,
    memory: Rc<DialectMemory>,
    thinking: Thinking,
    /// Why `temperature` was left out.
    temperature_dropped: Option<&'static str>,
    /// The provider rejected the conversation's signatures.
    without_reasoning: bool,
    recovery: Recovery,
    /// None when the reply is forwarded.
    losses: Option<Rc<Losses>>,
    dropped: Dropped,
    /// What the last request left out, besides.
    dropped_by_codec: Vec<String>,
}

/// Whether the offering's protocol has a form for this media.
pub fn carries(offering: &Offering, media: &Media) -> bool {
    provider_codec(offering.vendor.protocol).carries(media)
}

impl ChatExchange {
    pub fn new(call: ChatCall, memory: Rc<DialectMemory>) -> Result<Self, Error> {
        let protocol = plan::protocol(&call);
        let forwards = forwarding::suits(&call, protocol);
        Self::over(protocol, forwards, call, memory)
    }

    fn over(
        protocol: Protocol,
        forwards: bool,
        mut call: ChatCall,
        memory: Rc<DialectMemory>,
    ) -> Result<Self, Error> {
        if protocol != Protocol::Anthropic {
            call.credit = Credit::Off;
        }
        let mut dropped = Dropped::default();
        limit::fit(&mut call, protocol, forwards, &mut dropped);
        plan::adopt_input(&mut call, protocol, forwards, &mut dropped)?;
        let mut search = None;
        if !forwards && let Some(request) = call.input.request() {
            search = provider_tools::usable_search(&call, protocol);
            provider_tools::settle(request.translation()?, search.as_ref(), protocol, &mut dropped)?;
        }
        let thinking = Thinking::plan(&call, protocol, memory.clone())?;
        let client = call.input.request().map(|request| request.protocol);
        let losses = (!forwards).then(|| Rc::new(Losses::new(client)));
        let mut exchange = Self {
            call,
            protocol,
            forwards,
            search,
            memory,
            thinking,
            temperature_dropped: None,
            without_reasoning: false,
            recovery: Recovery::default(),
            losses,
            dropped,
            dropped_by_codec: Vec::new(),
        };
        if exchange.call.offering.capabilities.supports_sampling == Some(false) {
            exchange.drop_sampling(&|_| true, "the model takes no sampling parameters");
        }
        Ok(exchange)
    }

    /// The client speaks the provider's protocol, and gets the provider's own body or frames.
    pub fn forwards(&self) -> bool {
        self.forwards
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// The output limit that is sent, if any.
    pub fn max_tokens(&self) -> Option<u64> {
        let required = || super::shared::default_max_tokens(&self.call.offering);
        self.call.parameters.max_tokens.or_else(|| (self.protocol == Protocol::Anthropic).then(required))
    }

    /// What this candidate's request could consume.
    pub fn exposure(&self) -> Exposure {
        let mut exposure = self.call.input.exposure();
        if !self.forwards {
            exposure.provider_tools = self.search.iter().cloned().collect();
        }
        if self.adds_markers() {
            exposure.writes_cache = exposure.writes_cache.max(Some(CacheTtl::FiveMinutes));
        }
        exposure
    }

    /// Whether the next request still carries a fallback credit token.
    pub fn redeems(&self) -> bool {
        self.call.credit.refused().is_some()
    }

    /// The next try's request.
    pub fn encode(&mut self) -> Result<Encoded, Error> {
        let mut encoded = self.encode_plain(self.call.stream)?;
        // A stream's headers go out before `conclude`.
        encoded.dropped.extend(self.dropped.0.iter().cloned());
        self.call.credit.attach(&self.call.offering, &self.recovery, &mut encoded);
        Ok(encoded)
    }

    /// The request that counts this call's input tokens, or None if the provider cannot count.
    pub fn encode_count(&mut self) -> Result<Option<Encoded>, Error> {
        let chat = self.encode_plain(false)?;
        Ok(provider_codec(self.protocol).count_request(chat, &self.call.offering))
    }

    pub fn decode_count(&self, body: &Document) -> Result<u64, Error> {
        provider_codec(self.protocol).read_count(body.root()).ok_or_else(|| {
            error_within(body.root(), false)
                .unwrap_or_else(|| super::errors::malformed("a reply with no token count"))
        })
    }

    /// Whether to encode and send again, because `error` rejected only how the request was spelled.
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
            let retries = self.call.credit.recover(&message, &self.call.input, &mut self.recovery);
            // Without its token, the request is the fallback's own.
            self.call.is_primary &= self.redeems();
            return retries;
        }
        let sent = self.max_tokens();
        if limit::lower_as_told(&mut self.call, sent, &message, &mut self.dropped)
            || self.translate_instead(&message)
            || self.drop_search(&message)
        {
            return true;
        }
        if ["temperature", "top_p", "top_k"].iter().any(|name| message.contains(name)) {
            return self
                .sampling_objection(&message)
                .is_some_and(|why| self.drop_sampling(&|name| message.contains(name), why));
        }
        self.drop_reasoning(&message) || self.thinking.advance(&message)
    }

    /// A whole reply's body, behind the refused answer that it continues, if it continues one.
    pub fn joined(&self, body: Document) -> Document {
        self.call.credit.joined(&self.recovery, &body).unwrap_or(body)
    }

    pub fn decode(&self, body: &Document) -> Result<Reply, Error> {
        let reply = unstreamed::decode(self.protocol, body, &self.call.offering)?;
        self.losses.iter().for_each(|losses| losses.note_reply(&reply));
        Ok(reply)
    }

    /// The usage in a body that [`Self::decode`] rejected.
    pub fn metering_of(&self, body: &Document) -> Metering {
        provider_codec(self.protocol).read_metering(body.root(), &self.call.offering)
    }

    pub fn stream_decoder(&self) -> Box<dyn StreamDecoder> {
        let offering = &self.call.offering;
        let events = match (self.forwarded(), self.protocol) {
            (Some(request), Protocol::OpenAiChat) => {
                openai::stream_decoder(offering, openai::wants_usage(request))
            }
            _ => provider_codec(self.protocol).stream_decoder(offering),
        };
        Box::new(unstreamed::Tolerant::new(
            events,
            self.protocol,
            offering.clone(),
            self.forwarded().cloned(),
            self.losses.clone(),
        ))
    }

    /// Called after a success.
    pub fn conclude(&mut self, metering: &Metering, saw_reasoning: bool) -> Notes {
        let mut dropped = std::mem::take(&mut self.dropped);
        let lost = self.losses.as_ref().map(|losses| losses.take()).unwrap_or_default();
        self.dropped_by_codec.iter().chain(&lost.0).for_each(|name| dropped.add(name));
        let reasoning_tokens = metering.usage.and_then(|usage| usage.reasoning_tokens);
        let was_sent = !dropped.0.iter().any(|name| name == "thinking");
        let thinking_status =
            self.thinking.conclude(&self.call.offering, was_sent, reasoning_tokens, saw_reasoning);
        let thinking_warning = thinking_status.and_then(|status| match status {
            ThinkingStatus::Ignored => {
                Some("thinking was turned off, but the model reasoned anyway".to_owned())
            }
            ThinkingStatus::Unsupported => Some("the model cannot switch thinking as asked".to_owned()),
            ThinkingStatus::Applied | ThinkingStatus::Unknown => None,
        });
        let temperature_warning =
            self.temperature_dropped.map(|why| format!("`temperature` was left out, because {why}"));
        let warnings = temperature_warning.into_iter().chain(thinking_warning);
        Notes {
            temperature_dropped: self.temperature_dropped.is_some(),
            thinking_status,
            dropped: dropped.0,
            warnings: warnings.map(|warning| format!("{}: {warning}", self.call.offering.model)).collect(),
        }
    }

    fn forwarded(&self) -> Option<&Rc<ClientRequest>> {
        self.call.input.request().filter(|_| self.forwards)
    }

    fn adds_markers(&self) -> bool {
        let ChatCall { input, offering, provider, .. } = &self.call;
        let needs_markers =
            |conversation: Rc<_>| cache::needs_markers(&conversation, offering, self.protocol);
        !self.forwards
            && input.request().is_some()
            && provider.prompt_caching != Some(PromptCaching::Off)
            && input.conversation().is_ok_and(needs_markers)
    }

    fn translate_instead(&mut self, message: &str) -> bool {
        if !self.forwarded().is_some_and(|request| forwarding::is_rejected(request, message)) {
            return false;
        }
        let Ok(mut translated) = Self::over(self.protocol, false, self.call.clone(), self.memory.clone())
        else {
            return false;
        };
        for name in &self.dropped.0 {
            translated.dropped.add(name);
        }
        *self = translated;
        true
    }

    /// An account may have the provider's search turned off.
    fn drop_search(&mut self, message: &str) -> bool {
        let translation = self.call.input.request().and_then(|request| request.translation().ok());
        let drops = self.search.is_some()
            && provider_tools::rejects_search(message)
            && translation.is_some_and(|translation| {
                provider_tools::settle(translation, None, self.protocol, &mut self.dropped).is_ok()
            });
        if drops {
            self.search = None;
        }
        drops
    }

    fn encode_plain(&mut self, stream: bool) -> Result<Encoded, Error> {
        let call = &self.call;
        let (mut parameters, mut provider) = (call.parameters.clone(), call.provider.clone());
        parameters.max_tokens = self.max_tokens();
        self.thinking.apply(&mut parameters, &mut provider);
        let (parameters, provider, schema) = (&parameters, &provider, call.schema.as_ref());
        let offering = call.credit.refused().unwrap_or(&call.offering);
        let trust = &Trust {
            offering: Some(offering.clone()).filter(|_| !self.without_reasoning),
            protocol: self.protocol,
            client: call.input.request().map(|request| request.protocol),
            is_primary: call.is_primary,
            is_primary_vendor: call.is_primary_vendor,
        };
        let mut encoded = match self.forwarded() {
            Some(request) => request.forward(&Forwarding {
                request,
                offering,
                parameters,
                provider,
                schema,
                stream,
                trust,
            })?,
            None => {
                let mut conversation = trust.filter(&self.call.input.conversation()?);
                if self.adds_markers() {
                    cache::add_markers(Rc::make_mut(&mut conversation));
                }
                provider_codec(self.protocol).encode(&Encoding {
                    offering,
                    conversation: &conversation,
                    web_search: self.search.as_ref().and_then(|tool| tool.search.as_ref()),
                    parameters,
                    provider,
                    schema,
                    stream,
                })?
            }
        };
        plan::check_schema_was_carried(call, self.protocol, &encoded)?;
        encoded.body = body::add_extra_fields(call, self.protocol, self.forwards, encoded.body)?;
        self.dropped_by_codec.clone_from(&encoded.dropped);
        Ok(encoded)
    }

    /// Why the provider takes no value at all. None for a value that is merely out of range.
    fn sampling_objection(&self, message: &str) -> Option<&'static str> {
        const PHRASES: [&str; 6] =
            ["unsupported", "not support", "deprecat", "must be omitted", "not allowed", "not permitted"];
        let only_default = message.split_once("only").is_some_and(|(_, rest)| rest.contains("default"));
        let thinks = self.thinking.mode() == Some(ThinkingMode::On)
            || matches!(self.call.provider.thinking, Some(Some(_)))
            || self.forwarded().is_some_and(|request| request.body().get("thinking").is_set());
        if thinks && message.contains("thinking") {
            return Some("the model does not take it while thinking");
        }
        (only_default || PHRASES.iter().any(|phrase| message.contains(phrase)))
            .then_some("the model rejected it")
    }

    /// False if none of those `named` was set.
    fn drop_sampling(&mut self, named: &dyn Fn(&str) -> bool, why: &'static str) -> bool {
        let parameters = &mut self.call.parameters;
        let taken = [
            ("temperature", parameters.temperature.take_if(|_| named("temperature")).is_some()),
            ("top_p", parameters.top_p.take_if(|_| named("top_p")).is_some()),
            ("top_k", parameters.top_k.take_if(|_| named("top_k")).is_some()),
        ];
        for (name, _) in taken.iter().filter(|(_, was_set)| *was_set) {
            self.dropped.add(name);
            self.temperature_dropped = self.temperature_dropped.or((*name == "temperature").then_some(why));
        }
        taken.iter().any(|(_, was_set)| *was_set)
    }

    /// A signature without an issuer may be a fallback's from an earlier turn, which only its rejection shows.
    fn drop_reasoning(&mut self, message: &str) -> bool {
        let is_signed = |conversation: Rc<Conversation>| {
            conversation
                .messages
                .iter()
                .flat_map(|message| &message.content)
                .any(|part| part.signature.is_some())
        };
        let drops = !self.without_reasoning
            && ["signature", "encrypted", "redacted_thinking"].iter().any(|word| message.contains(word))
            && self.call.input.conversation().is_ok_and(is_signed);
        if drops {
            self.without_reasoning = true;
            self.dropped.add("reasoning");
        }
        drops
    }
}
