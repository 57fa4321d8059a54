//! The state of a suite that is being read: its files, the variables that it takes from the environment, and
//! what has been found so far.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::destinations::{Destination, approvals};
use super::glob::{expand_glob, is_glob};
use super::source::{Fault, Loaded, Source, decode_text, extension_of, join};
use crate::catalog::{Catalog, Model};
use crate::eval::host::Surroundings;
use crate::eval::options::Options;
use crate::eval::result::{Approval, MissingKey, SuiteProblem};
use crate::eval::secrets::{Secrets, variables_named};
use crate::eval::template::{Filters, Template, has_tags, template_data, unclosed_tag};
use crate::eval::values::{Members, text_of};
use crate::json::{Json, Node};

/// More than these are not looked for.
const MOST_PROBLEMS: usize = 20;

pub struct Loader<'a> {
    pub catalog: &'a Catalog,
    pub around: &'a Surroundings,
    pub options: &'a Options,
    pub secrets: Secrets,
    pub filters: Filters,
    /// What `env` holds, with stand-ins for keys.
    pub env: IndexMap<String, String>,
    /// The names under the suite's own `env`, each with the user's variables that went into it.
    pub written_env: IndexMap<String, Vec<String>>,
    /// The user's variables that prompts, cases and assertions read.
    pub in_content: IndexSet<String>,
    /// The names in `env` that they read.
    named_by_content: IndexSet<String>,
    /// The variables of cases that templates read.
    pub used_variables: IndexSet<String>,
    templates: IndexMap<String, Template>,
    texts: IndexMap<String, Rc<str>>,
    pub found: Found,
}

#[derive(Default)]
pub struct Found {
    /// Providers with a connection of their own. They join the catalog last, so that no id can name one.
    pub models: IndexMap<String, Rc<Model>>,
    pub destinations: Vec<Destination>,
    pub missing_keys: Vec<MissingKey>,
    /// Those that need the user's permission.
    pub programs: IndexSet<String>,
    /// The files of every script, and of those that are providers.
    pub script_files: IndexSet<String>,
    pub provider_files: IndexSet<String>,
    /// Code and patterns whose syntax is to be checked, each with its error once that is known.
    pub snippets: IndexMap<String, Option<String>>,
    pub warnings: IndexSet<String>,
    pub problems: Vec<SuiteProblem>,
}

/// The variables of `env` that a template names outright.
pub fn named_in(template: &Template, source: &str) -> IndexSet<String> {
    let reads_env = template.variables().iter().any(|name| name == "env");
    if reads_env { variables_named(source).map(String::from).collect() } else { IndexSet::new() }
}

impl<'a> Loader<'a> {
    pub fn new(catalog: &'a Catalog, options: &'a Options, around: &'a Surroundings) -> Self {
        let mut secrets = Secrets::of(catalog, &*around.host.environment);
        let given = options.api_keys.iter().flat_map(IndexMap::values);
        for key in given.chain(options.gateway.iter().map(|gateway| &gateway.key)) {
            secrets.note(key.expose());
        }
        Self {
            catalog,
            around,
            options,
            secrets,
            filters: None,
            env: IndexMap::new(),
            written_env: IndexMap::new(),
            in_content: IndexSet::new(),
            named_by_content: IndexSet::new(),
            used_variables: IndexSet::new(),
            templates: IndexMap::new(),
            texts: IndexMap::new(),
            found: Found::default(),
        }
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.found.warnings.insert(warning.into());
    }

    pub fn approvals(&self) -> Vec<Approval> {
        approvals(&self.found.destinations, &self.in_content, &self.secrets, self.options)
    }

    /// Notes a fault, so that reading goes on and the user sees the others too.
    pub fn keep<T>(&mut self, source: &Source, outcome: Loaded<T>) -> Option<T> {
        match outcome {
            Ok(value) => return Some(value),
            Err(_) if self.has_given_up() => {}
            Err(fault) => self.found.problems.push(source.place(fault)),
        }
        None
    }

    pub fn has_given_up(&self) -> bool {
        self.found.problems.len() >= MOST_PROBLEMS
    }

    /// The files that a path or glob names, with or without `file://`.
    pub fn paths(&mut self, reference: &str, place: Node) -> Loaded<Vec<String>> {
        self.paths_from("", reference, place)
    }

    pub fn paths_from(&mut self, folder: &str, reference: &str, place: Node) -> Loaded<Vec<String>> {
        let (path, names) = self.setting(reference).map_err(|why| Fault::at(place, why))?;
        self.in_content.extend(names);
        let path = path.trim().strip_prefix("file://").unwrap_or(path.trim()).replace('\\', "/");
        if let Some((scheme, _)) = path.split_once("://") {
            return Err(Fault::at(place, format!("`{scheme}://` is not supported; save it as a file")));
        }
        let path = &join(folder, &path);
        if !is_glob(path) || matches!(self.around.files.read(path), Ok(Some(_))) {
            return Ok(vec![path.into()]);
        }
        match expand_glob(&*self.around.files, path) {
            Ok(paths) if paths.is_empty() => Err(Fault::at(place, format!("no file matches `{path}`"))),
            found => found.map_err(|why| Fault::at(place, format!("cannot search `{path}`: {why}"))),
        }
    }

