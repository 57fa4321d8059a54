//! Calling an endpoint: the request, its retries, and whether its status is an answer.

use super::request::RequestTemplate;
use super::transform::ResponseTransform;
use crate::eval::host::{EndpointRequest, EndpointResponse};
use crate::eval::providers::config::{Config, note_credentials};
use crate::eval::providers::provider::{Asking, Backend, Question, Spec};
use crate::eval::read::{Fault, Loaded, Loader, refuse_keys, refuse_misspelling};
use crate::eval::script::{Language, Script, Signature, read_script};
use crate::eval::session::{Output, Receipt, Session, Stop};
use crate::eval::values::{clip, json_of, json_text, text_of};
use crate::json::{Json, encode};

const KEYS: [&str; 16] = [
    "url",
    "method",
    "headers",
    "body",
    "queryParams",
    "request",
    "useHttps",
    "auth",
    "transformRequest",
    "transformResponse",
    "responseParser",
    "validateStatus",
    "maxRetries",
    "tools",
    "tool_choice",
    "stateful",
];
const UNSUPPORTED: [&str; 5] = ["signatureAuth", "tls", "multipart", "session", "transformToolsFormat"];
/// Templates see these settings as variables.
const AS_VARIABLES: [&str; 2] = ["tools", "tool_choice"];
const TRANSFORM_REQUEST: Signature = Signature::expression(&["prompt", "vars", "context"]);
const VALIDATE_STATUS: Signature = Signature::expression(&["status"]);
const RETRIED_STATUSES: [u16; 4] = [429, 502, 503, 504];
const DEFAULT_RETRIES: u32 = 4;
const FIRST_WAIT_MS: u64 = 1000;
const LONGEST_WAIT_MS: u64 = 60_000;
const QUOTED_CHARACTERS: usize = 300;

struct Endpoint {
    request: RequestTemplate,
    config: Config,
    transform_request: Option<Script>,
    transform_response: ResponseTransform,
    validate_status: Option<Script>,
    max_retries: u32,
}

pub fn claims(id: &str) -> bool {
    matches!(id.split(':').next(), Some("http" | "https"))
}

pub fn read(loader: &mut Loader, spec: &Spec) -> Loaded<Box<dyn Backend>> {
    let config = spec.config;
    if loader.around.endpoints.is_none() && !loader.around.only_plans {
        return Err(Fault::at(spec.written_id, "this host cannot call `http` providers"));
    }
    refuse_keys(config, &UNSUPPORTED)?;
    for (key, _) in config.members().filter(|(key, _)| !KEYS.iter().any(|known| key.is(known))) {
        refuse_misspelling(key, KEYS)?;
        loader.warn(format!("`{}` has no effect on {}", text_of(key), spec.label));
    }
    if loader.options.max_cost_usd.is_some() {
        loader.warn(format!("the spending cap does not count what {} spends", spec.label));
    }
    note_credentials(loader, config, &mut vec!["config".into()]);
    let transform_response = config.get("transformResponse").or(config.get("responseParser"));
    Ok(Box::new(Endpoint {
        request: RequestTemplate::read(loader, spec)?,
        config: Config::read(loader, config, &|name| AS_VARIABLES.contains(&name))?,
        transform_request: read_script(
            loader,
            config.get("transformRequest"),
            Language::JavaScript,
            TRANSFORM_REQUEST,
        )?,
        transform_response: ResponseTransform::read(loader, transform_response)?,
        validate_status: read_script(
            loader,
            config.get("validateStatus"),
            Language::JavaScript,
            VALIDATE_STATUS,
        )?,
        max_retries: config.get("maxRetries").optional()?.unwrap_or(DEFAULT_RETRIES),
    }))
}

impl Endpoint {
    async fn request_for(
        &self,
        session: &Session<'_>,
        question: &Question<'_>,
    ) -> Result<EndpointRequest, Stop> {
        let mut vars = question.vars.clone();
        vars.insert("prompt".into(), json_text(question.prompt));
        for name in AS_VARIABLES {
            vars.extend(question.config.get(name).map(|value| (name.to_owned(), value.clone())));
        }
        let Some(script) = &self.transform_request else {
            return Ok(self.request.render(session.common, &vars, None)?);
        };
        let arguments = vec![json_text(question.prompt), json_of(&vars), question.context()];
        let returned = session.run_script(script, TRANSFORM_REQUEST, &Json::default(), arguments).await?;
        Ok(self.request.render(session.common, &vars, Some(returned.required("`transformRequest`")?))?)
    }

    async fn send(
        &self,
        session: &Session<'_>,
        request: &EndpointRequest,
        receipt: &mut Receipt,
    ) -> Result<EndpointResponse, Stop> {
        let endpoints = session.endpoints.as_ref().ok_or("this host cannot call `http` providers")?;
        let mut retries = 0;
        loop {
            let began = session.now_ms();
            let mut response = session.unless_cancelled(async { endpoints.fetch(request).await }).await?;
            if retries < self.max_retries && RETRIED_STATUSES.contains(&response.status) {
                let asked =
                    response.headers.get("retry-after").and_then(|seconds| seconds.parse::<u64>().ok());
                let wait_ms =
                    asked.map_or(FIRST_WAIT_MS << retries.min(6), |seconds| seconds.saturating_mul(1000));
                session.sleep(wait_ms.min(LONGEST_WAIT_MS)).await;
                retries += 1;
                continue;
            }
            receipt.latency_ms = Some(session.now_ms().saturating_sub(began));
            response.body = session.struck(response.body);
            // A cookie is a credential, and the response goes into the cache.
            response.headers.shift_remove("set-cookie");
            for value in response.headers.values_mut() {
                session.common.secrets.strike(value);
            }
            self.check_status(session, &response).await?;
            return Ok(response);
        }
    }

    async fn check_status(&self, session: &Session<'_>, response: &EndpointResponse) -> Result<(), Stop> {
        let status = response.status;
        let is_answer = match &self.validate_status {
            Some(script) => {
                let arguments = vec![json_of(&status)];
                let returned =
                    session.run_script(script, VALIDATE_STATUS, &Json::default(), arguments).await?;
                returned.required("`validateStatus`")?.as_bool() == Some(true)
            }
            None => (200..300).contains(&status),
        };
        if is_answer {
            return Ok(());
        }
        let detail = match response.headers.get("location") {
            Some(location) => format!("it redirects to {location}, which is not followed"),
            None => clip(response.body.trim(), QUOTED_CHARACTERS),
        };
        let advice = if self.validate_status.is_none() { " (`validateStatus` can accept it)" } else { "" };
        Err(format!("the endpoint answered with status {status}{advice}: {detail}").into())
    }
}

impl Backend for Endpoint {
    fn answer<'a>(
        &'a self,
        session: &'a Session,
        question: &'a Question,
        receipt: &'a mut Receipt,
    ) -> Asking<'a, Output> {
        Box::pin(async move {
            let request = self.request_for(session, question).await?;
            let asked = encode(&(&request.method, &request.url, &request.headers, &request.body));
            // The response is cached as it came, so that editing its transform costs no call either.
            let send = async |receipt: &mut Receipt| self.send(session, &request, receipt).await;
            let response = session.cached(&[&asked], question.repeat, receipt, send).await?;
            if receipt.was_cached {
                self.check_status(session, &response).await?;
            }
            let output = self.transform_response.apply(session, &response, receipt).await;
            if matches!(output, Err(Stop::Failed(_))) || response.status >= 500 {
                session.forget(receipt).await;
            }
            output
        })
    }

    fn config(&self) -> Option<&Config> {
        Some(&self.config)
    }
}
