//! Reserving before a call, and settling after it. `leases.rs` has what only the default budget does.

use std::cell::RefCell;
use std::rc::Rc;

use fairlead::catalog::Budget;
use fairlead::chat::Protocol;
use fairlead::engine::Input;
use fairlead::govern::{Admission, BudgetStatus, Charge, Hold, Ledger, MemoryLedger};
use fairlead::host::{Answer, Clock};

use super::harness::*;
use crate::support::World;

fn capped(ceiling: f64) -> Rig {
    rig(
        json!({ "budgets": { "team": { "ceilingUsd": ceiling }, "other": { "ceilingUsd": 1 } }, "defaults": { "budget": "team" } }),
    )
}

fn strict(ceiling: f64) -> Rig {
    rig(
        json!({ "budgets": { "team": { "ceilingUsd": ceiling, "strict": true } }, "defaults": { "budget": "team" } }),
    )
}

#[track_caller]
fn books(rig: &Rig, spent: f64, estimated: f64) {
    has(&budget(rig, "team"), json!({ "spentUsd": spent, "estimatedUsd": estimated, "reservedUsd": 0 }));
}

/// Does each thing at once, and then answers as the next of `faults` says: after a wait, or with an error.
struct Flaky {
    world: World,
    books: MemoryLedger,
    faults: RefCell<Vec<Option<u64>>>,
}

impl Flaky {
    fn answer<T: 'static>(&self, answer: Answer<T>) -> Answer<T> {
        let fault = self.faults.borrow_mut().pop().unwrap_or(Some(0));
        let sleep = fault.map(|ms| self.world.sleep(ms));
        Box::pin(async {
            sleep.ok_or("unreachable")?.await;
            answer.await
        })
    }
}

impl Ledger for Flaky {
    fn reserve(&self, hold: &Hold, now_ms: u64) -> Answer<Admission> {
        self.answer(self.books.reserve(hold, now_ms))
    }

    fn renew(&self, hold: &Hold, now_ms: u64) -> Answer<()> {
        self.books.renew(hold, now_ms)
    }

    fn settle(&self, hold: &Hold, charge: Charge, now_ms: u64) -> Answer<()> {
        if self.faults.borrow().last() == Some(&None) {
            return self.answer(ready(()));
        }
        self.answer(self.books.settle(hold, charge, now_ms))
    }

    fn status(&self, budget: &Budget, now_ms: u64) -> Answer<BudgetStatus> {
        self.books.status(budget, now_ms)
    }

    fn reset(&self, budget: &Budget, now_ms: u64) -> Answer<()> {
        self.books.reset(budget, now_ms)
    }
}

fn flaky(faults: &[Option<u64>]) -> Rig {
    let (rig, faults) = (capped(1.0), RefCell::new(faults.iter().rev().copied().collect()));
    let ledger = Rc::new(Flaky { world: rig.world.clone(), books: MemoryLedger::default(), faults });
    rig.with(Services { ledger: Some(ledger), ..Services::default() })
}

#[test]
fn a_burst_cannot_spend_past_the_ceiling() {
    let rig = rig(
        json!({ "models": { "m": { "vendor": "a", "price": { "input": 0, "output": 10 } } }, "budgets": { "team": { "ceilingUsd": 0.01, "strict": true } } }),
    );
    let choices = json!([{ "message": { "content": "ok" }, "finish_reason": "stop" }]);
    rig.world.serve(
        "a",
        [Served::json(
            json!({ "choices": choices, "usage": { "prompt_tokens": 5, "completion_tokens": 400 } }),
        )
        .after(100)],
    );
    let results = together(&rig, vec![json!({ "budget": "team", "maxTokens": 400 }); 20]);
    assert_eq!((called(&rig).as_str(), &results[19]["error"]["class"]), ("a a", &json!("budget_exceeded")));
    says(
        &results[19]["error"]["message"],
        "it may cost $0.004, and of $0.01, $0.008 is spent and $0.00 reserved",
    );
    books(&rig, 0.008, 0.0);
}

