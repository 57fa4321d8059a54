//! Reading stored credentials, and seeing that each goes only to vendors of its type.

use indexmap::{IndexMap, IndexSet};

use serde::Deserialize;

use super::{check_variable_name, ensure, entries};
use crate::catalog::{Catalog, StoredCredential, Vendor, Weight};
use crate::host::Secret;
use crate::json::{Kind, Node, Problem, suggestion};

/// With neither `env` nor `value`, the host's resolver is asked for the key.
#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct CredentialSpec {
    /// The `credentialType` of the vendors that it fits. Default: that of the vendor it is attached to.
    pub r#type: Option<String>,
    /// The variable that holds the key.
    pub env: Option<String>,
    /// The key itself.
    pub value: Option<Secret>,
    /// Lowest first. Default: 0.
    pub priority: Option<i32>,
    /// Keys of one list with a weight and equal priority share the traffic.
    pub weight: Option<Weight>,
    /// Default: on.
    pub active: Option<bool>,
    /// An RFC 3339 time, or a date, which means its first moment in UTC.
    pub expires_at: Option<String>,
    /// Serves every vendor of its type without being attached.
    pub default: Option<bool>,
}

/// A credential's id where it is written, and the types of the vendors that it could go to from there.
pub(super) struct Attachment<'d> {
    id: Node<'d>,
    types: Vec<String>,
}

impl<'d> Attachment<'d> {
    pub fn all<'v>(ids: Node<'d>, vendors: impl Iterator<Item = &'v Vendor>) -> Vec<Self> {
        if !ids.is_set() {
            return Vec::new();
        }
        let mut types: Vec<_> = vendors.map(|vendor| vendor.credential_type.clone()).collect();
        types.dedup();
        ids.items().map(|id| Self { id, types: types.clone() }).collect()
    }
}

/// A type that is not written stays empty until the credential is attached.
pub(super) fn read(section: Node) -> Result<IndexMap<String, StoredCredential>, Problem> {
    let mut credentials = IndexMap::new();
    for (id, node) in entries(section)? {
        let value = node.get("value");
        ensure(value.kind() != Kind::Number, value, "expected text; put the key in quotes")?;
        let spec: CredentialSpec = node.optional()?.unwrap_or_default();
        ensure(spec.env.is_none() || spec.value.is_none(), value, "give `env` or `value`, not both")?;
        check_variable_name(node.get("env"))?;
        let expiry = |time: String| {
            let message = "expected a date or an RFC 3339 time, such as `2027-06-30T12:00:00Z`";
            crate::calendar::read(time.trim()).ok_or_else(|| Problem::at(node.get("expiresAt"), message))
        };
        let credential = StoredCredential {
            credential_type: spec.r#type.unwrap_or_default(),
            env: spec.env,
            value: spec.value,
            priority: spec.priority.unwrap_or(0),
            weight: spec.weight,
            active: spec.active.unwrap_or(true),
            expires_at_ms: spec.expires_at.map(expiry).transpose()?,
            is_default: spec.default.unwrap_or(false),
        };
        credentials.insert(id, credential);
    }
    Ok(credentials)
}

impl Catalog {
    pub(super) fn attach_credentials(
        &mut self,
        section: Node,
        attachments: Vec<Attachment>,
    ) -> Result<(), Problem> {
        for Attachment { id, types } in &attachments {
            let credential = id.as_str().and_then(|id| self.credentials.get_mut(&*id));
            if let (Some(credential), [only]) = (credential, types.as_slice())
                && credential.credential_type.is_empty()
            {
                credential.credential_type.clone_from(only);
            }
        }
        self.check_attachments(&attachments)?;

        let mut types = IndexSet::<String>::from_iter(Vendor::preset_names());
        types.extend(self.vendors.values().map(|vendor| vendor.credential_type.clone()));
        types.extend(attachments.into_iter().flat_map(|attached| attached.types));
        for (credential, (_, node)) in self.credentials.values().zip(section.members()) {
            let wanted = credential.credential_type.as_str();
            let message =
                "`type` is required, since it is not attached to one vendor; give the vendor's name";
            ensure(!wanted.is_empty(), node, message)?;
            if !types.contains(wanted) {
                let hint = suggestion(wanted, types.iter().map(String::as_str));
                return Err(Problem::at(
                    node.get("type"),
                    format!("no vendor takes this type of credential{hint}"),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn check_attachments(&self, attachments: &[Attachment]) -> Result<(), Problem> {
        for Attachment { id, types } in attachments {
            let name = id.as_str().unwrap_or_default();
            // What is not an id may be a key, so it is not quoted.
            let credential = self.credentials.get(&*name).ok_or_else(|| {
                let hint = suggestion(&name, self.credentials.keys().map(String::as_str));
                Problem::at(*id, format!("expected an id from the catalog's `credentials`{hint}"))
            })?;
            let own = &credential.credential_type;
            if !own.is_empty() && !types.is_empty() && !types.contains(own) {
                let wanted = types.join("` or `");
                let message = format!(
                    "the credential `{name}` is for `{own}`, and this needs one for `{wanted}`; \
                     vendors share keys only when they have the same `credentialType`"
                );
                return Err(Problem::at(*id, message));
            }
        }
        Ok(())
    }
}
