//! Finds the key for a candidate. A key goes only to a vendor that it was given for.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{Affinity, Candidate};
use crate::catalog::{Catalog, CredentialScope, Share, StoredCredential, Vendor};
use crate::chat::{Error, ErrorClass};
use crate::digest::QuickHash;
use crate::host::{Credential, Environment, Secret, Task};
use crate::json::suggestion;

/// What a host's resolver is asked.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct CredentialQuery {
    /// A catalog credential that has neither `env` nor `value`. Null asks for any key to the vendor.
    pub credential_id: Option<String>,
    pub credential_type: String,
    pub vendor: Option<String>,
    pub agent_id: Option<String>,
    pub user_id: Option<String>,
}

pub type Resolver<'a> = dyn Fn(CredentialQuery) -> Task<'a, Option<Secret>> + 'a;

#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    Missing,
    Keyless,
    With(Credential),
}

pub struct Keyring<'a> {
    pub catalog: &'a Catalog,
    pub environment: &'a dyn Environment,
    pub resolver: Option<Box<Resolver<'a>>>,
    pub scope: CredentialScope,
    /// The request's `credentialId`, resolved, with its type.
    pub named: Option<&'a (String, Credential)>,
    pub api_keys: Option<&'a IndexMap<String, Secret>>,
    pub agent_id: Option<&'a str>,
    pub user_id: Option<&'a str>,
    pub affinity: Affinity,
    pub now_ms: u64,
}

impl Keyring<'_> {
    /// Resolves a request's `credentialId`. Nothing stands in for one that is unusable.
    pub async fn named(&self, id: &str) -> Result<(String, Credential), Error> {
        let unusable =
            |why: String| Error::new(ErrorClass::NoCredentials, format!("credential `{id}` {why}"));
        let Some(stored) = self.catalog.credentials.get(id) else {
            let hint = suggestion(id, self.catalog.credentials.keys().map(String::as_str));
            return Err(unusable(format!("is not in the catalog{hint}")));
        };
        let credential = self.stored(id, stored, None).await;
        let credential = credential.ok_or_else(|| unusable("is inactive, expired or empty".into()))?;
        Ok((stored.credential_type.clone(), credential))
    }

    pub async fn access(&self, candidate: &Candidate) -> Access {
        let vendor = &candidate.offering.vendor;
        match self.find(candidate).await {
            Some(credential) => Access::With(credential),
            None if vendor.is_keyless(self.environment) || candidate.offering.backing_prompt.is_some() => {
                Access::Keyless
            }
            None => Access::Missing,
        }
    }

    /// A key that is not among `tried`, from the list that gave the candidate its first. A key from another
    /// list may be another team's account, so it never stands in.
    pub async fn spare(&self, candidate: &Candidate, tried: &[Credential]) -> Option<Credential> {
        let vendor = &*candidate.offering.vendor;
        if self.named_for(vendor).is_some() || self.scope == CredentialScope::RuntimeOnly {
            return None;
        }
        let mut list_in_use = None;
        for (list, id, stored) in self.attached(candidate) {
            if list_in_use.is_some_and(|in_use| in_use != list) {
                break;
            }
            match self.stored(id, stored, Some(vendor)).await {
                Some(credential) if tried.contains(&credential) => list_in_use = Some(list),
                Some(credential) => return Some(credential),
                None => {}
            }
        }
        None
    }

    fn named_for(&self, vendor: &Vendor) -> Option<&Credential> {
        let (credential_type, credential) = self.named?;
        (*credential_type == vendor.credential_type).then_some(credential)
    }

    async fn find(&self, candidate: &Candidate) -> Option<Credential> {
        let vendor = &*candidate.offering.vendor;
        if let Some(credential) = self.named_for(vendor) {
            return Some(credential.clone());
        }
        let given = || Credential::read(self.api_keys?.get(&vendor.name)?.clone());
        if self.scope == CredentialScope::RuntimeOnly {
            return given();
        }
        for (_, id, stored) in self.attached(candidate) {
            if let Some(credential) = self.stored(id, stored, Some(vendor)).await {
                return Some(credential);
            }
        }
        match given() {
            Some(credential) => Some(credential),
            None => self
                .ask(None, &vendor.credential_type, Some(vendor))
                .await
                .or_else(|| vendor.ambient_credential(self.environment)),
        }
    }

    /// The catalog's credentials for this candidate, most specific first, each with the number of its list.
    fn attached(
        &self,
        Candidate { offering, binding, .. }: &Candidate,
    ) -> Vec<(usize, &str, &StoredCredential)> {
        let bound = binding.as_ref().map_or(&[][..], |binding| &binding.credentials);
        let levels = [bound, &offering.credentials, &offering.vendor.credentials];
        let all = &self.catalog.credentials;
        let mut places = Vec::new();
        for (level, ids) in levels.into_iter().enumerate() {
            places.extend(ids.iter().filter_map(|id| Some((level, all.get_index_of(id)?))));
        }
        let defaults = all.values().enumerate().filter(|(_, stored)| stored.is_default);
        places.extend(defaults.map(|(index, _)| (levels.len(), index)));
        places.sort_by_key(|&(level, index)| {
            (level, all.get_index(index).map(|(_, stored)| stored.priority), index)
        });
        let mut attached = Vec::new();
        let mut seen = IndexSet::new();
        for (level, index) in places {
            if let Some((id, stored)) = all.get_index(index)
                && stored.credential_type == offering.vendor.credential_type
                && seen.insert(index)
            {
                attached.push((level, id.as_str(), stored));
            }
        }
        self.affinity.arrange(&mut attached, |(level, id, stored)| {
            let share = |weight| Share {
                group: QuickHash::default().number(*level as u64).number(stored.priority as u64).finish(),
                member: QuickHash::of(&["credential", id]).finish(),
                weight,
            };
            stored.weight.map(share).into_iter().collect()
        });
        attached
    }

    async fn stored(
        &self,
        id: &str,
        stored: &StoredCredential,
        vendor: Option<&Vendor>,
    ) -> Option<Credential> {
        if !stored.active || stored.expires_at_ms.is_some_and(|expiry| expiry <= self.now_ms) {
            return None;
        }
        match (&stored.value, &stored.env) {
            (Some(value), _) => Credential::read(value.clone()),
            (None, Some(name)) => Credential::read(self.variable(name)?),
            (None, None) => self.ask(Some(id), &stored.credential_type, vendor).await,
        }
    }

    async fn ask(
        &self,
        id: Option<&str>,
        credential_type: &str,
        vendor: Option<&Vendor>,
    ) -> Option<Credential> {
        let answer = self.resolver.as_ref()?(CredentialQuery {
            credential_id: id.map(Into::into),
            credential_type: credential_type.into(),
            vendor: vendor.map(|vendor| vendor.name.clone()),
            agent_id: self.agent_id.map(Into::into),
            user_id: self.user_id.map(Into::into),
        });
        Credential::read(answer.await?)
    }

    fn variable(&self, name: &str) -> Option<Secret> {
        Secret::new(&self.environment.variable(name)?).if_filled()
    }
}