#[test]
fn the_limit_that_was_reserved_is_sent() {
    let model =
        |limit| json!({ "vendor": "a", "maxOutputTokens": limit, "price": { "input": 1, "output": 1 } });
    let rig = rig(
        json!({ "models": { "known": model(Some(50)), "unknown": model(None) }, "budgets": { "team": { "ceilingUsd": 1, "strict": true } } }),
    );
    rig.chat(json!({ "model": "known", "budget": "team" }));
    rig.chat(json!({ "model": "unknown", "budget": "team" }));
    rig.chat(json!({ "model": "known" }));
    assert_eq!(
        [0, 1, 2].map(|call| body(&rig, call)["max_completion_tokens"].as_u64()),
        [Some(50), Some(8192), None]
    );
}

#[test]
fn the_reservation_covers_the_input_the_schema_and_every_choice() {
    let (rig, long) = (strict(0.01), "x".repeat(4000));
    let fits = |more| {
        let result = rig.chat(plus(json!({ "model": "ma", "maxTokens": 1 }), more));
        assert!(result["success"] == true || result["error"]["class"] == "budget_exceeded", "{result}");
        result["success"] == true
    };
    assert!(fits(json!({})));
    assert!(!fits(json!({ "template": long })));
    assert!(!fits(json!({ "outputSchema": { "type": "object", "description": long } })));
    assert!(!fits(json!({ "vendorOptions": { "a": { "documents": long } } })));
    assert_eq!(
        [1, 3].map(|n| proxy(&rig, json!({ "model": "ma", "max_tokens": 400, "n": n })).1["success"].clone()),
        [true, false]
    );
}

#[test]
fn what_has_no_price_or_no_bound_is_not_called() {
    assert_eq!(
        capped(1.0).chat(json!({ "models": ["a/unpriced", "mb"] }))["error"]["code"],
        "unpriced_model"
    );
    let rig = strict(1.0);
    assert_eq!(rig.chat(json!({ "models": ["a/unpriced", "mb"] }))["error"]["code"], "unpriced_model");
    assert_eq!(
        proxy(&rig, json!({ "model": "ma", "web_search_options": {} })).1["error"]["code"],
        "unbounded_cost"
    );
    assert_eq!(called(&rig), "");
}

#[test]
fn vendor_options_cannot_get_round_a_strict_budget() {
    let price = json!({ "input": 2, "output": 10, "serviceTiers": { "priority": { "output": 1000 } } });
    let rig = rig(
        json!({ "models": { "m": { "vendor": "a", "price": price } }, "budgets": { "team": { "ceilingUsd": 1, "strict": true } } }),
    );
    let chat = |options| rig.chat(json!({ "budget": "team", "vendorOptions": { "a": options } }));
    says(&chat(json!({ "max_completion_tokens": null }))["error"]["message"], "which the engine sets");
    for options in [
        json!({ "n_predict": -1 }),
        json!({ "tools": [{ "type": "web_search" }] }),
        json!({ "models": ["dearer"] }),
        json!({ "service_tier": "priority" }),
        json!({ "previous_response_id": "long" }),
        json!({ "generationConfig": null }),
        json!({ "generationConfig": { "candidateCount": 8 } }),
    ] {
        assert_eq!(chat(options.clone())["error"]["class"], "budget_exceeded", "{options}");
    }
    assert_eq!(chat(json!({ "user": "u", "generationConfig": { "seed": 1 } }))["text"], "ok");
    assert_eq!(called(&rig), "a");
}

#[test]
fn reported_counts_are_settled_as_they_are_even_above_the_reservation() {
    let rig = capped(0.00025);
    let request = json!({ "model": "ma", "maxTokens": 1, "agentId": "ci" });
    assert_eq!([(); 2].map(|()| rig.chat(request.clone())["success"].clone()), [true, false]);
    let share = json!({ "spentUsd": 0.0003, "tokens": 110 });
    has(
        &budget(&rig, "team"),
        json!({ "spentUsd": 0.0003, "remainingUsd": 0, "byModel": { "ma": share }, "byAgent": { "ci": share } }),
    );
    rig.world.block_on(rig.engine.reset_budget(&rig.context(), "team")).unwrap();
    books(&rig, 0.0, 0.0);
}

