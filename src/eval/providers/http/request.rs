//! The request that an `http` provider sends for each case.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use indexmap::{IndexMap, IndexSet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::written::{read_parts, read_raw};
use crate::catalog::{host_of, is_loopback};
use crate::eval::credentials::keys_in_url;
use crate::eval::host::EndpointRequest;
use crate::eval::options::DEFAULT_TIMEOUT_MS;
use crate::eval::providers::provider::Spec;
use crate::eval::read::{Destination, Fault, Loaded, Loader, named_in};
use crate::eval::session::Common;
use crate::eval::template::{Template, escape_for_json, has_tags, template_data, with_strings};
use crate::eval::values::{Members, json_of, members, parse, text_of, text_of_json};
use crate::json::{Json, Kind, Node, Problem, Writer};
use crate::limits;

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct RequestTemplate {
    method: Template,
    /// The URL up to the first variable of a case. It holds the whole host, so no case can change that.
    fixed_url: String,
    path: Template,
    /// With whether its variables need encoding.
    query: (Template, bool),
    parameters: Vec<(String, Template)>,
    headers: IndexMap<String, Template>,
    /// The user name and password.
    basic_auth: Option<(Template, Template)>,
    body: Option<Body>,
    env: Json,
    /// The user's variables that it reads, which its host needs approval for.
    exposed: IndexSet<String>,
}

enum Body {
    /// Written as a list or an object, or as text under a JSON content type.
    Json(Template),
    Text(Template),
    /// Of a request written out as HTTP, in which variables are escaped as for a JSON string.
    Raw(Template),
}

/// Compiles templates whose variables from the environment go to this provider's host alone.
struct Compiler<'l, 'a> {
    loader: &'l mut Loader<'a>,
    named: IndexSet<String>,
    exposed: IndexSet<String>,
}

impl Compiler<'_, '_> {
    fn text(&mut self, source: &str) -> Result<Template, String> {
        let (template, origins) = self.loader.compile(source)?;
        let named = named_in(&template, source);
        let has_default = source.contains("default") || source.contains(" or ") || source.contains("if ");
        if let Some(unset) = named.iter().find(|name| !has_default && !self.loader.env.contains_key(*name)) {
            return Err(format!("the variable {unset} is not set"));
        }
        self.named.extend(named);
        self.exposed.extend(origins);
        self.loader.used_variables.extend(template.variables().into_iter().filter(|name| name != "prompt"));
        Ok(template)
    }

    fn at(&mut self, source: &str, place: Node) -> Loaded<Template> {
        self.text(source).map_err(|why| Fault::at(place, why))
    }

    fn required(&mut self, object: Node, key: &str) -> Loaded<Template> {
        let value = object.get(key).if_set().ok_or_else(|| Problem::missing(object, key))?;
        self.at(&text_of(value), value)
    }

    /// The URL up to its first variable of a case, with `env` filled in, and the rest.
    fn split_url<'u>(&mut self, url: &'u str) -> Result<(String, &'u str), String> {
        let is_of_a_case = |(at, _): &(usize, &str)| {
            let tag = url.get(*at..).unwrap_or_default();
            tag.starts_with("{%")
                || tag.strip_prefix("{{").is_some_and(|it| !it.trim_start().starts_with("env"))
        };
        let end = url.match_indices('{').find(is_of_a_case).map_or(url.len(), |(at, _)| at);
        let (start, rest) = url.split_at_checked(end).unwrap_or((url, ""));
        let (fixed, variables) = self.loader.setting(start)?;
        let host = Destination::at(&fixed).host;
        let is_whole =
            rest.is_empty() || fixed.split_once("://").is_some_and(|(_, it)| it.contains(['/', '?']));
        if !is_whole {
            return Err(
                "a case's variable cannot choose the host; write it out, or take it from `env`".into()
            );
        }
        if !(fixed.starts_with("http://") || fixed.starts_with("https://"))
            || host_of(&format!("http://{host}")).is_none()
        {
            return Err(
                "expected a URL such as https://app.example.com/chat, with no user name or key in its host"
                    .into(),
            );
        }
        // A variable that holds the host goes nowhere but to the place that it names.
        let holds_host =
            |value: &String| fixed.contains(value.as_str()) && Destination::at(value).host == host;
        self.exposed
            .extend(variables.into_iter().filter(|name| !self.loader.env.get(name).is_some_and(holds_host)));
        Ok((fixed, rest))
    }
}

