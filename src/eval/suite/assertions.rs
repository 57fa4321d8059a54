//! Reading assertions.

use std::rc::Rc;

use super::source::{Fault, Loaded, Source, extension_of};
use super::{Loader, Provider, Template, one_or_many, refuse_keys};
use crate::eval::values::{stringify, text_of};
use crate::json::{Fields, Json, Kind, Node, Problem, suggestion};
use crate::output::Schema;

pub const SUPPORTED: [&str; 22] = [
    "equals",
    "contains",
    "icontains",
    "contains-any",
    "contains-all",
    "icontains-any",
    "icontains-all",
    "starts-with",
    "regex",
    "is-json",
    "contains-json",
    "is-refusal",
    "llm-rubric",
    "similar",
    "similar:cosine",
    "javascript",
    "latency",
    "cost",
    "levenshtein",
    "word-count",
    "finish-reason",
    "assert-set",
];
const SCRIPT_EXTENSIONS: [&str; 3] = ["js", "cjs", "mjs"];
const DEEPEST_SET: usize = 8;

pub struct Assertion {
    /// As written, with any `not-`.
    pub name: String,
    pub is_negated: bool,
    pub check: Check,
    pub threshold: Option<f64>,
    pub weight: f64,
    pub metric: Option<Template>,
    pub transform: Option<Script>,
    /// For `javascript`, as `context.config`.
    pub config: Option<Json>,
}

pub enum Check {
    Equals(Value),
    Contains { value: Value, is_list: bool, needs_all: bool, ignores_case: bool },
    StartsWith(Value),
    Regex(Value),
    Json { is_whole: bool, schema: Option<Schema> },
    Refusal,
    Rubric { rubric: Value, grader: Option<Rc<Provider>>, prompt: Option<Template> },
    Similar { value: Value, grader: Option<Rc<Provider>> },
    Script(Script),
    Latency,
    Cost,
    Levenshtein(Value),
    WordCount { least: u64, most: u64 },
    FinishReason(Value),
    Set(Vec<Rc<Assertion>>),
}

pub enum Value {
    Text(Template),
    /// As written, and each item as a template.
    List(Json, Vec<Template>),
    Object(Json),
}

#[derive(Clone)]
pub struct Script {
    pub code: Template,
    /// Set for a file: the function that it exports, or nothing for its default.
    pub export: Option<String>,
}

impl Assertion {
    /// Whether it, or one inside it, leaves the choice of grader to its case.
    pub(super) fn needs_grader(&self, embeds: bool) -> bool {
        match &self.check {
            Check::Rubric { grader: None, .. } => !embeds,
            Check::Similar { grader: None, .. } => embeds,
            Check::Set(members) => members.iter().any(|member| member.needs_grader(embeds)),
            _ => false,
        }
    }
}