#[test]
fn an_http_error_releases_its_reservation_and_an_abandoned_call_is_estimated() {
    let rig = capped(1.0);
    rig.world.serve("a", [down()]);
    rig.chat(json!({ "model": "ma" }));
    books(&rig, 0.0, 0.0);
    rig.world.serve("b", [Served::silent()]);
    rig.chat(json!({ "model": "mb", "maxCalls": 1, "timeoutMs": 10 }));
    cancelled_after(&rig, 10, json!({ "model": "mb" }));
    books(&rig, 0.000004, 0.000004);
}

#[test]
fn a_long_call_keeps_its_lease() {
    let rig = capped(1.0);
    rig.world.serve("a", [ok().after(590_000)]);
    let midway = async {
        rig.world.sleep(580_000).await;
        rig.engine.budget(&rig.context(), "team").await.unwrap()
    };
    let running = rig.engine.run(rig.context(), Ok(request(&rig, json!({ "model": "ma" }))), None);
    let (_, midway) = rig.world.block_on(futures_util::future::join(running, midway));
    assert!(midway.spent_usd.0 == 0 && midway.reserved_usd.0 > 0, "{midway:?}");
    books(&rig, 0.0003, 0.0);
}

#[test]
fn a_ledger_that_fails_or_hangs_refuses_and_what_it_granted_is_released() {
    for fault in [None, Some(40_000)] {
        let rig = flaky(&[fault]);
        has(
            &rig.chat(json!({}))["error"],
            json!({ "class": "budget_exceeded", "code": "ledger_unreachable" }),
        );
        assert_eq!(called(&rig), "");
        books(&rig, 0.0, 0.0);
    }
    let rig = flaky(&[Some(500)]);
    has(&cancelled_after(&rig, 10, json!({})), json!({ "status": "cancelled", "durationMs": 10 }));
    books(&rig, 0.0, 0.0);
}

#[test]
fn a_settlement_that_fails_or_is_slow_is_repeated_in_the_background_and_counted_once() {
    for (faults, took_ms) in [(&[Some(0), None, None, None][..], 0), (&[Some(0), Some(9000)], 2000)] {
        let rig = flaky(faults);
        has(&rig.chat(json!({})), json!({ "success": true, "durationMs": took_ms }));
        books(&rig, 0.0003, 0.0);
    }
}

#[test]
fn a_clients_budget_and_a_routes_both_pay_or_neither_does() {
    for (ceiling, spent) in [(1.0, 0.0003), (1e-9, 0.0)] {
        let rig = capped(ceiling);
        let mut request = request(&rig, json!({}));
        request.details.agent_budget = Some("other".into());
        run(&rig, request);
        books(&rig, spent, 0.0);
        has(&budget(&rig, "other"), json!({ "spentUsd": spent, "reservedUsd": 0 }));
    }
}

#[test]
fn each_agent_may_have_a_budget_of_tokens() {
    for (strict, allowed) in [(true, 200), (false, 140)] {
        let terms = json!({ "ceilingUsd": 1, "agentTokens": allowed, "strict": strict });
        let rig = rig(json!({ "budgets": { "team": terms } }));
        let runs = |agent| {
            rig.chat(json!({ "budget": "team", "agentId": agent, "maxTokens": 20 }))["success"].clone()
        };
        assert_eq!(["one", "one", "two"].map(runs), [true, false, true]);
    }
}

#[test]
fn a_spent_budget_still_counts_tokens() {
    let rig = capped(1e-9);
    rig.world.serve("n", [Served::json(json!({ "input_tokens": 7 }))]);
    let client = client(Protocol::Anthropic, json!({ "model": "mn", "max_tokens": 1 }));
    let result = run(&rig, Request { input: Input::Count(client.clone()), ..Request::proxied(client) });
    assert_eq!(result.client_body.as_deref().unwrap(), r#"{"input_tokens":7}"#);
    books(&rig, 0.0, 0.0);
}
