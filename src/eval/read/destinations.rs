//! Which hosts the user must approve, and for what.

use indexmap::{IndexMap, IndexSet};

use crate::eval::options::Options;
use crate::eval::result::Approval;
use crate::eval::secrets::Secrets;

/// A host that requests go to.
pub struct Destination {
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

pub fn is_approved(host: &str, options: &Options) -> bool {
    options.approved_hosts.iter().flatten().any(|approved| approved.trim().eq_ignore_ascii_case(host))
}

/// `in_content` are the user's variables that prompts, cases and assertions read. A model can repeat its
/// prompt to a grader, so they may reach every host.
pub fn approvals(
    destinations: &[Destination],
    in_content: &IndexSet<String>,
    secrets: &Secrets,
    options: &Options,
) -> Vec<Approval> {
    let mut hosts = IndexMap::<&str, (IndexSet<&String>, IndexSet<&String>)>::new();
    for destination in destinations.iter().filter(|it| !is_approved(&it.host, options)) {
        let in_content = in_content.iter().filter(|name| destination.is_foreign || secrets.is_key(name));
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
