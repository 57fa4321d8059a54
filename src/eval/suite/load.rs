//! A suite's top level, and the plan that comes of it.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use sha2::{Digest, Sha256};

use super::source::{Fault, Loaded, Source, decode_text};
use super::{
    Case, Loader, Options, Prompt, Provider, Secrets, Suite, SuiteProblem, Surroundings, refuse_keys,
};
use crate::catalog::Catalog;
use crate::digest::hex;
use crate::eval::result::{CaseInfo, Column, Plan};
use crate::eval::values::{SHOWN_CHARACTERS, clip, text_of, text_of_json};
use crate::json::{Fields, Node, encode};
use crate::limits;

const UNSUPPORTED: [&str; 6] =
    ["redteam", "extensions", "derivedMetrics", "nunjucksFilters", "tracing", "basePath"];
/// They change no verdict.
const IGNORED: [&str; 9] = [
    "$schema",
    "tags",
    "metadata",
    "sharing",
    "outputPath",
    "writeLatestResults",
    "assertionTemplates",
    "definitions",
    "author",
];
const IGNORED_OPTIONS: [&str; 8] =
    ["cache", "showProgressBar", "progressBar", "table", "share", "write", "verbose", "tableCellMaxLength"];
const DEFAULT_CONCURRENCY: usize = 4;

#[derive(Default)]
struct Pace {
    concurrency: Option<usize>,
    repeat: Option<usize>,
    delay_ms: Option<u64>,
    timeout_ms: Option<u64>,
    grader: Option<String>,
}

pub fn load(
    catalog: &mut Catalog,
    bytes: &[u8],
    options: &Options,
    around: Surroundings,
) -> Result<Suite, Vec<SuiteProblem>> {
    let mut secrets = Secrets::of(catalog, around.environment);
    let given = options.api_keys.iter().flat_map(IndexMap::values);
    given
        .chain(options.gateway.iter().map(|gateway| &gateway.key))
        .for_each(|key| secrets.note(key.expose()));
    let mut loader = Loader {
        catalog,
        added_models: IndexMap::new(),
        around,
        options,
        secrets,
        env: IndexMap::new(),
        written_env: IndexMap::new(),
        in_content: IndexSet::new(),
        named_by_content: IndexSet::new(),
        used_variables: IndexSet::new(),
        templates: IndexMap::new(),
        texts: IndexMap::new(),
        providers: IndexMap::new(),
        destinations: Vec::new(),
        missing_keys: Vec::new(),
        warnings: IndexSet::new(),
        problems: Vec::new(),
    };
    let name = options.name.as_deref().unwrap_or("suite");
    let source = decode_text(name, bytes).and_then(|text| Source::yaml(name, &text));
    match source.and_then(|source| source.read(|_| loader.suite(&source))) {
        Ok(Some(suite)) => return Ok(suite),
        Err(Fault::Placed(problem)) => loader.problems.push(problem),
        _ => {}
    }
    loader.problems.iter_mut().for_each(|problem| loader.secrets.strike(&mut problem.message));
    Err(loader.problems)
}

