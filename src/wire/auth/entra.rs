//! Exchanges a Microsoft Entra application's client secret for an access token.

use percent_encoding::utf8_percent_encode;

use super::endpoint::{Endpoint, Grant};
use super::sigv4::URI_COMPONENT;
use crate::catalog::Vendor;
use crate::chat::{Error, Protocol};
use crate::host::{Host, Secret};

const AUTHORITY: &str = "https://login.microsoftonline.com";
const OPENAI_SCOPE: &str = "https://cognitiveservices.azure.com/.default";
const CLAUDE_SCOPE: &str = "https://ai.azure.com/.default";

pub fn scope(vendor: &Vendor, host: &Host) -> String {
    let usual = if vendor.protocol == Protocol::Anthropic { CLAUDE_SCOPE } else { OPENAI_SCOPE };
    host.environment.filled("AZURE_SCOPE").unwrap_or_else(|| usual.into())
}

pub async fn exchange(
    tenant_id: &str,
    client_id: &str,
    client_secret: &Secret,
    vendor: &Vendor,
    host: &Host,
) -> Result<Grant, Error> {
    let url = vendor.token_url.clone().unwrap_or_else(|| {
        let authority = host.environment.filled("AZURE_AUTHORITY_HOST").unwrap_or_else(|| AUTHORITY.into());
        let scheme = if authority.contains("://") { "" } else { "https://" };
        let tenant = utf8_percent_encode(tenant_id, URI_COMPONENT);
        format!("{scheme}{}/{tenant}/oauth2/v2.0/token", authority.trim_end_matches('/'))
    });
    let endpoint = Endpoint {
        url: &url,
        wanted: "access token for the Entra application",
        proof: client_secret.expose(),
    };
    endpoint.require_encryption()?;
    let fields = [
        ("grant_type", "client_credentials"),
        ("client_id", client_id),
        ("client_secret", client_secret.expose()),
        ("scope", &scope(vendor, host)),
    ];
    endpoint.access_token(&fields, host).await
}
