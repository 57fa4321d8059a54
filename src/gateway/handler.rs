//! Answers the model routes: reads each one's request, runs it, and replies.

use std::rc::Rc;

use super::access::{Permissions, Trusted};
use super::body::read_body;
use super::endpoint::ApiEndpoint;
use super::error_response::ErrorResponse;
use super::event_stream::{EventStream, set_run_headers};
use super::exchange::{HttpExchange, Incoming, JSON, Responder};
use super::listing::Listing;
use super::relayed_body::RelayedBody;
use crate::chat::{Conversation, Message, ModelKind, Protocol};
use crate::engine::kinds::Output;
use crate::engine::{Context, Engine, Input, Opening, Request, RunResult, variables};
use crate::json::{Document, Fields, Kind, Problem, Writer, encode};
use crate::wire::ClientRequest;
use crate::wire::kinds::Form;

/// Where a request names its conversation: our own header, then Claude Code's and opencode's.
const SESSION_HEADERS: [&str; 3] = ["x-fairlead-session", "x-claude-code-session-id", "x-session-affinity"];

/// Answers the model routes in process, asking for no client key. It returns when the reply has ended.
/// To stop it, cancel its context.
pub async fn answer(
    engine: &Rc<Engine>,
    context: Context,
    request: &mut dyn Incoming,
    responder: &mut dyn Responder,
) {
    let mut exchange = HttpExchange::new(request, responder);
    let outcome = match ApiEndpoint::of(&exchange) {
        Ok(endpoint) => {
            ModelHandler { engine, context, exchange: &mut exchange, permissions: &Trusted }
                .answer(endpoint)
                .await
        }
        Err(response) => Err(response),
    };
    if let Err(response) = outcome {
        exchange.fail(&response);
    }
}

/// Answers one request to a model route, from a caller who is known.
pub(super) struct ModelHandler<'a, 'e> {
    pub engine: &'a Rc<Engine>,
    pub context: Context,
    pub exchange: &'a mut HttpExchange<'e>,
    pub permissions: &'a dyn Permissions,
}

/// A run that has ended.
struct Finished {
    result: RunResult,
    /// If not, only the reply's `x-fairlead-` headers have been set.
    was_streamed: bool,
}

impl ModelHandler<'_, '_> {
    /// Replies, and returns the run if there was one. On an error, nothing has been sent.
    pub async fn answer(mut self, endpoint: ApiEndpoint) -> Result<Option<RunResult>, ErrorResponse> {
        // All but chat are boxed, so that a chat's future, which is copied as it starts, stays small.
        let body = match endpoint {
            ApiEndpoint::Chat(protocol) => return self.chat(protocol).await.map(Some),
            ApiEndpoint::CountTokens => return Box::pin(self.count_tokens()).await.map(Some),
            ApiEndpoint::OtherKind(path) => return Box::pin(self.other_kind(path)).await.map(Some),
            ApiEndpoint::RunPrompt(name) => return Box::pin(self.prompt(&name)).await.map(Some),
            ApiEndpoint::Health => r#"{"status":"ok"}"#.into(),
            ApiEndpoint::ListModels => self.listing().all(),
            ApiEndpoint::GetModel(name) => self.listing().one(&name)?,
        };
        self.exchange.reply(200, JSON, body.as_bytes());
        Ok(None)
    }

