//! The default budget: admission on an estimate, leases that grow, and waiting for room.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use fairlead::catalog::Budget;
use fairlead::chat::Money;
use fairlead::govern::{Admission, BudgetStatus, Charge, Hold, Ledger, MemoryLedger};
use fairlead::host::{Answer, Clock};

use super::harness::*;
use crate::support::World;

fn budgeted(terms: Value) -> Rig {
    rig(json!({ "budgets": { "team": terms }, "defaults": { "budget": "team" } }))
}

fn spent(rig: &Rig) -> f64 {
    let status = budget(rig, "team");
    assert_eq!(status["reservedUsd"], 0.0);
    status["spentUsd"].as_f64().unwrap()
}

fn ending(usage: Value) -> [Value; 3] {
    let finish = json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "length" }] });
    [finish, json!({ "choices": [], "usage": usage }), json!("[DONE]")]
}

/// A stream of `pieces` times `piece`, which has `tokens` tokens, at one piece a second.
fn writing(piece: &str, tokens: u64, pieces: u64) -> Served {
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": tokens * pieces });
    Served::events((0..pieces).map(|_| Served::delta(piece)).chain(ending(usage))).paced(1000)
}

fn hundreds_of_tokens(hundreds: u64) -> Served {
    writing(&"word".repeat(100), 100, hundreds)
}

fn answer(usage: Value) -> Served {
    Served::json(
        json!({ "choices": [{ "message": { "content": "ok" }, "finish_reason": "stop" }], "usage": usage }),
    )
}

/// Streams each request, all at once.
fn race(rig: &Rig, count: usize, request_json: &Value) -> Vec<RunResult> {
    let runs = (0..count).map(|_| async {
        let request = request(rig, request_json.clone());
        rig.engine.run(rig.context(), Ok(request), Some(&mut Tape::default())).await
    });
    let results = rig.world.block_on(futures_util::future::join_all(runs));
    rig.world.block_on(rig.services.saves.flush());
    results
}

/// The engine's own ledger, `delay_ms` away. It fails every reservation after the first `patience`.
struct Distant {
    world: World,
    books: Rc<MemoryLedger>,
    delay_ms: u64,
    patience: usize,
    asked: RefCell<Vec<Hold>>,
}

fn distant(rig: Rig, delay_ms: u64, patience: usize) -> (Rig, Rc<Distant>) {
    let world = rig.world.clone();
    let ledger =
        Rc::new(Distant { world, books: Rc::default(), delay_ms, patience, asked: RefCell::default() });
    (rig.with(Services { ledger: Some(ledger.clone()), ..Services::default() }), ledger)
}

impl Ledger for Distant {
    fn reserve(&self, hold: &Hold, now_ms: u64) -> Answer<Admission> {
        self.asked.borrow_mut().push(hold.clone());
        if self.asked.borrow().len() > self.patience {
            return Box::pin(async { Err("unreachable".into()) });
        }
        let (travel, books, hold) = (self.world.sleep(self.delay_ms), self.books.clone(), hold.clone());
        Box::pin(async move {
            travel.await;
            books.reserve(&hold, now_ms).await
        })
    }

    fn renew(&self, hold: &Hold, now_ms: u64) -> Answer<()> {
        self.books.renew(hold, now_ms)
    }

    fn settle(&self, hold: &Hold, charge: Charge, now_ms: u64) -> Answer<()> {
        self.books.settle(hold, charge, now_ms)
    }

    fn status(&self, budget: &Budget, now_ms: u64) -> Answer<BudgetStatus> {
        self.books.status(budget, now_ms)
    }

    fn reset(&self, budget: &Budget, now_ms: u64) -> Answer<()> {
        self.books.reset(budget, now_ms)
    }
}

#[test]
fn a_hundred_long_turns_at_once_are_all_served() {
    let rig = budgeted(json!({ "ceilingUsd": 50 }));
    let cached = json!({ "cached_tokens": 99_000 });
    let usage =
        json!({ "prompt_tokens": 100_000, "prompt_tokens_details": cached, "completion_tokens": 730 });
    rig.world.serve("a", [answer(usage).after(20_000)]);
    let turn = json!({ "model": "ma", "maxTokens": 32_000, "template": "word".repeat(100_000) });
    let results = together(&rig, vec![turn; 100]);
    assert!(results.as_array().unwrap().iter().all(|result| result["success"] == true));
    assert_eq!((times(&rig), spent(&rig)), (vec![0; 100], 2.91));
}

