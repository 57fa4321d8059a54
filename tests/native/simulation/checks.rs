//! What must hold after every schedule.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fairlead::chat::{ErrorClass, Money};
use fairlead::govern::Attempt;
use fairlead::json::encode;
use fairlead::output::Repair;
use fairlead::record::{RunRecord, RunType, Status};
use serde_json::Value;

use super::providers::{VENDORS, key_of};
use super::schedule::{Played, Stage};

/// How long a run waits for the ledger to reserve, and to settle. It may wait 5 s for room, and ask for
/// three sizes of hold.
const RESERVING_MS: u64 = 5000 + 3 * 30_000;
const SETTLING_MS: u64 = 2000;

pub type Outcomes = BTreeMap<String, u32>;

pub fn check(stage: &Stage, played: &Played) {
    ends_within_its_bounds(played);
    assert_eq!(
        (played.connections_left, stage.rig.world.open_timers()),
        (0, 0),
        "connections or timers were left open"
    );
    saves_final_records_in_order(played);
    stays_within_its_cap(played, stage.max_calls);
    hedges_only_when_due(played);
    shows_no_key(played);
    gives_one_answer_and_one_ending(played);
    costs_what_the_ledger_says(played);
    reserves_as_its_budget_says(stage, played);
}

impl Played {
    fn records(&self) -> impl Iterator<Item = &Rc<RunRecord>> {
        [&self.result.record].into_iter().chain(&self.result.child_records)
    }

    fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.records().flat_map(|record| &record.summary.attempts)
    }

    fn has_budget(&self) -> bool {
        !self.route["budget"].is_null()
    }

    fn has_grown(&self) -> bool {
        self.hosts.asked.borrow().iter().any(|hold| hold.extends.is_some())
    }

    /// A budget ended a call that had been sent.
    fn was_stopped(&self) -> bool {
        let by_budget = |attempt: &&Attempt| {
            attempt.error.as_ref().is_some_and(|error| error.class == ErrorClass::BudgetExceeded)
        };
        self.attempts().filter(by_budget).any(|attempt| attempt.usage.is_some())
    }

    fn written(&self) -> String {
        self.writes.as_deref().unwrap_or_default().concat()
    }
}

fn ends_within_its_bounds(played: &Played) {
    let (result, ledger_ms) = (&played.result, |ms| if played.has_budget() { ms } else { 0 });
    assert_eq!(result.duration_ms, played.took_ms);
    assert_eq!(
        (result.success, result.error.is_none()),
        (result.status == Status::Completed, result.success)
    );
    assert!(result.success || result.value.is_none());
    assert!(played.cancel_ms.is_none_or(|ms| played.took_ms <= ms), "it ran on after it was cancelled");
    let deadline = played.route["deadlineMs"].as_u64();
    assert!(
        deadline.is_none_or(|ms| played.took_ms <= ms + ledger_ms(SETTLING_MS)),
        "it passed its deadline"
    );
    if let Some(ms) = played.route["timeoutMs"].as_u64() {
        assert!(
            played.attempts().all(|attempt| attempt.duration_ms <= ms + ledger_ms(RESERVING_MS)),
            "a call passed its timeout: {} {}",
            played.route,
            encode(&played.attempts().collect::<Vec<_>>())
        );
    }
}

fn saves_final_records_in_order(played: &Played) {
    let saved = played.hosts.saved.borrow();
    let first_of = |id: &str| saved.iter().position(|(_, record)| record.summary.id == id).unwrap();
    let mut accounted = 0;
    for record in played.records() {
        let id = &record.summary.id;
        let own: Vec<_> = saved.iter().filter(|(_, saved)| saved.summary.id == *id).collect();
        let expected: &[bool] =
            if record.was_selected == Some(true) { &[true, false, false] } else { &[true, false] };
        assert_eq!(own.iter().map(|(is_insert, _)| *is_insert).collect::<Vec<_>>(), expected);
        assert!(own[0].1.summary.status == Status::Running && record.summary.status != Status::Running);
        assert!(Rc::ptr_eq(&own[own.len() - 1].1, record), "the record returned is not the one last saved");
        assert!(record.parent_id.as_ref().is_none_or(|parent| first_of(parent) < first_of(id)));
        accounted += own.len();
    }
    assert_eq!(accounted, saved.len(), "a run was saved that the result does not know");
    assert_eq!(
        played.hosts.audited.borrow().len(),
        played.attempts().count(),
        "not one audit event for each attempt"
    );
}

