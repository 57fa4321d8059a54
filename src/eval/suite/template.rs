//! A suite's templates: text, or JSON whose strings are each a template.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::Loader;
use super::secrets::variables_named;
use super::source::{Fault, Loaded};
use crate::catalog::Undefined;
use crate::eval::values::{Members, parse, stringify};
use crate::json::{Document, Json, Kind, Node, Writer};
use crate::prompt::Standalone;

const TAGS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];

#[derive(Clone)]
pub enum Template {
    Literal(Rc<str>),
    Compiled(Standalone),
    /// A variable's quotes and line breaks cannot break the JSON around it.
    Json(Rc<(Document, Vec<Template>)>),
}

impl Template {
    pub fn render(&self, data: &Json) -> Result<String, String> {
        match self {
            Self::Literal(text) => Ok(text.to_string()),
            Self::Compiled(template) => template.render(data).map_err(|error| error.message.clone()),
            Self::Json(parts) => {
                let strings = parts.1.iter().map(|string| string.render(data));
                let mut strings = strings.collect::<Result<Vec<_>, _>>()?.into_iter();
                Ok(stringify(parts.0.root(), true, &mut |_| strings.next().unwrap_or_default()))
            }
        }
    }

    pub fn variables(&self) -> Vec<String> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Compiled(template) => template.variables(),
            Self::Json(parts) => parts.1.iter().flat_map(Self::variables).collect(),
        }
    }
}

pub fn has_tags(text: &str) -> bool {
    TAGS.iter().any(|(open, close)| text.split_once(open).is_some_and(|(_, rest)| rest.contains(close)))
}

/// What templates see: the variables, and `env` unless a variable has that name.
pub fn template_data(vars: &Members, env: &Json) -> Json {
    let mut out = Writer::default();
    vars.iter().fold(out.object(), |out, (name, value)| out.field(name, value));
    out.optional("env", (!vars.contains_key("env")).then_some(env)).end_object().take_json()
}

/// The variables of `env` that a template names outright.
fn named_in(template: &Template, source: &str) -> IndexSet<String> {
    let reads_env = template.variables().iter().any(|name| name == "env");
    variables_named(source).filter(|_| reads_env).map(String::from).collect()
}

impl Loader<'_> {
    /// Compiles text that goes to models. What it reads from the environment may then reach any of them.
    pub(super) fn template(&mut self, source: &str) -> Result<Template, String> {
        if !has_tags(source) {
            return Ok(Template::Literal(source.into()));
        }
        if let Some(known) = self.templates.get(source) {
            return Ok(known.clone());
        }
        let (template, names) = self.compile(source)?;
        self.in_content.extend(names);
        self.named_by_content.extend(named_in(&template, source));
        self.used_variables.extend(template.variables());
        self.templates.insert(source.into(), template.clone());
        Ok(template)
    }

    pub(super) fn template_at(&mut self, source: &str, place: Node) -> Loaded<Template> {
        self.template(source).map_err(|why| Fault::at(place, why))
    }

    pub(super) fn prompt_template(&mut self, source: &str) -> Result<Template, String> {
        let is_structure = |json: &Document| matches!(json.root().kind(), Kind::Array | Kind::Object);
        let Some(document) = parse(source).filter(is_structure) else { return self.template(source) };
        let mut strings = Vec::new();
        stringify(document.root(), false, &mut |string| {
            strings.push(self.template(&string));
            string
        });
        Ok(Template::Json(Rc::new((document, strings.into_iter().collect::<Result<_, _>>()?))))
    }

    /// Fills `{{ env.NAME }}` in a setting, and says which of the user's variables went into it.
    pub(super) fn setting(&mut self, source: &str) -> Result<(String, Vec<String>), String> {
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
    pub(super) fn env_json(&self) -> Json {
        self.env_of(&self.named_by_content)
    }

    fn env_of(&self, names: &IndexSet<String>) -> Json {
        let named = names.iter().filter_map(|name| self.env.get_key_value(name));
        Json::from_serialize(&named.collect::<IndexMap<_, _>>())
    }

    /// Only variables that a template names outright are ever read.
    fn compile(&mut self, source: &str) -> Result<(Template, Vec<String>), String> {
        let template =
            Standalone::compile(source, Undefined::Lenient).map_err(|error| error.message.clone())?;
        let template = Template::Compiled(template);
        let origins = named_in(&template, source).iter().flat_map(|name| self.read_variable(name)).collect();
        Ok((template, origins))
    }

    /// Puts a variable in `env`, and returns the user's variables that its value comes from.
    pub(super) fn read_variable(&mut self, name: &str) -> Vec<String> {
        if let Some(origins) = self.written_env.get(name) {
            return origins.clone();
        }
        let Some(value) = self.around.environment.variable(name) else { return Vec::new() };
        let shown = if self.secrets.is_key(name) { self.secrets.lend(name, &value) } else { value };
        self.env.insert(name.into(), shown);
        vec![name.into()]
    }
}
