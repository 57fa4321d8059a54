//! The third stage: the prompt's templates are rendered into the job.

use std::rc::Rc;

use super::job::{ChatJob, Job};
use super::run::Run;
use super::services::ProgressStep;
use crate::catalog::{Offering, TemplateRole};
use crate::chat::{Conversation, Error, Role};
use crate::prompt::{RenderInput, Rendered, compose};
use crate::wire::ChatInput;
use crate::wire::kinds::Form;

/// `first_choice` is the model that placeholders name.
pub async fn render(run: &Run, job: Job, first_choice: &Offering) -> Result<Job, Error> {
    Ok(match job {
        // An arm is given what its parent rendered.
        Job::Chat(ChatJob { input: ChatInput::Neutral(given), recipient }) if run.lineage.arm.is_none() => {
            let input = ChatInput::Neutral(conversation(run, given, first_choice).await?);
            Job::Chat(ChatJob { input, recipient })
        }
        Job::Kind { form: given, for_client } => Job::Kind { form: form(run, given).await?, for_client },
        job => job,
    })
}

/// The caller's conversation, behind whatever the prompt renders.
async fn conversation(
    run: &Run,
    given: Rc<Conversation>,
    first_choice: &Offering,
) -> Result<Rc<Conversation>, Error> {
    let rendered = templates(run, Some(first_choice), given.messages.len()).await?;
    if rendered.is_empty() && given.messages.iter().any(|message| message.role != Role::System) {
        return Ok(given);
    }
    Ok(Rc::new(Conversation {
        messages: compose(rendered, &given.messages, run.plan.settings.template_role)?,
        ..Conversation::clone(&given)
    }))
}

/// A form without a text gets what the prompt renders.
async fn form(run: &Run, mut form: Rc<Form>) -> Result<Rc<Form>, Error> {
    if !form.text().is_set() {
        let rendered = templates(run, None, 0).await?;
        if !rendered.is_empty() {
            form = form.with(form.text_key(), joined(&rendered))?;
        }
    }
    form.check()?;
    Ok(form)
}

pub fn joined(rendered: &[Rendered]) -> String {
    rendered.iter().map(|piece| piece.text.as_str()).collect::<Vec<_>>().join("\n\n")
}

/// What the run's prompt renders to; nothing when it has none.
pub async fn templates(
    run: &Run,
    first_choice: Option<&Offering>,
    conversation_length: usize,
) -> Result<Vec<Rendered>, Error> {
    let Run { engine, request, .. } = run;
    if let Some(text) = &request.details.system_prompt_override {
        // It is a system prompt by name, so it is one even when it stands alone.
        let role = (run.plan.settings.template_role == TemplateRole::Auto).then_some(Role::System);
        return Ok(vec![Rendered { role, text: text.clone() }]);
    }
    let Some(prompt) = request.prompt.as_ref().filter(|prompt| !prompt.templates.is_empty()) else {
        return Ok(Vec::new());
    };
    run.reporter.progress(ProgressStep::Rendering);
    let mut placeholders = None;
    if let Some(hook) = &run.context.services.placeholders
        && engine.templates.uses_placeholders(prompt)
    {
        let answer = run.await_host(hook(&run.reporter.info)).await?;
        placeholders = run.reporter.unless_failed("placeholders", answer);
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
        model: first_choice.map(|offering| &*offering.model),
        vendor: first_choice.map(|offering| &*offering.vendor.name),
        configuration: request.details.configuration_id.as_deref(),
        conversation_length,
        now_ms: request.details.now.unwrap_or(run.started_at),
        clock: &*run.context.host.clock,
        cancellation: &run.context.cancellation,
    };
    engine.templates.render(&engine.catalog, prompt, &input)
}