fn stays_within_its_cap(played: &Played, max_calls: usize) {
    assert!(played.calls.len() <= played.attempts().count(), "a call is not among the attempts");
    for record in played.records() {
        let is_own = |other: &&Rc<RunRecord>| {
            Rc::ptr_eq(other, record)
                || (other.run_type == RunType::Single && other.parent_id.as_ref() == Some(&record.summary.id))
        };
        let attempts = played.records().filter(is_own).flat_map(|record| &record.summary.attempts);
        assert!(attempts.count() <= max_calls, "more than {max_calls} attempts");
    }
}

fn hedges_only_when_due(played: &Played) {
    let attempts = &played.result.attempts;
    for hedge in attempts.iter().filter(|attempt| attempt.is_hedge) {
        let after_ms = played.route["hedgeAfterMs"].as_u64().expect("a hedge that nobody asked for");
        assert_ne!(played.route["maxHedgeShare"], 0);
        let is_hedged = |other: &Attempt| {
            other.started_at + after_ms <= hedge.started_at
                && other.first_content_ms.is_none_or(|ms| ms >= after_ms)
        };
        assert!(attempts.iter().any(is_hedged), "a hedge came early: {}", encode(attempts));
    }
}

fn shows_no_key(played: &Played) {
    let records: Vec<_> = played.records().collect();
    let kept = encode(&(&played.result, records, &*played.hosts.audited.borrow(), &played.logs));
    // With a byte of its name changed, nothing says that a field is a token.
    let is_garbled = played.calls.iter().any(|call| call.text.is_none());
    assert!(is_garbled || !kept.contains("canary-credit"), "a credit token was kept: {kept}");
    let shown = kept + &played.written() + played.result.client_body.as_deref().map_or("", String::as_str);
    assert!(
        !shown.contains("-7731") || VENDORS.iter().all(|(name, _)| !shown.contains(&key_of(name))),
        "{shown}"
    );
}

/// The calls whose answers `text` holds pieces of.
fn sources(text: &str) -> BTreeSet<usize> {
    text.split("tag").skip(1).filter_map(|rest| rest.split_once('x')?.0.parse().ok()).collect()
}

