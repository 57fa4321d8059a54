//! Where a provider's calls go, with which key, and whether the user must approve that first.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::providers::Target;
use super::secrets::sounds_secret;
use super::source::{Fault, Loaded};
use super::{Gateway, Loader, Provider};
use crate::catalog::{Model, Offering, Price, Vendor, fill_variables, host_of, is_loopback};
use crate::chat::{Money, Protocol};
use crate::eval::result::{Approval, MissingKey};
use crate::eval::values::text_of;
use crate::host::Secret;
use crate::json::{Document, Json, Node, Problem, Writer};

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
    url: Option<String>,
    /// The suite chose the URL, not the user's environment.
    is_new_host: bool,
    key: Option<String>,
    /// The user's variables in the key.
    in_key: Vec<String>,
    headers: IndexMap<String, String>,
    /// The user's variables in the URL and headers.
    exposed: Vec<String>,
    price: Option<Rc<Price>>,
}

/// A host that requests go to.
pub(super) struct Destination {
    host: String,
    /// The suite's author may read what arrives: the host or the account is of their choosing.
    is_foreign: bool,
    secrets: Vec<String>,
    /// A key that it gets only if the user asks for that.
    on_request: Option<String>,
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

    fn is_plain(&self) -> bool {
        self.url.is_none() && self.key.is_none() && self.headers.is_empty()
    }
}

