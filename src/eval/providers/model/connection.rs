//! What a provider's `config` says about its URL, key, headers and price.

use std::rc::Rc;

use indexmap::IndexMap;

use super::target::Target;
use crate::catalog::{Price, Vendor, fill_variables, host_of};
use crate::chat::Money;
use crate::eval::credentials::{keys_in_url, sounds_secret};
use crate::eval::read::{Destination, Fault, Loaded, Loader};
use crate::eval::values::text_of;
use crate::json::{Node, Problem};

/// A vendor, a variable that moves it, and what follows the variable's value in the base URL.
const URL_VARIABLES: [(&str, &str, &str); 7] = [
    ("openai", "OPENAI_API_BASE_URL", ""),
    ("openai", "OPENAI_BASE_URL", ""),
    ("anthropic", "ANTHROPIC_BASE_URL", "/v1"),
    ("ollama", "OLLAMA_BASE_URL", "/v1"),
    ("llamacpp", "LLAMA_BASE_URL", "/v1"),
    ("mistral", "MISTRAL_API_BASE_URL", ""),
    ("gemini", "GOOGLE_API_BASE_URL", "/v1beta"),
];
const TOKENS_PRICED: f64 = 1e6;

/// What the suite says about reaching a provider. The user's keys are still stand-ins.
#[derive(Default)]
pub struct Connection {
    pub url: Option<String>,
    /// The suite chose the URL, not the user's environment.
    pub is_new_host: bool,
    pub key: Option<String>,
    /// The user's variables in the key.
    pub in_key: Vec<String>,
    pub headers: IndexMap<String, String>,
    /// The user's variables in the URL and headers.
    pub exposed: Vec<String>,
    pub price: Option<Rc<Price>>,
}

impl Connection {
    pub const KEYS: [&str; 19] = [
        "apiKey",
        "apiKeyEnvar",
        "apiKeyRequired",
        "apiBaseUrl",
        "apiHost",
        "baseUrl",
        "apiVersion",
        "projectId",
        "beta",
        "basePath",
        "headers",
        "organization",
        "region",
        "model",
        "cost",
        "inputCost",
        "outputCost",
        "maxRetries",
        "omitDefaults",
    ];

    pub fn is_plain(&self) -> bool {
        self.url.is_none() && self.key.is_none() && self.headers.is_empty()
    }

    pub fn read(loader: &mut Loader, config: Node, target: &Target) -> Loaded<Connection> {
        let mut connection = Connection { price: price_of(config)?, ..Connection::default() };
        let organization = config.get("organization").if_set().map(|it| ("openai-organization".into(), it));
        let headers = config.get("headers").members().map(|(name, value)| (text_of(name), value));
        for (name, value) in headers.chain(organization) {
            let (text, variables) = setting_at(loader, value)?;
            if sounds_secret(&name) && variables.is_empty() {
                loader.secrets.note(text.rsplit(' ').next().unwrap_or_default());
            }
            connection.exposed.extend(variables);
            connection.headers.insert(name.to_ascii_lowercase(), text);
        }
        let features: Vec<_> = config.get("beta").items().map(text_of).collect();
        if !features.is_empty() {
            connection.headers.insert("anthropic-beta".into(), features.join(","));
        }
        let vendor = if let Target::At { vendor, .. } = target { Some(&**vendor) } else { None };
        read_key(loader, config, vendor, &mut connection)?;
        read_url(loader, config, vendor, &mut connection)?;
        if let (Some(version), Target::At { vendor, api_name, protocol: None }) =
            (config.get("apiVersion").if_set(), target)
        {
            let (version, variables) = setting_at(loader, version)?;
            if !version.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-') {
                return Err(Problem::expected(
                    config.get("apiVersion"),
                    "a version such as 2024-10-21 or v1beta",
                )
                .into());
            }
            connection.exposed.extend(variables);
            connection.url = at_version(vendor, api_name, connection.url, &version);
        }
        Ok(connection)
    }
}

fn setting_at(loader: &mut Loader, node: Node) -> Loaded<(String, Vec<String>)> {
    loader.setting(text_of(node).trim()).map_err(|why| Fault::at(node, why))
}

fn read_key(
    loader: &mut Loader,
    config: Node,
    vendor: Option<&Vendor>,
    connection: &mut Connection,
) -> Loaded<()> {
    let mut usual = vendor.iter().flat_map(|vendor| &vendor.api_key_env);
    let in_suite = usual.find(|name| loader.written_env.contains_key(*name)).cloned();
    let place = config.get("apiKeyEnvar");
    let (key, variables) = if let Some(key) = config.get("apiKey").if_set() {
        setting_at(loader, key)?
    } else if let Some(name) = place.as_string().or(in_suite) {
        let variables = loader.read_variable(&name);
        // The name is not repeated, as it may be a key pasted in the wrong place.
        (
            loader.env.get(&name).cloned().ok_or_else(|| Fault::at(place, "this variable is not set"))?,
            variables,
        )
    } else {
        return Ok(());
    };
    loader.secrets.note(&loader.secrets.reveal(&key));
    connection.key = Some(key);
    connection.in_key = variables;
    Ok(())
}

