//! Reasoning signatures, which only their issuer accepts back.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Serialize, Serializer};

use super::Protocol;
use crate::json::{Text, TextBuilder};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issuer {
    pub protocol: Protocol,
    pub vendor: String,
    /// The catalog's name for the model.
    pub model: String,
}

/// An opaque token that a provider attached to its output and wants back.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(type = "string"))]
pub struct Signature {
    /// None when a client got the token straight from a provider, or through us unchanged.
    pub issuer: Option<Issuer>,
    pub value: Text,
}

impl Signature {
    /// Starts every sealed signature. No provider's own (base64) holds a tilde.
    pub const SEAL: &str = "fl1~";

    /// The token with its issuer, as one string that a caller can hold and send back.
    pub fn seal(&self) -> Text {
        let Some(Issuer { protocol, vendor, model }) = &self.issuer else { return self.value.clone() };
        let mut sealed = TextBuilder::default();
        let issuer = URL_SAFE_NO_PAD.encode(format!("{protocol}\n{vendor}\n{model}"));
        sealed.push_str(&format!("{}{issuer}~", Self::SEAL));
        sealed.push(&self.value);
        sealed.finish()
    }

    pub fn unseal(text: Text) -> Self {
        let unsealed = || {
            let decoded = text.decode();
            let (issuer, value) = decoded.strip_prefix(Self::SEAL)?.split_once('~')?;
            let issuer = String::from_utf8(URL_SAFE_NO_PAD.decode(issuer).ok()?).ok()?;
            let (protocol, names) = issuer.split_once('\n')?;
            let (vendor, model) = names.split_once('\n')?;
            let issuer =
                Issuer { protocol: Protocol::parse(protocol)?, vendor: vendor.into(), model: model.into() };
            Some(Self { issuer: Some(issuer), value: value.into() })
        };
        unsealed().unwrap_or(Self { issuer: None, value: text })
    }
}

impl Serialize for Signature {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.seal().serialize(serializer)
    }
}
