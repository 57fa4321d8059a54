//! Chooses among a parallel run's successes.

use crate::catalog::{OutputType, ResultSelection};
use crate::chat::{Error, Part};
use crate::engine::RunResult;
use crate::engine::chat::follow_up;
use crate::engine::run::Run;
use crate::json::{Json, Writer};
use crate::order;
use crate::record::RunType;
use crate::wire::ChatInput;

const JUDGE_TEMPLATE: &str = "Several models answered one prompt. Rank their answers, best first.

<prompt>
{{ prompt }}
</prompt>

The answers, as JSON:
{{ candidates | dump }}

Reply with only this JSON, listing every candidate once; rank 1 is the best:
{\"rankings\": [{\"candidateId\": \"...\", \"rank\": 1, \"rationale\": \"...\"}]}";

/// The successes, best first.
pub(super) async fn rank(run: &mut Run, successes: Vec<RunResult>, input: &ChatInput) -> Vec<RunResult> {
    if successes.len() < 2 {
        return successes;
    }
    let settings = &run.plan.settings;
    let best = match settings.result_selection {
        ResultSelection::First => Vec::new(),
        ResultSelection::Random => {
            vec![(run.context.host.random.fraction() * successes.len() as f64) as usize]
        }
        ResultSelection::Consensus => commonest(&successes).into_iter().collect(),
        ResultSelection::Judge => judge(run, &successes, input).await.unwrap_or_else(|why| {
            run.warn(format!("the judge failed, so the first answer was taken: {why}"));
            Vec::new()
        }),
    };
    let mut unranked: Vec<_> = successes.into_iter().map(Some).collect();
    let rest = 0..unranked.len();
    best.into_iter().chain(rest).filter_map(|index| unranked.get_mut(index)?.take()).collect()
}

/// The earliest of the commonest outputs.
fn commonest(successes: &[RunResult]) -> Option<usize> {
    let output = |result: &RunResult| {
        let calls = result.tool_calls.iter().flat_map(|call| ["\n", &call.name, call.arguments.raw()]);
        calls.fold(result.text.decode().trim().to_owned(), |output, piece| output + piece)
    };
    let outputs: Vec<_> = successes.iter().map(output).collect();
    let votes = |output: &String| outputs.iter().filter(|other| *other == output).count();
    outputs.iter().enumerate().rev().max_by_key(|(_, output)| votes(output)).map(|(index, _)| index)
}

/// Indexes into `successes`, by the judge's ranks.
async fn judge(run: &mut Run, successes: &[RunResult], input: &ChatInput) -> Result<Vec<usize>, String> {
    let named = run.plan.settings.result_selector_prompt.as_deref();
    let request = case_for_judge(successes, input)
        .and_then(|data| follow_up(run, named, "judge", JUDGE_TEMPLATE, data));
    let mut request = request.map_err(|error| error.message.clone())?;
    request.options.settings.output_type = Some(OutputType::Object);
    let mut verdict = run.child(request, RunType::ResultSelector, None).await;
    run.adopt(&mut verdict);
    if let Some(error) = &verdict.error {
        // Its message may quote the answers, and is in its own record.
        return Err(format!("its run ended in `{}`", error.class));
    }
    let verdict = verdict.value.unwrap_or_default().document().map_err(|error| error.to_string())?;
    let mut ranks = Vec::new();
    for ranking in verdict.root().get("rankings").items() {
        let id = ranking.get("candidateId").or(ranking.get("candidate_id"));
        let index = (0..successes.len()).find(|index| id.is(&candidate_id(*index)));
        ranks.push(
            ranking.get("rank").as_i64().zip(index).ok_or("a ranking lacks a rank or names no candidate")?,
        );
    }
    order::sort_by(&mut ranks, Ord::cmp);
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
