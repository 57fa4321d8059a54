//! Looking without calling: what a prompt renders to, and which candidates have keys.

use std::rc::Rc;

use serde::Serialize;

use super::run::{Lineage, Run};
use super::{Context, Engine, Input, Request, chat};
use crate::catalog::Prompt;
use crate::chat::{Error, Message, ModelKind};
use crate::govern::reasoning_requests;
use crate::json::Json;
use crate::prompt::compose;
use crate::select::{Access, Roster};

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
}

impl Engine {
    /// Needs no key and leaves no record.
    pub async fn render(self: &Rc<Self>, context: Context, request: Result<Request, Error>) -> RenderResult {
        let (run, planned) = Run::new(self.clone(), context, request, Lineage::default());
        let rendering = async {
            planned?;
            render(&run).await
        };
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
        Ok(self
            .catalog
            .model(model)?
            .offerings
            .first()
            .and_then(|first| crate::wire::thinking_switchable(first)))
    }

    async fn candidates_of(
        self: &Rc<Self>,
        prompt: &Rc<Prompt>,
        context: Context,
    ) -> Result<Vec<CandidateInspection>, Error> {
        let request = Request { prompt: Some(prompt.clone()), ..Request::default() };
        let (mut run, planned) = Run::new(self.clone(), context, Ok(request), Lineage::default());
        planned?;
        let bound_kind = || Some(self.catalog.model(&run.plan.bindings.first()?.model).ok()?.kind);
        run.record.kind = prompt.kind.or_else(bound_kind).unwrap_or(ModelKind::Chat);
        let mut inspected = Vec::new();
        for candidate in run.selection()?.candidates {
            let (offering, access) = (&candidate.offering, run.keyring().access(&candidate).await);
            inspected.push(CandidateInspection {
                model: offering.model.clone(),
                vendor: offering.vendor.name.clone(),
                available: access != Access::Missing,
                needs_key: access != Access::Keyless,
                api_key_env: offering.vendor.api_key_env.clone(),
                priced: offering.price.is_some() || run.plan.settings.default_pricing.is_some(),
            });
        }
        Ok(inspected)
    }
}

async fn render(run: &Run) -> Result<RenderResult, Error> {
    let selection = run.selection()?;
    let preferred = selection.candidates.first().map(|candidate| candidate.offering.clone());
    let seat = Roster::new(selection).first(&run.keyring(), &|_| false).await;
    let first = seat.map(|seat| seat.candidate.offering).or(preferred);
    let given = match &run.request.input {
        Input::Chat { conversation, .. } => &conversation.messages[..],
        _ => &[],
    };
    let rendered = chat::render(run, first.as_deref(), given.len()).await?;
    let text = rendered.iter().map(|piece| piece.text.as_str()).collect::<Vec<_>>().join("\n\n");
    let messages = compose(rendered, given, run.plan.settings.template_role)?;
    Ok(RenderResult { success: true, text, messages, schema: run.plan.contract.json_schema(), error: None })
}
