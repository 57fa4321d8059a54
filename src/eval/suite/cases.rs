//! Reading `tests`, `defaultTest` and `scenarios` into cases.

use std::rc::Rc;

use super::files::{generate_tests, read_tests_file};
use super::test::{Origin, TRANSFORM_VARS, Test, TestSettings, read_test};
use super::vars::{Unrendered, combinations};
use crate::eval::providers::{Config, Registry};
use crate::eval::read::{Fault, Loaded, Loader, Source, one_or_many};
use crate::eval::script::{Runner, Script, is_script_file};
use crate::eval::values::{Members, json_of, members, object, text_of};
use crate::host::{Random, Task};
use crate::json::{Fields, Json, Kind, Node, Problem};
use crate::limits;

const DEEPEST_INCLUSION: usize = 8;

/// One set of variables, with what is expected of it.
pub struct Case {
    pub vars: Members,
    /// Variables that a program gives, and those that wait for them or for a stored output.
    pub programs: Vec<(String, Script)>,
    pub unrendered: Unrendered,
    /// The one that `transformVars` was given.
    pub uuid: Option<String>,
    /// Shared by the cases that one test's list variables expand to.
    pub settings: Rc<TestSettings>,
}

/// A suite's tests, before they take their defaults.
pub struct Tests {
    pub default: Test,
    pub listed: Vec<Test>,
}

pub struct TestReader<'r, 'a> {
    pub loader: &'r mut Loader<'a>,
    pub registry: &'r mut Registry,
}

impl TestReader<'_, '_> {
    /// `listed` is the suite again, unless the caller replaced its tests.
    pub async fn read(&mut self, suite: &Source, listed: &Source) -> Loaded<Tests> {
        let (root, list) = (suite.root(), listed.root().get("tests"));
        let origin = Origin { source: suite, folder: "", has_literal_vars: false };
        let mut default = self.tests(origin, root.get("defaultTest"), 0).await.pop().unwrap_or_default();
        default.settings.description = None;
        default.settings.written.shift_remove("description");
        let origin = Origin { has_literal_vars: default.settings.has_literal_vars == Some(true), ..origin };
        let mut tests = self.tests(Origin { source: listed, ..origin }, list, 0).await;
        if std::ptr::eq(suite, listed) {
            tests.extend(self.scenarios(origin, root.get("scenarios")).await?);
        }
        if !list.is_set() && !root.get("scenarios").is_set() {
            tests.push(Test::default());
        }
        Ok(Tests { default, listed: tests })
    }

    /// `place` is where the tests are listed.
    pub async fn expand(
        &mut self,
        tests: &Tests,
        grader: Option<&str>,
        place: Node<'_>,
    ) -> Loaded<Vec<Case>> {
        let mut default = tests.default.clone();
        if let Some(grader) = grader {
            default.settings.graders.text = Some(self.registry.named(self.loader, grader)?);
        }
        let mut cases = Vec::new();
        for (test, number) in tests.listed.iter().zip(1..) {
            let Test { mut vars, mut settings } = test.clone().over(&default);
            self.add_default_graders(&mut settings)?;
            let transformed = self.transform_vars(&settings, &mut vars.values).await;
            let uuid = transformed.map_err(|why| Fault::at(place, format!("in test {number}, {why}")))?;
            let is_literal = settings.has_literal_vars == Some(true);
            let all = match is_literal || settings.keeps_lists == Some(true) {
                true => vec![vars.values],
                false => combinations(vars.values, limits::EVAL_CELLS.saturating_sub(cases.len()))
                    .map_err(|why| Fault::at(place, why))?,
            };
            let settings = Rc::new(settings);
            for mut values in all {
                let mut unrendered =
                    if is_literal { Unrendered::default() } else { Unrendered::of(self.loader, &mut values) };
                if !unrendered.is_empty() {
                    let later: Vec<_> = vars.programs.iter().map(|(name, _)| name).collect();
                    unrendered.render(&mut values, &self.loader.env_json(), &later);
                }
                let (programs, uuid, settings) = (vars.programs.clone(), uuid.clone(), settings.clone());
                cases.push(Case { vars: values, programs, unrendered, uuid, settings });
            }
        }
        Ok(cases)
    }

    fn add_default_graders(&mut self, settings: &mut TestSettings) -> Loaded<()> {
        let TestSettings { assertions, graders, .. } = settings;
        for (grader, embeds) in [(&mut graders.text, false), (&mut graders.embedding, true)] {
            if grader.is_none()
                && let Some(name) = assertions.iter().find_map(|assertion| assertion.lacking_grader(embeds))
            {
                *grader = Some(self.registry.default_grader(self.loader, name, embeds)?);
            }
        }
        Ok(())
    }

    /// Gives the `context.uuid` that the script saw.
    async fn transform_vars(
        &self,
        settings: &TestSettings,
        vars: &mut Members,
    ) -> Result<Option<String>, String> {
        let Some(script) = &settings.transform_vars else { return Ok(None) };
        let Loader { around, options, found, .. } = &*self.loader;
        // Such a suite is only being planned, or is about to be refused.
        if around.sandbox.is_none() || !found.programs.is_empty() || !found.problems.is_empty() {
            return Ok(None);
        }
        let uuid = new_uuid(&*around.host.random);
        let arguments = vec![json_of(vars), object([("uuid", &uuid), ("prompt", &object([]))])];
        let returned = Runner::new(around, options, None)
            .call(script, TRANSFORM_VARS, &Json::default(), arguments)
            .await?;
        let changed = returned.required("`transformVars`")?;
        if changed.kind() != Kind::Object {
            return Err("`transformVars` must return an object".into());
        }
        vars.extend(members(changed));
        Ok(Some(uuid))
    }

