//! What validation reports.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::json::{Node, Problem, Step};
use crate::limits::VIOLATIONS;

const LONGEST_QUOTE: usize = 300;

/// One way in which a value breaks its schema or example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
pub struct Violation {
    /// Such as `items[2].name`; empty for the whole value.
    pub path: String,
    pub message: String,
}

impl Violation {
    pub(super) fn of_whole(message: String) -> Self {
        Self { path: String::new(), message }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.path.is_empty() {
            write!(out, "{}: ", self.path)?;
        }
        out.write_str(&self.message)
    }
}

/// Collects violations up to a limit, since they are stored and shown to the model.
#[derive(Default)]
pub struct Report(Vec<Violation>);

impl Report {
    pub fn is_full(&self) -> bool {
        self.0.len() > VIOLATIONS
    }

    /// Reports on `node`, or on its absent member `missing`.
    pub fn add(&mut self, node: Node, missing: Option<&str>, message: &str) {
        if self.0.len() == VIOLATIONS {
            self.0.push(Violation::of_whole(format!("has more errors than the {VIOLATIONS} listed")));
        } else if !self.is_full() {
            let mut problem = Problem::at(node, message);
            problem.path.extend(missing.map(|key| Step::Key(key.into())));
            self.0.push(Violation { path: clip(&problem.place()), message: problem.into_message() });
        }
    }

    pub fn finish(self) -> Vec<Violation> {
        self.0
    }
}

/// Shortens text that a message quotes.
pub fn clip(text: &str) -> String {
    let mut letters = text.chars();
    let mut clipped: String = letters.by_ref().take(LONGEST_QUOTE).collect();
    clipped.extend(letters.next().map(|_| '…'));
    clipped
}

/// The complaint about a `count` of `unit`s outside `least..=most`.
pub fn count_message(count: usize, least: usize, most: usize, unit: &str) -> String {
    let (relation, bound) = match count < least {
        _ if least == most => ("exactly", least),
        true => ("at least", least),
        false => ("at most", most),
    };
    format!("must have {relation} {bound} {unit}{}, found {count}", if bound == 1 { "" } else { "s" })
}