fn gives_one_answer_and_one_ending(played: &Played) {
    let (result, written) = (&played.result, played.written());
    let text = result.text.decode();
    let since_restart = written.rsplit(r#"{"type":"restart"}"#).next().unwrap();
    let body = result.client_body.as_deref().map_or("", String::as_str);
    // A repair's text replaces the answer's for a client, and an error may quote an earlier try.
    let is_rewritten = result.repairs.contains(&Repair::Model);
    let delivered = since_restart.split(r#"{"type":"error""#).next().unwrap();
    let from =
        sources(&[if is_rewritten && played.is_proxied { "" } else { &text }, delivered, body].concat());
    assert!(from.len() <= 1, "answers were spliced: {text} {written} {body}");
    let source = sources(&text).first().and_then(|call| played.calls[*call].text.as_ref());
    assert!(
        !result.success || source.is_none_or(|whole| *whole == text),
        "a part passed for the whole: {text}"
    );

    let Some(writes) = &played.writes else { return };
    let is_failure = result.error.as_ref().is_some_and(|error| error.class != ErrorClass::Refusal);
    if played.is_proxied {
        let last = writes.last().map_or("", String::as_str);
        assert!(
            if is_failure { last.is_empty() || last.contains("error") } else { !last.is_empty() },
            "{written}"
        );
        assert!(!result.incomplete || is_failure);
        return;
    }
    let events: Vec<Value> =
        writes.iter().flat_map(|write| serde_json::from_str::<Vec<Value>>(write).unwrap()).collect();
    let ending = events.iter().position(|event| event["type"] == "finish" || event["type"] == "error");
    assert_eq!(ending, Some(events.len() - 1), "{written}");
    assert_eq!(events[events.len() - 1]["type"] == "error", is_failure, "{written}");
    let last_try = events.rsplit(|event| event["type"] == "restart").next().unwrap();
    let shown: String = last_try
        .iter()
        .filter(|event| event["type"] == "text")
        .filter_map(|event| event["text"].as_str())
        .collect();
    assert!(is_failure || shown == text, "the stream said {shown}, and the result {text}");
}

fn costs_what_the_ledger_says(played: &Played) {
    let result = &played.result;
    let sum: Money = played.attempts().filter_map(|attempt| attempt.cost_usd).sum();
    let tokens: u64 = played.attempts().filter_map(|attempt| Some(attempt.usage?.tokens_used())).sum();
    assert_eq!((result.total_cost_usd.unwrap_or_default(), result.tokens_used.unwrap_or(0)), (sum, tokens));
    assert_eq!(result.cost_incomplete, played.attempts().any(|attempt| attempt.cost_usd.is_none()));
    let spent = if played.has_budget() { sum } else { Money::ZERO };
    assert_eq!((played.budget.spent_usd, played.budget.reserved_usd), (spent, Money::ZERO));
}

fn reserves_as_its_budget_says(stage: &Stage, played: &Played) {
    let asked = played.hosts.asked.borrow();
    let ids: BTreeSet<_> = asked.iter().map(|hold| &hold.id).collect();
    assert_eq!(ids.len(), asked.len(), "two holds share an id");
    assert!(asked.iter().filter_map(|hold| hold.extends.as_ref()).all(|first| ids.contains(first)));
    assert!(
        !stage.is_strict || !(played.has_grown() || played.was_stopped()),
        "a strict call was not covered whole"
    );
}

pub fn tally(stage: &Stage, played: &Played, outcomes: &mut Outcomes) {
    let (result, attempts) = (&played.result, &played.result.attempts);
    let form = |is_streamed| if is_streamed { "streamed" } else { "whole" };
    let mut reached = BTreeSet::from([result.status.to_string()]);
    reached.extend(result.error.iter().map(|error| error.class.to_string()));
    for error in played.attempts().filter_map(|attempt| attempt.error.as_ref()) {
        reached.extend(error.bound.map(|bound| bound.to_string()));
        reached
            .extend(error.code.clone().filter(|code| code == "ledger_unreachable" || code == "budget_busy"));
        reached.extend(error.message.contains("[redacted]").then(|| "key_redacted".into()));
        reached.extend(error.message.contains("consumer stopped").then(|| "consumer_stopped".into()));
    }
    if result.success {
        reached.extend(
            played
                .calls
                .last()
                .filter(|_| result.child_records.is_empty())
                .map(|call| format!("{}_{}", call.vendor, form(call.is_streamed))),
        );
        reached.extend(played.is_proxied.then(|| format!("proxied_{}", form(played.writes.is_some()))));
    }
    let followed = |is_same: bool| {
        attempts.windows(2).any(|pair| pair[0].will_retry && (pair[0].vendor == pair[1].vendor) == is_same)
    };
    let has_child = |run_type, status| {
        result.child_records.iter().any(|child| (child.run_type, child.summary.status) == (run_type, status))
    };
    let overlaps = |one: &Attempt, other: &Attempt| {
        one.started_at < other.started_at && other.started_at < one.started_at + one.duration_ms
    };
    let hedge_ended_as = |class: fn(Option<ErrorClass>) -> bool| {
        attempts
            .iter()
            .any(|attempt| attempt.is_hedge && class(attempt.error.as_ref().map(|error| error.class)))
    };
    let first_listed = &played.route["models"][0]["model"];
    let first_tried = result.selection.as_ref().and_then(|selection| selection.candidates.first());
    let flags = [
        ("hedge_won", hedge_ended_as(|class| class.is_none())),
        ("hedge_lost", hedge_ended_as(|class| class == Some(ErrorClass::Cancelled))),
        ("hedge_failed", hedge_ended_as(|class| class.is_some_and(|class| class != ErrorClass::Cancelled))),
        ("at_token_limit", encode(&result.selection).contains("at_token_limit")),
        (
            "balanced",
            first_listed.is_string() && first_tried.is_some_and(|first| *first_listed != first.model),
        ),
        ("failed_over", result.success && followed(false)),
        ("retried", result.success && followed(true)),
        ("circuit_open", encode(&result.selection).contains("circuit_open")),
        ("served_by_fallback", result.served_by_fallback),
        ("credit_sent", played.calls.iter().any(|call| call.had_credit)),
        ("incomplete", result.incomplete),
        ("restarted", played.written().contains("\"restart\"")),
        ("estimated", played.budget.estimated_usd > Money::ZERO),
        ("lease_grew", played.has_grown()),
        ("stopped_by_budget", played.was_stopped()),
        (
            "strict_refusal",
            stage.is_strict && result.error.as_ref().is_some_and(|it| it.class == ErrorClass::BudgetExceeded),
        ),
        ("raced", attempts.iter().any(|one| attempts.iter().any(|other| overlaps(one, other)))),
        ("rerun", result.success && result.validation_attempts.len() > 1),
        ("repaired", result.repairs.contains(&Repair::Model)),
        ("judged", has_child(RunType::ResultSelector, Status::Completed)),
        ("arm_cancelled", has_child(RunType::ParallelChild, Status::Cancelled)),
    ];
    reached.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.into()));
    reached.into_iter().for_each(|name| *outcomes.entry(name).or_default() += 1);
}
