//! Chat as an operation of the attempt loop: builds the request for each candidate.

use std::rc::Rc;

use super::call::{ChatAttempt, Prepared};
use super::check::Feedback;
use super::content;
use super::credit::Hop;
use super::shared::Chat;
use crate::catalog::Offering;
use crate::chat::{Conversation, EffortSetting, Error, Message, Parameters};
use crate::engine::answer::{Content, Sent};
use crate::engine::attempts::{Call, Destination, Operation};
use crate::engine::billing::Observed;
use crate::engine::budget;
use crate::engine::job::{ChatJob, Recipient};
use crate::engine::run::Run;
use crate::engine::services::ThinkingQuery;
use crate::govern::{EffortGrant, EffortQuery, supported_effort};
use crate::json::Problem;
use crate::prompt::{FitInput, fit};
use crate::select::Target;
use crate::wire::{self, ChatExchange, ChatInput, Credit, default_max_tokens};

pub(super) struct ChatOperation<'a, 'chat> {
    pub chat: &'a Chat<'chat>,
    pub hop: &'a Hop,
    /// For a rerun.
    pub feedback: Option<&'a Feedback>,
}

/// What is kept of a call. It holds nothing of the request, unless records keep that.
pub(super) struct ChatOutput {
    pub sent: Sent,
    pub content: Content,
    pub observed: Observed,
    /// The provider's own reply, when the client speaks its protocol.
    pub forwarded_body: Option<Rc<String>>,
    /// The call redeemed a credit, with a body that was written for this offering.
    pub redeemed_for: Option<Rc<Offering>>,
}

impl<'a, 'chat> Operation for ChatOperation<'a, 'chat> {
    type Call = ChatAttempt<'a, 'chat>;
    type Output = ChatOutput;

    fn prepare(&self, Destination { target, provider, .. }: &Destination) -> Result<Self::Call, Error> {
        let Chat { run, first_choice, delivery, .. } = self.chat;
        let offering = target.offering();
        let ChatJob { mut input, recipient } = self
            .chat
            .job()
            .ok_or_else(|| Error::invalid("a stream that has begun cannot be asked for again"))?;
        if let Some(feedback) = self.feedback {
            input = feedback.after(&input)?;
        }

        // A credit needs the refused body as it was.
        let credit = self.hop.credit_at(target, run.now());
        let written_for =
            if let Credit::Redeem { refused, .. } = &credit { refused } else { offering }.clone();
        let effort = grant_effort(run, target);
        let mut parameters = parameters_for(run, target, &written_for, effort);
        let mut sent = Sent { effort, ..Sent::default() };
        if effort.is_some() && parameters.effort.is_none() {
            sent.dropped.push("effort".into());
        }

        let mut is_primary = first_choice.model == written_for.model;
        if !is_primary && let Some(conversation) = hand_off_thinking(run, &input, first_choice, &written_for)?
        {
            input = ChatInput::Neutral(conversation);
            is_primary = true;
        }
        let mut native_prefill = None;
        let mut warnings = Vec::new();
        if let (ChatInput::Neutral(conversation), Recipient::Library { files }) = (&input, &recipient) {
            let fitting = FitInput {
                files,
                prefill: run.plan.settings.assistant_prefill.as_deref(),
                prefill_fallback_mode: run.plan.settings.prefill_fallback_mode,
                carries: &|media| offering.vendor.driver.is_some() || wire::carries(offering, media),
            };
            let fitted = fit(conversation, offering, &fitting);
            if fitted.withholds_prompt_stops {
                parameters.stop_sequences = run.request.options.parameters.stop_sequences.clone();
            }
            warnings = fitted.warnings;
            native_prefill = fitted.native_prefill;
            input = ChatInput::Neutral(fitted.conversation);
        }

        let mut exchange = None;
        if offering.vendor.driver.is_none() {
            let call = wire::ChatCall {
                offering: offering.clone(),
                input: input.clone(),
                parameters: parameters.clone(),
                provider: provider.clone(),
                schema: run.plan.contract.native_schema().cloned(),
                stream: delivery.asks_for_stream,
                is_primary,
                is_primary_vendor: first_choice.vendor.name == offering.vendor.name,
                credit,
            };
            exchange = Some(ChatExchange::new(call, run.engine.state.dialects.clone())?);
        }
        let encoded = exchange.as_mut().map(ChatExchange::encode).transpose()?;
        if run.reporter.keeps_content() {
            sent.messages = input.conversation().ok();
        }
        let prepared = Prepared {
            offering: offering.clone(),
            written_for,
            parameters,
            native_prefill,
            exposes_malformed_arguments: provider.expose_malformed_args == Some(true),
            warnings,
            exchange,
            encoded,
            sent,
        };
        Ok(ChatAttempt::new(self.chat, self.hop, ChatJob { input, recipient }, prepared))
    }

