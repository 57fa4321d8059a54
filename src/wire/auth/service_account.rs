//! Exchanges a Google service account for an access token.

use std::cell::RefCell;
use std::future::poll_fn;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

use crate::catalog::Vendor;
use crate::chat::{Error, ErrorClass};
use crate::host::{Credential, Host, HttpRequest, Secret};
use crate::json::{Document, Writer};
use crate::limits;

const GOOGLE_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const GRANT_TYPE: &str = "urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer";
const LIFETIME_SECONDS: u64 = 3600;
/// A token this close to its end is replaced, so that it cannot expire on the way.
const MARGIN_SECONDS: u64 = 300;

/// Plain data, so a Worker's requests may share it. Those that miss together each fetch a token.
#[derive(Default)]
pub struct TokenCache(RefCell<Vec<Cached>>);

struct Cached {
    /// Compared whole: knowing an account's address must not be enough to use its token.
    account: Credential,
    token_url: String,
    token: Secret,
    fresh_until_ms: u64,
}

/// Turns a service account into an access token. Any other credential is returned as it is.
pub async fn authorize(
    credential: Credential,
    vendor: &Vendor,
    host: &Host,
    tokens: &TokenCache,
) -> Result<Credential, Error> {
    let Credential::ServiceAccount { email, private_key } = &credential else { return Ok(credential) };
    let token_url = vendor.token_url.as_deref().unwrap_or(GOOGLE_TOKEN_URL);
    let now_ms = host.clock.now_ms();
    if let Some(token) = tokens.find(&credential, token_url, now_ms) {
        return Ok(Credential::AccessToken(token));
    }

    let assertion = assertion(email, private_key, token_url, host).await?;
    let (token, seconds) = exchange(&assertion, token_url, host).await?;
    let usable_seconds = seconds - MARGIN_SECONDS.min(seconds / 2);
    tokens.keep(Cached {
        account: credential,
        token_url: token_url.into(),
        token: token.clone(),
        fresh_until_ms: now_ms.saturating_add(usable_seconds.saturating_mul(1000)),
    });
    Ok(Credential::AccessToken(token))
}

impl TokenCache {
    fn find(&self, account: &Credential, token_url: &str, now_ms: u64) -> Option<Secret> {
        let mut entries = self.0.borrow_mut();
        entries.retain(|entry| now_ms < entry.fresh_until_ms);
        entries.iter().find(|entry| entry.is_for(account, token_url)).map(|entry| entry.token.clone())
    }

    fn keep(&self, fresh: Cached) {
        let mut entries = self.0.borrow_mut();
        entries.retain(|entry| !entry.is_for(&fresh.account, &fresh.token_url));
        entries.push(fresh);
    }
}

impl Cached {
    fn is_for(&self, account: &Credential, token_url: &str) -> bool {
        self.account == *account && self.token_url == token_url
    }
}

/// A JWT in which the account vouches for itself.
async fn assertion(email: &str, private_key: &Secret, audience: &str, host: &Host) -> Result<String, Error> {
    let unusable = |why: String| {
        let message = format!(
            "the `private_key` of service account {email} cannot sign ({why}); give the key file's JSON unchanged"
        );
        Error::new(ErrorClass::Authentication, message)
    };
    // The armour lines hold spaces and dashes; base64 holds neither.
    let encoded = private_key.expose().split("-----").nth(2).unwrap_or_default();
    let key =
        STANDARD.decode(encoded.split_whitespace().collect::<String>()).ok().filter(|key| !key.is_empty());
    let key = key.ok_or_else(|| unusable("it is not a PEM key".into()))?;

    let now = host.clock.now_ms() / 1000;
    let mut claims = Writer::default();
    claims.object().field("iss", email).field("scope", SCOPE).field("aud", audience);
    claims.field("iat", now).field("exp", now + LIFETIME_SECONDS).end_object();
    let header = URL_SAFE_NO_PAD.encode(r#"{"alg":"RS256","typ":"JWT"}"#);
    let message = format!("{header}.{}", URL_SAFE_NO_PAD.encode(claims.as_str()));
    let signature = host.signer.sign_rs256(&key, message.as_bytes()).await.map_err(unusable)?;
    Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

/// The token, and how many seconds it lasts.
async fn exchange(assertion: &str, token_url: &str, host: &Host) -> Result<(Secret, u64), Error> {
    let failed = |class, why: String| {
        // The assertion is as good as a token for an hour, and an endpoint may echo it.
        let why =
            assertion.rsplit('.').take(1).fold(why, |why, signature| why.replace(signature, "[redacted]"));
        Error::new(class, format!("no access token for the service account from {token_url}: {why}"))
    };
    let request = HttpRequest {
        url: token_url.into(),
        headers: vec![("content-type".into(), "application/x-www-form-urlencoded".into())],
        body: format!("grant_type={GRANT_TYPE}&assertion={assertion}").into_bytes(),
    };
    let mut response =
        host.http.send(request).await.map_err(|why| failed(ErrorClass::Network, why.message))?;
    let mut body = Vec::new();
    let mut more = true;
    while more && body.len() <= limits::ERROR_BODY_BYTES {
        let chunk = poll_fn(|context| response.poll_chunk(context, &mut body)).await;
        more = chunk.map_err(|why| failed(ErrorClass::Network, why.message))?;
    }

    let status = response.status();
    let document = Document::from_bytes(body).unwrap_or_default();
    let reply = document.root();
    let token = reply.get("access_token").as_str().and_then(|token| Secret::new(&token).if_filled());
    if let (200, Some(token)) = (status, token) {
        return Ok((token, reply.get("expires_in").as_u64().unwrap_or(LIFETIME_SECONDS)));
    }
    let class = match status {
        429 => ErrorClass::RateLimit,
        400..500 => ErrorClass::Authentication,
        _ => ErrorClass::Server,
    };
    let why = reply.get("error_description").or(reply.get("error")).as_string();
    let mut error = failed(class, why.unwrap_or_else(|| format!("HTTP {status} without a token")));
    error.status = Some(status);
    Err(error)
}
