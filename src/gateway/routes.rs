//! The model routes: which path is which, and how each reads its request.

use std::rc::Rc;

use super::access::Access;
use super::body::read_body;
use super::exchange::{Exchange, JSON, unescape};
use super::failure::Failure;
use super::listing::Listing;
use super::runs::failure_of;
use crate::chat::{Conversation, Message, ModelKind, Protocol};
use crate::engine::kinds::Output;
use crate::engine::{Context, Engine, Input, Request, RunResult, variables};
use crate::json::{Document, Fields, Kind, Problem, Writer, encode};
use crate::wire::ClientRequest;
use crate::wire::kinds::Form;

pub(super) enum Route {
    Health,
    /// The list, or one of them.
    Models(Option<String>),
    Chat(Protocol),
    CountTokens,
    /// Another kind of model, by its path after `/v1`.
    Kind(&'static str),
    Prompt(String),
}

impl Route {
    pub fn of(exchange: &Exchange) -> Result<Self, Failure> {
        let name = |escaped: &str| unescape(escaped).into_owned();
        let path = exchange.path();
        let route = match path {
            "/v1/chat/completions" => Self::Chat(Protocol::OpenAiChat),
            "/v1/messages" => Self::Chat(Protocol::Anthropic),
            "/v1/responses" => Self::Chat(Protocol::OpenAiResponses),
            "/v1/messages/count_tokens" => Self::CountTokens,
            "/v1/models" => Self::Models(None),
            "/healthz" => Self::Health,
            _ if let Some((path, _)) = path.strip_prefix("/v1").and_then(Form::route) => Self::Kind(path),
            _ if let Some(model) = path.strip_prefix("/v1/models/") => Self::Models(Some(name(model))),
            _ => {
                let prompt = path.strip_prefix("/v1/prompts/").and_then(|rest| rest.strip_suffix("/run"));
                Self::Prompt(name(prompt.ok_or_else(|| Failure::no_route(path))?))
            }
        };
        exchange.require_method(if route.starts_a_run() { "POST" } else { "GET, HEAD" }).map(|()| route)
    }

    pub fn starts_a_run(&self) -> bool {
        !matches!(self, Self::Health | Self::Models(_))
    }
}

/// A request to a model route, from a caller who is known.
pub(super) struct Call<'a, 'e> {
    pub engine: &'a Rc<Engine>,
    pub context: Context,
    pub exchange: &'a mut Exchange<'e>,
    pub access: &'a dyn Access,
}

impl Call<'_, '_> {
    /// Replies, and returns the run if there was one. On failure, nothing has been sent.
    pub async fn answer(mut self, route: Route) -> Result<Option<RunResult>, Failure> {
        // All but chat are boxed, so that a chat's future, which is copied as it starts, stays small.
        let body = match route {
            Route::Chat(protocol) => return self.chat(protocol).await.map(Some),
            Route::CountTokens => return Box::pin(self.count_tokens()).await.map(Some),
            Route::Kind(path) => return Box::pin(self.other_kind(path)).await.map(Some),
            Route::Prompt(name) => return Box::pin(self.prompt(&name)).await.map(Some),
            Route::Health => r#"{"status":"ok"}"#.into(),
            Route::Models(name) => {
                let for_anthropic = self.exchange.protocol() == Some(Protocol::Anthropic);
                let listing = Listing { catalog: &self.engine.catalog, access: self.access, for_anthropic };
                name.map_or_else(|| Ok(listing.all()), |name| listing.one(&name))?
            }
        };
        self.exchange.reply(200, JSON, body.as_bytes());
        Ok(None)
    }

    async fn body(&mut self) -> Result<Vec<u8>, Failure> {
        let max_bytes = self.engine.catalog.gateway.max_request_bytes;
        read_body(self.exchange.request, max_bytes, self.access, &self.context.cancellation).await
    }

    async fn client_request(&mut self, protocol: Protocol) -> Result<Rc<ClientRequest>, Failure> {
        let body = self.body().await?;
        Ok(Rc::new(ClientRequest::read(protocol, body, &|name| self.exchange.request.header(name))?))
    }

