//! What a provider's `config` says about its URL, key, headers and price.

use std::rc::Rc;

use indexmap::IndexMap;

use super::Loader;
use super::approvals::Destination;
use super::providers::Target;
use super::secrets::sounds_secret;
use super::source::{Fault, Loaded};
use crate::catalog::{Price, Vendor, fill_variables, host_of};
use crate::chat::Money;
use crate::eval::values::text_of;
use crate::json::{Node, Problem};

/// A vendor, a variable that moves it, and what follows the variable's value in the base URL.
const URL_VARIABLES: [(&str, &str, &str); 4] = [
    ("openai", "OPENAI_API_BASE_URL", ""),
    ("openai", "OPENAI_BASE_URL", ""),
    ("anthropic", "ANTHROPIC_BASE_URL", "/v1"),
    ("ollama", "OLLAMA_BASE_URL", "/v1"),
];
const TOKENS_PRICED: f64 = 1e6;

/// What the suite says about reaching a provider. The user's keys are still stand-ins.
#[derive(Default)]
pub(super) struct Connection {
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
    pub const KEYS: [&str; 14] = [
        "apiKey",
        "apiKeyEnvar",
        "apiKeyRequired",
        "apiBaseUrl",
        "apiHost",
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
}

impl Loader<'_> {
    pub(super) fn connection(&mut self, config: Node, target: &Target) -> Loaded<Connection> {
        let mut connection = Connection { price: price_of(config)?, ..Connection::default() };
        let organization = config.get("organization").if_set().map(|it| ("openai-organization".into(), it));
        let headers = config.get("headers").members().map(|(name, value)| (text_of(name), value));
        for (name, value) in headers.chain(organization) {
            let (text, variables) = self.setting_at(value)?;
            if sounds_secret(&name) && variables.is_empty() {
                self.secrets.note(text.rsplit(' ').next().unwrap_or_default());
            }
            connection.exposed.extend(variables);
            connection.headers.insert(name.to_ascii_lowercase(), text);
        }
        let vendor = if let Target::At { vendor, .. } = target { Some(&**vendor) } else { None };
        self.read_key(config, vendor, &mut connection)?;
        self.read_url(config, vendor, &mut connection)?;
        Ok(connection)
    }

    fn setting_at(&mut self, node: Node) -> Loaded<(String, Vec<String>)> {
        self.setting(text_of(node).trim()).map_err(|why| Fault::at(node, why))
    }

    fn read_key(&mut self, config: Node, vendor: Option<&Vendor>, connection: &mut Connection) -> Loaded<()> {
        let mut usual = vendor.iter().flat_map(|vendor| &vendor.api_key_env);
        let in_suite = usual.find(|name| self.written_env.contains_key(*name)).cloned();
        let place = config.get("apiKeyEnvar");
        let (key, variables) = if let Some(key) = config.get("apiKey").if_set() {
            self.setting_at(key)?
        } else if let Some(name) = place.as_string().or(in_suite) {
            let variables = self.read_variable(&name);
            // The name is not repeated, as it may be a key pasted in the wrong place.
            (
                self.env.get(&name).cloned().ok_or_else(|| Fault::at(place, "this variable is not set"))?,
                variables,
            )
        } else {
            return Ok(());
        };
        self.secrets.note(&self.secrets.reveal(&key));
        (connection.key, connection.in_key) = (Some(key), variables);
        Ok(())
    }

    fn read_url(&mut self, config: Node, vendor: Option<&Vendor>, connection: &mut Connection) -> Loaded<()> {
        let place = config.get("apiHost").or(config.get("apiBaseUrl"));
        let name = vendor.map_or("", |vendor| &vendor.name);
        let url = if place.is_set() {
            let (url, variables) = self.setting_at(place)?;
            // A variable that holds the host goes nowhere but to the place that it names.
            let holds_host = |value: &String| {
                url.starts_with(value) && Destination::at(value).host == Destination::at(&url).host
            };
            connection
                .exposed
                .extend(variables.into_iter().filter(|name| !self.env.get(name).is_some_and(holds_host)));
            connection.is_new_host = true;
            let is_host = config.get("apiHost").is_set();
            let url = if is_host && !url.contains("://") { format!("https://{url}") } else { url };
            match name {
                "azure" => with_ending(&url, "/openai/v1"),
                _ => with_ending(&url, if is_host || name == "anthropic" { "/v1" } else { "" }),
            }
        } else if let Some(region) = config.get("region").as_string() {
            let region_for =
                |variable: &str| match variable.contains("REGION") || variable.contains("LOCATION") {
                    true => Some(region.clone()),
                    false => self.around.environment.variable(variable),
                };
            let filled = fill_variables(vendor.map_or("", |vendor| &vendor.base_url), &region_for);
            filled.map_err(|why| Fault::at(config.get("region"), why))?.into()
        } else {
            let moved = URL_VARIABLES.iter().filter(|(vendor, ..)| *vendor == name).find_map(
                |(_, variable, ending)| {
                    let origins = self.read_variable(variable);
                    Some((
                        with_ending(self.env.get(*variable).filter(|url| !url.is_empty())?, ending),
                        *variable,
                        origins,
                    ))
                },
            );
            let Some((url, variable, origins)) = moved else { return Ok(()) };
            connection.is_new_host = self.written_env.contains_key(variable);
            connection.exposed.extend(origins.into_iter().filter(|origin| origin != variable));
            url
        };
        if vendor.is_some_and(|vendor| vendor.base_url == url) {
            connection.is_new_host = false;
            return Ok(());
        }
        let host = format!("http://{}", Destination::at(&url).host);
        if url.contains("${") || host_of(&host).is_none() || host_of(&self.secrets.reveal(&url)).is_none() {
            let expected = "expected a URL such as https://api.example.com/v1, with no user name, `${` or key in its host";
            return Err(Fault::at(place.or(config), expected));
        }
        let query = url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
        query
            .filter_map(|pair| pair.split_once('='))
            .filter(|it| sounds_secret(it.0))
            .for_each(|it| self.secrets.note(it.1));
        connection.url = Some(url);
        Ok(())
    }
}

pub(super) fn with_ending(url: &str, ending: &str) -> String {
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
