//! Reading configurations, budgets, clients, and the settings of records and the gateway.

use std::rc::Rc;

use indexmap::IndexMap;
use serde::Deserialize;

use super::graph::{Vertex, dependencies_first};
use super::{check_variable_name, ensure, entries};
use crate::catalog::index::unknown;
use crate::catalog::{Budget, BudgetSpec, Catalog, Client, Configuration, GatewaySettings, Otlp, Records};
use crate::json::{Json, Node, Problem, decode};
use crate::limits;

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct ConfigurationSpec {
    /// The configuration whose bindings and parameters come next.
    pub parent: Option<String>,
    /// Values that prompts can refer to, as `parallelConfigParam` does.
    pub parameters: Option<IndexMap<String, Json>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct RecordsSpec {
    /// Default: on.
    pub enabled: Option<bool>,
    /// Stores message text. Default: on in the library, off in the gateway.
    pub content: Option<bool>,
    /// Default: as `enabled`.
    pub audit: Option<bool>,
    /// Default: 30.
    pub retention_days: Option<u32>,
    /// How many Durable Objects share the gateway's records. Default: 4.
    pub shards: Option<u32>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct GatewaySpec {
    /// The origins whose pages may call the gateway, or `*` for all.
    pub cors_origins: Option<Vec<String>>,
    /// Default, and the most: 33554432.
    pub max_request_bytes: Option<usize>,
    /// The most that the response cache stores. Default: 268435456.
    pub max_cache_bytes: Option<u64>,
    /// The variable that holds the URL to which budget alerts are posted.
    pub alert_webhook_env: Option<String>,
    /// Where traces go.
    pub otlp: Option<OtlpSpec>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct OtlpSpec {
    /// The URL of an OTLP/HTTP collector.
    pub endpoint: String,
    /// The variable that holds its headers, as `name=value,name=value`.
    pub headers_env: Option<String>,
    /// Default: `fairlead`.
    pub service_name: Option<String>,
}

pub(super) fn read_configurations(section: Node) -> Result<IndexMap<String, Configuration>, Problem> {
    let entries = entries(section)?;
    let mut configurations = IndexMap::new();
    for (name, node) in &entries {
        let ConfigurationSpec { parent, parameters } = node.optional()?.unwrap_or_default();
        configurations
            .insert(name.clone(), Configuration { parent, parameters: parameters.unwrap_or_default() });
    }
    let mut graph = Vec::new();
    for (name, node) in &entries {
        let place = node.get("parent");
        let edge = place.as_str().map(|parent| match configurations.get_index_of(&*parent) {
            Some(index) => Ok((index, place)),
            None => Err(Problem::at(place, unknown("configuration", &parent, &mut configurations.keys()))),
        });
        graph.push(Vertex { name, edges: edge.transpose()?.into_iter().collect() });
    }
    dependencies_first(&graph, "these configurations' parents")?;
    Ok(configurations)
}

pub(super) fn read_budgets(section: Node) -> Result<IndexMap<String, Rc<Budget>>, Problem> {
    let mut budgets = IndexMap::new();
    for (name, node) in entries(section)? {
        let budget = BudgetSpec::read(node)?.named(&name);
        budgets.insert(name, budget);
    }
    Ok(budgets)
}

pub(super) fn read_records(node: Node) -> Result<Records, Problem> {
    let spec: RecordsSpec = node.optional()?.unwrap_or_default();
    check_positive(node.get("retentionDays"))?;
    let (enabled, shards) = (spec.enabled.unwrap_or(true), spec.shards.unwrap_or(4));
    ensure(
        (1..=limits::SHARDS).contains(&shards),
        node.get("shards"),
        &format!("expected 1 to {}", limits::SHARDS),
    )?;
    Ok(Records {
        enabled,
        content: spec.content,
        audit: spec.audit.unwrap_or(enabled),
        retention_days: spec.retention_days.unwrap_or(crate::catalog::DEFAULT_RETENTION_DAYS),
        shards,
    })
}

pub(super) fn read_gateway(node: Node) -> Result<GatewaySettings, Problem> {
    let spec: GatewaySpec = node.optional()?.unwrap_or_default();
    let max_request_bytes = spec.max_request_bytes.unwrap_or(limits::REQUEST_BYTES);
    let in_range = (1..=limits::REQUEST_BYTES).contains(&max_request_bytes);
    ensure(in_range, node.get("maxRequestBytes"), &format!("expected 1 to {}", limits::REQUEST_BYTES))?;

    let max_cache_bytes = spec.max_cache_bytes.unwrap_or(limits::CACHE_BYTES);
    let message = format!("expected {} or more, as it counts bytes", limits::LEAST_CACHE_BYTES);
    ensure(max_cache_bytes >= limits::LEAST_CACHE_BYTES, node.get("maxCacheBytes"), &message)?;

    let mut cors_origins = Vec::new();
    for (origin, place) in spec.cors_origins.iter().flatten().zip(node.get("corsOrigins").items()) {
        // Browsers send an origin in lower case and without a slash, and it is compared as text.
        let origin = origin.trim().trim_end_matches('/').to_ascii_lowercase();
        let is_origin =
            origin.split_once("://").is_some_and(|(_, host)| !host.contains(['/', '*', '?', ' ']));
        let message =
            "expected `*`, or an origin without a path or wildcard, such as `https://app.example.com`";
        ensure(is_origin || origin == "*", place, message)?;
        cors_origins.push(origin);
    }
    let otlp = spec.otlp.map(|otlp| read_otlp(otlp, node.get("otlp"))).transpose()?;
    check_variable_name(node.get("alertWebhookEnv"))?;
    Ok(GatewaySettings {
        alert_webhook_env: spec.alert_webhook_env,
        cors_origins,
        max_request_bytes,
        max_cache_bytes,
        otlp,
    })
}

fn read_otlp(spec: OtlpSpec, node: Node) -> Result<Otlp, Problem> {
    let endpoint = spec.endpoint.trim().trim_end_matches('/');
    let is_url = endpoint.starts_with("https://") || endpoint.starts_with("http://");
    ensure(is_url, node.get("endpoint"), "expected a URL that starts with `https://` or `http://`")?;
    check_variable_name(node.get("headersEnv"))?;
    let service_name = spec.service_name.unwrap_or_else(|| "fairlead".into());
    Ok(Otlp { endpoint: endpoint.into(), headers_env: spec.headers_env, service_name })
}

fn check_positive(count: Node) -> Result<(), Problem> {
    ensure(count.as_u64() != Some(0), count, "expected 1 or more")
}

impl Catalog {
    pub(super) fn add_clients(&mut self, section: Node) -> Result<(), Problem> {
        let mut owners = IndexMap::new();
        for (name, node) in entries(section)? {
            let client: Client = decode(node)?;
            let key_env = node.get("keyEnv");
            check_variable_name(key_env)?;
            let message = "a client cannot use the admin key; give it a variable of its own";
            ensure(client.key_env != "FAIRLEAD_ADMIN_KEY", key_env, message)?;
            if let Some(owner) = owners.insert(client.key_env.clone(), name.clone()) {
                let message =
                    format!("the client `{owner}` has the same key; give each a variable of its own");
                return Err(Problem::at(key_env, message));
            }
            for limit in ["requestsPerMinute", "tokensPerMinute", "maxConcurrent"] {
                check_positive(node.get(limit))?;
            }
            self.check_budget(client.budget.as_deref())
                .map_err(|why| Problem::at(node.get("budget"), why))?;
            for (route, place) in client.routes.iter().flatten().zip(node.get("routes").items()) {
                self.check_permitted_name(route).map_err(|why| Problem::at(place, why))?;
            }
            self.clients.insert(name, client);
        }
        Ok(())
    }

    pub(super) fn check_budget(&self, name: Option<&str>) -> Result<(), String> {
        let missing = name.filter(|name| !self.budgets.contains_key(*name));
        missing.map_or(Ok(()), |name| Err(unknown("budget", name, &mut self.budgets.keys())))
    }
}
