//! An assertion, and what it is given to grade.

use std::cell::Cell;
use std::rc::Rc;

use super::grade::Grade;
use crate::chat::Money;
use crate::eval::providers::Provider;
use crate::eval::result;
use crate::eval::script::{Language, Script};
use crate::eval::session::{Output, Receipt, Session, Stop};
use crate::eval::template::Template;
use crate::eval::values::{Members, document, json_of, object, parse, stringify, text_of, text_of_json};
use crate::host::Task;
use crate::json::{Json, Kind, Writer};
use crate::output::Schema;

pub type Graded = Result<Grade, Stop>;

pub struct AssertionKind {
    pub name: &'static str,
    pub takes: Takes,
    pub grading: Grading,
    pub needs_grader: bool,
    pub needs_embedder: bool,
}

/// What an assertion's `value` may be.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    /// No value, and a `threshold`.
    Threshold,
    Text,
    /// Text that is a JavaScript regular expression.
    Pattern,
    /// Text, a list or an object.
    Anything,
    /// Anything, or nothing.
    Optional,
    /// A number, or `min` and `max`.
    Count,
    /// A JSON Schema, or nothing.
    Schema,
    Code(Language),
    /// No value, and other assertions under `assert`.
    Members,
}

type GradeCells = for<'a> fn(&'a Subject<'a>, &'a [&'a result::Cell]) -> Task<'a, Result<Vec<Grade>, Stop>>;

#[derive(Clone, Copy)]
pub enum Grading {
    Now(fn(&Subject) -> Graded),
    /// It waits for a script or a model.
    Later(for<'a> fn(&'a Subject<'a>) -> Task<'a, Graded>),
    /// It compares a case's cells once all are graded, and gives each of them a grade.
    AcrossCells(GradeCells),
}

impl AssertionKind {
    pub const fn graded(self) -> Self {
        Self { needs_grader: true, ..self }
    }

    pub const fn embedded(self) -> Self {
        Self { needs_embedder: true, ..self }
    }
}

pub struct Assertion {
    /// As written, with any `not-`.
    pub name: String,
    pub kind: &'static AssertionKind,
    pub is_negated: bool,
    pub value: Value,
    pub threshold: Option<f64>,
    pub weight: f64,
    pub metric: Option<Template>,
    pub transform: Option<Script>,
    pub context_transform: Option<Script>,
    /// For a script, as `context.config`.
    pub config: Option<Json>,
    pub graders: Graders,
    /// For hooks.
    pub written: Json,
}

/// The models that grade, as an assertion or its case names them.
#[derive(Clone, Default)]
pub struct Graders {
    pub text: Option<Rc<Provider>>,
    pub embedding: Option<Rc<Provider>>,
    pub rubric_prompt: Option<Template>,
}

pub enum Value {
    None,
    Text(Template),
    /// As written, and each item as a template.
    List(Json, Vec<Template>),
    Object(Json),
    Count {
        least: u64,
        most: u64,
    },
    Schema(Schema),
    Code(Script),
    /// A script that gives the value for each output.
    Computed(Script),
    Members(Vec<Rc<Assertion>>),
}

impl Assertion {
    pub fn compares_cells(&self) -> bool {
        matches!(self.kind.grading, Grading::AcrossCells(_))
    }

    /// It, or one inside it, that leaves the choice of grader to its case.
    pub fn lacking_grader(&self, embeds: bool) -> Option<&'static str> {
        let lacks = match embeds {
            true => self.kind.needs_embedder && self.graders.embedding.is_none(),
            false => self.kind.needs_grader && self.graders.text.is_none(),
        };
        match &self.value {
            Value::Members(members) => members.iter().find_map(|member| member.lacking_grader(embeds)),
            _ => lacks.then_some(self.kind.name),
        }
    }
}

/// One cell, as its assertions see it.
pub struct Answered<'a> {
    pub session: &'a Session<'a>,
    pub provider: &'a Provider,
    /// The case's.
    pub graders: &'a Graders,
    pub vars: &'a Members,
    /// The case's other keys, as scripts see them.
    pub test: &'a Members,
    /// What templates see.
    pub data: &'a Json,
    pub prompt: &'a str,
    /// The settings that the provider was asked with.
    pub config: &'a Members,
    pub repeat: usize,
    pub receipt: &'a Receipt,
    /// The output before the case's transform, and whether there is one.
    pub provided: &'a Output,
    pub is_transformed: bool,
    /// What grading has cost.
    pub cost: Cell<Option<Money>>,
}

impl Answered<'_> {
    /// A script's `context`.
    pub fn context(&self, config: Option<&Json>) -> Json {
        let (receipt, vars, metadata) = (self.receipt, json_of(self.vars), self.receipt.metadata_json());
        let mut test = self.test.clone();
        test.insert("vars".into(), vars.clone());
        let mut out = Writer::default();
        out.object().field("prompt", self.prompt).field("vars", &vars).optional("config", config);
        out.field("test", json_of(&test))
            .field("provider", self.provider.json())
            .optional("metadata", metadata.as_ref());
        out.key("providerResponse")
            .object()
            .field("output", self.provided.json())
            .optional("metadata", metadata);
        out.field("latencyMs", receipt.latency_ms).optional("cost", receipt.cost.map(|cost| cost.as_usd()));
        out.field("cached", receipt.was_cached).optional("finishReason", receipt.finish_reason.as_ref());
        if let Some((prompt, completion)) = receipt.input_tokens.zip(receipt.output_tokens) {
            let total = prompt.saturating_add(completion);
            out.field(
                "tokenUsage",
                object([("prompt", &prompt), ("completion", &completion), ("total", &total)]),
            );
        }
        out.end_object().end_object().take_json()
    }
}

