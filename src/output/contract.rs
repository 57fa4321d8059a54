//! What a prompt's settings ask of its output.

use super::envelope::Envelope;
use super::example::Example;
use super::extract::{self, OPENERS};
use super::partial::PartialParser;
use super::repair::{Repair, repair};
use super::schema::{Schema, Types};
use super::violation::{Report, Violation, clip};
use super::{export, rename, scalar, think};
use crate::catalog::{JsonRepair, OutputType, ResolvedSettings, ValidationBehavior};
use crate::json::{Document, Json, Kind, Problem, Text};

#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub value: Json,
    pub repairs: Vec<Repair>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseFailure {
    pub message: String,
    /// An object was wanted, and the output is whole and has a bracket.
    pub model_may_repair: bool,
}

/// The default is plain text.
#[derive(Debug, Default)]
pub struct Contract {
    output_type: OutputType,
    /// What the schema allows at its root, where that is more than objects and arrays.
    scalar_root: Option<Types>,
    json_schema: Option<Json>,
    native_schema: Option<Json>,
    envelope: Option<Envelope>,
    schema: Option<Schema>,
    example: Option<Example>,
    example_has_markers: bool,
    checks_example: bool,
    cleans_keys: bool,
    repairs: bool,
}

impl Contract {
    /// A problem's path starts at the key of the setting that has it.
    pub fn compile(settings: &ResolvedSettings) -> Result<Self, Problem> {
        let mut contract = Self::compile_checked_elsewhere(settings)?;
        let checks = settings.validation() != ValidationBehavior::None;
        let schema = settings.output_schema.as_ref().filter(|_| checks);
        contract.schema =
            schema.map(Schema::compile).transpose().map_err(|problem| problem.under("outputSchema"))?;
        contract.checks_example = checks && schema.is_none();
        Ok(contract)
    }

    /// For a schema that the caller validates itself, such as Zod's: it guides parsing and goes to
    /// providers, but is neither compiled nor checked.
    pub fn compile_checked_elsewhere(settings: &ResolvedSettings) -> Result<Self, Problem> {
        let mut contract = Self {
            output_type: settings.output_type,
            cleans_keys: settings.clean_validation_syntax,
            repairs: settings.json_repair != JsonRepair::Off,
            ..Self::default()
        };
        if let Some(schema) = &settings.output_schema {
            contract.adopt_schema(schema).map_err(|problem| problem.under("outputSchema"))?;
        }
        if let Some(example) = &settings.output_example
            && contract.output_type == OutputType::Object
        {
            contract.adopt_example(example).map_err(|problem| problem.under("outputExample"))?;
        }
        Ok(contract)
    }