    fn listing(&self) -> Listing<'_> {
        let for_anthropic = self.exchange.protocol() == Some(Protocol::Anthropic);
        Listing { catalog: &self.engine.catalog, permissions: self.permissions, for_anthropic }
    }

    /// Every route passes through here, so none escapes the caller's limits.
    fn admit(&self, mut request: Request) -> Result<Request, ErrorResponse> {
        if let Some(name) = &request.model {
            self.permissions.check_name(name)?;
        }
        self.permissions.admit(&mut request)?;
        if self.exchange.request.header("x-fairlead-pinned").is_some_and(|value| value == "true") {
            request.details.pinned = Some(true);
        }
        if self.engine.catalog.has_weights {
            let session_in = |name| self.exchange.request.header(name).filter(|session| !session.is_empty());
            request.details.session = SESSION_HEADERS.into_iter().find_map(session_in);
        }
        Ok(request)
    }

    async fn run(&mut self, request: Box<Request>, stream: bool) -> Result<Finished, ErrorResponse> {
        let request = self.admit(*request)?;
        let mut sink = EventStream { exchange: self.exchange, permissions: self.permissions, is_open: false };
        let result = self.engine.run(self.context.clone(), Ok(request), stream.then_some(&mut sink)).await;
        let was_streamed = sink.is_open;
        if was_streamed {
            self.exchange.responder.close();
        } else {
            set_run_headers(&Opening::of(&result), self.exchange);
        }
        Ok(Finished { result, was_streamed })
    }

    async fn body(&mut self) -> Result<Vec<u8>, ErrorResponse> {
        let max_bytes = self.engine.catalog.gateway.max_request_bytes;
        read_body(self.exchange.request, max_bytes, self.permissions, &self.context.cancellation).await
    }

    async fn client_request(&mut self, protocol: Protocol) -> Result<Rc<ClientRequest>, ErrorResponse> {
        let body = self.body().await?;
        Ok(Rc::new(ClientRequest::read(protocol, body, &|name| self.exchange.request.header(name))?))
    }

    async fn chat(&mut self, protocol: Protocol) -> Result<RunResult, ErrorResponse> {
        let client = self.client_request(protocol).await?;
        let stream = client.stream;
        self.proxy(Box::new(Request::proxied(client)), stream).await
    }

    async fn count_tokens(&mut self) -> Result<RunResult, ErrorResponse> {
        let client = self.client_request(Protocol::Anthropic).await?;
        let request = Box::new(Request { input: Input::Count(client.clone()), ..Request::proxied(client) });
        self.proxy(request, false).await
    }

    async fn other_kind(&mut self, path: &str) -> Result<RunResult, ErrorResponse> {
        let content_type = self.exchange.request.header("content-type").unwrap_or_default();
        let form = Form::read(path, &content_type, self.body().await?)?;
        if form.kind == ModelKind::Decision && form.fields().get("questions").kind() == Kind::Object {
            return self.decide(&form).await;
        }
        let request = self.admit(Request::of_client(form)?)?;
        let body = RelayedBody::new(self.exchange);
        let result = self.engine.run_relaying(self.context.clone(), request, &body).await;
        match (body.is_open(), &result.error) {
            (true, None) => self.exchange.responder.close(),
            (true, Some(error)) => self.exchange.responder.abort(&error.message),
            (false, _) => {
                set_run_headers(&Opening::of(&result), self.exchange);
                self.reply_whole(&result);
            }
        }
        Ok(result)
    }

    /// Runs a request whose reply is in its client's own form.
    async fn proxy(&mut self, request: Box<Request>, stream: bool) -> Result<RunResult, ErrorResponse> {
        let Finished { result, was_streamed } = self.run(request, stream).await?;
        if !was_streamed {
            self.reply_whole(&result);
        }
        Ok(result)
    }

    fn reply_whole(&mut self, result: &RunResult) {
        match (&result.client_body, result.output.as_deref()) {
            (Some(body), _) => self.exchange.reply(200, JSON, body.as_bytes()),
            (_, Some(Output::Bytes { mime_type, bytes })) => self.exchange.reply(200, mime_type, bytes),
            _ => self.exchange.fail(&ErrorResponse::of_run(result)),
        }
    }

    /// A decision whose questions are keyed, as the library takes them.
    async fn decide(&mut self, form: &Form) -> Result<RunResult, ErrorResponse> {
        let mut fields = Fields::new(form.fields())?;
        let [model, state, questions] = fields.nodes(&["model", "state", "questions"]);
        fields.finish()?;
        let model = model.if_set().ok_or_else(|| Problem::missing(form.fields(), "model"))?;
        let mut out = Writer::default();
        out.object().field("model", model).field("state", state).field("questions", questions).end_object();
        let request = self.engine.read_kind_request(ModelKind::Decision, out.take())?;
        let result = self.run(Box::new(request), false).await?.result;
        if result.success {
            out.object().field("model", &result.model).field("answers", &result.value);
            out.key("usage")
                .raw(&encode(&result.usage))
                .key("totalCostUsd")
                .raw(&encode(&result.total_cost_usd));
            self.exchange.reply(200, JSON, out.end_object().as_str().as_bytes());
        } else {
            self.exchange.fail(&ErrorResponse::of_run(&result));
        }
        Ok(result)
    }

    async fn prompt(&mut self, name: &str) -> Result<RunResult, ErrorResponse> {
        self.permissions.check_name(name)?;
        let prompt = self.engine.prompt(name)?;
        let body = self.body().await?;
        let (request, stream) = read_prompt_run(if body.is_empty() { b"{}".into() } else { body })?;
        let request = Box::new(Request { prompt: Some(prompt), ..request });
        let Finished { result, was_streamed } = self.run(request, stream).await?;
        if was_streamed {
            return Ok(result);
        }
        if result.success {
            self.exchange.reply(200, JSON, encode(&result).as_bytes());
        } else {
            self.exchange.fail_with(&ErrorResponse::of_run(&result), &encode(&result));
        }
        Ok(result)
    }
}

/// Returns the request, and whether to stream it. Everything else about a stored prompt is the catalog's to decide.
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
