//! Decision and rerank models that a chat prompt plays, in a child run.

use crate::catalog::OutputType;
use crate::chat::{Error, ErrorClass, ModelKind, Usage};
use crate::engine::children::{ChildPrompt, Children};
use crate::engine::run::Run;
use crate::host::Cancellation;
use crate::json::{Document, Json, Kind, Node, Problem, Writer};
use crate::record::RunType;
use crate::wire::kinds::decision::{Question, QuestionKind, label};
use crate::wire::kinds::{Body, Form};

const DECISION_TEMPLATE: &str = "Answer each question about the state below with calibrated probabilities.

<state>
{{ state }}
</state>

The questions, as JSON:
{{ questions | dump }}

Reply with only a JSON object of this shape, each number from 0 to 1:
{{ outputFormat }}";

const RERANK_TEMPLATE: &str = "Score how relevant each document is to the query, from 0 to 1.

Query: {{ query }}

Documents:
{{ documents }}

Reply with only a JSON array that lists every document: [{\"index\": 0, \"score\": 0.5}]";

/// Asks the chat prompt behind a model, for one attempt.
pub(super) struct Backing<'a> {
    pub run: &'a Run,
    pub children: &'a Children<'a>,
    /// A prompt, a route or a chat model.
    pub name: &'a str,
    pub cancellation: &'a Cancellation,
}

impl Backing<'_> {
    /// The reply that a native model would have given, and what the child run used for it.
    pub async fn answer(&self, form: &Form) -> Result<(Body, Usage), Error> {
        let mut out = Writer::default();
        out.object();
        let usage = if form.kind == ModelKind::Rerank {
            let (reply, usage) = self.ask(RERANK_TEMPLATE, rerank_data(form)).await?;
            write_ranking(form, reply.root(), &mut out)?;
            usage
        } else {
            let questions = Question::read_all(form.fields())?;
            let (reply, usage) = self.ask(DECISION_TEMPLATE, decision_data(form, &questions)?).await?;
            out.key("answers").array();
            for question in &questions {
                question.write_answer(&probabilities(question, reply.root().get(&question.key))?, &mut out);
            }
            out.end_array();
            usage
        };
        Ok((Body::parse(form, out.end_object().take())?, usage))
    }

    async fn ask(&self, template: &str, data: Json) -> Result<(Document, Usage), Error> {
        let run = self.run;
        let has_template =
            run.engine.catalog.prompts.get(self.name).is_some_and(|prompt| !prompt.templates.is_empty());
        let prompt = ChildPrompt {
            named: has_template.then_some(self.name),
            built_in_name: run.kind().as_str(),
            built_in_template: template,
            data,
        };
        let mut request = prompt.request(run)?;
        request.model = (!has_template).then(|| self.name.into());
        request.options.settings.output_type = Some(OutputType::Object);
        request.options.settings.skip_validation = Some(true);
        // The child's first attempt is the one that the parent has already counted.
        request.options.settings.max_calls = Some(run.calls_left() + 1);
        let child = self.children.run(request, RunType::Single, self.cancellation).await;
        run.count_calls(child.attempts.len().saturating_sub(1) as u32);
        if let Some(mut error) = child.error.clone() {
            // The child has made its own retries; another candidate may still answer.
            error.should_retry = Some(false);
            if matches!(
                error.class,
                ErrorClass::InvalidOutput | ErrorClass::Refusal | ErrorClass::NoCredentials
            ) {
                error.class = ErrorClass::Model;
            }
            return Err(error);
        }
        let usage = child.usage.unwrap_or_default();
        let value =
            child.value.ok_or_else(|| Error::new(ErrorClass::Model, "the chat model's reply is not JSON"))?;
        Ok((value.document().map_err(Problem::from)?, usage))
    }
}

fn decision_data(form: &Form, questions: &[Question]) -> Result<Json, Error> {
    if form.fields().raw().contains("\"input_image\"") {
        return Err(Error::new(ErrorClass::Model, "a prompt-backed decision model cannot see images"));
    }
    let mut data = Writer::default();
    let mut format = Writer::default();
    data.object().field("state", form.text()).key("questions").object();
    format.object();
    for Question { key, kind, source, options } in questions {
        data.key(key).object().field("type", kind.as_str()).field("instructions", source.get("instructions"));
        data.optional("options", source.get("choices").if_set())
            .optional("levels", source.get("levels").if_set())
            .end_object();
        if *kind == QuestionKind::Likelihood {
            format.key(key).raw("<probability>");
        } else {
            format.key(key).object();
            for option in options {
                format.key(&label(*option)).raw("<probability>");
            }
            format.end_object();
        }
    }
    Ok(data.end_object().field("outputFormat", format.end_object().as_str()).end_object().take_json())
}

/// A map's unknown keys are ignored, its missing and negative entries are zero, and it is normalised.
fn probabilities(question: &Question, reply: Node) -> Result<Vec<f64>, Error> {
    if question.kind == QuestionKind::Likelihood {
        return Ok(vec![reply.as_f64().ok_or_else(|| question.violation("is missing or not a number"))?]);
    }
    let weight = |option: &Node| reply.get(&label(*option)).as_f64().unwrap_or(0.0).max(0.0);
    let sum: f64 = question.options.iter().map(weight).sum();
    if !sum.is_normal() {
        return Err(question.violation("gives no option any probability"));
    }
    Ok(question.options.iter().map(|option| weight(option) / sum).collect())
}

fn rerank_data(form: &Form) -> Json {
    let entry =
        |(index, document): (usize, Node)| format!("[{index}] {}", label(document.get("text").or(document)));
    let documents: Vec<_> = form.fields().get("documents").items().enumerate().map(entry).collect();
    let mut data = Writer::default();
    data.object()
        .field("query", form.text())
        .field("documents", documents.join("\n"))
        .end_object()
        .take_json()
}

/// Invalid and repeated indexes, and scores outside 0 to 1, are dropped.
fn write_ranking(form: &Form, reply: Node, out: &mut Writer) -> Result<(), Error> {
    let is_list = |node: &Node| node.kind() == Kind::Array;
    // A model held to JSON mode wraps its list in an object.
    let list = [reply].into_iter().chain(reply.members().map(|(_, value)| value)).find(is_list);
    let list =
        list.ok_or_else(|| Error::new(ErrorClass::Model, "the chat model's reply is not a list of scores"))?;
    let mut is_unranked = vec![true; form.document_count()];
    out.key("results").array();
    for entry in list.items() {
        let score = entry.get("score").as_f64().filter(|score| (0.0..=1.0).contains(score));
        let index = entry.get("index").as_u64().and_then(|index| usize::try_from(index).ok());
        if let Some((index, score)) = index.zip(score)
            && is_unranked.get_mut(index).is_some_and(std::mem::take)
        {
            out.object().field("index", index).field("relevance_score", score).end_object();
        }
    }
    out.end_array();
    Ok(())
}
