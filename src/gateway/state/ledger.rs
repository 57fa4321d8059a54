//! The durable ledger: one object for each budget, which keeps a [`Book`] and writes down its changes.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;

use super::sql::{Row, list};
use super::{Method, Objects, Sql, decoded, text};
use crate::calendar::{self, DAY_MS};
use crate::catalog::Budget;
use crate::chat::Money;
use crate::govern::{Book, BudgetStatus, Charge, Hold, Journal, Lease, Ledger, Scope, Spend, Verdict};
use crate::host::Answer;
use crate::json::{Json, Node, Problem, ToJson, decode, decode_str, encode};

pub struct DurableLedger(pub Rc<dyn Objects>);

impl DurableLedger {
    fn call(&self, budget: &str, method: Method, arguments: &[&dyn ToJson]) -> Answer<String> {
        self.0.call(&format!("budget:{budget}"), method, list(arguments))
    }

    fn call_with_terms(&self, budget: &Budget, method: Method) -> Answer<String> {
        let ceiling = budget.ceiling.0.to_string();
        self.call(&budget.name, method, &[&budget.name, &ceiling, &budget.period.as_str()])
    }
}

/// The object's own clock decides, so gateways whose clocks differ agree.
impl Ledger for DurableLedger {
    fn reserve(&self, hold: &Hold, _now_ms: u64) -> Answer<Verdict> {
        decoded(self.call(&hold.budget, Method::Reserve, &[&Json::from_serialize(hold)]))
    }

    fn renew(&self, hold: &Hold, _now_ms: u64) -> Answer<()> {
        done(self.call(&hold.budget, Method::Renew, &[&hold.id]))
    }

    fn settle(&self, hold: &Hold, charge: Charge, _now_ms: u64) -> Answer<()> {
        let (amount, tokens) = (charge.amount_usd.0.to_string(), charge.tokens.to_string());
        done(self.call(&hold.budget, Method::Settle, &[&hold.id, &amount, &tokens, &charge.estimated]))
    }

    fn status(&self, budget: &Budget, _now_ms: u64) -> Answer<BudgetStatus> {
        decoded(self.call_with_terms(budget, Method::Status))
    }

    fn reset(&self, budget: &Budget, _now_ms: u64) -> Answer<()> {
        done(self.call_with_terms(budget, Method::Reset))
    }
}

fn done(answer: Answer<String>) -> Answer<()> {
    Box::pin(async { answer.await.map(drop) })
}

pub(super) fn serve(book: &mut Book, method: Method, arguments: Node, now_ms: u64) -> Result<String, String> {
    let at = |index| arguments.at(index);
    let first = at(0).as_string().unwrap_or_default();
    match method {
        Method::Reserve => return Ok(encode(&book.reserve(&decode(at(0)).map_err(text)?, now_ms))),
        Method::Renew => book.renew(&first, now_ms),
        Method::Settle => {
            let estimated = at(3).as_bool() == Some(true);
            book.settle(
                &first,
                Charge { amount_usd: Money(number(at(1))?), tokens: number(at(2))?, estimated },
            );
        }
        Method::Reset => book.reset(decode(at(2)).map_err(text)?, now_ms),
        _ => {
            let (ceiling, period) = (Money(number(at(1))?), decode(at(2)).map_err(text)?);
            return Ok(encode(
                &book.status(&Budget { name: first, ceiling, period, agent_tokens: None }, now_ms),
            ));
        }
    }
    Ok("null".into())
}

/// Reads a whole number that was written as text.
fn number<T: std::str::FromStr>(node: Node) -> Result<T, String> {
    let number = node.as_str().and_then(|digits| digits.parse().ok());
    number.ok_or_else(|| text(Problem::expected(node, "digits")))
}

