//! Writes one candidate's request, with every decision that has been made about it.

use std::rc::Rc;
use std::sync::Arc;

use super::body;
use super::call::ChatCall;
use super::content::ContentRules;
use super::memory::{DialectMemory, SchemaForm};
use super::output::{Output, OutputRequest, clients_schema, takes_format};
use super::parameters::{self, Circumstances};
use super::thinking::Thinking;
use super::{limit, plan, provider_tools};
use crate::catalog::PromptCaching;
use crate::chat::{Conversation, Error, Protocol, ResponseFormat};
use crate::wire::forward::Forwarding;
use crate::wire::protocols::provider_codec;
use crate::wire::shared::default_max_tokens;
use crate::wire::signatures::ReplayPolicy;
use crate::wire::{ChatInput, ClientRequest, Dropped, Encoded, Encoding, ProviderTool, cache};

pub struct RequestPlan {
    pub call: ChatCall,
    pub protocol: Protocol,
    pub forwards: bool,
    /// The client's web search, where a translation offers the provider's own.
    pub search: Option<ProviderTool>,
    pub thinking: Thinking,
    pub content: ContentRules,
    /// None without a schema, or where a forwarded request has no form for it.
    pub output: Option<Output>,
    /// The provider rejected the conversation's signatures.
    pub without_reasoning: bool,
    /// What is left out of every try.
    pub dropped: Dropped,
}

pub struct Written {
    pub encoded: Encoded,
    /// Why `temperature` was left out.
    pub temperature_dropped: Option<&'static str>,
}

impl RequestPlan {
    /// The schema's form is chosen afterwards.
    pub fn new(
        mut call: ChatCall,
        protocol: Protocol,
        forwards: bool,
        memory: &Arc<DialectMemory>,
    ) -> Result<Self, Error> {
        let mut dropped = Dropped::default();
        limit::fit(&mut call, protocol, forwards, &mut dropped);
        plan::adopt_input(&mut call, protocol, forwards, &mut dropped)?;
        let mut search = None;
        if !forwards && let Some(request) = call.input.request() {
            search = provider_tools::usable_search(&call, protocol);
            provider_tools::settle(request.translation()?, search.as_ref(), protocol, &mut dropped)?;
        }
        Ok(Self {
            thinking: Thinking::plan(&call, protocol, memory.clone())?,
            content: ContentRules::of(call.addressee(), protocol),
            call,
            protocol,
            forwards,
            search,
            output: None,
            without_reasoning: false,
            dropped,
        })
    }

    /// Lets go of everything that is a part of the caller's request. Nothing can be written afterwards.
    pub fn release(&mut self) {
        self.call.input = ChatInput::Neutral(Rc::default());
        self.search = None;
        if let Some(output) = &mut self.output {
            output.detach_schema();
        }
    }

    pub fn forwarded(&self) -> Option<&Rc<ClientRequest>> {
        self.call.input.request().filter(|_| self.forwards)
    }

    /// The client, if it is given the provider's reply as it came. Only that can hold several choices.
    pub fn verbatim_client(&self) -> Option<&Rc<ClientRequest>> {
        let is_standard = self.call.offering.vendor.dialect.standard_replies != Some(false);
        self.forwarded().filter(|client| is_standard || client.choices > 1)
    }

    pub fn max_tokens(&self) -> Option<u64> {
        let required = || default_max_tokens(&self.call.offering);
        self.call.parameters.max_tokens.or_else(|| (self.protocol == Protocol::Anthropic).then(required))
    }

    /// The library's own callers mark what they want cached.
    fn caches_automatically(&self) -> bool {
        !self.forwards
            && self.call.input.request().is_some()
            && self.call.provider.prompt_caching != Some(PromptCaching::Off)
    }

    pub fn adds_markers(&self) -> bool {
        let ChatCall { input, offering, .. } = &self.call;
        let needs_markers =
            |conversation: Rc<_>| cache::needs_markers(&conversation, offering, self.protocol);
        self.caches_automatically() && input.conversation().is_ok_and(needs_markers)
    }

