//! Reading `tests`, `defaultTest` and `scenarios` into cases.

use std::rc::Rc;

use super::source::{Fault, Loaded, Source, extension_of};
use super::{Assertion, Loader, Provider, Script, Template, one_or_many, refuse_keys, table};
use crate::eval::values::{Members, members, text_of};
use crate::json::{Fields, Node, Problem};
use crate::limits;

const DEEPEST_INCLUSION: usize = 8;

/// One set of variables, with what is expected of it.
pub struct Case {
    pub vars: Members,
    /// Shared by the cases that one test's list variables expand to.
    pub settings: Rc<CaseSettings>,
}

#[derive(Clone, Default)]
pub struct CaseSettings {
    pub description: Option<String>,
    pub assertions: Vec<Rc<Assertion>>,
    pub threshold: Option<f64>,
    /// What a decision should answer, by question.
    pub answers: Members,
    pub metadata: Members,
    /// Graded in place of a model's answer.
    pub output: Option<String>,
    pub providers: Option<Vec<String>>,
    pub prompts: Option<Vec<String>>,
    pub repeat: Option<usize>,
    pub prefix: Option<Template>,
    pub suffix: Option<Template>,
    pub transform: Option<Script>,
    pub grader: Option<Rc<Provider>>,
    pub embedder: Option<Rc<Provider>>,
    pub rubric_prompt: Option<Template>,
    keeps_lists: Option<bool>,
    skips_default_assertions: Option<bool>,
}

/// A test as it was written, before any defaults.
#[derive(Clone, Default)]
struct Test {
    vars: Members,
    settings: CaseSettings,
}

impl Test {
    /// Takes from `lower` whatever is not set here. Its assertions come first.
    fn over(self, lower: &Self) -> Self {
        let joined = |lower: &Members, own: Members| lower.clone().into_iter().chain(own).collect();
        let (own, under) = (self.settings, lower.settings.clone());
        let inherited = under.assertions.into_iter().filter(|_| own.skips_default_assertions != Some(true));
        let settings = CaseSettings {
            description: own.description.or(under.description),
            assertions: inherited.chain(own.assertions).collect(),
            threshold: own.threshold.or(under.threshold),
            answers: joined(&under.answers, own.answers),
            metadata: joined(&under.metadata, own.metadata),
            output: own.output.or(under.output),
            providers: own.providers.or(under.providers),
            prompts: own.prompts.or(under.prompts),
            repeat: own.repeat.or(under.repeat),
            prefix: own.prefix.or(under.prefix),
            suffix: own.suffix.or(under.suffix),
            transform: own.transform.or(under.transform),
            grader: own.grader.or(under.grader),
            embedder: own.embedder.or(under.embedder),
            rubric_prompt: own.rubric_prompt.or(under.rubric_prompt),
            keeps_lists: own.keeps_lists.or(under.keeps_lists),
            skips_default_assertions: own.skips_default_assertions.or(under.skips_default_assertions),
        };
        Self { vars: joined(&lower.vars, self.vars), settings }
    }
}

