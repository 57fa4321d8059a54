//! Keys. They can be neither serialized nor printed.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use crate::json::Document;

#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[cfg_attr(feature = "declarations", ts(type = "string"), schemars(with = "String"))]
pub struct Secret(Arc<str>);

impl Secret {
    pub fn new(value: &str) -> Self {
        Self(value.trim().into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn if_filled(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("[redacted]")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|value| Self::new(&value))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    Key(Secret),
    /// An OAuth access token, sent as a bearer token wherever the vendor's keys go.
    AccessToken(Secret),
    Aws {
        access_key_id: Secret,
        secret_access_key: Secret,
        session_token: Option<Secret>,
    },
    /// A Google service account, which is exchanged for an access token.
    ServiceAccount {
        email: String,
        private_key: Secret,
    },
    /// A Microsoft Entra application, which is exchanged for an access token.
    Entra {
        tenant_id: String,
        client_id: String,
        client_secret: Secret,
    },
    /// A role that the environment's web identity token may assume, for temporary AWS keys.
    AwsWebIdentity {
        role_arn: String,
    },
    /// Where a container's agent gives out temporary AWS keys.
    AwsContainer {
        url: String,
    },
}

impl Credential {
    /// Reads a key, or JSON holding a service account, an Entra application, an AWS key pair or an `accessToken`.
    pub fn read(secret: Secret) -> Option<Self> {
        if !secret.expose().starts_with('{') {
            return secret.if_filled().map(Self::Key);
        }
        let document = Document::parse(secret.expose()).ok()?;
        let field = |name| Secret::new(&document.root().get(name).as_str()?).if_filled();
        if let Some(private_key) = field("private_key") {
            return Some(Self::ServiceAccount { email: field("client_email")?.expose().into(), private_key });
        }
        if let Some(client_secret) = field("clientSecret") {
            let (tenant_id, client_id) =
                (field("tenantId")?.expose().into(), field("clientId")?.expose().into());
            return Some(Self::Entra { tenant_id, client_id, client_secret });
        }
        field("accessToken").map(Self::AccessToken).or_else(|| {
            Some(Self::Aws {
                access_key_id: field("accessKeyId")?,
                secret_access_key: field("secretAccessKey")?,
                session_token: field("sessionToken"),
            })
        })
    }

    /// Whether it must first be exchanged for a short-lived credential.
    pub fn needs_exchange(&self) -> bool {
        !matches!(self, Self::Key(_) | Self::AccessToken(_) | Self::Aws { .. })
    }

    /// Every part that must stay out of errors and logs.
    pub fn secrets(&self) -> Vec<Secret> {
        match self {
            Self::Key(secret)
            | Self::AccessToken(secret)
            | Self::Entra { client_secret: secret, .. }
            | Self::ServiceAccount { private_key: secret, .. } => {
                vec![secret.clone()]
            }
            Self::AwsWebIdentity { .. } | Self::AwsContainer { .. } => Vec::new(),
            Self::Aws { access_key_id, secret_access_key, session_token } => {
                [access_key_id, secret_access_key].into_iter().chain(session_token).cloned().collect()
            }
        }
    }
}
