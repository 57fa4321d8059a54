//! Which path is which model route.

use super::error_response::ErrorResponse;
use super::exchange::{HttpExchange, unescape};
use crate::chat::Protocol;
use crate::wire::kinds::Form;

pub(super) enum ApiEndpoint {
    Health,
    ListModels,
    GetModel(String),
    Chat(Protocol),
    CountTokens,
    /// Another kind of model, by its path after `/v1`.
    OtherKind(&'static str),
    RunPrompt(String),
}

impl ApiEndpoint {
    /// Fails if there is no such path, or if it does not take the request's method.
    pub fn of(exchange: &HttpExchange) -> Result<Self, ErrorResponse> {
        let path = exchange.path();
        let endpoint = Self::at(path).ok_or_else(|| ErrorResponse::no_route(path))?;
        if exchange.method == "GET" && endpoint.starts_a_run() && exchange.request.header("upgrade").is_some()
        {
            // Codex tries a WebSocket first, and falls back to POST at once only on this status.
            return Err(ErrorResponse::new(
                426,
                "upgrade_required",
                "the gateway has no WebSockets; use POST",
            ));
        }
        exchange.require_method(if endpoint.starts_a_run() { &["POST"] } else { &["GET", "HEAD"] })?;
        Ok(endpoint)
    }

    pub fn starts_a_run(&self) -> bool {
        !matches!(self, Self::Health | Self::ListModels | Self::GetModel(_))
    }

    fn at(path: &str) -> Option<Self> {
        if path == "/healthz" {
            return Some(Self::Health);
        }
        Some(match path.strip_prefix("/v1")? {
            "/chat/completions" => Self::Chat(Protocol::OpenAiChat),
            "/messages" => Self::Chat(Protocol::Anthropic),
            "/responses" => Self::Chat(Protocol::OpenAiResponses),
            "/messages/count_tokens" => Self::CountTokens,
            "/models" => Self::ListModels,
            rest if let Some((path, _)) = Form::route(rest) => Self::OtherKind(path),
            rest if let Some(model) = rest.strip_prefix("/models/") => Self::GetModel(unescape(model).into()),
            rest => Self::RunPrompt(unescape(rest.strip_prefix("/prompts/")?.strip_suffix("/run")?).into()),
        })
    }
}
