//! Budgets as a client and an operator see them.

use futures_util::future::join;
use serde_json::{Value, json};

use super::front::{Ask, CHAT, Front, MESSAGES};
use crate::support::Served;

fn paying(terms: Value) -> Value {
    json!({
        "models": { "chat": { "vendor": "a", "price": { "input": 2, "output": 10 } } },
        "routes": {},
        "budgets": { "team": terms },
        "clients": { "app": { "keyEnv": "APP_KEY", "budget": "team" } },
    })
}

#[test]
fn a_budget_keeps_its_spend_when_its_period_is_edited() {
    let with_period = |period| paying(json!({ "ceilingUsd": 1, "period": period }));
    let mut front = Front::new(with_period("total"));
    // On the 2nd of January, and twice on the 1st and once on the 6th of February.
    for days in [0, 30, 0, 5] {
        front.world.advance(days * 86_400_000);
        assert_eq!(front.ask(Ask::hello()).status, 200);
    }
    for (period, spent) in [("month", 0.0009), ("day", 0.0003), ("total", 0.0012)] {
        front.restart(with_period(period));
        let status = front.admin("/budgets/team");
        assert_eq!([&status["spentUsd"], &status["byAgent"]["app"]["spentUsd"]], [spent; 2], "{period}");
    }
}

#[test]
fn a_client_gets_429_while_others_hold_the_money_and_402_once_it_is_gone() {
    for path in [CHAT, MESSAGES] {
        let front = Front::new(paying(json!({ "ceilingUsd": 0.011 })));
        let usage = json!({ "prompt_tokens": 10, "completion_tokens": 1000 });
        let choices = json!([{ "message": { "content": "ok" }, "finish_reason": "stop" }]);
        front.world.serve("a", [Served::json(json!({ "choices": choices, "usage": usage })).after(20_000)]);
        let ask = || Ask::chat(path, json!({ "max_tokens": 1000 }));
        let (served, busy) = front.world.block_on(join(front.answer(ask()), front.answer(ask())));
        assert_eq!((served.status, busy.status, busy.header("retry-after")), (200, 429, Some("2")));
        assert_eq!(
            (busy.header("x-should-retry"), &busy.json()["error"]["type"]),
            (None, &json!("rate_limit_error"))
        );
        let spent = front.ask(ask());
        assert_eq!((spent.status, spent.header("retry-after")), (402, None));
    }
}
