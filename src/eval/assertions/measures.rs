//! Assertions on what the call took, and how it ended.

use super::assertion::{Graded, Subject};
use super::grade::Grade;
use crate::chat::Money;

pub fn finish_reason(it: &Subject) -> Graded {
    let (wanted, got) = (it.text()?, it.cell.receipt.finish_reason.as_deref().unwrap_or("none"));
    it.expect(wanted.eq_ignore_ascii_case(got), format!("finish with `{wanted}` (it did with `{got}`)"))
}

pub fn latency(it: &Subject) -> Graded {
    let ms = it.cell.receipt.latency_ms.ok_or("the call was not timed")?;
    let most = it.assertion.threshold.ok_or("it has no `threshold`")?;
    it.expect(ms as f64 <= most, format!("arrive within {most} ms (it took {ms} ms)"))
}

pub fn cost(it: &Subject) -> Graded {
    let cost = it.cell.receipt.cost.ok_or("the model's price is unknown; set `cost` in its `config`")?;
    let Some(most) = it.assertion.threshold else {
        return Ok(Grade::new(true, cost.as_usd(), format!("It cost {cost}")));
    };
    it.expect(Some(cost) <= Money::from_usd(most), format!("cost at most ${most} (it cost {cost})"))
}