#[test]
fn a_small_budget_serves_a_short_turn_that_asks_for_a_long_answer() {
    for output in [10, 600] {
        let models = json!({ "m": { "vendor": "a", "price": { "input": 2, "output": output } } });
        let rig = rig(json!({ "models": models, "budgets": { "team": { "ceilingUsd": 0.5 } } }));
        assert_eq!(rig.chat(json!({ "budget": "team", "maxTokens": 128_000 }))["text"], "ok");
        assert_eq!(rig.chat(json!({ "budget": "team" }))["text"], "ok");
        assert_eq!(
            [0, 1].map(|call| body(&rig, call)["max_completion_tokens"].as_u64()),
            [Some(128_000), None]
        );
    }
}

#[test]
fn an_ordinary_call_reserves_once_and_a_long_one_a_few_times() {
    for (hundreds, reservations) in [(15, 1), (1000, 9)] {
        let (rig, ledger) = distant(budgeted(json!({ "ceilingUsd": 2 })), 300, usize::MAX);
        rig.world.serve("a", [hundreds_of_tokens(hundreds)]);
        let (_, result) = rig.stream(json!({ "model": "ma", "maxTokens": 128_000 }));
        has(&result, json!({ "success": true, "durationMs": 300 + (hundreds + 3) * 1000 }));
        assert_eq!(ledger.asked.borrow().len(), reservations);
        assert_eq!(json!(spent(&rig)), result["costUsd"]);
    }
}

#[test]
fn a_stream_is_stopped_when_the_money_is_gone_however_its_text_is_cut_into_tokens() {
    let streams = [
        (hundreds_of_tokens(900), 100),
        (writing(&"字".repeat(120), 90, 900), 90),
        (writing("1", 1, 30_000).paced(10), 100),
    ];
    for (stream, tokens_a_second) in streams {
        let rig = budgeted(json!({ "ceilingUsd": 0.2 }));
        rig.world.serve("a", [stream]);
        let (events, result) = rig.stream(json!({ "models": ["ma", "mb"], "restartable": true }));
        has(&result, json!({ "incomplete": true, "error": { "code": "budget_exceeded" } }));
        says(&result["error"]["message"], "budget `team` cannot cover more of this call");
        assert_eq!((events.last().unwrap()["type"].as_str(), called(&rig).as_str()), (Some("error"), "a"));
        let billed = (result["durationMs"].as_u64().unwrap() * tokens_a_second / 1000) as f64 * 1e-5;
        assert!((billed - 0.2).abs() < 0.004 && (spent(&rig) - billed).abs() < 0.001, "{billed}");
    }
}

#[test]
fn hidden_output_is_counted_by_the_time_that_it_takes() {
    let rig = budgeted(json!({ "ceilingUsd": 0.2 }));
    rig.world.serve("a", [ok().after(150_000), ok().after(500_000)]);
    assert_eq!(rig.chat(json!({ "model": "ma" }))["text"], "ok");
    let result = rig.chat(json!({ "model": "ma" }));
    has(&result, json!({ "error": { "code": "budget_exceeded" }, "usage": { "estimated": true } }));
    assert!((200_000..210_000).contains(&result["durationMs"].as_u64().unwrap()), "{result}");
    assert!((spent(&rig) - 0.2).abs() < 0.004);
}

#[test]
fn a_call_that_has_reserved_up_to_its_limit_is_never_stopped() {
    let rig = budgeted(json!({ "ceilingUsd": 0.061 }));
    rig.world.serve("a", [ok().after(500_000)]);
    assert_eq!(rig.chat(json!({ "model": "ma", "maxTokens": 6000 }))["text"], "ok");
}

#[test]
fn a_thousand_racing_streams_end_near_the_ceiling_and_never_above_a_strict_one() {
    for (strict, limit, delay_ms) in
        [(false, 32_000, 0), (false, 32_000, 800), (false, 5000, 20), (true, 8000, 20)]
    {
        let (rig, _) = distant(budgeted(json!({ "ceilingUsd": 5, "strict": strict })), delay_ms, usize::MAX);
        rig.world.serve("a", [hundreds_of_tokens(limit / 100)]);
        let results = race(&rig, 1000, &json!({ "model": "ma", "maxTokens": limit }));

        // The provider writes from the moment that it is called until the connection closes.
        let mut began = times(&rig);
        let mut ended: Vec<_> =
            results.iter().filter(|it| !it.text.is_empty()).map(|it| it.duration_ms).collect();
        began.sort();
        ended.sort();
        assert_eq!(began.len(), ended.len());
        let tokens = began.iter().zip(ended).map(|(began, ended)| ((ended - began) / 10).min(limit));
        let tally: f64 = tokens.map(|tokens| (tokens * 10 + 10 * 2) as f64 / 1e6).sum();
        assert!(tally > 4.75 && tally <= if strict { 5.0 } else { 5.25 }, "{strict} {limit}: {tally}");
        assert!((spent(&rig) - tally).abs() < 0.05, "{strict} {limit}: {tally}");
        assert!(!strict || results.iter().all(|result| !result.incomplete));
    }
}

