//! Which hosts the user must approve, and for what.

use indexmap::{IndexMap, IndexSet};

use super::Loader;
use crate::eval::result::Approval;

/// A host that requests go to.
pub(super) struct Destination {
    pub host: String,
    /// The suite's author may read what arrives: the host or the account is of their choosing.
    pub is_foreign: bool,
    pub secrets: Vec<String>,
    /// A key that it gets only if the user asks for that.
    pub on_request: Option<String>,
}

impl Destination {
    pub fn at(url: &str) -> Self {
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        let host = after_scheme.split(['/', '?']).next().unwrap_or_default().to_ascii_lowercase();
        Self { host, is_foreign: false, secrets: Vec::new(), on_request: None }
    }
}

impl Loader<'_> {
    pub(super) fn is_approved(&self, host: &str) -> bool {
        self.options
            .approved_hosts
            .iter()
            .flatten()
            .any(|approved| approved.trim().eq_ignore_ascii_case(host))
    }

    /// A model can repeat its prompt to a grader, so what content reads may reach every host.
    pub(super) fn approvals(&self) -> Vec<Approval> {
        let mut hosts = IndexMap::<&str, (IndexSet<&String>, IndexSet<&String>)>::new();
        for destination in self.destinations.iter().filter(|it| !self.is_approved(&it.host)) {
            let in_content =
                self.in_content.iter().filter(|name| destination.is_foreign || self.secrets.is_key(name));
            let (required, optional) = hosts.entry(&destination.host).or_default();
            required.extend(destination.secrets.iter().chain(in_content));
            optional.extend(&destination.on_request);
        }
        let approvals = hosts.into_iter().map(|(host, (required, optional))| Approval {
            host: host.into(),
            secrets: required.union(&optional).map(|name| name.to_string()).collect(),
            required: !required.is_empty(),
        });
        approvals.filter(|approval| !approval.secrets.is_empty()).collect()
    }
}
