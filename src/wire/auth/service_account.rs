//! Exchanges a Google service account for an access token.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

use super::endpoint::{Endpoint, Grant};
use crate::catalog::Vendor;
use crate::chat::{Error, ErrorClass};
use crate::host::{Host, Secret};
use crate::json::Writer;

const GOOGLE_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const LIFETIME_SECONDS: u64 = 3600;

pub async fn exchange(
    email: &str,
    private_key: &Secret,
    vendor: &Vendor,
    host: &Host,
) -> Result<Grant, Error> {
    let url = vendor.token_url.as_deref().unwrap_or(GOOGLE_TOKEN_URL);
    let assertion = assertion(email, private_key, url, host).await?;
    // The signed assertion is as good as a token for an hour.
    let signature = assertion.rsplit_once('.').map_or(assertion.as_str(), |(_, signature)| signature);
    let endpoint = Endpoint { url, wanted: "access token for the service account", proof: signature };
    endpoint.access_token(&[("grant_type", GRANT_TYPE), ("assertion", &assertion)], host).await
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
