//! What an evaluation plans and finds: plain data, with no key in it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::chat::Money;

/// Declares a struct that users meet, under its TypeScript name.
macro_rules! outcome {
    ($(#[$meta:meta])* pub struct $name:ident as $declared:literal $fields:tt) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = $declared))]
        #[serde(rename_all = "camelCase")]
        $(#[$meta])*
        pub struct $name $fields
    };
}

pub(super) const VERSION: u32 = 1;

words! {
    /// `error`: the model or a grader failed. `skipped`: the run was cancelled or capped first.
    #[derive(Default)]
    pub enum CellStatus { Pass = "pass", Fail = "fail", Error = "error", #[default] Skipped = "skipped" }
}

words! {
    #[derive(Default)]
    pub enum AssertionStatus { Pass = "pass", Fail = "fail", #[default] Error = "error" }
}

words! {
    #[derive(Default)]
    pub enum EvalStatus { #[default] Completed = "completed", Cancelled = "cancelled", Capped = "capped" }
}

outcome! {
    /// One prompt at one provider.
    pub struct Column as "EvalColumn" {
        /// Unique in its run.
        pub label: String,
        pub provider: String,
        pub prompt: String,
        pub template: String,
    }
}

outcome! {
    pub struct CaseInfo as "EvalCase" {
        /// The same in every run, while the description and variables are.
        pub id: String,
        pub description: Option<String>,
        #[cfg_attr(feature = "declarations", ts(type = "Record<string, string>"))]
        pub vars: IndexMap<String, String>,
    }
}

outcome! {
    /// A host that the suite would send something of the user's to.
    pub struct Approval as "Approval" {
        /// With its port, if the URL has one.
        pub host: String,
        /// Names, never values.
        pub secrets: Vec<String>,
        /// When false, the suite runs without approval too, and the key is not sent.
        pub required: bool,
    }
}

outcome! {
    pub struct SuiteProblem as "SuiteProblem" {
        pub file: Option<String>,
        /// From 1.
        pub line: Option<u32>,
        /// Such as `tests[2].assert[0].type`.
        pub path: String,
        pub message: String,
    }
}

outcome! {
    pub struct MissingKey as "MissingKey" {
        pub provider: String,
        pub vendor: String,
        pub variables: Vec<String>,
    }
}

outcome! {
    pub struct Plan as "EvalPlan" {
        pub description: Option<String>,
        pub columns: Vec<Column>,
        pub cases: Vec<CaseInfo>,
        pub repeat: usize,
        pub cells: usize,
        /// Those not yet in `approvedHosts`.
        pub approvals: Vec<Approval>,
        /// The suite's own programs, while they are not allowed to run. Cases that they make are not counted.
        pub programs: Vec<String>,
        pub missing_keys: Vec<MissingKey>,
        pub warnings: Vec<String>,
    }
}

outcome! {
    pub struct AssertionResult as "AssertionResult" {
        #[serde(rename = "type")]
        pub name: String,
        pub status: AssertionStatus,
        pub score: f64,
        pub weight: f64,
        pub reason: String,
        pub metric: Option<String>,
        /// The source of a script that did not pass.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "declarations", ts(optional))]
        pub code: Option<String>,
        /// An `assert-set`'s own, or the scores that a script named.
        pub children: Vec<AssertionResult>,
    }
}

outcome! {
    /// One call and its grades. `case`, `column` and `repeat` count from 0.
    pub struct Cell as "EvalCell" {
        pub case: usize,
        pub column: usize,
        pub repeat: usize,
        pub status: CellStatus,
        pub score: f64,
        pub reason: String,
        /// As rendered; JSON for a chat prompt.
        pub prompt: String,
        pub output: String,
        pub assertions: Vec<AssertionResult>,
        /// The answer came from the cache. Its latency, tokens and cost are those of the call that gave it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "declarations", ts(optional))]
        pub cached: Option<bool>,
        pub model: Option<String>,
        /// Of the attempt that answered, without retries before it.
        pub latency_ms: Option<u64>,
        pub cost_usd: Option<Money>,
        pub grading_cost_usd: Option<Money>,
        pub input_tokens: Option<u64>,
        pub output_tokens: Option<u64>,
        /// Of a decision: the share of its questions that were answered as expected.
        pub accuracy: Option<f64>,
        /// Of a decision: from 0, sure and right, to 1, sure and wrong.
        pub brier: Option<f64>,
    }
}

outcome! {
    pub struct Progress as "EvalProgress" {
        pub done: usize,
        pub total: usize,
        pub passed: usize,
        pub failed: usize,
        pub errors: usize,
        pub skipped: usize,
        /// Cells whose answer came from the cache.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "declarations", ts(optional))]
        pub cached: Option<usize>,
        /// What this run spent, grading included.
        pub cost_usd: Money,
        pub elapsed_ms: u64,
    }
}

outcome! {
    pub struct Latency as "EvalLatency" {
        pub mean: f64,
        pub p50: u64,
        pub p95: u64,
    }
}

outcome! {
    pub struct ColumnSummary as "ColumnSummary" {
        pub passed: usize,
        pub failed: usize,
        pub errors: usize,
        pub skipped: usize,
        /// The mean over cases. An error counts as not passed, and a skipped cell is left out.
        pub pass_rate: Option<f64>,
        /// Wilson's 95% interval. Repeats of a case are not independent, so they do not narrow it.
        pub interval: Option<(f64, f64)>,
        pub score: Option<f64>,
        pub cost_usd: Option<Money>,
        /// Some answer has no price, so the cost is too low.
        pub cost_incomplete: bool,
        pub grading_cost_usd: Option<Money>,
        pub latency_ms: Option<Latency>,
        pub input_tokens: u64,
        pub output_tokens: u64,
        pub accuracy: Option<f64>,
        pub brier: Option<f64>,
        /// The mean score of the assertions that name each `metric`, and then the suite's `derivedMetrics`.
        #[cfg_attr(feature = "declarations", ts(type = "Record<string, number>"))]
        pub metrics: IndexMap<String, f64>,
    }
}

outcome! {
    /// A case whose pass rate changed. `case` and `column` are its indexes in the later run.
    pub struct Change as "Change" {
        pub case: usize,
        pub column: usize,
        pub earlier_case: usize,
        pub earlier_column: usize,
        pub before: f64,
        pub after: f64,
    }
}

outcome! {
    /// A column's pass rates over the cases that both runs have.
    pub struct ColumnChange as "ColumnChange" {
        pub column: usize,
        pub compared: usize,
        pub before: f64,
        pub after: f64,
        /// How often chance alone would split the changed cases this unevenly: a two-sided sign test.
        pub p_value: f64,
    }
}

outcome! {
    pub struct Comparison as "Comparison" {
        pub regressions: Vec<Change>,
        pub fixes: Vec<Change>,
        pub columns: Vec<ColumnChange>,
        /// Cases of a later column that have nothing to be compared with.
        pub unmatched: usize,
    }
}

outcome! {
    pub struct Results as "EvalResult" {
        #[cfg_attr(feature = "declarations", ts(type = "1"))]
        pub version: u32,
        pub description: Option<String>,
        /// In milliseconds since the Unix epoch.
        pub started_at: u64,
        pub status: EvalStatus,
        /// Every cell ran and passed.
        pub success: bool,
        pub repeat: usize,
        pub columns: Vec<Column>,
        pub cases: Vec<CaseInfo>,
        /// By case, then column, then repeat.
        pub cells: Vec<Cell>,
        /// One for each column.
        pub summaries: Vec<ColumnSummary>,
        pub totals: Progress,
        pub warnings: Vec<String>,
        pub comparison: Option<Comparison>,
    }
}

impl Progress {
    pub(super) fn count(&mut self, cell: &Cell) {
        self.done += 1;
        self.cost_usd += cell.grading_cost_usd.unwrap_or(Money::ZERO);
        if cell.cached == Some(true) {
            *self.cached.get_or_insert(0) += 1;
        } else {
            self.cost_usd += cell.cost_usd.unwrap_or(Money::ZERO);
        }
        *match cell.status {
            CellStatus::Pass => &mut self.passed,
            CellStatus::Fail => &mut self.failed,
            CellStatus::Error => &mut self.errors,
            CellStatus::Skipped => &mut self.skipped,
        } += 1;
    }
}

impl CaseInfo {
    /// Its description, else its variables.
    pub fn title(&self) -> String {
        let vars = || self.vars.iter().map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>();
        self.description.clone().unwrap_or_else(|| vars().join(", "))
    }
}

impl Results {
    /// Reads an exported run. It goes through serde, as a large run has more values than a request may.
    pub fn read(json: &str) -> Result<Self, String> {
        let refusal = |why: String| format!("this is not a run that `fairlead eval` wrote as JSON: {why}");
        let results: Self = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| refusal(super::values::clip(&error.to_string(), 200)))?;
        let (cases, columns) = (results.cases.len(), results.columns.len());
        if results.version != VERSION {
            return Err(refusal(format!("its version is {}", results.version)));
        }
        if results.summaries.len() != columns
            || results.cells.iter().any(|cell| cell.case >= cases || cell.column >= columns)
        {
            return Err(refusal("its cells do not match its cases and columns".into()));
        }
        Ok(results)
    }
}