impl Loader<'_> {
    pub(super) fn assertions(
        &mut self,
        source: &Source,
        list: Node,
        depth: usize,
    ) -> Loaded<Vec<Rc<Assertion>>> {
        if depth > DEEPEST_SET {
            return Err(Fault::at(list, "assertions are nested too deep; does one include itself?"));
        }
        let mut assertions = Vec::new();
        for entry in one_or_many(source.resolve(list)?) {
            if self.has_given_up() {
                break;
            }
            if let Some(path) = self.file_named(entry)? {
                let file = self.source(&path, entry)?;
                assertions.extend(file.read(|list| self.assertions(&file, list, depth + 1))?);
                continue;
            }
            let read = source.resolve(entry).and_then(|entry| self.assertion(source, entry, depth));
            assertions.extend(self.keep(source, read).map(Rc::new));
        }
        Ok(assertions)
    }

    fn assertion(&mut self, source: &Source, entry: Node, depth: usize) -> Loaded<Assertion> {
        let mut fields = Fields::new(entry)?;
        let [kind, threshold, weight, metric, transform, config] =
            fields.nodes(&["type", "threshold", "weight", "metric", "transform", "config"]);
        let name = kind.as_string().ok_or_else(|| Problem::missing(entry, "type"))?;
        let base = name.strip_prefix("not-").unwrap_or(&name);
        if !SUPPORTED.contains(&base) || name == "not-assert-set" {
            return Err(Fault::at(
                kind,
                format!("the assertion `{name}` is not supported{}", suggestion(&name, SUPPORTED)),
            ));
        }
        refuse_keys(entry, &["contextTransform", "normalizeUnicode"])?;
        fields.nodes(&["value", "provider", "rubricPrompt", "assert", "description"]);
        fields.finish()?;
        let assertion = Assertion {
            is_negated: base != name,
            check: self.check(source, base, entry, depth)?,
            threshold: threshold.optional()?,
            weight: weight.optional()?.unwrap_or(1.0),
            metric: metric.if_set().map(|name| self.template_at(&text_of(name), name)).transpose()?,
            transform: self.script(transform, false)?,
            config: config.if_set().and_then(Node::as_json),
            name,
        };
        if assertion.weight < 0.0 {
            return Err(Problem::expected(weight, "0 or more").into());
        }
        let only_measures =
            matches!(assertion.check, Check::Cost) && assertion.weight == 0.0 && metric.is_set();
        if matches!(assertion.check, Check::Latency | Check::Cost) && !threshold.is_set() && !only_measures {
            return Err(Problem::missing(entry, "threshold").into());
        }
        Ok(assertion)
    }

    fn check(&mut self, source: &Source, kind: &str, entry: Node, depth: usize) -> Loaded<Check> {
        let value = entry.get("value");
        Ok(match kind {
            "equals" => Check::Equals(self.value(entry)?),
            "starts-with" => Check::StartsWith(self.text_value(entry)?),
            "levenshtein" => Check::Levenshtein(self.text_value(entry)?),
            "finish-reason" => Check::FinishReason(self.text_value(entry)?),
            "regex" => Check::Regex(self.require_sandbox(entry).and_then(|()| self.text_value(entry))?),
            "is-json" | "contains-json" => {
                Check::Json { is_whole: kind == "is-json", schema: self.schema(value)? }
            }
            "is-refusal" => Check::Refusal,
            "latency" => Check::Latency,
            "cost" => Check::Cost,
            "word-count" => word_count(value.or(entry))?,
            "javascript" => {
                Check::Script(self.script(value, true)?.ok_or_else(|| Problem::missing(entry, "value"))?)
            }
            "llm-rubric" => Check::Rubric {
                rubric: if value.is_set() {
                    self.value(entry)?
                } else {
                    Value::Text(Template::Literal("".into()))
                },
                grader: self.grader_for(entry.get("provider"), false)?,
                prompt: self.rubric_prompt(entry.get("rubricPrompt"))?,
            },
            "similar" | "similar:cosine" => Check::Similar {
                value: self.value(entry)?,
                grader: self.grader_for(entry.get("provider"), true)?,
            },
            "assert-set" if !entry.get("assert").at(0).is_set() => {
                return Err(Problem::missing(entry, "assert").into());
            }
            "assert-set" => Check::Set(self.assertions(source, entry.get("assert"), depth + 1)?),
            _ => {
                let is_list = kind.contains('-');
                let value = if is_list { self.value(entry)? } else { self.text_value(entry)? };
                Check::Contains {
                    value,
                    is_list,
                    needs_all: kind.ends_with("-all"),
                    ignores_case: kind.starts_with('i'),
                }
            }
        })
    }

    fn text_value(&mut self, entry: Node) -> Loaded<Value> {
        match self.value(entry)? {
            text @ Value::Text(_) => Ok(text),
            _ => {
                Err(Fault::at(entry.get("value"), "expected text; quote a value that starts with `[` or `{`"))
            }
        }
    }

    fn value(&mut self, entry: Node) -> Loaded<Value> {
        let value = entry.get("value").if_set().ok_or_else(|| Problem::missing(entry, "value"))?;
        let Some(path) = self.file_named(value)? else { return self.written_value(value) };
        match extension_of(&path).as_str() {
            "txt" | "md" => Ok(Value::Text(Template::Literal(self.text(&path, value)?.trim().into()))),
            _ => self.source(&path, value)?.read(|root| self.written_value(root)),
        }
    }

    fn written_value(&mut self, value: Node) -> Loaded<Value> {
        let json = value.as_json().unwrap_or_default();
        let mut item = |item: Node| match self.file_named(item)? {
            Some(path) => Ok(Template::Literal(self.text(&path, item)?.trim().into())),
            None if item.kind() == Kind::String => self.template_at(&text_of(item), item),
            None => Ok(Template::Literal(text_of(item).into())),
        };
        Ok(match value.kind() {
            Kind::Object => Value::Object(json),
            Kind::Array => Value::List(json, value.items().map(item).collect::<Loaded<_>>()?),
            _ => Value::Text(item(value)?),
        })
    }

    fn schema(&mut self, value: Node) -> Loaded<Option<Schema>> {
        let compile = |schema: Node| {
            let compiled = Schema::compile(&schema.as_json().unwrap_or_default());
            compiled
                .map(Some)
                .map_err(|problem| Fault::at(schema, format!("the schema cannot be used: {problem}")))
        };
        if let Some(path) = self.file_named(value)? {
            return self.source(&path, value)?.read(compile);
        }
        match value.as_str() {
            Some(text) if text.trim().is_empty() => Ok(None),
            Some(text) => {
                Source::yaml("schema", &text).and_then(|source| source.read(compile)).map_err(|fault| {
                    match fault {
                        Fault::Placed(problem) => Fault::at(value, problem.message),
                        here => here,
                    }
                })
            }
            None => value.if_set().map_or(Ok(None), compile),
        }
    }

    /// A provider, or one for each use under `text` and `embedding`.
    pub(super) fn grader_for(&mut self, entry: Node, embeds: bool) -> Loaded<Option<Rc<Provider>>> {
        let is_by_use = entry.get("text").or(entry.get("embedding")).is_set();
        let entry = if is_by_use { entry.get(if embeds { "embedding" } else { "text" }) } else { entry };
        entry.if_set().map(|entry| self.grader(entry)).transpose()
    }

    pub(super) fn rubric_prompt(&mut self, written: Node) -> Loaded<Option<Template>> {
        let text = match self.file_named(written)? {
            Some(path) if matches!(extension_of(&path).as_str(), "yaml" | "yml") => {
                text_of(self.source(&path, written)?.root())
            }
            Some(path) if matches!(extension_of(&path).as_str(), "txt" | "md" | "j2" | "json") => {
                self.text(&path, written)?.to_string()
            }
            Some(path) => {
                return Err(Fault::at(
                    written,
                    format!("`.{}` prompts are not supported", extension_of(&path)),
                ));
            }
            None if written.is_set() => {
                written.as_string().unwrap_or_else(|| stringify(written, false, &mut |text| text))
            }
            None => return Ok(None),
        };
        self.prompt_template(&text).map(Some).map_err(|why| Fault::at(written, why))
    }

    /// An assertion's code is a template, as its other values are. A transform's is not.
    pub(super) fn script(&mut self, written: Node, is_template: bool) -> Loaded<Option<Script>> {
        if !written.is_set() {
            return Ok(None);
        }
        self.require_sandbox(written)?;
        let text = text_of(written);
        if text.starts_with("package:") {
            return Err(Fault::at(written, "`package:` scripts are not supported"));
        }
        let Some(reference) = text.strip_prefix("file://") else {
            let code =
                if is_template { self.template_at(&text, written)? } else { Template::Literal(text.into()) };
            return Ok(Some(Script { code, export: None }));
        };
        let extension = extension_of(reference);
        if !SCRIPT_EXTENSIONS.contains(&extension.as_str()) {
            return Err(Fault::at(
                written,
                format!("`.{extension}` scripts are not supported; use JavaScript"),
            ));
        }
        let (path, export) =
            reference.rsplit_once(':').filter(|it| !it.1.contains('.')).unwrap_or((reference, ""));
        let code = Template::Literal(self.text(path.trim_start_matches("./"), written)?);
        Ok(Some(Script { code, export: Some(export.into()) }))
    }

    fn require_sandbox(&self, place: Node) -> Loaded<()> {
        let message = "JavaScript and `regex` need a `sandbox`, which only Node has by default";
        if self.around.allows_scripts { Ok(()) } else { Err(Fault::at(place, message)) }
    }
}

fn word_count(value: Node) -> Loaded<Check> {
    let exact = text_of(value).trim().parse().ok();
    match (exact.or(value.get("min").optional()?), exact.or(value.get("max").optional()?)) {
        (None, None) => {
            Err(Fault::at(value, "expected a number of words as `value`, or `min` and `max` in it"))
        }
        (least, most) => Ok(Check::WordCount { least: least.unwrap_or(0), most: most.unwrap_or(u64::MAX) }),
    }
}
