//! Builds a chat request afresh for each candidate.

use std::rc::Rc;

use crate::catalog::{Offering, ProviderSettings};
use crate::chat::{Conversation, EffortSetting, Error, Message, Parameters};
use crate::engine::run::Run;
use crate::engine::{Input, ThinkingQuery};
use crate::govern::{EffortQuery, supported_effort};
use crate::json::Problem;
use crate::prompt::{FitInput, fit};
use crate::select::Seat;
use crate::wire::default_max_tokens;
use crate::wire::{self, ChatCall, ChatExchange, ChatInput, Credit, Encoded};

pub(super) struct Prepared {
    /// As fitted to the candidate.
    pub input: ChatInput,
    pub parameters: Parameters,
    pub native_prefill: Option<String>,
    pub exposes_malformed_arguments: bool,
    /// None for a vendor with a driver.
    pub exchange: Option<ChatExchange>,
    /// The first try's request. Encoding it early shows whether the protocol can carry it.
    pub encoded: Option<Encoded>,
}

impl Prepared {
    pub fn new(
        run: &mut Run,
        seat: &Seat,
        provider: &ProviderSettings,
        input: &ChatInput,
        stream: bool,
        credit: Credit,
    ) -> Result<Self, Error> {
        let offering = seat.offering();
        run.summary.dropped.clear();
        let mut parameters = parameters_for(run, seat, &credit);
        // A credit needs the refused body as it was.
        let written_for = if let Credit::Redeem { refused, .. } = &credit { refused } else { offering };
        let mut is_primary = run.record.original_model.as_ref() == Some(&written_for.model);
        let mut input = input.clone();
        if !is_primary && let Some(conversation) = hand_off_thinking(run, &input, written_for)? {
            (input, is_primary) = (ChatInput::Neutral(conversation), true);
        }
        let mut native_prefill = None;
        if let (ChatInput::Neutral(conversation), Input::Chat { files, .. }) = (&input, &run.request.input) {
            let settings = &run.plan.settings;
            let fitting = FitInput {
                files,
                prefill: settings.assistant_prefill.as_deref(),
                prefill_fallback_mode: settings.prefill_fallback_mode,
                carries: &|media| offering.vendor.driver.is_some() || wire::carries(offering, media),
            };
            let fitted = fit(conversation, offering, &fitting);
            if fitted.withholds_prompt_stops {
                parameters.stop_sequences = run.request.options.parameters.stop_sequences.clone();
            }
            fitted.warnings.into_iter().for_each(|warning| run.warn(warning));
            (input, native_prefill) = (ChatInput::Neutral(fitted.conversation), fitted.native_prefill);
        }

        let call = ChatCall {
            offering: offering.clone(),
            input: input.clone(),
            parameters: parameters.clone(),
            provider: provider.clone(),
            schema: run.plan.contract.native_schema().cloned(),
            stream,
            is_primary,
            is_primary_vendor: run.record.original_vendor.as_ref() == Some(&offering.vendor.name),
            credit,
        };
        let is_http = offering.vendor.driver.is_none();
        let mut exchange =
            is_http.then(|| ChatExchange::new(call, run.engine.dialects.clone())).transpose()?;
        let encoded = exchange.as_mut().map(ChatExchange::encode).transpose()?;
        run.record.parameters = Some(parameters.clone());
        if run.keeps_content() {
            run.record.content.messages = input.conversation().ok();
        }
        let exposes_malformed_arguments = provider.expose_malformed_args == Some(true);
        Ok(Self { input, parameters, native_prefill, exposes_malformed_arguments, exchange, encoded })
    }
}

/// Request > binding > prompt, with effort granted and lowered to what the offering takes.
fn parameters_for(run: &mut Run, seat: &Seat, credit: &Credit) -> Parameters {
    let mut parameters = run.request.options.parameters.clone();
    if let Some(binding) = &seat.candidate.binding {
        parameters.fill_from(&binding.model_parameters);
    }
    parameters.fill_from(&run.plan.parameters);

    let (settings, details) = (&run.plan.settings, &run.request.details);
    let query = EffortQuery {
        requested: parameters.effort.or(settings.default_effort).map(|setting| setting.0),
        justification: details.effort_justification.clone(),
        agent_id: details.agent_id.clone(),
        agent_ceiling: details.effort_ceiling,
    };
    let grant = run.ask("effort", run.context.services.effort.as_ref(), || query.clone());
    run.summary.effort = grant.or_else(|| query.grant(settings.effort_policy.as_ref()));
    let capabilities = &seat.offering().capabilities;
    let granted = run.summary.effort.map(|grant| grant.granted);
    let levels = match credit {
        Credit::Redeem { refused, .. } => &refused.capabilities.efforts,
        Credit::Ask | Credit::Off => &capabilities.efforts,
    };
    parameters.effort =
        granted.and_then(|effort| supported_effort(effort, levels.as_deref())).map(EffortSetting);
    if granted.is_some() && parameters.effort.is_none() {
        run.summary.dropped.push("effort".into());
    }

    // A reservation is only an upper bound if the provider is held to it.
    if run.has_budget() {
        parameters.max_tokens.get_or_insert(default_max_tokens(seat.offering()));
    }
    parameters
}

/// The host's own version of the conversation for another model, if it has one.
fn hand_off_thinking(run: &Run, input: &ChatInput, to: &Offering) -> Result<Option<Rc<Conversation>>, Error> {
    let Some(hook) = &run.context.services.thinking else { return Ok(None) };
    let mut conversation = input.conversation()?;
    let question = || ThinkingQuery {
        run: run.info(),
        from: run.record.original_model.clone().unwrap_or_default(),
        to: to.model.clone(),
        messages: conversation.messages.clone(),
    };
    let Some(answer) = run.ask("thinking", Some(hook), question) else { return Ok(None) };
    let mut messages = Message::read_list(answer.document().map_err(Problem::from)?.root())?;
    // The host vouches for whatever it kept.
    let parts = messages.iter_mut().flat_map(|message| &mut message.content);
    parts.filter_map(|part| part.signature.as_mut()).for_each(|signature| signature.issuer = None);
    Rc::make_mut(&mut conversation).messages = messages;
    Ok(Some(conversation))
}
