//! What changed between two runs, or two columns.

use indexmap::IndexMap;

use super::result::{Change, ColumnChange, Comparison, Results};
use super::summary::{Mean, by_column, pass_rates};

/// Cases are matched by id, and columns by provider and prompt. `only` names the two columns instead.
pub fn compare(before: &Results, after: &Results, only: Option<(usize, usize)>) -> Comparison {
    let earlier_cases: IndexMap<_, _> = before.cases.iter().map(|case| &case.id).zip(0usize..).collect();
    let earlier_columns: IndexMap<_, _> =
        before.columns.iter().map(|column| (&column.provider, &column.prompt)).zip(0usize..).collect();
    let earlier_cells = by_column(&before.cells, before.columns.len());
    let is_lone = before.columns.len() == 1 && after.columns.len() == 1;
    let mut comparison = Comparison::default();
    for (column, (info, cells)) in
        after.columns.iter().zip(by_column(&after.cells, after.columns.len())).enumerate()
    {
        let earlier = match only {
            Some((_, later)) if later != column => continue,
            Some((earlier, _)) => Some(earlier),
            None => earlier_columns.get(&(&info.provider, &info.prompt)).copied().or(is_lone.then_some(0)),
        };
        let earlier_rates =
            pass_rates(earlier.and_then(|at| earlier_cells.get(at)).map_or(&[], Vec::as_slice));
        let rates = pass_rates(&cells);
        let pair = |(&case, &rate)| {
            let earlier_case = *earlier_cases.get(&after.cases.get::<usize>(case)?.id)?;
            let before = *earlier_rates.get(&earlier_case)?;
            Some(Change { case, column, earlier_case, earlier_column: earlier?, before, after: rate })
        };
        let pairs: Vec<_> = rates.iter().filter_map(pair).collect();
        comparison.unmatched += rates.len() - pairs.len();
        comparison.add(column, &pairs);
    }
    comparison
}

impl Comparison {
    fn add(&mut self, column: usize, pairs: &[Change]) {
        let worse = || pairs.iter().filter(|pair| pair.after < pair.before);
        let better = || pairs.iter().filter(|pair| pair.after > pair.before);
        let mean = |of: fn(&Change) -> f64| Mean::of(pairs.iter().map(of));
        if let Some((before, after)) = mean(|pair| pair.before).zip(mean(|pair| pair.after)) {
            let p_value = sign_test(worse().count(), better().count());
            self.columns.push(ColumnChange { column, compared: pairs.len(), before, after, p_value });
        }
        self.regressions.extend(worse().cloned());
        self.fixes.extend(better().cloned());
    }
}

fn sign_test(worse: usize, better: usize) -> f64 {
    let changed = (worse + better) as f64;
    // In logarithms, since one half to the power of a few thousand is zero.
    let mut term = -changed * std::f64::consts::LN_2;
    let mut tail = 0.0;
    for fewer in 0..=worse.min(better) {
        tail += term.exp();
        term += ((changed - fewer as f64) / (fewer as f64 + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}
