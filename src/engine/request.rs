//! What a caller asks for.

use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::catalog::{Binding, Budget, Catalog, Options, Prompt};
use crate::chat::{Conversation, Effort, Error, ModelKind};
use crate::host::Secret;
use crate::json::{Json, Problem, decode, suggestion};
use crate::prompt::{Attachment, User};
use crate::wire::ClientRequest;
use crate::wire::kinds::Form;

#[derive(Clone, Default)]
pub struct Request {
    pub prompt: Option<Rc<Prompt>>,
    /// A route, a catalog model or `vendor/apiName`. It replaces the prompt's models.
    pub model: Option<String>,
    /// A one-off chain.
    pub models: Option<Vec<Rc<Binding>>>,
    pub data: Option<Json>,
    pub template_data: Option<Json>,
    pub input: Input,
    pub options: Options,
    pub details: Details,
}

#[derive(Clone)]
pub enum Input {
    Chat {
        conversation: Rc<Conversation>,
        files: Rc<Vec<Attachment>>,
    },
    /// An OpenAI or Anthropic client's request, answered in its own protocol.
    Proxied(Rc<ClientRequest>),
    /// The same, only to have its input tokens counted.
    Count(Rc<ClientRequest>),
    /// `for_client`: the reply goes to an OpenAI client as a body, not to the library as a value.
    Kind {
        form: Rc<Form>,
        for_client: bool,
    },
}

/// What only a request can say.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(optional_fields, rename = "RequestDetails"))]
#[serde(rename_all = "camelCase")]
pub struct Details {
    /// The only model that may run. Unlike `model`, it never names a route.
    pub model_id: Option<String>,
    /// The vendor to try first.
    pub vendor_id: Option<String>,
    pub configuration_id: Option<String>,
    /// A catalog credential to use, ahead of all others, for vendors of its type.
    pub credential_id: Option<String>,
    /// Keys by vendor name.
    #[cfg_attr(feature = "declarations", ts(type = "Record<string, string | undefined>", optional))]
    pub api_keys: Option<IndexMap<String, Secret>>,
    /// Who is calling, for budgets, audit and effort ceilings.
    pub agent_id: Option<String>,
    pub user: Option<User>,
    /// Names the conversation, so that where weights share the traffic, all its turns go to one place.
    pub session: Option<String>,
    /// Sent in place of anything that the prompt would render.
    pub system_prompt_override: Option<String>,
    /// Fixes the time placeholders, in milliseconds since the Unix epoch.
    pub now: Option<u64>,
    /// The id of a run that this one repeats, for its record.
    pub rerun_of: Option<String>,
    pub effort_justification: Option<String>,
    /// The first candidate answers or the run fails: no failover, no refusal fallback.
    pub pinned: Option<bool>,
    /// A stream that fails after its first content sends `restart` and tries again, instead of ending.
    pub restartable: Option<bool>,
    /// Whether each call that the last run handed back for approval may run, by its id.
    #[cfg_attr(feature = "declarations", ts(type = "Record<string, boolean>", optional))]
    pub approvals: Option<IndexMap<String, bool>>,
    /// The ceiling on a gateway client's key.
    #[serde(skip)]
    pub effort_ceiling: Option<Effort>,
    /// The budget on a gateway client's key, charged as well as any that the route names.
    #[serde(skip)]
    pub agent_budget: Option<String>,
    /// The key's budgets that the gateway keeps outside the catalog. Each is charged.
    #[serde(skip)]
    pub stored_budgets: Vec<Rc<Budget>>,
    /// What a gateway client has labelled the request with.
    #[serde(skip)]
    pub tags: BTreeMap<String, String>,
}

impl Default for Input {
    fn default() -> Self {
        Self::from(Conversation::default())
    }
}

impl From<Conversation> for Input {
    fn from(conversation: Conversation) -> Self {
        Self::Chat { conversation: Rc::new(conversation), files: Rc::default() }
    }
}

impl Input {
    pub fn kind(&self) -> ModelKind {
        match self {
            Self::Chat { .. } | Self::Proxied(_) | Self::Count(_) => ModelKind::Chat,
            Self::Kind { form, .. } => form.kind,
        }
    }
}

impl Request {
    pub fn proxied(client: Rc<ClientRequest>) -> Self {
        let options = Options { parameters: client.parameters.clone(), ..Options::default() };
        Self { model: Some(client.model.clone()), input: Input::Proxied(client), options, ..Self::default() }
    }

    /// An OpenAI client's request, answered in its own form.
    pub fn of_client(form: Form) -> Result<Self, Error> {
        let model = form.fields().get("model");
        let model = decode(model.if_set().ok_or_else(|| Problem::missing(form.fields(), "model"))?)?;
        Ok(Self {
            model: Some(model),
            input: Input::Kind { form: Rc::new(form), for_client: true },
            ..Self::default()
        })
    }
}

pub(super) fn prompt_named(catalog: &Catalog, name: &str) -> Result<Rc<Prompt>, Error> {
    let prompts = &catalog.prompts;
    prompts.get(name).cloned().ok_or_else(|| {
        let hint = match suggestion(name, prompts.keys().map(String::as_str)) {
            _ if name.contains(char::is_whitespace) => {
                "; to write one in place, pass it as `template`".into()
            }
            hint => hint,
        };
        let name: String = name.chars().take(80).collect();
        Error::invalid(format!("there is no prompt `{name}`{hint}")).with_code("prompt_not_found")
    })
}
