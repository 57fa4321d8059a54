//! Exchanges a lasting credential for a short-lived one, which is kept until shortly before it expires.

use super::{aws, entra, service_account};
use crate::catalog::Vendor;
use crate::chat::Error;
use crate::host::{Credential, Host};
use crate::sync::Lock;

/// A credential this close to its end is replaced, so that it cannot expire on the way.
const MARGIN_SECONDS: u64 = 300;

/// Plain data, so a Worker's requests may share it. Those that miss together each fetch a token.
#[derive(Default)]
pub struct TokenCache(Lock<Vec<Cached>>);

#[derive(PartialEq)]
struct Key {
    /// Compared whole: knowing an account's name must not be enough to use its token.
    lasting: Credential,
    token_url: Option<String>,
    /// Entra's tokens are each for one service.
    scope: Option<String>,
}

struct Cached {
    key: Key,
    granted: Credential,
    fresh_until_ms: u64,
}

/// Gives the credential to send. One that needs no exchange is returned as it is.
pub async fn authorize(
    credential: Credential,
    vendor: &Vendor,
    host: &Host,
    tokens: &TokenCache,
) -> Result<Credential, Error> {
    let scope = matches!(credential, Credential::Entra { .. }).then(|| entra::scope(vendor, host));
    let key = Key { lasting: credential, token_url: vendor.token_url.clone(), scope };
    let now_ms = host.clock.now_ms();
    if let Some(granted) = tokens.find(&key, now_ms) {
        return Ok(granted);
    }
    let grant = match &key.lasting {
        Credential::Key(_) | Credential::AccessToken(_) | Credential::Aws { .. } => return Ok(key.lasting),
        Credential::ServiceAccount { email, private_key } => {
            service_account::exchange(email, private_key, vendor, host).await?
        }
        Credential::Entra { tenant_id, client_id, client_secret } => {
            entra::exchange(tenant_id, client_id, client_secret, vendor, host).await?
        }
        Credential::AwsWebIdentity { role_arn } => aws::assume_role(role_arn, vendor, host).await?,
        Credential::AwsContainer { url } => aws::ask_container(url, host).await?,
    };
    let usable_seconds = grant.lifetime_seconds - MARGIN_SECONDS.min(grant.lifetime_seconds / 2);
    let fresh_until_ms = now_ms.saturating_add(usable_seconds.saturating_mul(1000));
    tokens.keep(Cached { key, granted: grant.credential.clone(), fresh_until_ms });
    Ok(grant.credential)
}

impl TokenCache {
    fn find(&self, key: &Key, now_ms: u64) -> Option<Credential> {
        let mut entries = self.0.lock();
        entries.retain(|entry| now_ms < entry.fresh_until_ms);
        entries.iter().find(|entry| entry.key == *key).map(|entry| entry.granted.clone())
    }

    fn keep(&self, fresh: Cached) {
        let mut entries = self.0.lock();
        entries.retain(|entry| entry.key != fresh.key);
        entries.push(fresh);
    }
}
