//! A chat run: render, ask, walk the refusal chain, check the output, and ask again if it is invalid.

mod answer;
mod call;
mod child;
mod listener;
mod outlet;
mod prepare;
mod refusal;
mod validation;

use std::rc::Rc;

use call::ChatOperation;
pub(super) use child::{built_in_prompt, follow_up};
pub(super) use outlet::Outlet;
use refusal::Chain;
use validation::Verdict;

use super::attempts::Operation;
use super::lineup::Lineup;
use super::run::Run;
use super::{Input, ProgressStep, parallel};
use crate::catalog::Offering;
use crate::chat::{Conversation, Error, Role};
use crate::prompt::{RenderInput, Rendered, compose};
use crate::wire::ChatInput;

pub(super) async fn run(run: &mut Run, mut outlet: Option<&mut Outlet<'_>>) -> Result<(), Error> {
    let mut lineup = run.line_up().await?;
    let input = match &run.lineage.arm {
        Some(arm) => arm.input.clone(),
        None => chat_input(run, Some(lineup.seat.offering())).await?,
    };
    let is_parallel = run.lineage.arm.is_none() && parallel::is_wanted(&run.plan.settings);
    // A client of the gateway cannot be told to discard an answer, so it gets only one that has passed.
    let is_collected = is_parallel || (matches!(input, ChatInput::Proxied(_)) && run.plan.checks_output());
    let outcome = if is_parallel {
        Box::pin(parallel::run(run, lineup, input)).await
    } else {
        converse(run, &mut lineup, input, outlet.as_deref_mut().filter(|_| !is_collected)).await
    };
    if let Some(outlet) = outlet.filter(|_| is_collected && (outcome.is_ok() || run.summary.refused)) {
        outlet.replay(run);
    }
    outcome
}

async fn converse(
    run: &mut Run,
    lineup: &mut Lineup,
    input: ChatInput,
    outlet: Option<&mut Outlet<'_>>,
) -> Result<(), Error> {
    let mut operation = ChatOperation::new(run, input.clone(), outlet);
    let mut chain = Chain::default();
    loop {
        let asked = chain.ask(run, lineup, &mut operation).await;
        run.summary.incomplete = asked.is_err() && operation.has_delivered();
        let reply = operation.take_reply(run, asked.is_ok());
        answer::present(run, &operation, reply, asked.is_ok());
        asked?;
        if run.summary.refused {
            answer::write_for_client(run, &mut operation, false);
            return Err(refusal::as_error(run));
        }
        match validation::check(run, !operation.is_committed()).await? {
            Verdict::Accept { was_changed } => {
                answer::write_for_client(run, &mut operation, was_changed);
                return Ok(());
            }
            Verdict::AskAgain => operation.input = validation::with_feedback(run, &input)?,
        }
    }
}

/// The caller's conversation, behind whatever the prompt renders.
pub(super) async fn chat_input(run: &mut Run, first: Option<&Offering>) -> Result<ChatInput, Error> {
    let given = match &run.request.input {
        Input::Proxied(client) => return Ok(ChatInput::Proxied(client.clone())),
        Input::Chat { conversation, .. } => conversation.clone(),
        Input::Count(_) | Input::Kind { .. } => Rc::default(),
    };
    let rendered = render(run, first, given.messages.len()).await?;
    if rendered.is_empty() && given.messages.iter().any(|message| message.role != Role::System) {
        return Ok(ChatInput::Neutral(given));
    }
    let messages = compose(rendered, &given.messages, run.plan.settings.template_role)?;
    let (tools, tool_choice) = (given.tools.clone(), given.tool_choice.clone());
    Ok(ChatInput::Neutral(Rc::new(Conversation { messages, tools, tool_choice, ..*given })))
}

/// What the run's prompt renders to; nothing when it has none.
pub(super) async fn render(
    run: &Run,
    first: Option<&Offering>,
    conversation_length: usize,
) -> Result<Vec<Rendered>, Error> {
    let (engine, request) = (&run.engine, &run.request);
    if let Some(text) = &request.details.system_prompt_override {
        return Ok(vec![Rendered { role: None, text: text.clone() }]);
    }
    let Some(prompt) = request.prompt.as_ref().filter(|prompt| !prompt.templates.is_empty()) else {
        return Ok(Vec::new());
    };
    run.progress(ProgressStep::Rendering, None);
    let mut placeholders = None;
    if let Some(ask) =
        run.context.services.placeholders.as_ref().filter(|_| engine.templates.uses_placeholders(prompt))
    {
        let answer = run.consult(&mut ask(&run.info())).await?;
        placeholders =
            answer.inspect_err(|problem| run.log_hook_failure("placeholders", problem)).ok().flatten();
    }
    let mut parameters = request.options.parameters.clone();
    parameters.fill_from(&run.plan.parameters);
    let input = RenderInput {
        data: request.data.as_ref(),
        template_data: request.template_data.as_ref(),
        system_prompt_override: None,
        host_placeholders: placeholders.as_ref(),
        user: request.details.user.as_ref(),
        settings: &run.plan.settings,
        parameters: &parameters,
        model: first.map(|offering| &*offering.model),
        vendor: first.map(|offering| &*offering.vendor.name),
        configuration: request.details.configuration_id.as_deref(),
        conversation_length,
        now_ms: request.details.now.unwrap_or(run.record.started_at),
        clock: &*run.context.host.clock,
        cancellation: &run.context.cancellation,
    };
    engine.templates.render(&engine.catalog, prompt, &input)
}