impl Loader<'_> {
    /// None when problems were noted.
    fn suite(&mut self, source: &Source) -> Loaded<Option<Suite>> {
        let root = source.root();
        let given = Source::row("options", 1, &self.overrides())?;
        let (pace, description) = self.top_level(root)?;
        let section = |key: &str| if given.root().get(key).is_set() { &given } else { source };

        let prompts = self.prompts(section("prompts"), section("prompts").root().get("prompts"));
        let listed = section("providers").root();
        let providers =
            self.provider_list(section("providers"), listed.get("providers").or(listed.get("targets")));
        let grader = self.options.grader.clone().or(pace.grader);
        let cases = self.cases(source, section("tests"), grader.as_deref())?;
        if !self.problems.is_empty() {
            return Ok(None);
        }
        let columns = self.columns(root, providers, &prompts)?;
        let (infos, cases): (Vec<_>, Vec<_>) = self.chosen(cases).into_iter().unzip();
        self.warn_of_gaps(&prompts, &cases);

        let repeat = self.options.repeat.or(pace.repeat).unwrap_or(1).max(1);
        let (pairs, cells) = pairs_to_run(root, &cases, &columns, repeat)?;
        let plan = Plan {
            description,
            columns: self.describe(&columns),
            cases: infos,
            repeat,
            cells,
            approvals: self.approvals(),
            missing_keys: std::mem::take(&mut self.missing_keys),
            warnings: self.warnings.drain(..).collect(),
        };
        let concurrency = self.options.concurrency.or(pace.concurrency).unwrap_or(DEFAULT_CONCURRENCY);
        self.catalog.models.append(&mut self.added_models);
        Ok(Some(Suite {
            plan,
            columns,
            cases,
            pairs,
            concurrency: concurrency.clamp(1, limits::EVAL_CONCURRENCY),
            delay_ms: pace.delay_ms.unwrap_or(0),
            timeout_ms: pace.timeout_ms.filter(|ms| *ms > 0),
            max_cost: self.options.max_cost_usd,
            env: self.env_json(),
            api_keys: self.options.api_keys.clone(),
            secrets: std::mem::take(&mut self.secrets),
            in_content: std::mem::take(&mut self.in_content),
        }))
    }

    /// The caller's replacements, in a suite's shape.
    fn overrides(&self) -> String {
        let Options { prompts, providers, tests, .. } = self.options;
        encode(&IndexMap::from([("prompts", prompts), ("providers", providers), ("tests", tests)]))
    }

    fn top_level(&mut self, root: Node) -> Loaded<(Pace, Option<String>)> {
        let mut pace = Pace::default();
        if !root.is_set() {
            return Ok((pace, None));
        }
        refuse_keys(root, &UNSUPPORTED)?;
        let mut fields = Fields::new(root)?;
        fields.nodes(&IGNORED);
        fields.nodes(&["prompts", "providers", "targets", "tests", "defaultTest", "scenarios"]);
        let [description, env, evaluate, command_line] =
            fields.nodes(&["description", "env", "evaluateOptions", "commandLineOptions"]);
        // As in Compose files, `x-` keys are a home for anchors.
        fields.ignore_prefixed("x-");
        fields.finish()?;
        if root.get("outputPath").is_set() {
            self.warnings.insert("`outputPath` is not written: a suite cannot choose files to write".into());
        }
        for (name, value) in env.members() {
            let name = text_of(name);
            let (value, origins) = self.setting(&text_of(value)).map_err(|why| Fault::at(value, why))?;
            if self.secrets.is_key(&name) && origins.is_empty() {
                self.secrets.note(&value);
            }
            self.env.insert(name.clone(), value);
            self.written_env.insert(name, origins);
        }
        for options in [evaluate, command_line].into_iter().filter_map(Node::if_set) {
            let mut fields = Fields::new(options)?;
            fields.nodes(&IGNORED_OPTIONS);
            let [concurrency, repeat, delay, timeout, grader] =
                fields.nodes(&["maxConcurrency", "repeat", "delay", "timeoutMs", "grader"]);
            fields.finish()?;
            pace = Pace {
                concurrency: concurrency.optional()?.or(pace.concurrency),
                repeat: repeat.optional()?.or(pace.repeat),
                delay_ms: delay.optional()?.or(pace.delay_ms),
                timeout_ms: timeout.optional()?.or(pace.timeout_ms),
                grader: grader.optional()?.or(pace.grader),
            };
        }
        Ok((pace, description.if_set().map(text_of)))
    }

    fn columns(
        &mut self,
        root: Node,
        providers: Vec<Rc<Provider>>,
        prompts: &[Rc<Prompt>],
    ) -> Loaded<Vec<(Rc<Provider>, Rc<Prompt>)>> {
        if prompts.is_empty() {
            return Err(Fault::at(root, "the suite has no `prompts`"));
        }
        let mut columns = Vec::new();
        if providers.is_empty() {
            for prompt in prompts {
                columns
                    .extend(self.own_models(prompt, root)?.into_iter().map(|model| (model, prompt.clone())));
            }
        }
        for provider in providers {
            let taken = prompts.iter().filter(|prompt| prompt.is_among(provider.prompts.as_deref()));
            let before = columns.len();
            columns.extend(taken.map(|prompt| (provider.clone(), prompt.clone())));
            if columns.len() == before {
                let message =
                    format!("the `prompts` of provider `{}` match no prompt's label", provider.label);
                return Err(Fault::at(root.get("providers"), message));
            }
        }
        Ok(columns)
    }

    fn describe(&self, columns: &[(Rc<Provider>, Rc<Prompt>)]) -> Vec<Column> {
        let differ = |of: fn(&(Rc<Provider>, Rc<Prompt>)) -> &str| {
            columns.iter().map(of).collect::<IndexSet<_>>().len() > 1
        };
        let (prompts_differ, providers_differ) = (differ(|it| &it.1.name), differ(|it| &it.0.label));
        let mut seen = IndexMap::<_, usize>::new();
        let mut described = Vec::new();
        for (provider, prompt) in columns {
            let count =
                *seen.entry((&provider.label, &prompt.name)).and_modify(|count| *count += 1).or_insert(1);
            let provider =
                if count == 1 { provider.label.clone() } else { format!("{} ({count})", provider.label) };
            let label = match (prompts_differ, providers_differ || count > 1) {
                (true, true) => format!("{provider} · {}", prompt.name),
                (true, false) => prompt.name.clone(),
                (false, _) => provider.clone(),
            };
            let mut template = prompt.source.clone();
            self.secrets.strike(&mut template);
            described.push(Column { label, provider, prompt: prompt.name.clone(), template });
        }
        described
    }

    /// The cases that the caller's filter and limit leave, each as results show it.
    fn chosen(&self, cases: Vec<Case>) -> Vec<(CaseInfo, Case)> {
        let mut seen = IndexMap::<String, usize>::new();
        let describe = |case: Case| {
            let shown = |value| {
                let mut text = text_of_json(value);
                self.secrets.strike(&mut text);
                clip(&text, SHOWN_CHARACTERS)
            };
            let vars: IndexMap<_, _> =
                case.vars.iter().map(|(name, value)| (name.clone(), shown(value))).collect();
            let mut sorted: Vec<_> = vars.iter().collect();
            sorted.sort();
            let digest = Sha256::digest(encode(&(&case.settings.description, sorted)));
            let mut id = hex(digest.iter().take(6));
            let twins = seen.entry(id.clone()).or_default();
            *twins += 1;
            if *twins > 1 {
                id = format!("{id}-{twins}");
            }
            (CaseInfo { id, description: case.settings.description.clone(), vars }, case)
        };
        let wanted = self.options.filter.as_deref().unwrap_or_default().to_lowercase();
        let is_wanted = |(info, _): &(CaseInfo, Case)| {
            let mut texts = info.description.iter().chain(info.vars.values());
            wanted.is_empty() || texts.any(|text| text.to_lowercase().contains(&wanted))
        };
        cases
            .into_iter()
            .map(describe)
            .filter(is_wanted)
            .take(self.options.limit.unwrap_or(usize::MAX))
            .collect()
    }

    fn warn_of_gaps(&mut self, prompts: &[Rc<Prompt>], cases: &[Case]) {
        if cases.iter().all(|case| case.settings.assertions.is_empty() && case.settings.answers.is_empty()) {
            self.warnings.insert("no case has an assertion, so every answer passes".into());
        }
        let names: IndexSet<_> = prompts.iter().flat_map(|prompt| prompt.variables()).collect();
        for name in names.iter().filter(|name| *name != "env") {
            let unset = cases.iter().filter(|case| !case.vars.contains_key(name)).count();
            if unset > 0 {
                let total = cases.len();
                self.warnings.insert(format!(
                    "`{name}` is not set in {unset} of {total} cases, and prints nothing there"
                ));
            }
        }
    }
}

fn pairs_to_run(
    root: Node,
    cases: &[Case],
    columns: &[(Rc<Provider>, Rc<Prompt>)],
    repeat: usize,
) -> Loaded<(Vec<(usize, usize)>, usize)> {
    let (mut pairs, mut cells) = (Vec::new(), 0usize);
    for (index, Case { settings, .. }) in cases.iter().enumerate() {
        let before = pairs.len();
        for (column, (provider, prompt)) in columns.iter().enumerate() {
            if provider.is_among(settings.providers.as_deref())
                && prompt.is_among(settings.prompts.as_deref())
            {
                pairs.push((index, column));
                cells = cells.saturating_add(settings.repeat.unwrap_or(repeat));
            }
        }
        if pairs.len() == before {
            let message =
                format!("case {} would never run: its `providers` or `prompts` match no column", index + 1);
            return Err(Fault::at(root.get("tests"), message));
        }
        if cells > limits::EVAL_CELLS {
            return Err(Fault::at(
                root,
                format!("the suite has more than {} cells; split it", limits::EVAL_CELLS),
            ));
        }
    }
    if cells == 0 {
        return Err(Fault::at(root.get("tests"), "there is no case to run"));
    }
    Ok((pairs, cells))
}