fn read_url(
    loader: &mut Loader,
    config: Node,
    vendor: Option<&Vendor>,
    connection: &mut Connection,
) -> Loaded<()> {
    let place = config.get("apiHost").or(config.get("apiBaseUrl")).or(config.get("baseUrl"));
    let name = vendor.map_or("", |vendor| &vendor.name);
    let url = if place.is_set() {
        let (url, variables) = setting_at(loader, place)?;
        // A variable that holds the host goes nowhere but to the place that it names.
        let holds_host = |value: &String| {
            url.starts_with(value) && Destination::at(value).host == Destination::at(&url).host
        };
        connection
            .exposed
            .extend(variables.into_iter().filter(|name| !loader.env.get(name).is_some_and(holds_host)));
        connection.is_new_host = true;
        let is_host = config.get("apiHost").is_set();
        let url = if is_host && !url.contains("://") { format!("https://{url}") } else { url };
        match name {
            "azure" => with_ending(&url, "/openai/v1"),
            "gemini" if is_host || !url.contains("/v1") => with_ending(&url, "/v1beta"),
            "anthropic" | "llamacpp" | "ollama" => with_ending(&url, "/v1"),
            _ => with_ending(&url, if is_host { "/v1" } else { "" }),
        }
    } else if config.get("region").or(config.get("projectId")).is_set() {
        let mut written = |key| config.get(key).if_set().map(|value| setting_at(loader, value)).transpose();
        let (region, project) = (written("region")?, written("projectId")?);
        let region_for = |variable: &str| {
            let own = if variable.contains("PROJECT") { &project } else { &region };
            let is_own = ["REGION", "LOCATION", "PROJECT"].iter().any(|word| variable.contains(word));
            let own = own.as_ref().filter(|_| is_own).map(|(value, _)| value.clone());
            own.or_else(|| loader.around.host.environment.variable(variable))
        };
        let filled = fill_variables(vendor.map_or("", |vendor| &vendor.base_url), &region_for);
        filled.map_err(|why| Fault::at(config.get("region").or(config), why))?.into()
    } else {
        let moved =
            URL_VARIABLES.iter().filter(|(vendor, ..)| *vendor == name).find_map(|(_, variable, ending)| {
                let origins = loader.read_variable(variable);
                Some((
                    with_ending(loader.env.get(*variable).filter(|url| !url.is_empty())?, ending),
                    *variable,
                    origins,
                ))
            });
        let Some((url, variable, origins)) = moved else { return Ok(()) };
        connection.is_new_host = loader.written_env.contains_key(variable);
        connection.exposed.extend(origins.into_iter().filter(|origin| origin != variable));
        url
    };
    if vendor.is_some_and(|vendor| vendor.base_url == url) {
        connection.is_new_host = false;
        return Ok(());
    }
    let host = format!("http://{}", Destination::at(&url).host);
    if url.contains("${") || host_of(&host).is_none() || host_of(&loader.secrets.reveal(&url)).is_none() {
        let expected =
            "expected a URL such as https://api.example.com/v1, with no user name, `${` or key in its host";
        return Err(Fault::at(place.or(config), expected));
    }
    for key in keys_in_url(&url) {
        loader.secrets.note(key);
    }
    connection.url = Some(url);
    Ok(())
}

/// The base URL for an `apiVersion`. Azure's dated versions address a deployment, and Gemini's are a folder.
fn at_version(vendor: &Vendor, api_name: &str, url: Option<String>, version: &str) -> Option<String> {
    let base = url.as_ref().unwrap_or(&vendor.base_url);
    match (vendor.name.as_str(), base.split_once("/openai/v1"), base.rsplit_once("/v1")) {
        ("azure", Some((host, _)), _) if version.starts_with("20") => {
            Some(format!("{host}/openai/deployments/{api_name}?api-version={version}"))
        }
        ("gemini" | "vertex", _, Some((host, rest))) => {
            let path = rest.find('/').and_then(|at| rest.get(at..)).unwrap_or("");
            Some(format!("{host}/{version}{path}"))
        }
        _ => url,
    }
}

pub fn with_ending(url: &str, ending: &str) -> String {
    let url = url.trim().trim_end_matches('/');
    [url.strip_suffix(ending).unwrap_or(url), ending].concat()
}

/// promptfoo's prices are for one token.
fn price_of(config: Node) -> Result<Option<Rc<Price>>, Problem> {
    let rate = |key| {
        let rate = config.get(key).or(config.get("cost")).optional::<f64>()?;
        Ok::<_, Problem>(rate.and_then(|rate| Money::from_usd(rate * TOKENS_PRICED)))
    };
    match (rate("inputCost")?, rate("outputCost")?) {
        (None, None) => Ok(None),
        (input @ Some(_), output @ Some(_)) => Ok(Some(Rc::new(Price { input, output, ..Price::default() }))),
        _ => Err(Problem::at(config, "give both `inputCost` and `outputCost`, or `cost`")),
    }
}
