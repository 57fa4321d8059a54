//! Looking without calling: what a prompt renders to, and which candidates have keys.

use std::rc::Rc;

use serde::Serialize;

use super::instance::Engine;
use super::render;
use super::request::{Input, Request};
use super::run::{Lineage, Run};
use super::selection::{Selector, candidates};
use super::services::Context;
use crate::catalog::{Prompt, is_pattern};
use crate::chat::{Error, Message, ModelKind};
use crate::govern::reasoning_requests;
use crate::json::Json;
use crate::prompt::compose;
use crate::select::{Access, Candidate, CandidatePool, Health};
use crate::wire;

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "RenderResultFields"))]
pub struct RenderResult {
    pub success: bool,
    /// What the templates rendered to, with a blank line between them.
    pub text: String,
    /// What a run would send, before it is fitted to a model.
    pub messages: Vec<Message>,
    /// The output's JSON Schema: `outputSchema`, or the one that `outputExample` suggests.
    pub schema: Option<Json>,
    pub error: Option<Error>,
}

/// A route or prompt, as `fairlead check` shows it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    pub name: String,
    pub is_route: bool,
    pub candidates: Vec<CandidateInspection>,
    /// Why it cannot run at all.
    pub error: Option<Error>,
    /// Wording that asks the model for its reasoning, which some models refuse.
    pub reasoning_requests: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct CandidateInspection {
    pub model: String,
    pub vendor: String,
    /// It has a key, or needs none.
    pub available: bool,
    pub needs_key: bool,
    pub api_key_env: Vec<String>,
    pub priced: bool,
    /// Why it cannot be called although it is `available`, such as a variable of its URL that is not set.
    pub problem: Option<String>,
}

impl Engine {
    /// Needs no key and leaves no record.
    pub async fn render(self: &Rc<Self>, context: Context, request: Result<Request, Error>) -> RenderResult {
        let rendering = async { render_only(self.clone(), context, request?).await };
        rendering.await.unwrap_or_else(|error| RenderResult { error: Some(error), ..RenderResult::default() })
    }

    pub async fn inspect(self: &Rc<Self>, context: Context) -> Vec<Inspection> {
        let mut inspections = Vec::new();
        for prompt in self.catalog.prompts.values() {
            let candidates = self.candidates_of(prompt, context.clone()).await;
            let phrases = prompt.templates.iter().flat_map(|template| reasoning_requests(&template.source));
            inspections.push(Inspection {
                name: prompt.name.clone(),
                is_route: prompt.templates.is_empty(),
                error: candidates.as_ref().err().cloned(),
                candidates: candidates.unwrap_or_default(),
                reasoning_requests: phrases.map(Into::into).collect(),
            });
        }
        inspections
    }

    /// Whether a model's thinking can be turned off; None when that has not been verified.
    pub fn thinking_switchable(&self, model: &str) -> Result<Option<bool>, String> {
        Ok(self.catalog.model(model)?.offerings.first().and_then(|first| wire::thinking_switchable(first)))
    }

    /// A run of the prompt that is planned and never started, and its candidates in order.
    pub(super) fn plan_candidates(
        self: &Rc<Self>,
        prompt: &Rc<Prompt>,
        context: &Context,
    ) -> Result<(Run, Vec<Candidate>), Error> {
        let plan_as = |kind| {
            let request = Request { prompt: Some(prompt.clone()), ..Request::default() };
            let (run, planned) = Run::plan(self.clone(), context.clone(), request, kind, Lineage::default());
            planned.map(|()| run)
        };
        // A prompt that names no kind is of its first model's.
        let as_chat = plan_as(ModelKind::Chat)?;
        let first_model =
            as_chat.plan.bindings.first().and_then(|binding| self.catalog.model(&binding.model).ok());
        let run = plan_as(prompt.kind.or(first_model.map(|model| model.kind)).unwrap_or(ModelKind::Chat))?;
        let selection = candidates(&run)?;
        Ok((run, selection.candidates))
    }

    async fn candidates_of(
        self: &Rc<Self>,
        prompt: &Rc<Prompt>,
        context: Context,
    ) -> Result<Vec<CandidateInspection>, Error> {
        let (run, candidates) = self.plan_candidates(prompt, &context)?;
        let mut inspected = Vec::new();
        for candidate in candidates {
            let access = Selector::new(&run).keyring().access(&candidate).await;
            let offering = &candidate.offering;
            let provider = run.plan.provider_at(&offering.vendor, &self.catalog);
            let locate =
                |credential| wire::base_url(&offering.vendor, credential, &provider, &run.context.host);
            let problem = match &access {
                Access::Missing => None,
                Access::Keyless => locate(None).err(),
                Access::With(credential) => locate(Some(credential)).err(),
            };
            inspected.push(CandidateInspection {
                problem: problem.map(|error| error.message.clone()),
                model: offering.model.clone(),
                vendor: offering.vendor.name.clone(),
                available: access != Access::Missing,
                needs_key: access != Access::Keyless,
                api_key_env: offering.vendor.api_key_env.clone(),
                // A pattern has the price of whichever model it comes to name.
                priced: offering.price.is_some()
                    || is_pattern(&offering.model)
                    || run.plan.settings.default_pricing.is_some(),
            });
        }
        Ok(inspected)
    }
}

async fn render_only(engine: Rc<Engine>, context: Context, request: Request) -> Result<RenderResult, Error> {
    let kind = request.input.kind();
    let (run, planned) = Run::plan(engine, context, request, kind, Lineage::default());
    planned?;
    let selection = candidates(&run)?;
    let preferred = selection.candidates.first().map(|candidate| candidate.offering.clone());
    let with_key =
        CandidatePool::new(selection).first(&Selector::new(&run).keyring(), &|_| Health::Ready).await;
    let first_choice = with_key.map(|target| target.candidate.offering).or(preferred);
    let given = match &run.request.input {
        Input::Chat { conversation, .. } => &conversation.messages[..],
        _ => &[],
    };
    let rendered = render::templates(&run, first_choice.as_deref(), given.len()).await?;
    let text = render::joined(&rendered);
    let messages = compose(rendered, given, run.plan.settings.template_role)?;
    Ok(RenderResult { success: true, text, messages, schema: run.plan.contract.json_schema(), error: None })
}
