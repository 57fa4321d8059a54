//! Every assertion, by the name that suites give it.

use super::assertion::Grading::{AcrossCells, Later, Now};
use super::assertion::{AssertionKind, Grading, Takes};
use super::{
    code, compare, context, factuality, g_eval, json, measures, refusal, rubric, run, similar, text, tools,
};
use crate::eval::script::Language;

const fn kind(name: &'static str, takes: Takes, grading: Grading) -> AssertionKind {
    AssertionKind { name, takes, grading, needs_grader: false, needs_embedder: false }
}

#[rustfmt::skip]
pub const KINDS: &[AssertionKind] = &[
    kind("equals", Takes::Anything, Now(json::equals)),
    kind("contains", Takes::Text, Now(text::contains)),
    kind("icontains", Takes::Text, Now(text::contains)),
    kind("contains-any", Takes::Anything, Now(text::contains)),
    kind("contains-all", Takes::Anything, Now(text::contains)),
    kind("icontains-any", Takes::Anything, Now(text::contains)),
    kind("icontains-all", Takes::Anything, Now(text::contains)),
    kind("starts-with", Takes::Text, Now(text::starts_with)),
    kind("levenshtein", Takes::Text, Now(text::levenshtein)),
    kind("word-count", Takes::Count, Now(text::word_count)),
    kind("regex", Takes::Pattern, Later(|it| Box::pin(text::regex(it)))),
    kind("is-json", Takes::Schema, Now(json::is_json)),
    kind("contains-json", Takes::Schema, Now(json::contains_json)),
    kind("is-refusal", Takes::Nothing, Now(refusal::is_refusal)),
    kind("finish-reason", Takes::Text, Now(measures::finish_reason)),
    kind("latency", Takes::Threshold, Now(measures::latency)),
    kind("cost", Takes::Threshold, Now(measures::cost)),
    kind("is-valid-openai-tools-call", Takes::Nothing, Now(tools::is_valid)),
    kind("is-valid-openai-function-call", Takes::Nothing, Now(tools::is_valid)),
    kind("is-valid-function-call", Takes::Nothing, Now(tools::is_valid)),
    kind("tool-call-f1", Takes::Anything, Now(tools::f1)),
    kind("javascript", Takes::Code(Language::JavaScript), Later(|it| Box::pin(code::grade(it)))),
    kind("python", Takes::Code(Language::Python), Later(|it| Box::pin(code::grade(it)))),
    kind("similar", Takes::Anything, Later(|it| Box::pin(similar::similar(it)))).embedded(),
    kind("similar:cosine", Takes::Anything, Later(|it| Box::pin(similar::similar(it)))).embedded(),
    kind("answer-relevance", Takes::Nothing, Later(|it| Box::pin(similar::answer_relevance(it)))).graded().embedded(),
    kind("llm-rubric", Takes::Optional, Later(|it| Box::pin(rubric::rubric(it)))).graded(),
    kind("model-graded-closedqa", Takes::Text, Later(|it| Box::pin(rubric::closed_qa(it)))).graded(),
    kind("factuality", Takes::Text, Later(|it| Box::pin(factuality::grade(it)))).graded(),
    kind("model-graded-factuality", Takes::Text, Later(|it| Box::pin(factuality::grade(it)))).graded(),
    kind("g-eval", Takes::Anything, Later(|it| Box::pin(g_eval::grade(it)))).graded(),
    kind("context-recall", Takes::Text, Later(|it| Box::pin(context::recall(it)))).graded(),
    kind("context-relevance", Takes::Nothing, Later(|it| Box::pin(context::relevance(it)))).graded(),
    kind("context-faithfulness", Takes::Nothing, Later(|it| Box::pin(context::faithfulness(it)))).graded(),
    kind("select-best", Takes::Text, AcrossCells(|it, cells| Box::pin(compare::select_best(it, cells)))).graded(),
    kind("max-score", Takes::Optional, AcrossCells(|it, cells| Box::pin(async { compare::max_score(it, cells) }))),
    kind("assert-set", Takes::Members, Later(|it| Box::pin(run::grade_set(it)))),
];

/// promptfoo's other assertions.
const UNSUPPORTED: &str = "agent-rubric bleu classifier contains-html contains-sql contains-xml \
    conversation-relevance gleu guardrails is-html is-sql is-xml meteor moderation perplexity perplexity-score pi \
    rouge-l rouge-n rouge-s ruby search-rubric skill-used trace-error-spans trace-span-count trace-span-duration \
    trajectory webhook";

pub fn find(name: &str) -> Option<&'static AssertionKind> {
    KINDS.iter().find(|kind| kind.name == name)
}

/// Supported or not, so that a table's cell that starts with one is never compared as text.
pub fn is_assertion(name: &str) -> bool {
    find(name).is_some() || UNSUPPORTED.split(' ').any(|known| known == name)
}