impl Loader<'_> {
    /// `listed` is the suite again, unless the caller replaced its tests.
    pub(super) fn cases(
        &mut self,
        suite: &Source,
        listed: &Source,
        grader: Option<&str>,
    ) -> Loaded<Vec<Case>> {
        let (root, list) = (suite.root(), listed.root().get("tests"));
        let mut default = self.tests(suite, root.get("defaultTest"), 0).pop().unwrap_or_default();
        default.settings.description = None;
        if let Some(grader) = grader {
            default.settings.grader = Some(self.provider_named(grader)?);
        }
        let mut tests = self.tests(listed, list, 0);
        if self.options.tests.is_none() {
            tests.extend(self.scenarios(suite, root.get("scenarios"), 0)?);
        }
        if !list.is_set() && !root.get("scenarios").is_set() {
            tests.push(Test::default());
        }
        let mut cases = Vec::new();
        for test in tests {
            let Test { vars, mut settings } = test.over(&default);
            let needs = |embeds| settings.assertions.iter().any(|assertion| assertion.needs_grader(embeds));
            if settings.grader.is_none() && needs(false) {
                settings.grader = Some(self.default_grader(false)?);
            }
            if settings.embedder.is_none() && needs(true) {
                settings.embedder = Some(self.default_grader(true)?);
            }
            let room = limits::EVAL_CELLS.saturating_sub(cases.len());
            let combinations = self.combinations(vars, settings.keeps_lists == Some(true), room);
            let settings = Rc::new(settings);
            let combinations = combinations.map_err(|why| Fault::at(root.get("tests"), why))?;
            cases.extend(combinations.into_iter().map(|vars| Case { vars, settings: settings.clone() }));
        }
        Ok(cases)
    }

    /// Each of a scenario's tests, under each entry of its `config`.
    fn scenarios(&mut self, source: &Source, list: Node, depth: usize) -> Loaded<Vec<Test>> {
        let mut tests = Vec::new();
        for scenario in one_or_many(list) {
            if let Some(reference) = scenario.as_str().filter(|_| depth == 0) {
                for path in self.paths(&reference, scenario)? {
                    let file = self.source(&path, scenario)?;
                    tests.extend(file.read(|list| self.scenarios(&file, list, 1))?);
                }
                continue;
            }
            let mut fields = Fields::new(scenario)?;
            let [config, own, _] = fields.nodes(&["config", "tests", "description"]);
            fields.finish()?;
            let own = if own.is_set() { self.tests(source, own, 0) } else { vec![Test::default()] };
            let shared =
                self.tests(source, config.if_set().ok_or_else(|| Problem::missing(scenario, "config"))?, 0);
            if shared.len().saturating_mul(own.len()).saturating_add(tests.len()) > limits::EVAL_CELLS {
                return Err(Fault::at(
                    scenario,
                    format!("the scenarios make more than {} cases", limits::EVAL_CELLS),
                ));
            }
            tests.extend(shared.iter().flat_map(|shared| own.iter().map(|test| test.clone().over(shared))));
        }
        Ok(tests)
    }

    fn tests(&mut self, source: &Source, list: Node, depth: usize) -> Vec<Test> {
        let mut tests = Vec::new();
        for entry in one_or_many(list) {
            if self.has_given_up() {
                break;
            }
            let read = match entry.as_str() {
                _ if tests.len() > limits::EVAL_CELLS => {
                    Err(Fault::at(list, "there are too many tests; split them"))
                }
                Some(_) if depth > DEEPEST_INCLUSION => Err(Fault::at(entry, "this file includes itself")),
                Some(reference) => self.tests_in_files(&reference, entry, depth + 1),
                None => source.resolve(entry).and_then(|entry| Ok(vec![self.test(source, entry)?])),
            };
            tests.extend(self.keep(source, read).into_iter().flatten());
        }
        tests
    }

    fn tests_in_files(&mut self, reference: &str, place: Node, depth: usize) -> Loaded<Vec<Test>> {
        let mut tests = Vec::new();
        for path in self.paths(reference, place)? {
            let (before, problems) = (tests.len(), self.problems.len());
            for source in self.sources_of_tests(&path, place)? {
                tests.extend(self.tests(&source, source.root(), depth));
            }
            if tests.len() == before && self.problems.len() == problems && !self.has_given_up() {
                return Err(Fault::in_file(&path, None, "the file has no cases"));
            }
        }
        Ok(tests)
    }

    fn sources_of_tests(&mut self, path: &str, place: Node) -> Loaded<Vec<Source>> {
        match extension_of(path).as_str() {
            "csv" | "tsv" | "txt" => {
                table::read(path, &self.text(path, place)?, &self.used_variables, &mut self.warnings)
            }
            "jsonl" | "ndjson" => {
                let text = self.text(path, place)?;
                let rows = text.lines().zip(1..).filter(|(row, _)| !row.trim().is_empty());
                rows.map(|(row, line)| Source::row(path, line, row)).collect()
            }
            "yaml" | "yml" | "json" => Ok(vec![self.source(path, place)?]),
            "xlsx" | "xls" | "ods" | "numbers" => {
                Err(Fault::at(place, "workbooks are not supported; save the sheet as CSV UTF-8"))
            }
            other => Err(Fault::at(
                place,
                format!("`.{other}` files of tests are not supported; use CSV, YAML, JSON or JSONL"),
            )),
        }
    }

    fn test(&mut self, source: &Source, entry: Node) -> Loaded<Test> {
        refuse_keys(entry, &["provider", "assertScoringFunction", "path"])?;
        let mut fields = Fields::new(entry)?;
        let [description, vars, assert, threshold, answers, metadata] =
            fields.nodes(&["description", "vars", "assert", "threshold", "answers", "metadata"]);
        let [output, providers, prompts, options] =
            fields.nodes(&["providerOutput", "providers", "prompts", "options"]);
        fields.finish().map_err(|mut problem| {
            problem.message.push_str(if vars.is_set() { "" } else { "; a test's variables go under `vars`" });
            problem
        })?;
        let settings = CaseSettings {
            description: description.if_set().map(text_of),
            assertions: self.assertions(source, assert, 0)?,
            threshold: threshold.optional()?,
            answers: members(answers),
            metadata: members(metadata),
            output: output.if_set().map(text_of),
            providers: providers.optional()?,
            prompts: prompts.optional()?,
            ..self.test_options(options)?
        };
        Ok(Test { vars: self.vars(source.resolve(vars)?)?, settings })
    }

    fn test_options(&mut self, options: Node) -> Loaded<CaseSettings> {
        if !options.is_set() {
            return Ok(CaseSettings::default());
        }
        refuse_keys(options, &["transformVars", "storeOutputAs", "runSerially", "factuality"])?;
        let mut fields = Fields::new(options)?;
        let [prefix, suffix, transform, postprocess, provider, rubric_prompt] =
            fields.nodes(&["prefix", "suffix", "transform", "postprocess", "provider", "rubricPrompt"]);
        let [repeat, keeps_lists, skips_default, _] = fields.nodes(&[
            "repeat",
            "disableVarExpansion",
            "disableDefaultAsserts",
            "disableConversationVar",
        ]);
        fields.finish()?;
        let mut affix = |text: Node| {
            text.if_set()
                .filter(|text| !text.is(""))
                .map(|text| self.template_at(&text_of(text), text))
                .transpose()
        };
        let (prefix, suffix) = (affix(prefix)?, affix(suffix)?);
        // A lone provider serves `similar` only if it embeds.
        let embeds = |it: &Rc<Provider>| provider.get("embedding").is_set() || it.id.contains("embed");
        Ok(CaseSettings {
            prefix,
            suffix,
            transform: self.script(transform.or(postprocess), false)?,
            grader: self
                .grader_for(provider, false)?
                .filter(|it| provider.get("text").is_set() || !embeds(it)),
            embedder: self.grader_for(provider, true)?.filter(embeds),
            rubric_prompt: self.rubric_prompt(rubric_prompt)?,
            repeat: repeat.optional::<usize>()?.map(|repeat| repeat.max(1)),
            keeps_lists: keeps_lists.optional()?,
            skips_default_assertions: skips_default.optional()?,
            ..CaseSettings::default()
        })
    }
}
