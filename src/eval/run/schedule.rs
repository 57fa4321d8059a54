//! The order in which cells run.

use crate::eval::result::Cell;
use crate::eval::suite::Suite;

/// Cells that are finished together: one, or all of a case's columns where an assertion compares them.
pub type Group = Vec<Cell>;

/// The groups of the cases that `runSerially` has run one at a time, or those of the others.
pub fn groups(suite: &Suite, serial: bool) -> impl Iterator<Item = Group> {
    suite.pairs.chunk_by(|a, b| a.0 == b.0).flat_map(move |pairs| {
        let settings = pairs.first().and_then(|(case, _)| suite.cases.get(*case)).map(|case| &case.settings);
        let Some(settings) = settings.filter(|it| (it.runs_serially == Some(true)) == serial) else {
            return Vec::new();
        };
        let compares = settings.assertions.iter().any(|assertion| assertion.compares_cells());
        let mut groups = Vec::new();
        for together in pairs.chunks(if compares { pairs.len() } else { 1 }) {
            for repeat in 0..settings.repeat.unwrap_or(suite.plan.repeat) {
                groups.push(
                    together
                        .iter()
                        .map(|&(case, column)| Cell { case, column, repeat, ..Cell::default() })
                        .collect(),
                );
            }
        }
        groups
    })
}