    pub fn bytes(&self, path: &str, place: Node) -> Loaded<Vec<u8>> {
        let found = self.around.files.read(path);
        let found = found.map_err(|why| Fault::at(place, format!("cannot read `{path}`: {why}")))?;
        found.ok_or_else(|| {
            Fault::at(place, format!("there is no file `{path}`; paths start at the suite's folder"))
        })
    }

    pub fn text(&mut self, path: &str, place: Node) -> Loaded<Rc<str>> {
        if let Some(text) = self.texts.get(path) {
            return Ok(text.clone());
        }
        let text: Rc<str> = decode_text(path, &self.bytes(path, place)?)?.into();
        self.texts.insert(path.into(), text.clone());
        Ok(text)
    }

    pub fn source(&mut self, path: &str, place: Node) -> Loaded<Source> {
        match extension_of(path).as_str() {
            "yaml" | "yml" | "json" => Source::yaml(path, &self.text(path, place)?),
            other => {
                Err(Fault::at(place, format!("`.{other}` files are not supported here; use YAML or JSON")))
            }
        }
    }

    /// The path, if this is `file://` and a path.
    pub fn file_named(&mut self, node: Node) -> Loaded<Option<String>> {
        let Some(reference) = node.as_str().filter(|text| text.starts_with("file://")) else {
            return Ok(None);
        };
        match self.paths(&reference, node)?.as_slice() {
            [path] => Ok(Some(path.clone())),
            _ => Err(Fault::at(node, "several files match, and one is needed here")),
        }
    }

    /// Takes the names under the `env` of a suite or a provider.
    pub fn read_env(&mut self, written: Node) -> Loaded<()> {
        for (name, value) in written.members() {
            let name = text_of(name);
            let (value, origins) = self.setting(&text_of(value)).map_err(|why| Fault::at(value, why))?;
            if self.secrets.is_key(&name) && origins.is_empty() {
                self.secrets.note(&value);
            }
            self.env.insert(name.clone(), value);
            self.written_env.insert(name, origins);
        }
        Ok(())
    }

    /// Compiles text that goes to models. What it reads from the environment may then reach any of them.
    pub fn template(&mut self, source: &str) -> Result<Template, String> {
        if let Some(known) = self.templates.get(source) {
            return Ok(known.clone());
        }
        let (template, names) = self.compile(source)?;
        if let Template::Compiled(_) = template {
            self.in_content.extend(names);
            self.named_by_content.extend(named_in(&template, source));
            self.used_variables.extend(template.variables());
            self.templates.insert(source.into(), template.clone());
        }
        Ok(template)
    }

    pub fn template_at(&mut self, source: &str, place: Node) -> Loaded<Template> {
        self.template(source).map_err(|why| Fault::at(place, why))
    }

    pub fn prompt_template(&mut self, source: &str) -> Result<Template, String> {
        Template::structured(source, &mut |text| self.template(text))
    }

    /// Fills `{{ env.NAME }}` in a setting, and says which of the user's variables went into it.
    pub fn setting(&mut self, source: &str) -> Result<(String, Vec<String>), String> {
        if !has_tags(source) {
            return Ok((source.into(), Vec::new()));
        }
        let (template, names) = self.compile(source)?;
        if let Some(other) = template.variables().iter().find(|name| *name != "env") {
            return Err(format!("`{other}` cannot be used here: a setting can read only `env`"));
        }
        let unset = variables_named(source).find(|name| !self.env.contains_key(*name));
        if let Some(name) = unset.filter(|_| !source.contains("default") && !source.contains(" or ")) {
            return Err(format!("the variable {name} is not set"));
        }
        Ok((
            template.render(&template_data(&Members::new(), &self.env_of(&named_in(&template, source))))?,
            names,
        ))
    }

    /// The `env` of prompts, cases and assertions. What only a setting read is not in it.
    pub fn env_json(&self) -> Json {
        self.env_of(&self.named_by_content)
    }

    pub fn env_of(&self, names: &IndexSet<String>) -> Json {
        let named = names.iter().filter_map(|name| self.env.get_key_value(name));
        Json::from_serialize(&named.collect::<IndexMap<_, _>>())
    }

    /// Only variables that a template names outright are ever read.
    pub fn compile(&mut self, source: &str) -> Result<(Template, Vec<String>), String> {
        let template = Template::compile(source, &self.filters)?;
        if let Template::Literal(_) = template {
            return match unclosed_tag(source) {
                Some(tag) => Err(format!("`{tag}` lacks its last brace")),
                None => Ok((template, Vec::new())),
            };
        }
        let origins = named_in(&template, source).iter().flat_map(|name| self.read_variable(name)).collect();
        Ok((template, origins))
    }

    /// Puts a variable in `env`, and returns the user's variables that its value comes from.
    pub fn read_variable(&mut self, name: &str) -> Vec<String> {
        if let Some(origins) = self.written_env.get(name) {
            return origins.clone();
        }
        let Some(value) = self.around.host.environment.variable(name) else { return Vec::new() };
        let shown = if self.secrets.is_key(name) { self.secrets.lend(name, &value) } else { value };
        self.env.insert(name.into(), shown);
        vec![name.into()]
    }
}