impl RequestTemplate {
    pub fn read(loader: &mut Loader, spec: &Spec) -> Loaded<Self> {
        let config = spec.config;
        let raw = config.get("request");
        let written = if raw.is_set() { read_raw(loader, spec)? } else { read_parts(loader, spec)? };
        let place = |key| raw.or(config.get(key)).or(spec.written_id);
        for key in keys_in_url(&written.url).filter(|key| !has_tags(key)) {
            loader.secrets.note(key);
        }
        let mut compiler = Compiler { loader, named: IndexSet::new(), exposed: IndexSet::new() };
        let (fixed_url, rest) =
            compiler.split_url(written.url.trim()).map_err(|why| Fault::at(place("url"), why))?;
        let query_start = if fixed_url.contains('?') { Some(0) } else { rest.find('?') };
        let (path, query) = query_start.and_then(|at| rest.split_at_checked(at)).unwrap_or((rest, ""));
        // `?q={{ prompt }}` stays one value. A filter, or a variable that is a whole query, does its own encoding.
        let whole_query = [fixed_url.as_str(), rest].concat();
        let needs_encoding =
            !query.contains('|') && whole_query.matches("={{").count() == query.matches("{{").count();

        let mut headers = IndexMap::new();
        for (name, value) in &written.headers {
            headers.insert(name.clone(), compiler.at(value, place("headers"))?);
        }
        let mut parameters = Vec::new();
        for (name, value) in config.get("queryParams").members() {
            parameters.push((text_of(name), compiler.at(&text_of(value), value)?));
        }
        let is_json =
            written.headers.get("content-type").is_some_and(|kind| kind.to_lowercase().contains("json"));
        let body = written.body.map(|body| match (raw.is_set(), is_json) {
            (true, _) => compiler.text(&body).map(Body::Raw),
            (false, true) => Template::structured(&body, &mut |text| compiler.text(text)).map(Body::Json),
            (false, false) => compiler.text(&body).map(Body::Text),
        });
        let mut request = Self {
            method: compiler.at(written.method.as_deref().unwrap_or("GET"), place("method"))?,
            fixed_url,
            path: compiler.at(path, place("url"))?,
            query: (compiler.at(query, place("url"))?, needs_encoding),
            parameters,
            headers,
            basic_auth: None,
            body: body.transpose().map_err(|why| Fault::at(place("body"), why))?,
            env: Json::default(),
            exposed: IndexSet::new(),
        };
        request.read_auth(&mut compiler, config.get("auth"))?;

        let Compiler { loader, named, exposed } = compiler;
        let is_clear_text = request.fixed_url.starts_with("http://");
        let mut destination = Destination::at(&request.fixed_url);
        if is_clear_text
            && !is_loopback(&format!("http://{}", destination.host))
            && let Some(key) = exposed.iter().find(|name| loader.secrets.is_key(name))
        {
            loader.warn(format!("{key} would travel to {} unencrypted; use https", destination.host));
        }
        destination.is_foreign = true;
        destination.secrets = exposed.iter().cloned().collect();
        loader.found.destinations.push(destination);
        Ok(Self { env: loader.env_of(&named), exposed, ..request })
    }

    fn read_auth(&mut self, compiler: &mut Compiler, auth: Node) -> Loaded<()> {
        let Some(auth) = auth.if_set() else { return Ok(()) };
        match text_of(auth.get("type")).as_str() {
            "bearer" => {
                let token = auth.get("token").if_set().ok_or_else(|| Problem::missing(auth, "token"))?;
                self.headers.insert(
                    "authorization".into(),
                    compiler.at(&format!("Bearer {}", text_of(token)), token)?,
                );
            }
            "basic" => {
                self.basic_auth =
                    Some((compiler.required(auth, "username")?, compiler.required(auth, "password")?));
            }
            "api_key" => {
                let name =
                    auth.get("keyName").as_string().ok_or_else(|| Problem::missing(auth, "keyName"))?;
                let value = compiler.required(auth, "value")?;
                if auth.get("placement").is("query") {
                    self.parameters.push((name, value));
                } else {
                    self.headers.insert(name.to_ascii_lowercase(), value);
                }
            }
            other => {
                let message =
                    format!("`{other}` authentication is not supported; use `bearer`, `basic` or `api_key`");
                return Err(Fault::at(auth.get("type").or(auth), message));
            }
        }
        Ok(())
    }

