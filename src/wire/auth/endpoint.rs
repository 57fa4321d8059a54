//! One call to a service that issues short-lived credentials.

use std::future::poll_fn;

use percent_encoding::utf8_percent_encode;

use super::sigv4::URI_COMPONENT;
use crate::catalog::{host_of, is_loopback};
use crate::chat::{Error, ErrorClass};
use crate::host::{Credential, Host, HttpError, HttpRequest, PendingResponse, Secret};
use crate::json::Document;
use crate::limits;

/// Of an OAuth token whose reply does not say.
const USUAL_LIFETIME_SECONDS: u64 = 3600;

/// A short-lived credential.
pub struct Grant {
    pub credential: Credential,
    pub lifetime_seconds: u64,
}

pub struct Endpoint<'a> {
    pub url: &'a str,
    /// What is asked for, as in "no access token for the service account".
    pub wanted: &'a str,
    /// What proves the caller's identity. An endpoint may echo it in an error.
    pub proof: &'a str,
}

impl Endpoint<'_> {
    pub fn error(&self, class: ErrorClass, why: &str) -> Error {
        let mut message = format!("no {} from {}: {why}", self.wanted, self.url);
        if !self.proof.is_empty() {
            let encoded = utf8_percent_encode(self.proof, URI_COMPONENT).to_string();
            message = message.replace(self.proof, "[redacted]").replace(&encoded, "[redacted]");
        }
        Error::new(class, message)
    }

    /// The error for a reply that holds no credential. `why` is what the reply says.
    pub fn rejection(&self, status: u16, why: Option<&str>) -> Error {
        let class = match status {
            429 => ErrorClass::RateLimit,
            400..500 => ErrorClass::Authentication,
            _ => ErrorClass::Server,
        };
        let mut error = self.error(class, why.unwrap_or(&format!("HTTP {status} without a token")));
        error.status = Some(status);
        error
    }

    /// For an address that a variable names, which nothing has checked yet.
    pub fn require_encryption(&self) -> Result<(), Error> {
        if is_loopback(self.url) || (self.url.starts_with("https://") && host_of(self.url).is_some()) {
            return Ok(());
        }
        Err(self.error(ErrorClass::Authentication, "the address must be an https URL, or on this machine"))
    }

    /// The reply's status and body.
    pub async fn read(&self, pending: PendingResponse) -> Result<(u16, Vec<u8>), Error> {
        let failed = |why: HttpError| self.error(ErrorClass::Network, &why.message);
        let mut response = pending.await.map_err(failed)?;
        let mut body = Vec::new();
        let mut more = true;
        while more && body.len() <= limits::ERROR_BODY_BYTES {
            more = poll_fn(|context| response.poll_chunk(context, &mut body)).await.map_err(failed)?;
        }
        Ok((response.status(), body))
    }

    pub async fn post_form(&self, fields: &[(&str, &str)], host: &Host) -> Result<(u16, Vec<u8>), Error> {
        let encode =
            |(name, value): &(&str, &str)| format!("{name}={}", utf8_percent_encode(value, URI_COMPONENT));
        let request = HttpRequest {
            url: self.url.into(),
            headers: vec![("content-type".into(), "application/x-www-form-urlencoded".into())],
            body: fields.iter().map(encode).collect::<Vec<_>>().join("&").into_bytes(),
        };
        self.read(host.http.send(request)).await
    }

    /// Asks an OAuth 2 token endpoint for an access token.
    pub async fn access_token(&self, fields: &[(&str, &str)], host: &Host) -> Result<Grant, Error> {
        let (status, body) = self.post_form(fields, host).await?;
        let document = Document::from_bytes(body).map_err(|_| self.rejection(status, None))?;
        let reply = document.root();
        match reply.get("access_token").as_str().and_then(|token| Secret::new(&token).if_filled()) {
            Some(token) if status == 200 => Ok(Grant {
                credential: Credential::AccessToken(token),
                lifetime_seconds: reply.get("expires_in").as_u64().unwrap_or(USUAL_LIFETIME_SECONDS),
            }),
            _ => Err(self.rejection(
                status,
                reply.get("error_description").or(reply.get("error")).as_str().as_deref(),
            )),
        }
    }
}