#[test]
fn a_call_that_others_keep_out_waits_and_is_then_told_to_try_again() {
    for strict in [false, true] {
        let rig = budgeted(json!({ "ceilingUsd": 0.015, "strict": strict }));
        let pair = || together(&rig, vec![json!({ "model": "ma", "maxTokens": 1000 }); 2]);
        rig.world.serve("a", [ok().after(3000)]);
        has(&pair(), json!([{ "success": true }, { "success": true }]));
        rig.world.serve("a", [ok().after(30_000)]);
        let busy = json!({ "class": "budget_exceeded", "code": "budget_busy", "retryAfterMs": 2000 });
        has(&pair(), json!([{ "success": true }, { "durationMs": 5000, "error": busy }]));
        assert_eq!(spent(&rig), 0.0009);
    }
}

#[test]
fn a_spent_budget_refuses_at_once_and_a_wait_can_be_cancelled() {
    let rig = budgeted(json!({ "ceilingUsd": 0.001 }));
    has(
        &rig.chat(json!({ "model": "ma" })),
        json!({ "durationMs": 0, "error": { "code": "budget_exceeded" } }),
    );

    let (rig, ledger) = distant(budgeted(json!({ "ceilingUsd": 1 })), 0, usize::MAX);
    let all = json!({ "id": "x", "budget": "team", "ceilingUsd": 1, "period": "total", "model": "m", "amountUsd": 1, "tokens": 0 });
    drop(ledger.books.reserve(&read(all), START_MS));
    has(
        &cancelled_after(&rig, 700, json!({ "model": "ma" })),
        json!({ "status": "cancelled", "durationMs": 700 }),
    );
}

#[test]
fn new_calls_leave_room_for_a_running_call_to_grow() {
    let rig = budgeted(json!({ "ceilingUsd": 0.1 }));
    rig.world.serve("a", [hundreds_of_tokens(80)]);
    rig.world.serve("b", [Served::stream(&["ok"]).after(200_000)]);
    let run = |json| async {
        let request = request(&rig, json);
        rig.engine.run(rig.context(), Ok(request), Some(&mut Tape::default())).await
    };
    let others = (0..20).map(|_| json!({ "model": "mb", "maxTokens": 500 }));
    let runs = [json!({ "model": "ma" })].into_iter().chain(others).map(run);
    let results = rig.world.block_on(futures_util::future::join_all(runs));
    assert!(results[0].success && results[1].success && !results[20].success);
}

#[test]
fn a_ledger_that_fails_midway_ends_the_call_only_when_its_lease_is_used_up() {
    for (hundreds, error) in [(40, Value::Null), (90, json!({ "code": "ledger_unreachable" }))] {
        let (rig, _) = distant(budgeted(json!({ "ceilingUsd": 1 })), 0, 1);
        rig.world.serve("a", [hundreds_of_tokens(hundreds)]);
        has(&rig.stream(json!({ "model": "ma" })).1["error"], error);
        assert!((spent(&rig) - 0.041).abs() < 0.002);
    }
}

#[test]
fn a_call_that_ends_while_it_asks_for_more_leaves_nothing_reserved() {
    let (rig, ledger) = distant(budgeted(json!({ "ceilingUsd": 1 })), 10_000, usize::MAX);
    rig.world.serve("a", [hundreds_of_tokens(22)]);
    assert_eq!(rig.stream(json!({ "model": "ma" })).1["success"], true);
    assert_eq!((ledger.asked.borrow().len(), spent(&rig)), (2, 0.02202));
}

#[test]
fn a_strict_budget_and_a_default_one_each_reserve_in_their_own_way() {
    let budgets = json!({ "team": { "ceilingUsd": 2, "strict": true }, "key": { "ceilingUsd": 0.15 } });
    let rig = rig(json!({ "budgets": budgets, "defaults": { "budget": "team" } }));
    rig.world.serve("a", [hundreds_of_tokens(100), hundreds_of_tokens(100)]);
    let outcomes = [(); 2].map(|()| {
        let mut request = request(&rig, json!({ "model": "ma", "maxTokens": 128_000 }));
        request.details.agent_budget = Some("key".into());
        rig.world.block_on(rig.engine.run(rig.context(), Ok(request), Some(&mut Tape::default()))).success
    });
    assert_eq!(outcomes, [true, false]);
    has(&budget(&rig, "key"), json!({ "spentUsd": spent(&rig), "reservedUsd": 0 }));
}