/// One assertion of one cell.
pub struct Subject<'a> {
    pub cell: &'a Answered<'a>,
    pub assertion: &'a Assertion,
    /// The assertion's, or what its script gave.
    pub value: &'a Value,
    pub output: &'a Output,
}

impl Subject<'_> {
    /// The grade for what is so of the output, before any `not-`. `claim` completes "Expected the output to".
    pub fn expect(&self, holds: bool, claim: String) -> Graded {
        let passes = holds != self.assertion.is_negated;
        let not = if self.assertion.is_negated { "not " } else { "" };
        let ending = if passes { ", as is the case" } else { "" };
        Ok(Grade::new(passes, f64::from(passes), format!("Expected the output {not}to {claim}{ending}")))
    }

    /// The grade for a score from 0 to 1, which `not-` turns around.
    pub fn scored(&self, holds: bool, score: f64, reason: String) -> Graded {
        let score = if self.assertion.is_negated { (1.0 - score).clamp(0.0, 1.0) } else { score };
        Ok(Grade::new(holds != self.assertion.is_negated, score, reason))
    }

    /// The same, where the score must reach the threshold.
    pub fn reaches(&self, default_threshold: f64, score: f64, detail: &str) -> Graded {
        let least = self.assertion.threshold.unwrap_or(default_threshold);
        let reason = format!("The score is {score:.2}, against a threshold of {least}. {detail}");
        self.scored(score >= least - f64::EPSILON, score, reason.trim_end().into())
    }

    /// The value as text, or as JSON if it is a list or an object.
    pub fn text(&self) -> Result<String, String> {
        match self.value {
            Value::Text(template) => template.render(self.cell.data),
            Value::Object(json) => Ok(text_of_json(json)),
            Value::List(json, items) => {
                let mut out = Writer::default();
                out.array();
                for (item, template) in document(json)?.root().items().zip(items) {
                    match item.kind() {
                        Kind::String => out.value(template.render(self.cell.data)?),
                        _ => out.raw(&stringify(item, false, &mut |text| text)),
                    };
                }
                Ok(out.end_array().take())
            }
            _ => Ok(String::new()),
        }
    }

    /// Every output contains nothing, so an empty value is a mistake, usually a variable that is not set.
    pub fn filled(&self) -> Result<String, String> {
        let text = self.text()?;
        if text.is_empty() { Err("its value is empty".into()) } else { Ok(text) }
    }

    /// The items of a list, or the text as the only one.
    pub fn one_or_many(&self) -> Result<Vec<String>, String> {
        if let Value::List(..) = self.value { self.list() } else { Ok(vec![self.filled()?]) }
    }

    /// The items of a list, which may be written as text with commas.
    pub fn list(&self) -> Result<Vec<String>, String> {
        let items = match self.value {
            Value::List(_, items) => {
                items.iter().map(|item| item.render(self.cell.data)).collect::<Result<_, _>>()?
            }
            Value::Text(_) => items_of(&self.filled()?)?,
            _ => return Err("its value is an object, not a list".into()),
        };
        if items.is_empty() { Err("its list is empty".into()) } else { Ok(items) }
    }
}

/// A list variable prints as JSON; a list that was typed has commas.
fn items_of(text: &str) -> Result<Vec<String>, String> {
    match parse(text).filter(|list| list.root().at(0).kind() == Kind::String) {
        Some(list) => Ok(list.root().items().map(text_of).collect()),
        None => split_list(text),
    }
}

/// Splits `a, "b, c"` at its commas.
fn split_list(text: &str) -> Result<Vec<String>, String> {
    let mut items = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|letter: char| letter == ',' || letter.is_whitespace());
        if rest.is_empty() {
            return Ok(items);
        }
        let (item, after) = match rest.strip_prefix('"') {
            Some(quoted) => {
                unquote(quoted).ok_or("a quoted item of the list is not closed before a comma")?
            }
            None => rest
                .split_once(',')
                .map_or((rest.trim().into(), ""), |(item, after)| (item.trim().into(), after)),
        };
        items.push(item);
        rest = after;
    }
}

fn unquote(quoted: &str) -> Option<(String, &str)> {
    let (mut item, mut letters) = (String::new(), quoted.chars());
    loop {
        match (letters.next()?, letters.clone().next()) {
            ('\\', Some('"' | '\\')) | ('"', Some('"')) => item.extend(letters.next()),
            ('"', _) => {
                let after = letters.as_str().trim_start();
                return (after.is_empty() || after.starts_with(',')).then_some((item, after));
            }
            (letter, _) => item.push(letter),
        }
    }
}
