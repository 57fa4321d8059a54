//! One cell: its prompt rendered, its provider asked, and the answer graded.

use super::call::{Output, Receipt, Session, Stop};
use super::grade::{Grader, Verdict, grade_decision};
use super::result::{AssertionStatus, Cell, CellStatus};
use super::suite::{Case, Prompt, PromptBody, Provider, template_data};
use super::values::text_of_json;
use crate::chat::ModelKind;
use crate::json::{Json, Writer};

struct Task<'a> {
    session: &'a Session<'a>,
    case: &'a Case,
    provider: &'a Provider,
    prompt: &'a Prompt,
    data: Json,
}

/// Fills in a cell that knows only its place. Returns it with what the provider could not be sent.
pub async fn run(session: &Session<'_>, mut cell: Cell) -> (Cell, Vec<String>) {
    let suite = session.suite;
    let (Some(case), Some((provider, prompt))) = (suite.cases.get(cell.case), suite.columns.get(cell.column))
    else {
        return (cell, Vec::new());
    };
    let mut receipt = Receipt::default();
    let outcome = match session.is_halted() {
        true => Err(Stop::Halted),
        false => {
            let task = Task { session, case, provider, prompt, data: template_data(&case.vars, &suite.env) };
            task.run(&mut cell, &mut receipt).await
        }
    };
    (cell.status, cell.score, cell.reason) = match outcome {
        Ok(Verdict { status: AssertionStatus::Pass, score, reason }) => (CellStatus::Pass, score, reason),
        Ok(Verdict { status: AssertionStatus::Fail, score, reason }) => (CellStatus::Fail, score, reason),
        Ok(Verdict { reason, .. }) | Err(Stop::Failed(reason)) => (CellStatus::Error, 0.0, reason),
        Err(Stop::Halted) if session.context.cancellation.is_cancelled() => {
            (CellStatus::Skipped, 0.0, "Cancelled".into())
        }
        Err(Stop::Halted) => (CellStatus::Skipped, 0.0, "Stopped by the spending cap".into()),
    };
    [&mut cell.prompt, &mut cell.output, &mut cell.reason]
        .into_iter()
        .for_each(|text| suite.secrets.strike(text));
    (cell.model, cell.latency_ms, cell.cost_usd) = (receipt.model, receipt.latency_ms, receipt.cost);
    cell.input_tokens = receipt.usage.map(|usage| usage.prompt_tokens());
    cell.output_tokens = receipt.usage.map(|usage| usage.output_tokens);
    (cell, receipt.warnings.iter().map(|warning| format!("{warning} to {}", provider.label)).collect())
}

impl Task<'_> {
    async fn run(&self, cell: &mut Cell, receipt: &mut Receipt) -> Result<Verdict, Stop> {
        cell.prompt = self.render().await?;
        let output = self.answer(&cell.prompt, receipt).await?;
        cell.output.clone_from(&output.text);
        let (session, case, provider, data) = (self.session, self.case, self.provider, &self.data);
        let grader =
            Grader { session, case, provider, data, prompt: &cell.prompt, receipt, cost: None.into() };
        let decision = grade_decision(&output.text, &case.settings.answers);
        (cell.accuracy, cell.brier) = (decision.accuracy, decision.brier);

        let mut output = output;
        for script in [&provider.transform, &case.settings.transform] {
            if let Some(transformed) = grader.transform(script.as_ref(), &output).await? {
                cell.output.clone_from(&transformed.text);
                output = transformed;
            }
        }
        let results = grader.grade_all(&case.settings.assertions, &output).await;
        cell.grading_cost_usd = grader.cost.get();
        cell.assertions = decision.results.into_iter().chain(results.ok_or(Stop::Halted)?).collect();

        let delay_ms = provider.delay_ms.unwrap_or(session.suite.delay_ms);
        if delay_ms > 0 {
            session.context.cancellation.or_cancelled(session.context.host.clock.sleep(delay_ms)).await;
        }
        Ok(Verdict::of_all(&cell.assertions, case.settings.threshold))
    }

    async fn render(&self) -> Result<String, Stop> {
        let (settings, engine) = (&self.case.settings, self.session.engine);
        let name = match &self.prompt.body {
            PromptBody::Written(template) => {
                let parts = settings.prefix.iter().chain([template]).chain(&settings.suffix);
                return Ok(parts.map(|part| part.render(&self.data)).collect::<Result<_, _>>()?);
            }
            PromptBody::Stored(_) if settings.prefix.is_some() || settings.suffix.is_some() => {
                return Err(Stop::Failed("a prompt of the catalog takes no `prefix` or `suffix`".into()));
            }
            PromptBody::Stored(name) => name,
        };
        let request = engine.read_request(self.stored(name).end_object().take());
        let rendered = engine.render(self.session.context.clone(), request).await;
        rendered.error.map_or(Ok(rendered.text), |error| Err(error.into()))
    }

    /// The start of a request for a prompt of the catalog.
    fn stored(&self, name: &str) -> Writer {
        let mut fields = Writer::default();
        fields.object().field("prompt", name).field("data", Json::from_serialize(&self.case.vars));
        fields
    }

    async fn answer(&self, rendered: &str, receipt: &mut Receipt) -> Result<Output, Stop> {
        let (session, provider, config) = (self.session, self.provider, &self.prompt.config);
        if let Some(text) = &self.case.settings.output {
            *receipt = Receipt::free();
            return Ok(Output { text: text.clone(), is_structured: false });
        }
        let mut fields = match (&self.prompt.body, &self.prompt.questions) {
            (PromptBody::Stored(name), questions) if provider.model.is_some() || questions.is_some() => {
                self.stored(name)
            }
            (_, None) => return session.ask(provider, rendered, config, receipt).await,
            (_, Some(_)) => {
                let mut fields = Writer::default();
                fields.object().field("state", rendered);
                fields
            }
        };
        let kind = if self.prompt.questions.is_some() { ModelKind::Decision } else { ModelKind::Chat };
        let mut request = session
            .request(kind, fields.optional("questions", self.prompt.questions.as_ref()).end_object())?;
        if kind == ModelKind::Chat && !(config.is_empty() && provider.config.is_empty()) {
            let client = session.client_request(provider, ".", config)?;
            request.options.parameters = client.parameters.clone();
            let conversation = client.conversation()?;
            request.input =
                crate::chat::Conversation { messages: Vec::new(), ..(*conversation).clone() }.into();
        }
        let result = session.run(provider, request, receipt).await?;
        Ok(match result.value.as_ref().filter(|_| result.tool_calls.is_empty()) {
            // What production would use: the typed value, as text, so that scripts can parse it as usual.
            Some(value) => session
                .struck(Output { text: text_of_json(value), is_structured: kind == ModelKind::Decision }),
            None => session.output_of(&result, false),
        })
    }
}