#[test]
fn a_ledger_that_knows_only_amounts_and_ids_still_holds_a_growing_call_to_the_ceiling() {
    #[derive(Default)]
    struct Plain(RefCell<HashMap<String, Money>>);
    impl Ledger for Plain {
        fn reserve(&self, hold: &Hold, _: u64) -> Answer<Admission> {
            let mut amounts = self.0.borrow_mut();
            let granted = amounts.values().copied().sum::<Money>() + hold.amount_usd <= hold.ceiling_usd;
            if granted {
                amounts.entry(hold.id.clone()).or_insert(hold.amount_usd);
            }
            ready(read(json!({ "granted": granted })))
        }
        fn renew(&self, _: &Hold, _: u64) -> Answer<()> {
            ready(())
        }
        fn settle(&self, hold: &Hold, charge: Charge, _: u64) -> Answer<()> {
            self.0.borrow_mut().insert(hold.id.clone(), charge.amount_usd);
            ready(())
        }
        fn status(&self, _: &Budget, _: u64) -> Answer<BudgetStatus> {
            panic!("a run does not ask this")
        }
        fn reset(&self, _: &Budget, _: u64) -> Answer<()> {
            panic!("a run does not ask this")
        }
    }
    let ledger = Rc::new(Plain::default());
    let services = Services { ledger: Some(ledger.clone()), ..Services::default() };
    let rig = budgeted(json!({ "ceilingUsd": 0.2 })).with(services);
    rig.world.serve("a", [hundreds_of_tokens(900)]);
    assert_eq!(rig.stream(json!({ "model": "ma" })).1["error"]["code"], "budget_exceeded");
    let charged = ledger.0.borrow().values().copied().sum::<Money>().as_usd();
    assert!((charged - 0.2).abs() < 0.004, "{charged}");
}

#[test]
fn web_search_is_served_and_charged_even_without_a_rate_for_it() {
    for (rate, cost) in [(json!(0.025), 0.135), (Value::Null, 0.09)] {
        let price = json!({ "input": 2, "output": 10, "search": rate });
        let catalog = json!({
            "models": { "m": { "vendor": "n", "price": price } },
            "budgets": { "team": { "ceilingUsd": 0.5 } },
            "defaults": { "budget": "team" },
        });
        let rig = rig(catalog);
        let used = json!({ "web_search_requests": 3 });
        let usage = json!({ "input_tokens": 25_000, "output_tokens": 1000, "server_tool_use": used });
        rig.world.serve("n", [Served::anthropic(json!({ "usage": usage }))]);
        let tools = json!([{ "type": "web_search_20250305", "name": "web_search" }]);
        let body = json!({ "model": "m", "max_tokens": 64_000, "tools": tools });
        assert!(run(&rig, Request::proxied(client(fairlead::chat::Protocol::Anthropic, body))).success);
        assert_eq!(spent(&rig), cost);
    }
}

#[test]
fn a_search_that_chat_completions_does_not_count_is_charged_as_one() {
    let price = json!({ "input": 2, "output": 10, "search": 0.025 });
    let rig = rig(json!({ "models": { "m": { "vendor": "a", "price": price } } }));
    assert_eq!(proxy(&rig, json!({ "model": "m", "web_search_options": {} })).1["costUsd"], 0.0253);
}

#[test]
fn files_and_stored_context_are_estimated_but_a_background_response_is_refused() {
    let rig = budgeted(json!({ "ceilingUsd": 0.5 }));
    let file = json!({ "filename": "a.pdf", "file_data": format!("data:application/pdf;base64,{}", "JVBE".repeat(50_000)) });
    let body = json!({ "model": "ma", "messages": [{ "role": "user", "content": [{ "type": "file", "file": file }] }] });
    let send = |protocol, body: Value| {
        let client = fairlead::wire::ClientRequest::read(protocol, body.to_string().into_bytes(), &|_| None);
        run(&rig, Request::proxied(Rc::new(client.unwrap())))
    };
    assert!(send(fairlead::chat::Protocol::OpenAiChat, body).success);
    let stored = json!({ "model": "ma", "vendorOptions": { "a": { "previous_response_id": "r" } } });
    assert_eq!(rig.chat(stored)["success"], true);

    let catalog = json!({
        "vendors": { "a": { "protocol": "openai-responses" } },
        "budgets": { "team": { "ceilingUsd": 50 } },
        "defaults": { "budget": "team" },
    });
    let rig = self::rig(catalog);
    let body = json!({ "model": "ma", "input": "hi", "background": true }).to_string().into_bytes();
    let client =
        fairlead::wire::ClientRequest::read(fairlead::chat::Protocol::OpenAiResponses, body, &|_| None);
    let refused = run(&rig, Request::proxied(Rc::new(client.unwrap())));
    assert_eq!(refused.error.as_ref().unwrap().code.as_deref(), Some("unbounded_cost"));
    assert_eq!(called(&rig), "");
}