    pub fn output_request(&self) -> Option<OutputRequest<'_>> {
        let avoids_forcing =
            || self.search.is_some() || self.thinking.excludes_forced_tools(&self.call, self.protocol);
        OutputRequest::of(&self.call, self.protocol, &avoids_forcing)
    }

    /// Takes the best form from `best` on. False if none is left without translating the request.
    pub fn choose_output(&mut self, best: SchemaForm) -> bool {
        let Some(request) = self.output_request() else { return true };
        let Some(output) = request.choose(best, self.forwards) else { return false };
        self.output = Some(output);
        true
    }

    pub fn write(&self, stream: bool) -> Result<Written, Error> {
        let call = &self.call;
        let offering = call.addressee();
        let mut dropped = self.dropped.clone();
        let mut parameters = call.parameters.clone();
        let mut provider = call.provider.clone();
        parameters.max_tokens = self.max_tokens();
        self.thinking.apply(&mut parameters, &mut provider);
        if self.thinking.is_overruled() {
            dropped.add("thinking");
        }
        let circumstances = Circumstances {
            protocol: self.protocol,
            thinks: self.thinking.is_on(call, self.protocol),
            is_stored: body::is_stored(call),
        };
        let temperature_dropped =
            parameters::fit(&mut parameters, &call.offering, &circumstances, &mut dropped);

        let provider = &provider;
        let schema = self.output.as_ref().and_then(Output::native_schema);
        let replay = &ReplayPolicy {
            offering: (!self.without_reasoning).then(|| offering.clone()),
            protocol: self.protocol,
            client: call.input.request().map(|request| request.protocol),
            is_primary: call.is_primary,
            is_primary_vendor: call.is_primary_vendor,
        };
        let mut encoded = if let Some(request) = self.forwarded() {
            if self.output.is_none() && call.schema.is_some() && clients_schema(request).is_none() {
                dropped.add("schema");
            }
            let parameters = &parameters;
            request.forward(&Forwarding {
                request,
                offering,
                parameters,
                provider,
                schema,
                stream,
                replay,
            })?
        } else {
            let mut conversation = replay.filter(&call.input.conversation()?);
            if self.caches_automatically() {
                self.content.keep_prefix(&mut conversation, &mut dropped);
            }
            self.content.apply(&mut conversation, &mut dropped);
            if let Some(output) = &self.output {
                output.apply(&mut conversation, &mut parameters, &mut dropped);
            } else if parameters.response_format == Some(ResponseFormat::Json) && !takes_format(call) {
                parameters.response_format = None;
                dropped.add("response_format");
            }
            if self.adds_markers() {
                cache::add_markers(Rc::make_mut(&mut conversation));
            }
            provider_codec(self.protocol).encode(&Encoding {
                offering,
                conversation: &conversation,
                web_search: self.search.as_ref().and_then(|tool| tool.search.as_ref()),
                parameters: &parameters,
                provider,
                schema,
                stream,
            })?
        };
        encoded.body = body::add_extra_fields(call, self.protocol, self.forwards, encoded.body)?;
        for name in &encoded.dropped {
            dropped.add(name);
        }
        encoded.dropped = dropped.0;
        Ok(Written { encoded, temperature_dropped })
    }

    /// An account may have the provider's search turned off.
    pub fn drop_search(&mut self, message: &str) -> bool {
        let Self { call, protocol, search, dropped, .. } = self;
        let translation = call.input.request().and_then(|request| request.translation().ok());
        let drops = search.is_some()
            && provider_tools::rejects_search(message)
            && translation.is_some_and(|translation| {
                provider_tools::settle(translation, None, *protocol, dropped).is_ok()
            });
        if drops {
            *search = None;
        }
        drops
    }

    /// Markers that nobody asked for must not fail a request.
    pub fn drop_markers(&mut self, message: &str) -> bool {
        let drops = ["cache_control", "cachepoint", "cache point", "caching"]
            .iter()
            .any(|word| message.contains(word))
            && self.adds_markers();
        if drops {
            self.call.provider.prompt_caching = Some(PromptCaching::Off);
            self.dropped.add("cache");
        }
        drops
    }

    pub fn rewrite_content(&mut self, message: &str) -> bool {
        let Self { call, content, forwards, .. } = self;
        !*forwards
            && call.input.conversation().is_ok_and(|conversation| content.learn(message, &conversation))
    }

    /// A signature without an issuer may be a fallback's from an earlier turn, which only its rejection shows.
    pub fn drop_reasoning(&mut self, message: &str) -> bool {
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
