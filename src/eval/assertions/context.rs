//! Assertions on the context that was retrieved for an answer: `context-recall`, `context-relevance` and
//! `context-faithfulness`.

use indexmap::IndexSet;

use super::assertion::{Graded, Subject};
use super::grade::quoted;
use super::judge::{Instructions, ask_grader};
use crate::eval::script::Signature;
use crate::eval::session::Stop;
use crate::eval::values::{document, text_of, text_of_json};
use crate::json::{Kind, Node};

const SUPPORT: Instructions = Instructions {
    task: "Break the text into the separate statements of fact that it makes. For each, say whether the context \
        states it or plainly implies it. Use nothing that you know from elsewhere.",
    form: r#"{"statements": [{"statement": "one fact", "supported": true or false}]}"#,
    schema: r#"{"type":"object","properties":{"statements":{"type":"array","items":{"type":"object","properties":{"statement":{"type":"string"},"supported":{"type":"boolean"}},"required":["statement","supported"],"additionalProperties":false}}},"required":["statements"],"additionalProperties":false}"#,
};
const RELEVANCE: Instructions = Instructions {
    task: "The context is a numbered list of passages. List the numbers of those that are needed to answer the \
        question. The list is empty if none of them helps.",
    form: r#"{"relevant": [1, 4]}"#,
    schema: r#"{"type":"object","properties":{"relevant":{"type":"array","items":{"type":"integer"}}},"required":["relevant"],"additionalProperties":false}"#,
};

/// The share of the expected answer's statements that the context supports.
pub async fn recall(it: &Subject<'_>) -> Graded {
    let context = context_of(it).await?.unwrap_or_else(|| vec![it.cell.prompt.into()]);
    share_supported(it, &[("context", &context.join("\n\n")), ("text", &it.filled()?)]).await
}

/// The share of the output's statements that the context supports.
pub async fn faithfulness(it: &Subject<'_>) -> Graded {
    let (question, context) = (query_of(it)?, required_context(it).await?.join("\n\n"));
    share_supported(it, &[("question", &question), ("context", &context), ("text", &it.output.text)]).await
}

/// The share of the context that the question needs.
pub async fn relevance(it: &Subject<'_>) -> Graded {
    let (question, context) = (query_of(it)?, required_context(it).await?);
    let passages = match context.as_slice() {
        [whole] => passages_of(whole),
        chunks => chunks.iter().map(String::as_str).collect(),
    };
    let numbered: Vec<_> =
        passages.iter().zip(1..).map(|(passage, number)| format!("{number}. {passage}")).collect();
    let read = |_: &str, object: Option<Node>| {
        let list = object?.get("relevant");
        let known =
            |number: Node| number.as_u64().filter(|number| (1..=passages.len() as u64).contains(number));
        (list.kind() == Kind::Array).then(|| list.items().map(known).collect::<Option<IndexSet<_>>>())?
    };
    let prompt = RELEVANCE.prompt(&[("question", &question), ("context", &numbered.join("\n"))]);
    let (needed, all) = (ask_grader(it, &prompt, read).await?.len(), passages.len());
    it.reaches(0.0, needed as f64 / all as f64, &format!("The question needs {needed} of {all} passages."))
}

async fn share_supported(it: &Subject<'_>, sections: &[(&str, &str)]) -> Graded {
    let read = |_: &str, object: Option<Node>| {
        let list = object?.get("statements");
        let judged = |it: Node| Some((text_of(it.get("statement")), it.get("supported").as_bool()?));
        (list.kind() == Kind::Array).then(|| list.items().map(judged).collect::<Option<Vec<_>>>())?
    };
    let statements = ask_grader(it, &SUPPORT.prompt(sections), read).await?;
    let (supported, all) =
        (statements.iter().filter(|(_, is_supported)| *is_supported).count(), statements.len());
    let mut detail = format!("The context supports {supported} of {all} statements.");
    if let Some((statement, _)) = statements.iter().find(|(_, is_supported)| !is_supported) {
        detail += &format!(" It does not support {}.", quoted(statement));
    }
    it.reaches(0.0, supported as f64 / all.max(1) as f64, &detail)
}

/// Its lines, or the sentences of a lone line.
fn passages_of(context: &str) -> Vec<&str> {
    let filled = |text: &&str| !text.is_empty();
    let lines: Vec<_> = context.lines().map(str::trim).filter(filled).collect();
    let [line] = lines.as_slice() else { return lines };
    let sentences = [". ", "! ", "? "].into_iter().fold(vec![*line], |parts, end| {
        parts.into_iter().flat_map(|part| part.split_inclusive(end)).collect()
    });
    sentences.into_iter().map(str::trim).filter(filled).collect()
}

fn query_of(it: &Subject) -> Result<String, String> {
    it.cell
        .vars
        .get("query")
        .map(text_of_json)
        .ok_or_else(|| "it needs the question in the variable `query`".into())
}

async fn required_context(it: &Subject<'_>) -> Result<Vec<String>, Stop> {
    Ok(context_of(it).await?.ok_or("it needs the variable `context`, or a `contextTransform`")?)
}

/// Its chunks. None when there is none, or it is empty.
async fn context_of(it: &Subject<'_>) -> Result<Option<Vec<String>>, Stop> {
    let cell = it.cell;
    let chunks = |value: Node| {
        let all = if value.kind() == Kind::Array {
            value.items().map(text_of).collect()
        } else {
            vec![text_of(value)]
        };
        let filled: Vec<_> = all.into_iter().filter(|chunk| !chunk.trim().is_empty()).collect();
        (!filled.is_empty()).then_some(filled)
    };
    if let Some(script) = &it.assertion.context_transform {
        let arguments = vec![cell.provided.json(), cell.context(None)];
        let returned = cell.session.run_script(script, Signature::TRANSFORM, cell.data, arguments).await?;
        let context = chunks(returned.required("`contextTransform`")?);
        return Ok(Some(context.ok_or("`contextTransform` gave no context")?));
    }
    match cell.vars.get("context") {
        Some(context) => Ok(chunks(document(context)?.root())),
        None => Ok(None),
    }
}