impl Destination {
    fn at(url: &str) -> Self {
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        let host = after_scheme.split(['/', '?']).next().unwrap_or_default().to_ascii_lowercase();
        Self { host, is_foreign: false, secrets: Vec::new(), on_request: None }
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
            // A variable that is the whole URL goes nowhere but to the place that it names.
            connection.exposed.extend(variables.into_iter().filter(|name| self.env.get(name) != Some(&url)));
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

    /// Gives the provider the model that the engine will know it by.
    pub(super) fn connect(
        &mut self,
        provider: &mut Provider,
        target: Target,
        connection: Connection,
        place: Node,
    ) -> Loaded<()> {
        let name = match &target {
            Target::Listed(name) => name.clone(),
            Target::At { vendor, api_name, .. } => format!("{}/{api_name}", vendor.name),
        };
        let is_plain = connection.is_plain();
        if let Some(gateway) = self.options.gateway.as_ref().filter(|_| is_plain) {
            return self
                .through_gateway(provider, &name, gateway, connection.price)
                .map_err(|why| Fault::at(place, why));
        }
        match target {
            Target::At { vendor, api_name, protocol }
                if !is_plain || protocol.is_some() || connection.price.is_some() =>
            {
                let like = self.offering_at(&vendor, &api_name);
                let price = connection.price.clone();
                let own = self
                    .own_vendor(provider, &vendor, protocol, connection)
                    .map_err(|why| Fault::at(place, why))?;
                self.add_model(provider, own, &api_name, like.as_deref(), price);
            }
            Target::Listed(_) if !is_plain || connection.price.is_some() => {
                return Err(Fault::at(
                    place,
                    format!("`{name}` has its URL, key and price in the catalog; set them there"),
                ));
            }
            _ => {
                let offerings = self.offerings_of(&name);
                self.destinations
                    .extend(offerings.iter().filter_map(|offering| destination_of(&offering.vendor)));
                if let Some(first) =
                    offerings.first().filter(|_| !offerings.iter().any(|it| self.can_reach(it)))
                {
                    self.note_missing_key(provider, &first.vendor);
                }
                provider.model = Some(name);
            }
        }
        Ok(())
    }

    /// Of a route, those of the model that a pinned run takes.
    fn offerings_of(&self, name: &str) -> Vec<Rc<Offering>> {
        let route = self.catalog.route(name);
        let first = route
            .and_then(|it| it.bindings.iter().rev().filter(|it| !it.disabled).max_by_key(|it| it.priority));
        let model = self.catalog.model(first.map_or(name, |binding| &binding.model));
        model.map(|model| model.offerings.clone()).unwrap_or_default()
    }

    fn through_gateway(
        &mut self,
        provider: &mut Provider,
        name: &str,
        gateway: &Gateway,
        price: Option<Rc<Price>>,
    ) -> Result<(), String> {
        let url = with_ending(&gateway.url, "/v1");
        let headers = IndexMap::from([("x-fairlead-pinned".to_owned(), "true".to_owned())]);
        let mut spec = Writer::default();
        spec.object().field("baseUrl", &url).field("headers", Json::from_serialize(&headers));
        let vendor = read_vendor("gateway", spec.field("allowInsecureHttp", true).end_object())?;
        let is_scripted = |offering: &Rc<Offering>| offering.vendor.script.is_some();
        let like = self.offerings_of(name).into_iter().next();
        self.destinations.extend((!like.as_ref().is_some_and(is_scripted)).then(|| Destination::at(&url)));
        provider.own_key = Some((vendor.name.clone(), Some(gateway.key.clone())));
        self.add_model(provider, vendor, name, like.as_deref(), price);
        Ok(())
    }

    fn own_vendor(
        &mut self,
        provider: &mut Provider,
        base: &Vendor,
        protocol: Option<Protocol>,
        connection: Connection,
    ) -> Result<Vendor, String> {
        let Connection { url, is_new_host, key, in_key, mut headers, exposed, .. } = connection;
        let mut destination = Destination::at(url.as_ref().unwrap_or(&base.base_url));
        let is_written = key.is_some() && in_key.is_empty();
        destination.is_foreign = is_new_host || is_written || headers.keys().any(|name| sounds_secret(name));
        let belongs_elsewhere = |name: &String| {
            !base.api_key_env.contains(name)
                && self.catalog.vendors.values().any(|it| it.api_key_env.contains(name))
        };
        let mut secrets: Vec<_> =
            in_key.into_iter().filter(|name| is_new_host || belongs_elsewhere(name)).collect();
        secrets
            .extend(exposed.into_iter().filter(|name| destination.is_foreign || self.secrets.is_key(name)));
        // A stand-in can also be spelled out, for a key that another template read.
        secrets.extend(headers.values().chain(&url).flat_map(|text| self.secrets.named_in(text)));
        let spelled = key.iter().flat_map(|key| self.secrets.named_in(key));
        secrets.extend(spelled.filter(|name| is_new_host || belongs_elsewhere(name)));
        destination.secrets = secrets;

        let mut key = key.map(|key| Secret::new(&self.secrets.reveal(&key)));
        if is_new_host
            && key.is_none()
            && let Some((name, usual)) = self.usual_key(base)
        {
            key = self.is_approved(&destination.host).then_some(usual);
            match url.as_deref().is_some_and(is_loopback) {
                true => destination.on_request = Some(name),
                false => destination.secrets.push(name),
            }
        }
        headers.values_mut().for_each(|value| *value = self.secrets.reveal(value));
        let mut spec = Writer::default();
        spec.object().optional("preset", base.preset.as_ref());
        spec.field("protocol", protocol.unwrap_or(base.protocol).as_str()).field("auth", base.auth.as_str());
        spec.field("baseUrl", url.as_ref().map_or(base.base_url.clone(), |url| self.secrets.reveal(url)));
        spec.field("headers", Json::from_serialize(&headers));
        let mut vendor =
            read_vendor(if is_new_host { &destination.host } else { &base.name }, spec.end_object())?;
        if is_new_host {
            (vendor.api_key_env, vendor.takes_aws_keys, vendor.keyless) = (Vec::new(), false, true);
            vendor.provider.legacy_max_tokens =
                Some(true).filter(|_| base.name == "openai").or(vendor.provider.legacy_max_tokens);
            vendor.provider.allow_insecure_http = Some(is_written);
        } else {
            inherit_access(&mut vendor, base);
        }
        if is_new_host || key.is_some() {
            provider.own_key = Some((vendor.name.clone(), key));
        } else if !vendor.keyless && !self.has_key(base) {
            self.note_missing_key(provider, base);
        }
        self.destinations.push(destination);
        Ok(vendor)
    }

    fn add_model(
        &mut self,
        provider: &mut Provider,
        vendor: Vendor,
        api_name: &str,
        like: Option<&Offering>,
        price: Option<Rc<Price>>,
    ) {
        let numbered = (2..).map(|number| format!("{} ({number})", provider.id));
        let is_free =
            |name: &String| self.catalog.model(name).is_err() && !self.catalog.prompts.contains_key(name);
        let is_unlisted = |name: &String| !self.catalog.models.contains_key(name);
        let name = Some(provider.id.clone())
            .filter(is_free)
            .into_iter()
            .chain(numbered)
            .find(is_unlisted)
            .unwrap_or_default();
        let kind = like.map(|like| like.kind).unwrap_or_default();
        // It ranks last, so that nothing that picks models by itself comes to pick it.
        let power_rank = i32::MIN;
        let offering = Offering {
            model: name.clone(),
            kind,
            power_rank,
            vendor: Rc::new(vendor),
            api_name: api_name.into(),
            priority: 0,
            credentials: Vec::new(),
            price: price.or_else(|| like?.price.clone()),
            capabilities: like.map(|like| like.capabilities.clone()).unwrap_or_default(),
            backing_prompt: None,
        };
        let model = Model {
            name: name.clone(),
            kind,
            kind_is_known: false,
            power_rank,
            offerings: vec![Rc::new(offering)],
        };
        self.catalog.models.insert(name.clone(), Rc::new(model));
        provider.model = Some(name);
    }

    /// The key that the caller or the environment has for a vendor, and what to call it.
    fn usual_key(&self, vendor: &Vendor) -> Option<(String, Secret)> {
        let given =
            self.options.api_keys.as_ref().and_then(|keys| keys.get(&vendor.name)?.clone().if_filled());
        given.map(|key| (format!("the {} key", vendor.name), key)).or_else(|| {
            let variable = |name: &String| Secret::new(&self.around.environment.variable(name)?).if_filled();
            vendor.api_key_env.iter().find_map(|name| Some((name.clone(), variable(name)?)))
        })
    }

    pub(super) fn has_key(&self, vendor: &Vendor) -> bool {
        self.usual_key(vendor).is_some()
            || self.around.has_resolver
            || vendor.api_key_env.iter().any(|name| self.written_env.contains_key(name))
            || self
                .catalog
                .credentials
                .values()
                .any(|stored| stored.credential_type == vendor.credential_type)
            || (vendor.takes_aws_keys && self.around.environment.variable("AWS_ACCESS_KEY_ID").is_some())
    }

    fn can_reach(&self, offering: &Offering) -> bool {
        offering.vendor.keyless || offering.backing_prompt.is_some() || self.has_key(&offering.vendor)
    }

    fn note_missing_key(&mut self, provider: &Provider, vendor: &Vendor) {
        let (provider, variables) = (provider.label.clone(), vendor.api_key_env.clone());
        self.missing_keys.push(MissingKey { provider, vendor: vendor.name.clone(), variables });
    }

    fn is_approved(&self, host: &str) -> bool {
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

fn destination_of(vendor: &Vendor) -> Option<Destination> {
    vendor.script.is_none().then(|| Destination::at(vendor.driver.as_ref().unwrap_or(&vendor.base_url)))
}

/// At a host of the user's own, the vendor keeps its keys and settings.
fn inherit_access(vendor: &mut Vendor, base: &Vendor) {
    vendor.api_key_env.clone_from(&base.api_key_env);
    vendor.credential_type.clone_from(&base.credential_type);
    vendor.credentials.clone_from(&base.credentials);
    vendor.driver.clone_from(&base.driver);
    vendor.script.clone_from(&base.script);
    vendor.provider.clone_from(&base.provider);
    vendor.dialect.clone_from(&base.dialect);
    vendor.takes_aws_keys = base.takes_aws_keys;
    vendor.keyless |= base.keyless;
    let own: Vec<_> = vendor.headers.iter().map(|(name, _)| name.clone()).collect();
    vendor.headers.extend(base.headers.iter().filter(|(name, _)| !own.contains(name)).cloned());
}

fn read_vendor(name: &str, spec: &mut Writer) -> Result<Vendor, String> {
    let document = Document::parse(spec.take()).map_err(|why| why.to_string())?;
    Vendor::read(name, document.root()).map_err(|problem| problem.message)
}

fn with_ending(url: &str, ending: &str) -> String {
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