    async fn chat(&mut self, protocol: Protocol) -> Result<RunResult, Failure> {
        let client = self.client_request(protocol).await?;
        let stream = client.stream;
        self.proxy(Request::proxied(client), stream).await
    }

    async fn count_tokens(&mut self) -> Result<RunResult, Failure> {
        let client = self.client_request(Protocol::Anthropic).await?;
        self.proxy(Request { input: Input::Count(client.clone()), ..Request::proxied(client) }, false).await
    }

    async fn other_kind(&mut self, path: &str) -> Result<RunResult, Failure> {
        let content_type = self.exchange.request.header("content-type").unwrap_or_default();
        let form = Form::read(path, &content_type, self.body().await?)?;
        if form.kind == ModelKind::Decision && form.fields().get("questions").kind() == Kind::Object {
            return self.decide(&form).await;
        }
        self.proxy(Request::of_client(form)?, false).await
    }

    /// Runs a request whose reply is in its client's own form.
    async fn proxy(&mut self, request: Request, stream: bool) -> Result<RunResult, Failure> {
        let (result, replied) = self.run(request, stream).await?;
        match (&result.client_body, result.output.as_deref()) {
            _ if replied => {}
            (Some(body), _) => self.exchange.reply(200, JSON, body.as_bytes()),
            (_, Some(Output::Bytes { mime_type, bytes })) => self.exchange.reply(200, mime_type, bytes),
            _ => self.exchange.fail(&failure_of(&result)),
        }
        Ok(result)
    }

    /// A decision whose questions are keyed, as the library takes them.
    async fn decide(&mut self, form: &Form) -> Result<RunResult, Failure> {
        let mut fields = Fields::new(form.fields())?;
        let [model, state, questions] = fields.nodes(&["model", "state", "questions"]);
        fields.finish()?;
        let model = model.if_set().ok_or_else(|| Problem::missing(form.fields(), "model"))?;
        let mut out = Writer::default();
        out.object().field("model", model).field("state", state).field("questions", questions).end_object();
        let (result, _) =
            self.run(self.engine.read_kind_request(ModelKind::Decision, out.take())?, false).await?;
        if result.success {
            out.object().field("model", &result.model).field("answers", &result.value);
            out.key("usage")
                .raw(&encode(&result.usage))
                .key("totalCostUsd")
                .raw(&encode(&result.total_cost_usd));
            self.exchange.reply(200, JSON, out.end_object().as_str().as_bytes());
        } else {
            self.exchange.fail(&failure_of(&result));
        }
        Ok(result)
    }

    async fn prompt(&mut self, name: &str) -> Result<RunResult, Failure> {
        self.access.check_name(name)?;
        let prompt = self.engine.prompt(name)?;
        let body = Some(self.body().await?).filter(|body| !body.is_empty()).unwrap_or_else(|| b"{}".into());
        let (request, stream) = read_prompt_run(body)?;
        let (result, replied) = self.run(Request { prompt: Some(prompt), ..request }, stream).await?;
        if result.success && !replied {
            self.exchange.reply(200, JSON, encode(&result).as_bytes());
        } else if !replied {
            self.exchange.fail_with(&failure_of(&result), &encode(&result));
        }
        Ok(result)
    }
}

/// Everything else about a stored prompt is the catalog's to decide.
fn read_prompt_run(body: Vec<u8>) -> Result<(Request, bool), Problem> {
    let document = Document::from_bytes(body)?.watching_keys();
    let mut fields = Fields::new(document.root())?;
    let [data, messages, stream] = fields.nodes(&["data", "messages", "stream"]);
    fields.finish()?;
    let conversation = Conversation { messages: Message::read_list(messages)?, ..Conversation::default() };
    if let Some(key) = document.ambiguous_key() {
        return Err(Problem::at(key, "this key is repeated; send it once"));
    }
    let request = Request { data: variables(data)?, input: conversation.into(), ..Request::default() };
    Ok((request, stream.optional()?.unwrap_or(false)))
}