    /// `vars` has the prompt. `transformed` is what `transformRequest` made of it, which only the body sees.
    pub fn render(
        &self,
        common: &Common,
        vars: &Members,
        transformed: Option<Node>,
    ) -> Result<EndpointRequest, String> {
        let names = self.exposed.union(&common.in_content).cloned().collect();
        let data = template_data(vars, &self.env);
        let fill =
            |template: &Template| template.render(&data).map(|text| common.secrets.reveal_only(text, &names));

        let query = match &self.query {
            (query, true) => query.render(&template_data(&with_strings(vars, &encoded), &self.env))?,
            (query, false) => query.render(&data)?,
        };
        let mut url = common
            .secrets
            .reveal_only([&*self.fixed_url, &self.path.render(&data)?, &query].concat(), &names);
        for (name, value) in &self.parameters {
            let separator = if url.contains('?') { '&' } else { '?' };
            url += &format!("{separator}{}={}", encoded(name), encoded(&fill(value)?)).replace("%20", "+");
        }
        let mut headers = IndexMap::new();
        for (name, value) in &self.headers {
            headers.insert(name.clone(), fill(value)?);
        }
        if let Some((user, password)) = &self.basic_auth {
            let pair = STANDARD.encode(format!("{}:{}", fill(user)?, fill(password)?));
            headers.insert("authorization".into(), format!("Basic {pair}"));
        }
        let method = self.method.render(&data)?.trim().to_ascii_uppercase();
        let body = match self.render_body(vars, transformed)? {
            _ if method == "GET" || method == "HEAD" => None,
            Some(text) if parse(&text).is_some() => Some(common.secrets.reveal_in_json(text, &names)),
            text => text.map(|text| common.secrets.reveal_only(text, &names)),
        };
        let timeout_ms = common.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
        Ok(EndpointRequest { method, url, headers, body, timeout_ms, max_bytes: limits::REQUEST_BYTES })
    }

    fn render_body(&self, vars: &Members, transformed: Option<Node>) -> Result<Option<String>, String> {
        let Some(body) = &self.body else { return Ok(None) };
        let mut vars = vars.clone();
        vars.extend(transformed.and_then(Node::as_json).map(|prompt| ("prompt".to_owned(), prompt)));
        let text = match body {
            Body::Text(template) => template.render(&template_data(&vars, &self.env))?,
            Body::Raw(template) => {
                for value in vars.values_mut().filter(|value| value.raw().starts_with('"')) {
                    *value = json_of(&escape_for_json(&text_of_json(value)));
                }
                template.render(&template_data(&vars, &self.env))?
            }
            Body::Json(template) => {
                let text = template.render_json(&vars, &self.env)?;
                let Some(json) = parse(&text) else { return Ok(Some(text)) };
                let mut out = Writer::default();
                match transformed.filter(|value| value.kind() == Kind::Object) {
                    // A transform that gives an object sets those members of the body.
                    Some(own) => {
                        _ = out.value(json_of(
                            &members(json.root()).into_iter().chain(members(own)).collect::<Members>(),
                        ))
                    }
                    None => write_unpacked(json.root(), matches!(template, Template::Json(_)), &mut out),
                }
                out.take()
            }
        };
        Ok(Some(text.trim().into()))
    }
}

/// Writes compact JSON. With `unpacks`, a string that is a JSON list or object becomes that value, so that
/// `messages: "{{ prompt }}"` sends a chat.
fn write_unpacked(value: Node, unpacks: bool, out: &mut Writer) {
    match value.kind() {
        Kind::Array => {
            out.array();
            for item in value.items() {
                write_unpacked(item, unpacks, out);
            }
            out.end_array();
        }
        Kind::Object => {
            out.object();
            for (key, member) in value.members() {
                write_unpacked(member, unpacks, out.key(&text_of(key)));
            }
            out.end_object();
        }
        _ => match value
            .as_str()
            .filter(|text| unpacks && text.trim_start().starts_with(['{', '[']))
            .and_then(|text| parse(&text))
        {
            Some(inner) => write_unpacked(inner.root(), false, out),
            None => _ = out.value(value),
        },
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, UNRESERVED).to_string()
}
