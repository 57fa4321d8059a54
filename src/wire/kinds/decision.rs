//! Decisions: questions about a state, answered with probabilities.

use indexmap::IndexSet;

use crate::chat::{Error, ErrorClass};
use crate::json::{Kind, Node, Problem, Writer};

const SUM_TOLERANCE: f64 = 0.01 + f64::EPSILON;

words! {
    #[derive(Default)]
    pub enum QuestionKind { #[default] Likelihood = "likelihood", Choice = "choice", Score = "score" }
}

impl QuestionKind {
    /// OpenAI's name for it.
    pub fn on_the_wire(self) -> &'static str {
        if self == Self::Likelihood { "predicate" } else { self.as_str() }
    }
}

pub struct Question<'d> {
    /// Its name, else its position.
    pub key: String,
    pub kind: QuestionKind,
    pub source: Node<'d>,
    /// A choice's values, or a score's labels.
    pub options: Vec<Node<'d>>,
}

impl<'d> Question<'d> {
    pub fn read_all(form: Node<'d>) -> Result<Vec<Self>, Error> {
        let mut questions = Vec::new();
        for (position, source) in form.get("questions").items().enumerate() {
            questions.push(Self::read(position, source)?);
        }
        if questions.is_empty() {
            return Err(Error::invalid("a decision needs at least one question"));
        }
        if let Some(key) = repeated(questions.iter().map(|question| question.key.clone())) {
            return Err(Error::invalid(format!("question `{key}` is asked twice")));
        }
        Ok(questions)
    }

    fn read(position: usize, source: Node<'d>) -> Result<Self, Error> {
        let key = source.get("name").as_string().unwrap_or_else(|| position.to_string());
        let kind = QuestionKind::ALL.iter().copied().find(|kind| source.get("type").is(kind.on_the_wire()));
        let kind = kind.ok_or_else(|| {
            Problem::at(source.get("type").or(source), "expected predicate, choice or score")
        })?;
        let options: Vec<_> = match kind {
            QuestionKind::Likelihood => Vec::new(),
            QuestionKind::Choice => source.get("choices").items().map(|choice| choice.get("value")).collect(),
            QuestionKind::Score => source.get("levels").items().map(|level| level.get("label")).collect(),
        };
        let instructions = source.get("instructions");
        let fault = if instructions.as_str().is_none_or(|text| text.trim().is_empty())
            && !instructions.at(0).is_set()
        {
            "needs instructions"
        } else if kind != QuestionKind::Likelihood && options.len() < 2 {
            "needs at least two options or levels"
        } else if options
            .iter()
            .any(|option| !matches!(option.kind(), Kind::String | Kind::Boolean) || option.is(""))
        {
            "has an option or level without a name"
        } else if repeated(options.iter().map(|option| identity(*option))).is_some() {
            "lists an option or level twice"
        } else {
            return Ok(Self { key, kind, source, options });
        };
        Err(Error::invalid(format!("question `{key}` {fault}")))
    }

    /// Checks an answer, and returns a likelihood or the probability of each option in order.
    pub fn probabilities(&self, answer: Node) -> Result<Vec<f64>, Error> {
        let wrong = |what: &str| self.violation(what);
        if answer.get("type").is("refusal") {
            return Err(wrong("is a refusal"));
        }
        let name = answer.get("name").as_string();
        if !answer.get("type").is(self.kind.on_the_wire()) || name != self.source.get("name").as_string() {
            return Err(wrong("is of another name or kind"));
        }
        let probability = |holder: Node| {
            holder
                .get("probability")
                .as_f64()
                .filter(|value| (0.0..=1.0).contains(value))
                .ok_or_else(|| wrong("has a probability outside 0 to 1"))
        };
        if self.kind == QuestionKind::Likelihood {
            return Ok(vec![probability(answer)?]);
        }
        let field = if self.kind == QuestionKind::Choice { "value" } else { "label" };
        let entries: Vec<_> = answer.get("probabilities").items().collect();
        let named: IndexSet<_> = entries.iter().map(|entry| identity(entry.get(field))).collect();
        let mut probabilities = Vec::new();
        for option in &self.options {
            let entry = named.get_index_of(&identity(*option)).and_then(|at| entries.get(at));
            probabilities.push(probability(*entry.ok_or_else(|| wrong("leaves an option out"))?)?);
        }
        if entries.len() != probabilities.len() {
            return Err(wrong("has options that were not offered"));
        }
        if (probabilities.iter().sum::<f64>() - 1.0).abs() > SUM_TOLERANCE {
            return Err(wrong("has probabilities that do not add up to 1"));
        }
        Ok(probabilities)
    }

    pub fn violation(&self, what: &str) -> Error {
        Error::new(ErrorClass::Model, format!("the answer to `{}` {what}", self.key))
    }

    /// The likeliest option, the earliest on a tie; its probability; and the expected level.
    pub fn verdict(&self, probabilities: &[f64]) -> (Option<Node<'d>>, f64, f64) {
        let confidence = probabilities.iter().copied().fold(0.0, f64::max);
        let likeliest =
            self.options.iter().zip(probabilities).find(|(_, probability)| **probability == confidence);
        let expected =
            probabilities.iter().zip(0..).map(|(probability, level)| probability * f64::from(level)).sum();
        (likeliest.map(|(option, _)| *option), confidence, expected)
    }

    /// Writes an answer as a provider would.
    pub fn write_answer(&self, probabilities: &[f64], out: &mut Writer) {
        out.object().field("type", self.kind.on_the_wire()).field("name", self.source.get("name"));
        if self.kind == QuestionKind::Likelihood {
            out.field("probability", probabilities.first()).end_object();
            return;
        }
        let (likeliest, confidence, expected) = self.verdict(probabilities);
        if self.kind == QuestionKind::Score {
            out.field("score", expected)
        } else {
            out.field("choice", likeliest)
        };
        out.field("confidence", confidence).key("probabilities").array();
        for (level, (option, probability)) in self.options.iter().zip(probabilities).enumerate() {
            match self.kind {
                QuestionKind::Score => out.object().field("label", option).field("value", level),
                _ => out.object().field("value", option),
            };
            out.field("probability", probability).end_object();
        }
        out.end_array().end_object();
    }
}

/// An option as the key of a map.
pub fn label(option: Node) -> String {
    option.as_string().unwrap_or_else(|| option.raw().into())
}

/// The string "true" and the boolean are different options.
fn identity(option: Node) -> String {
    option.as_str().map_or_else(|| option.raw().into(), |text| format!("\"{text}"))
}

fn repeated(mut names: impl Iterator<Item = String>) -> Option<String> {
    let mut seen = IndexSet::new();
    names.find(|name| !seen.insert(name.clone()))
}