    async fn scenarios(&mut self, origin: Origin<'_>, list: Node<'_>) -> Loaded<Vec<Test>> {
        let mut tests = Vec::new();
        for entry in one_or_many(list) {
            let Some(reference) = entry.as_str() else {
                self.add_scenario(origin, entry, &mut tests).await?;
                continue;
            };
            for path in self.loader.paths(&reference, entry)? {
                let file = self.loader.source(&path, entry)?;
                for scenario in one_or_many(file.root()) {
                    let added =
                        self.add_scenario(Origin { source: &file, ..origin }, scenario, &mut tests).await;
                    file.read(|_| added)?;
                }
            }
        }
        Ok(tests)
    }

    /// Each of a scenario's tests, under each entry of its `config`.
    async fn add_scenario(
        &mut self,
        origin: Origin<'_>,
        scenario: Node<'_>,
        tests: &mut Vec<Test>,
    ) -> Loaded<()> {
        let mut fields = Fields::new(scenario)?;
        let [config, own, _] = fields.nodes(&["config", "tests", "description"]);
        fields.finish()?;
        let own = if own.is_set() { self.tests(origin, own, 0).await } else { vec![Test::default()] };
        let shared =
            self.tests(origin, config.if_set().ok_or_else(|| Problem::missing(scenario, "config"))?, 0).await;
        if shared.len().saturating_mul(own.len()).saturating_add(tests.len()) > limits::EVAL_CELLS {
            return Err(Fault::at(
                scenario,
                format!("the scenarios make more than {} cases", limits::EVAL_CELLS),
            ));
        }
        tests.extend(shared.iter().flat_map(|shared| own.iter().map(|test| test.clone().over(shared))));
        Ok(())
    }

    fn tests<'t>(&'t mut self, origin: Origin<'t>, list: Node<'t>, depth: usize) -> Task<'t, Vec<Test>> {
        Box::pin(async move {
            let mut tests = Vec::new();
            for entry in one_or_many(list) {
                if self.loader.has_given_up() {
                    break;
                }
                let read = match entry.get("path").or(entry).kind() {
                    _ if tests.len() > limits::EVAL_CELLS => {
                        Err(Fault::at(list, "there are too many tests; split them"))
                    }
                    Kind::String if depth > DEEPEST_INCLUSION => {
                        Err(Fault::at(entry, "this file includes itself"))
                    }
                    Kind::String => self.included(origin, entry, depth + 1).await,
                    _ => origin
                        .source
                        .resolve(entry)
                        .and_then(|entry| Ok(vec![read_test(self.loader, self.registry, origin, entry)?])),
                };
                tests.extend(self.loader.keep(origin.source, read).into_iter().flatten());
            }
            tests
        })
    }

    /// The tests of a path, a glob or `{ path, config }`.
    async fn included(&mut self, origin: Origin<'_>, entry: Node<'_>, depth: usize) -> Loaded<Vec<Test>> {
        let reference = text_of(entry.get("path").or(entry));
        if is_script_file(&reference) {
            let config = entry
                .get("config")
                .if_set()
                .map(|it| Config::read_for_program(self.loader, it))
                .transpose()?;
            let generated =
                generate_tests(self.loader, &reference, config.map(|it| json_of(&it.fields)), entry).await?;
            // One case stands in for those of a program that may not run yet.
            let Some(source) = generated else { return Ok(vec![Test::default()]) };
            return Ok(self
                .tests(Origin { source: &source, folder: "", ..origin }, source.root(), depth)
                .await);
        }
        let (reference, sheet) = match reference.split_once('#') {
            Some((path, sheet)) if path.to_ascii_lowercase().contains(".xls") => (path, Some(sheet)),
            _ => (reference.as_str(), None),
        };
        let mut tests = Vec::new();
        for path in self.loader.paths(reference, entry)? {
            let (before, problems) = (tests.len(), self.loader.found.problems.len());
            let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
            for source in read_tests_file(self.loader, &path, sheet, entry).await? {
                tests.extend(
                    self.tests(Origin { source: &source, folder, ..origin }, source.root(), depth).await,
                );
            }
            if tests.len() == before
                && self.loader.found.problems.len() == problems
                && !self.loader.has_given_up()
            {
                return Err(Fault::in_file(&path, None, "the file has no cases"));
            }
        }
        Ok(tests)
    }
}

fn new_uuid(random: &dyn Random) -> String {
    let (high, low) = (random.next_u64(), random.next_u64());
    let variant = (low >> 48) & 0x3fff | 0x8000;
    format!(
        "{:08x}-{:04x}-4{:03x}-{variant:04x}-{:012x}",
        high >> 32,
        (high >> 16) & 0xffff,
        high & 0xfff,
        low & 0xffff_ffff_ffff
    )
}
