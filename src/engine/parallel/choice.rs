//! Chooses among a parallel run's successes.

use crate::catalog::{OutputType, ResultSelection};
use crate::chat::{Error, Part};
use crate::engine::children::{ChildPrompt, Children};
use crate::engine::result::RunResult;
use crate::engine::run::Run;
use crate::json::{Json, Writer};
use crate::output::canonical;
use crate::record::RunType;
use crate::select::Candidate;
use crate::wire::ChatInput;

const JUDGE_TEMPLATE: &str = "Several models answered one prompt. Rank their answers, best first.

<prompt>
{{ prompt }}
</prompt>

The answers, as JSON:
{{ candidates | dump }}

Reply with only this JSON, listing every candidate once; rank 1 is the best:
{\"rankings\": [{\"candidateId\": \"...\", \"rank\": 1, \"rationale\": \"...\"}]}";

/// The successes, best first. A judge that lists no models of its own runs on `first_choice`.
pub(super) async fn rank(
    run: &Run,
    children: &Children<'_>,
    first_choice: &Candidate,
    successes: Vec<RunResult>,
    input: &ChatInput,
) -> Vec<RunResult> {
    if successes.len() < 2 {
        return successes;
    }
    let best = match run.plan.settings.result_selection {
        ResultSelection::First => Vec::new(),
        ResultSelection::Random => {
            vec![(run.context.host.random.fraction() * successes.len() as f64) as usize]
        }
        ResultSelection::Consensus => commonest(&successes).into_iter().collect(),
        ResultSelection::Judge => {
            judge(run, children, first_choice, &successes, input).await.unwrap_or_else(|why| {
                run.reporter.warn(&format!("the judge failed, so the first answer was taken: {why}"));
                Vec::new()
            })
        }
    };
    let mut unranked: Vec<_> = successes.into_iter().map(Some).collect();
    let rest = 0..unranked.len();
    best.into_iter().chain(rest).filter_map(|index| unranked.get_mut(index)?.take()).collect()
}

/// The earliest of the commonest answers.
fn commonest(successes: &[RunResult]) -> Option<usize> {
    let answers: Vec<_> = successes.iter().map(vote).collect();
    let votes = |answer: &String| answers.iter().filter(|other| *other == answer).count();
    answers.iter().enumerate().rev().max_by_key(|(_, answer)| votes(answer)).map(|(index, _)| index)
}

/// An answer in a form that is the same however its value and its tool calls were spelled.
fn vote(result: &RunResult) -> String {
    let mut vote = match &result.value {
        Some(value) => match value.clone().into_text() {
            Some(text) => text.decode().trim().to_owned(),
            None => by_value(value),
        },
        None => result.text.decode().trim().to_owned(),
    };
    for call in &result.tool_calls {
        vote += &format!("\n{}{}", call.name, by_value(&call.arguments));
    }
    vote
}

fn by_value(json: &Json) -> String {
    json.document().map_or_else(|_| json.raw().into(), |document| canonical(document.root()))
}

/// Indexes into `successes`, by the judge's ranks.
async fn judge(
    run: &Run,
    children: &Children<'_>,
    first_choice: &Candidate,
    successes: &[RunResult],
    input: &ChatInput,
) -> Result<Vec<usize>, String> {
    let prompt = ChildPrompt {
        named: run.plan.settings.result_selector_prompt.as_deref(),
        built_in_name: "judge",
        built_in_template: JUDGE_TEMPLATE,
        data: case_for_judge(successes, input).map_err(|error| error.to_string())?,
    };
    let mut request = prompt.request_to(run, first_choice).map_err(|error| error.to_string())?;
    request.options.settings.output_type = Some(OutputType::Object);
    let verdict = children.run(request, RunType::ResultSelector, &run.context.cancellation).await;
    if let Some(error) = &verdict.error {
        // Its message may quote the answers, and is in its own record.
        return Err(format!("its run ended in `{}`", error.class));
    }
    let verdict =
        verdict.value.ok_or("its answer is not JSON")?.document().map_err(|error| error.to_string())?;
    let mut ranks = Vec::new();
    for ranking in verdict.root().get("rankings").items() {
        let id = ranking.get("candidateId").or(ranking.get("candidate_id"));
        let index = (0..successes.len()).find(|index| id.is(&candidate_id(*index)));
        ranks.push(
            ranking.get("rank").as_i64().zip(index).ok_or("a ranking lacks a rank or names no candidate")?,
        );
    }
    ranks.sort();
    if ranks.first().is_none_or(|(rank, _)| *rank != 1) {
        return Err("no candidate has rank 1".into());
    }
    Ok(ranks.into_iter().map(|(_, index)| index).collect())
}

fn case_for_judge(successes: &[RunResult], input: &ChatInput) -> Result<Json, Error> {
    let conversation = input.conversation()?;
    let turns: Vec<_> =
        conversation.messages.iter().map(|message| Part::join_text(&message.content).to_string()).collect();
    let mut data = Writer::default();
    data.object().field("prompt", turns.join("\n\n")).key("candidates").array();
    for (index, result) in successes.iter().enumerate() {
        data.object()
            .field("id", candidate_id(index))
            .field("model", &result.model)
            .field("vendor", &result.vendor);
        data.field("response", &result.text).end_object();
    }
    Ok(data.end_array().end_object().take_json())
}

fn candidate_id(index: usize) -> String {
    format!("candidate_{}", index + 1)
}
