//! A suite's templates: text, or JSON whose strings are each a template.

use std::rc::Rc;

use super::values::{Members, parse, stringify};
use crate::catalog::Undefined;
use crate::json::{Document, Json, Kind, Text, Writer};
use crate::prompt::{CustomFilters, Standalone};

const TAGS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];

#[derive(Clone)]
pub enum Template {
    Literal(Rc<str>),
    Compiled(Standalone),
    /// A variable's quotes and line breaks cannot break the JSON around it.
    Json(Rc<(Document, Vec<Template>)>),
}

/// A suite's `nunjucksFilters`.
pub type Filters = Option<Rc<dyn CustomFilters>>;

impl Template {
    pub fn compile(source: &str, filters: &Filters) -> Result<Self, String> {
        if !has_tags(source) {
            return Ok(Self::Literal(source.into()));
        }
        let compiled = Standalone::with_filters(source, Undefined::Lenient, filters.clone());
        compiled.map(Self::Compiled).map_err(|error| error.message.clone())
    }

    /// As JSON if `source` is a list or an object, else as text.
    pub fn structured(
        source: &str,
        compile: &mut dyn FnMut(&str) -> Result<Self, String>,
    ) -> Result<Self, String> {
        let is_structure = |json: &Document| matches!(json.root().kind(), Kind::Array | Kind::Object);
        let Some(document) = parse(source).filter(is_structure) else { return compile(source) };
        let mut strings = Vec::new();
        stringify(document.root(), false, &mut |string| {
            strings.push(compile(&string));
            string
        });
        Ok(Self::Json(Rc::new((document, strings.into_iter().collect::<Result<_, _>>()?))))
    }

    /// Renders a prompt, which is meant to be JSON if it comes out as a list of messages.
    pub fn render_prompt(&self, vars: &Members, env: &Json) -> Result<String, String> {
        let plain = self.render(&template_data(vars, env))?;
        let is_chat = plain.trim_start().starts_with('[') && plain.contains("\"role\"");
        if is_chat && matches!(self, Self::Compiled(_)) { self.render_json(vars, env) } else { Ok(plain) }
    }

    /// Renders text that is meant to be JSON. Where a variable's quotes or line breaks would break it, they
    /// are escaped.
    pub fn render_json(&self, vars: &Members, env: &Json) -> Result<String, String> {
        let plain = self.render(&template_data(vars, env))?;
        if parse(&plain).is_some() {
            return Ok(plain);
        }
        let escaped = self.render(&template_data(&with_strings(vars, &escape_for_json), env))?;
        Ok(if parse(&escaped).is_some() { escaped } else { plain })
    }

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
    out.object();
    for (name, value) in vars {
        out.field(name, value);
    }
    out.optional("env", (!vars.contains_key("env")).then_some(env)).end_object().take_json()
}

/// The `{{ name }` of a tag that lacks its last brace. Other stray braces are text, as in `not-contains: "{{"`.
pub fn unclosed_tag(text: &str) -> Option<String> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_.|- ".contains(letter);
    text.split("{{").skip(1).find_map(|after| {
        let (inside, rest) = after.split_once('}')?;
        let is_name = inside.trim().starts_with(|letter: char| letter.is_alphabetic() || letter == '_');
        (is_name && inside.chars().all(is_in_name) && !rest.starts_with('}'))
            .then(|| ["{{", inside, "}"].concat())
    })
}

/// The variables, with every string in them changed.
pub fn with_strings(vars: &Members, change: &dyn Fn(&str) -> String) -> Members {
    let changed = |value: &Json| match value.document() {
        Ok(document) => {
            Writer::default().raw(&stringify(document.root(), false, &mut |text| change(&text))).take_json()
        }
        Err(_) => value.clone(),
    };
    vars.iter().map(|(name, value)| (name.clone(), changed(value))).collect()
}

pub fn escape_for_json(text: &str) -> String {
    Text::from(text).escaped().into()
}