    fn adopt_schema(&mut self, schema: &Json) -> Result<(), Problem> {
        let document = schema.document()?;
        let root = document.root();
        if let Some(allows_all) = root.as_bool() {
            return self.adopt_schema(&Json::parse(if allows_all { "{}" } else { r#"{"not":{}}"# })?);
        }
        if root.kind() != Kind::Object {
            return Err(Problem::expected(root, "a JSON Schema object"));
        }
        let allowed = Types::at_root(root);
        let types = allowed.and(match self.output_type {
            OutputType::String | OutputType::Date => Types::STRING,
            OutputType::Number => Types::NUMBER,
            OutputType::Boolean => Types::BOOLEAN,
            OutputType::Object if allowed == Types::ANY => Types::CONTAINERS,
            OutputType::Object => Types::ANY,
        });
        if types == Types::NONE {
            let message =
                format!("allows no output of type `{}`; change or remove outputType", self.output_type);
            return Err(Problem::at(root, message));
        }
        let is_scalar = !types.meet(Types::CONTAINERS);
        if is_scalar && self.output_type == OutputType::Object {
            self.output_type = match types {
                _ if types.meet(Types::STRING) => OutputType::String,
                _ if types.meet(Types::NUMBER) => OutputType::Number,
                _ => OutputType::Boolean,
            };
        }
        self.scalar_root = (types.and(Types::CONTAINERS) != types).then_some(types);
        let is_composed = ["anyOf", "oneOf", "allOf", "$ref"].iter().any(|key| root.get(key).exists());
        let is_object = root.get("type").is("object") || (allowed == Types::ANY && !is_composed);
        self.envelope = (is_scalar || !is_object).then(|| Envelope::around(root, types.meet(Types::OBJECT)));
        self.native_schema =
            Some(self.envelope.as_ref().map_or_else(|| schema.clone(), |envelope| envelope.schema(root)));
        self.json_schema = Some(schema.clone());
        Ok(())
    }

    fn adopt_example(&mut self, example: &Json) -> Result<(), Problem> {
        let document = Example::document(example)?;
        let example = Example::compile(document.root())?;
        self.json_schema.get_or_insert_with(|| export::schema_of(document.root()));
        self.example_has_markers = example.has_markers();
        self.example = Some(example);
        Ok(())
    }

    pub fn output_type(&self) -> OutputType {
        self.output_type
    }

    /// The output is text, with nothing to check.
    pub fn is_plain(&self) -> bool {
        self.output_type == OutputType::String && self.json_schema.is_none()
    }

    /// The schema to send to providers. One whose root is not an object is wrapped in one, which `parse` unwraps.
    pub fn native_schema(&self) -> Option<&Json> {
        self.native_schema.as_ref()
    }

    /// Follows this contract's output as it streams.
    pub fn partial_parser(&self) -> PartialParser {
        self.envelope
            .as_ref()
            .map_or_else(PartialParser::default, |envelope| PartialParser::within(&envelope.key))
    }

    /// The schema, or the one that the example suggests.
    pub fn json_schema(&self) -> Option<Json> {
        self.json_schema.clone()
    }

    /// Reads the typed value. `truncated` says that the token limit cut the output.
    pub fn parse(&self, text: &Text, truncated: bool) -> Result<Parsed, ParseFailure> {
        if self.is_plain() && !text.is_empty() {
            return Ok(Parsed { value: text.as_json().clone(), repairs: Vec::new() });
        }
        let decoded = text.decode();
        let text = think::after_reasoning(&decoded);
        let body = extract::unfence(text);
        // A number or a string that was cut can still look whole.
        let may_be_cut = truncated && text.ends_with(body) && self.output_type != OutputType::Boolean;
        if let Some(value) = self.scalar(body, may_be_cut) {
            return Ok(Parsed { value, repairs: Vec::new() });
        }
        let is_object = self.output_type == OutputType::Object;
        let parsed =
            if is_object { self.object(text, truncated) } else { self.wrapped_scalar(text, truncated) };
        parsed.or_else(|| self.bare_scalar(text, truncated)).ok_or_else(|| ParseFailure {
            message: self.explain(text, truncated),
            model_may_repair: is_object && !truncated && extract::candidates(text).next().is_some(),
        })
    }

    /// A scalar that is the whole of `body`: written as JSON where there is a schema, in its envelope or not.
    fn scalar(&self, body: &str, may_be_cut: bool) -> Option<Json> {
        let Some(types) = self.scalar_root else {
            return match self.output_type {
                OutputType::Number if !may_be_cut => scalar::number(body),
                OutputType::Boolean => scalar::boolean(body),
                OutputType::Date if !may_be_cut => scalar::date(body),
                _ => None,
            };
        };
        let document = Document::parse_to_depth(body.into(), 1).ok()?;
        let root = document.root();
        let node = self.envelope.as_ref().and_then(|envelope| envelope.inside(root));
        let node = node.filter(|inner| !types.meet(Types::CONTAINERS) || !Types::CONTAINERS.admit(*inner));
        let is_scalar = !Types::CONTAINERS.admit(root);
        let is_whole = root.kind() != Kind::Number || (!may_be_cut && root.as_f64().is_some());
        let written = node.or((is_scalar && is_whole && types.meet(Types::of(root))).then_some(root))?;
        if self.output_type == OutputType::Date {
            return scalar::date(&written.as_str()?);
        }
        written.as_json()
    }

    /// A scalar whose envelope stands in prose, or needs repair.
    fn wrapped_scalar(&self, text: &str, truncated: bool) -> Option<Parsed> {
        self.envelope.as_ref()?;
        let found = self.find_json(text, truncated)?;
        Some(Parsed { value: self.scalar(found.value.raw(), false)?, ..found })
    }

    /// A string, a date or a boolean that the schema allows, written as plain words.
    fn bare_scalar(&self, text: &str, truncated: bool) -> Option<Parsed> {
        let types = self.scalar_root?;
        let body = extract::unfence(text);
        let is_other_json =
            extract::has_json(text) || (types.meet(Types::CONTAINERS) && body.contains(OPENERS));
        let value = if self.output_type == OutputType::Date {
            if truncated && text.ends_with(body) { None } else { scalar::date(body) }
        } else if types.meet(Types::STRING) && !(truncated || body.is_empty() || is_other_json) {
            Some(scalar::string(extract::trim(text)))
        } else if types.meet(Types::BOOLEAN) {
            scalar::boolean(body)
        } else {
            None
        };
        Some(Parsed { value: value?, repairs: Vec::new() })
    }

    fn find_json(&self, text: &str, truncated: bool) -> Option<Parsed> {
        let (value, repairs) = match extract::extract_json(text) {
            // What was cut may have been a correction of this value.
            Some(value) if truncated && text.split_once(value.raw())?.1.contains(OPENERS) => return None,
            Some(value) => (value, Vec::new()),
            None if self.repairs && !truncated => extract::candidates(text).find_map(repair)?,
            None => return None,
        };
        Some(Parsed { value, repairs })
    }

    fn object(&self, text: &str, truncated: bool) -> Option<Parsed> {
        let Parsed { mut value, repairs } = self.find_json(text, truncated)?;
        if let Some(envelope) = &self.envelope {
            value = envelope.opened(value);
        }
        if self.cleans_keys || self.example_has_markers {
            value = rename::strip_markers(value, self.example.as_ref(), self.cleans_keys);
        }
        Some(Parsed { value, repairs })
    }

    fn explain(&self, text: &str, truncated: bool) -> String {
        if truncated {
            return "the output was cut at the token limit; raise maxTokens or ask for less".into();
        }
        let expected = match self.output_type {
            _ if extract::unfence(text).is_empty() => return "the output is empty".into(),
            OutputType::String if let Some(envelope) = &self.envelope => {
                let found = clip(text.trim());
                return format!("expected one string, as {{\"{}\": \"…\"}}, found: {found}", envelope.key);
            }
            OutputType::String => "text",
            OutputType::Number => "one number and nothing else",
            OutputType::Boolean => "true or false and nothing else",
            OutputType::Date => "one date, as YYYY-MM-DD or RFC 3339, and nothing else",
            OutputType::Object => match extract::candidates(text).next().map(extract::read) {
                Some(Err(error)) => return format!("the output is not valid JSON: {error}"),
                _ => "a JSON object or array",
            },
        };
        format!("expected {expected}, found: {}", clip(text.trim()))
    }

    /// Every way in which `value` breaks the schema or, without one, the example.
    pub fn validate(&self, value: &Json) -> Vec<Violation> {
        let example = self.example.as_ref().filter(|_| self.checks_example);
        if self.schema.is_none() && example.is_none() {
            return Vec::new();
        }
        match (value.document(), &self.schema) {
            (Err(error), _) => vec![Violation::of_whole(format!("cannot be checked: {}", error.reason))],
            (Ok(document), Some(schema)) => schema.validate(document.root()),
            (Ok(document), None) => {
                let mut report = Report::default();
                if let Some(example) = example {
                    example.check(document.root(), &mut report);
                }
                report.finish()
            }
        }
    }
}
