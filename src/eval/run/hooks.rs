//! What a suite's hooks are told around each cell and after the run, and what they may change.

use std::rc::Rc;

use indexmap::IndexMap;

use crate::eval::assertions::{Assertion, Grade, component, read_assertions};
use crate::eval::host::Surroundings;
use crate::eval::options::Options;
use crate::eval::providers::Registry;
use crate::eval::read::{Loader, Source};
use crate::eval::result::{Cell, CellStatus};
use crate::eval::session::{Session, Stop};
use crate::eval::suite::{Case, Hook, Suite};
use crate::eval::summary::metric_means;
use crate::eval::values::{Members, document, json_of, members, object, text_of};
use crate::json::{Json, Node};
use crate::output::canonical;

/// A case's test as one cell has it.
pub struct CellTest {
    pub vars: Members,
    pub written: Members,
    pub assertions: Vec<Rc<Assertion>>,
    pub threshold: Option<f64>,
}

impl CellTest {
    pub fn of(case: &Case) -> Self {
        let settings = &case.settings;
        let (written, assertions) = (settings.written.clone(), settings.assertions.clone());
        Self { vars: case.vars.clone(), written, assertions, threshold: settings.threshold }
    }

    fn json(&self) -> Json {
        let mut test = self.written.clone();
        test.insert("vars".into(), json_of(&self.vars));
        test.insert(
            "assert".into(),
            json_of(&self.assertions.iter().map(|it| &it.written).collect::<Vec<_>>()),
        );
        json_of(&test)
    }
}

pub struct CellHooks<'a> {
    pub session: &'a Session<'a>,
    pub suite: &'a Suite,
    /// For reading the assertions that a hook adds.
    pub options: &'a Options,
    pub around: &'a Surroundings,
}

impl CellHooks<'_> {
    /// The hook may change the variables, the assertions, the threshold and the metadata.
    pub async fn before_each(&self, test: &mut CellTest) -> Result<(), Stop> {
        if !self.suite.hooks.has(Hook::BeforeEach) {
            return Ok(());
        }
        let called =
            self.suite.hooks.call(&self.session.runner, Hook::BeforeEach, object([("test", &test.json())]));
        let context = document(&self.session.unless_cancelled(called).await?)?;
        let Some(changed) = context.root().get("test").if_set() else { return Ok(()) };
        let mut assertions = Vec::new();
        for entry in changed.get("assert").items() {
            let written = canonical(entry);
            let is_same =
                |it: &&Rc<Assertion>| it.written.document().is_ok_and(|it| canonical(it.root()) == written);
            match test.assertions.iter().find(is_same) {
                Some(known) => assertions.push(known.clone()),
                None => assertions.extend(self.read_added(entry)?),
            }
        }
        let mut written = members(changed);
        written.retain(|name, _| name != "vars" && name != "assert");
        *test = CellTest {
            vars: members(changed.get("vars")),
            written,
            assertions,
            threshold: changed.get("threshold").as_f64(),
        };
        Ok(())
    }

    fn read_added(&self, entry: Node) -> Result<Vec<Rc<Assertion>>, String> {
        let mut loader = Loader::new(&self.session.engine.catalog, self.options, self.around);
        let unusable = |why: &str| format!("the assertion that `beforeEach` added cannot be used: {why}");
        let source = Source::generated("beforeEach", entry.raw()).map_err(|_| unusable("it is too large"))?;
        let read = read_assertions(&mut loader, &mut Registry::default(), &source, source.root(), 0);
        let assertions = loader.keep(&source, read);
        if let Some(problem) = loader.found.problems.first() {
            return Err(unusable(&problem.message));
        }
        if !loader.found.models.is_empty() || !loader.in_content.is_empty() {
            return Err(unusable(
                "a connection or `env` can be named only before the run, as in `beforeAll`",
            ));
        }
        assertions.ok_or_else(|| unusable("it could not be read"))
    }

    /// The hook may add `namedScores`. Its failure is a warning, since the cell has its verdict already.
    pub async fn after_each(&self, test: &CellTest, cell: &mut Cell) {
        if !self.suite.hooks.has(Hook::AfterEach) {
            return;
        }
        let context = object([("test", &test.json()), ("result", &self.result(cell, &test.vars))]);
        let called = self.suite.hooks.call(&self.session.runner, Hook::AfterEach, context).await;
        match called.and_then(|context| document(&context)) {
            Ok(context) => {
                let known: IndexMap<_, _> = metric_means(&cell.assertions).collect();
                let scores = context.root().get("result").get("namedScores").members();
                let scores = scores.filter_map(|(name, score)| Some((text_of(name), score.as_f64()?)));
                let added = scores.filter(|(name, _)| !known.contains_key(name));
                cell.assertions.extend(added.map(|(name, score)| Grade::named_score(name, score)));
            }
            Err(why) => self.session.warn(why),
        }
    }

    /// It is called after a cancelled run too, as it may have something to clean up.
    pub async fn after_all(&self, cells: &[Cell]) {
        if !self.suite.hooks.has(Hook::AfterAll) {
            return;
        }
        let ran = cells.iter().filter(|cell| cell.status != CellStatus::Skipped);
        let results: Vec<_> =
            ran.filter_map(|cell| Some(self.result(cell, &self.suite.cases.get(cell.case)?.vars))).collect();
        let tests: Vec<_> = self.suite.cases.iter().map(|case| CellTest::of(case).json()).collect();
        let suite = object([("description", &self.suite.plan.description), ("tests", &json_of(&tests))]);
        let context = object([
            ("results", &json_of(&results)),
            ("suite", &suite),
            ("prompts", &json_of(&self.suite.plan.columns)),
        ]);
        if let Err(why) = self.suite.hooks.call(&self.session.runner, Hook::AfterAll, context).await {
            self.session.warn(why);
        }
    }

    /// A cell in the shape of promptfoo's results.
    fn result(&self, cell: &Cell, vars: &Members) -> Json {
        let passes = cell.status == CellStatus::Pass;
        let column = self.suite.columns.get(cell.column);
        let components = json_of(&cell.assertions.iter().map(component).collect::<Vec<_>>());
        let grading = object([
            ("pass", &passes),
            ("score", &cell.score),
            ("reason", &cell.reason),
            ("componentResults", &components),
        ]);
        object([
            ("success", &passes),
            ("score", &cell.score),
            ("error", &(!passes).then_some(&cell.reason)),
            ("response", &object([("output", &cell.output)])),
            ("gradingResult", &grading),
            ("namedScores", &json_of(&metric_means(&cell.assertions).collect::<IndexMap<_, _>>())),
            ("metadata", &object([])),
            ("vars", &json_of(vars)),
            ("prompt", &object([("raw", &cell.prompt), ("label", &column.map(|(_, prompt)| &prompt.name))])),
            ("provider", &column.map(|(provider, _)| provider.json())),
            ("latencyMs", &cell.latency_ms),
            ("cost", &cell.cost_usd.map(|cost| cost.as_usd())),
            ("testIdx", &cell.case),
            ("promptIdx", &cell.column),
        ])
    }
}