/// Earlier periods stay in the database and out of memory, unless a lease may still be charged to one.
pub(super) fn restore(sql: &dyn Sql, now_ms: u64) -> Result<(Book, Changes), String> {
    let string = |node: Node| node.as_string().unwrap_or_default();
    let recent = "SELECT period, scope, name, amount, estimated, tokens FROM spend
        WHERE period >= substr(?, 1, 7) OR period IN (SELECT period FROM leases)";
    let mut spend = Vec::new();
    for row in sql.rows(recent, &[&calendar::day(now_ms.saturating_sub(DAY_MS))])?.root().items() {
        let scope = match &*string(row.at(1)) {
            "model" => Scope::Model(string(row.at(2))),
            "agent" => Scope::Agent(string(row.at(2))),
            _ => Scope::Total,
        };
        let (amount, estimated) = (Money(number(row.at(3))?), Money(number(row.at(4))?));
        spend.push((string(row.at(0)), scope, Spend { amount, estimated, tokens: number(row.at(5))? }));
    }
    let mut leases = Vec::new();
    for row in sql.rows("SELECT period, expires_at, lapsed, hold FROM leases", &[])?.root().items() {
        leases.push(Lease {
            period: string(row.at(0)),
            expires_at: row.at(1).as_u64().unwrap_or(0),
            lapsed: row.at(2).as_u64() == Some(1),
            hold: decode_str(&string(row.at(3))).map_err(text)?,
        });
    }
    let changes = Changes::default();
    Ok((Book::restore(spend, leases, Box::new(changes.clone())), changes))
}

/// The rows in which the database is behind the book. None is a deletion.
#[derive(Default)]
struct Unwritten {
    leases: IndexMap<String, Option<Row<5>>>,
    spend: IndexMap<(String, Scope), Option<Row<6>>>,
}

#[derive(Clone, Default)]
pub(super) struct Changes(Rc<RefCell<Unwritten>>);

impl Changes {
    pub fn write(&self, sql: &dyn Sql) -> Result<(), String> {
        let Unwritten { leases, spend } = self.0.take();
        let (kept, gone) = kept_and_gone(leases, |id| Row::new([id]));
        sql.run_for("INSERT OR REPLACE INTO leases ROWS", &kept)?;
        sql.run_for("DELETE FROM leases WHERE id IN (ROWS)", &gone)?;
        let (kept, gone) = kept_and_gone(spend, |(period, scope)| {
            let (scope, name) = columns_of(scope);
            Row::new([period, &scope, &name])
        });
        sql.run_for("INSERT OR REPLACE INTO spend ROWS", &kept)?;
        sql.run_for("DELETE FROM spend WHERE (period, scope, name) IN (ROWS)", &gone)
    }
}

fn kept_and_gone<Key, Kept, Gone>(
    changes: IndexMap<Key, Option<Kept>>,
    identify: impl Fn(&Key) -> Gone,
) -> (Vec<Kept>, Vec<Gone>) {
    let gone = changes.iter().filter(|(_, row)| row.is_none()).map(|(key, _)| identify(key)).collect();
    (changes.into_values().flatten().collect(), gone)
}

fn columns_of(scope: &Scope) -> (&'static str, &str) {
    match scope {
        Scope::Total => ("total", ""),
        Scope::Model(model) => ("model", model),
        Scope::Agent(agent) => ("agent", agent),
    }
}

impl Journal for Changes {
    fn lease(&self, id: &str, lease: Option<&Lease>) {
        let row = lease.map(|Lease { hold, period, expires_at, lapsed }| {
            Row::new([&id, period, expires_at, &u32::from(*lapsed), &encode(hold)])
        });
        self.0.borrow_mut().leases.insert(id.into(), row);
    }

    fn spend(&self, period: &str, scope: &Scope, spend: Option<&Spend>) {
        let row = spend.map(|spend| {
            let (scope, name) = columns_of(scope);
            let [amount, estimated, tokens] =
                [spend.amount.0, spend.estimated.0, spend.tokens.into()].map(|n| n.to_string());
            Row::new([&period, &scope, &name, &amount, &estimated, &tokens])
        });
        self.0.borrow_mut().spend.insert((period.into(), scope.clone()), row);
    }
}