    fn finish(&self, call: Self::Call, succeeded: bool) -> ChatOutput {
        let chat = self.chat;
        let observed = call.observed();
        let ChatAttempt { prepared, mut collector, events, forwarded_body, .. } = call;
        let Prepared { offering, mut exchange, mut sent, mut parameters, .. } = prepared;
        // A client that was promised a typed value must not find a draft before it.
        let hides_value = collector.think_block.was_found() && chat.run.plan.checks_output();
        let forwarded_body = if hides_value { None } else { forwarded_body };
        let reply = collector.take_reply();
        let content = if succeeded {
            content::of_reply(chat, reply, &offering.api_name, prepared.exposes_malformed_arguments)
        } else {
            content::of_failure(chat, &reply)
        };
        if succeeded && let Some(exchange) = &mut exchange {
            let notes = exchange.conclude(&collector.metering, collector.saw_reasoning);
            sent.temperature_dropped = notes.temperature_dropped;
            sent.thinking_status = notes.thinking_status;
            sent.add_dropped(&notes.dropped);
            if notes.temperature_dropped {
                parameters.temperature = None;
            }
            for warning in &notes.warnings {
                chat.run.reporter.warn(warning);
            }
        }
        sent.parameters = Some(parameters);
        if let (Some(stream), Some(events)) = (chat.live_stream, events) {
            stream.end_with(events);
        }
        let redeemed_for =
            exchange.is_some_and(|exchange| exchange.redeems()).then_some(prepared.written_for);
        ChatOutput { sent, content, observed, forwarded_body, redeemed_for }
    }
}

/// The effort that the request, the binding or the prompt asks for, as far as the policy allows it.
fn grant_effort(run: &Run, target: &Target) -> Option<EffortGrant> {
    let settings = &run.plan.settings;
    let details = &run.request.details;
    let bound = target.candidate.binding.as_ref().and_then(|binding| binding.model_parameters.effort);
    let requested = run.request.options.parameters.effort.or(bound).or(run.plan.parameters.effort);
    let query = EffortQuery {
        requested: requested.or(settings.default_effort).map(|setting| setting.0),
        justification: details.effort_justification.clone(),
        agent_id: details.agent_id.clone(),
        agent_ceiling: details.effort_ceiling,
    };
    let hosts_grant = run.reporter.ask("effort", run.context.services.effort.as_ref(), || query.clone());
    hosts_grant.or_else(|| query.grant(settings.effort_policy.as_ref()))
}

/// The request's over the binding's over the prompt's, with the effort lowered to what `written_for` takes.
fn parameters_for(
    run: &Run,
    target: &Target,
    written_for: &Offering,
    effort: Option<EffortGrant>,
) -> Parameters {
    let mut parameters = run.request.options.parameters.clone();
    if let Some(binding) = &target.candidate.binding {
        parameters.fill_from(&binding.model_parameters);
    }
    parameters.fill_from(&run.plan.parameters);
    let levels = written_for.capabilities.efforts.as_deref();
    parameters.effort = effort.and_then(|effort| supported_effort(effort.granted, levels)).map(EffortSetting);
    // A worst case is only that if the provider is told the limit.
    if budget::is_strict(run) {
        parameters.max_tokens.get_or_insert(default_max_tokens(target.offering()));
    }
    parameters
}

/// The host's own version of the conversation for another model, if it has one.
fn hand_off_thinking(
    run: &Run,
    input: &ChatInput,
    from: &Offering,
    to: &Offering,
) -> Result<Option<Rc<Conversation>>, Error> {
    let Some(hook) = &run.context.services.thinking else { return Ok(None) };
    let mut conversation = input.conversation()?;
    let question = || ThinkingQuery {
        run: run.info(),
        from: from.model.clone(),
        to: to.model.clone(),
        messages: conversation.messages.clone(),
    };
    let Some(answer) = run.reporter.ask("thinking", Some(hook), question) else { return Ok(None) };
    let mut messages = Message::read_list(answer.document().map_err(Problem::from)?.root())?;
    // The host vouches for whatever it kept.
    for part in messages.iter_mut().flat_map(|message| &mut message.content) {
        if let Some(signature) = &mut part.signature {
            signature.issuer = None;
        }
    }
    Rc::make_mut(&mut conversation).messages = messages;
    Ok(Some(conversation))
}
