//! Reading a whole suite, from its text to the plan.

use std::rc::Rc;

use indexmap::IndexMap;

use super::cases::{Case, TestReader, Tests};
use super::hooks::{Hook, Hooks};
use super::metrics::DerivedMetrics;
use super::plan::{chosen, columns, describe, pairs_to_run, warn_of_gaps};
use super::prompts::{CONVERSATION, Prompt, PromptBody, read_prompts};
use super::settings::{RunSettings, read_top_level};
use crate::catalog::{Catalog, Model};
use crate::eval::cache::digest;
use crate::eval::host::Surroundings;
use crate::eval::options::Options;
use crate::eval::providers::{Provider, Registry};
use crate::eval::read::{Fault, Loaded, Loader, Source, decode_text, extension_of};
use crate::eval::result::{Plan, SuiteProblem};
use crate::eval::script::{Runner, find_syntax_errors, is_script_file};
use crate::eval::session::Common;
use crate::eval::values::{json_of, members, object, text_of};
use crate::json::encode;
use crate::limits;
use crate::output::canonical;

const DEFAULT_CONCURRENCY: usize = 4;
/// How far below the suite's folder a provider's code is looked for.
const CODE_DEPTH: usize = 6;

pub struct Suite {
    pub plan: Plan,
    pub columns: Vec<(Rc<Provider>, Rc<Prompt>)>,
    pub cases: Vec<Case>,
    /// Each case and column that is to run.
    pub pairs: Vec<(usize, usize)>,
    pub concurrency: usize,
    pub delay_ms: u64,
    pub uses_cache: bool,
    pub uses_conversation: bool,
    pub hooks: Hooks,
    pub derived_metrics: DerivedMetrics,
    pub common: Common,
    /// The models that its providers add to the catalog.
    pub models: IndexMap<String, Rc<Model>>,
}

/// A suite whose parts have each been read.
struct Parts {
    settings: RunSettings,
    registry: Registry,
    prompts: Vec<Rc<Prompt>>,
    providers: Vec<Rc<Provider>>,
    tests: Tests,
    hooks: Hooks,
    derived_metrics: DerivedMetrics,
}

pub async fn load(
    catalog: &Catalog,
    bytes: &[u8],
    options: &Options,
    around: &Surroundings,
) -> Result<Suite, Vec<SuiteProblem>> {
    let mut loader = Loader::new(catalog, options, around);
    let name = options.name.as_deref().unwrap_or("suite");
    let read = match decode_text(name, bytes).and_then(|text| Source::yaml(name, &text)) {
        Ok(source) => {
            let read = read_suite(&mut loader, &source).await;
            source.read(|_| read)
        }
        Err(fault) => Err(fault),
    };
    let mut problems = std::mem::take(&mut loader.found.problems);
    match read {
        Ok(Some(suite)) => return Ok(suite),
        Err(Fault::Placed(problem)) => problems.push(problem),
        _ => {}
    }
    for problem in &mut problems {
        loader.secrets.strike(&mut problem.message);
    }
    Err(problems)
}

/// None when problems were noted.
async fn read_suite(loader: &mut Loader<'_>, source: &Source) -> Loaded<Option<Suite>> {
    let mut parts = read_parts(loader, source).await?;
    let errors = find_syntax_errors(loader).await;
    if !errors.is_empty() {
        *loader = Loader::new(loader.catalog, loader.options, loader.around);
        loader.found.snippets = errors;
        parts = read_parts(loader, source).await?;
    }
    if !loader.found.problems.is_empty() {
        return Ok(None);
    }
    let mut cases = expand(loader, source, &mut parts).await?;
    // A hook may start something that only `afterAll` stops, so it waits until the suite is sure to run.
    let will_run = !loader.around.only_plans
        && loader.found.programs.is_empty()
        && loader.found.missing_keys.is_empty()
        && !loader.approvals().iter().any(|approval| approval.required);
    if will_run && parts.hooks.has(Hook::BeforeAll) && before_all(loader, source, &mut parts).await? {
        cases = expand(loader, source, &mut parts).await?;
    }
    if !loader.found.problems.is_empty() {
        return Ok(None);
    }
    assemble(loader, source, parts, cases).map(Some)
}

async fn read_parts(loader: &mut Loader<'_>, source: &Source) -> Loaded<Parts> {
    let root = source.root();
    let settings = read_top_level(loader, root)?;
    // The caller's replacements, in a suite's shape.
    let Options { prompts, providers, tests, .. } = loader.options;
    let given = IndexMap::from([("prompts", prompts), ("providers", providers), ("tests", tests)]);
    let given = Source::row("options", 1, &encode(&given))?;
    let section = |key: &str| if given.root().get(key).is_set() { &given } else { source };

    let mut registry = Registry::default();
    let prompts = read_prompts(loader, section("prompts"), section("prompts").root().get("prompts"));
    let listed = section("providers").root();
    let providers =
        registry.list(loader, section("providers"), listed.get("providers").or(listed.get("targets")));
    let tests = TestReader { loader, registry: &mut registry }.read(source, section("tests")).await?;
    let hooks = Hooks::read(loader, root.get("extensions"))?;
    let derived_metrics = DerivedMetrics::read(loader, root.get("derivedMetrics"))?;
    Ok(Parts { settings, registry, prompts, providers, tests, hooks, derived_metrics })
}

async fn expand(loader: &mut Loader<'_>, source: &Source, parts: &mut Parts) -> Loaded<Vec<Case>> {
    let grader = loader.options.grader.as_deref().or(parts.settings.grader.as_deref());
    TestReader { loader, registry: &mut parts.registry }
        .expand(&parts.tests, grader, source.root().get("tests"))
        .await
}

/// Calls the hook, and reads again whatever it changed. True if that was the tests.
async fn before_all(loader: &mut Loader<'_>, source: &Source, parts: &mut Parts) -> Loaded<bool> {
    let describe_prompt = |prompt: &Rc<Prompt>| {
        let raw = match &prompt.body {
            PromptBody::Stored(name) => format!("catalog://{name}"),
            _ => prompt.source.clone(),
        };
        let config = json_of(&prompt.config.fields);
        object([
            ("raw", &raw),
            ("label", &prompt.name),
            ("config", &config),
            ("questions", &prompt.questions),
        ])
    };
    let Tests { default, listed } = &parts.tests;
    let tests: Vec<_> = listed.iter().map(|test| test.settings.json(&test.vars.values)).collect();
    let mut suite = members(source.root());
    // Their tests are among the others already.
    suite.shift_remove("scenarios");
    suite.insert("prompts".into(), json_of(&parts.prompts.iter().map(describe_prompt).collect::<Vec<_>>()));
    suite
        .insert("providers".into(), json_of(&parts.providers.iter().map(|it| it.json()).collect::<Vec<_>>()));
    suite.insert("tests".into(), json_of(&tests));
    suite.insert("defaultTest".into(), default.settings.json(&default.vars.values));
    let before = json_of(&suite);

    let runner = Runner::new(loader.around, loader.options, None);
    let fault = |why| Fault::at(source.root().get("extensions"), why);
    let context =
        parts.hooks.call(&runner, Hook::BeforeAll, object([("suite", &before)])).await.map_err(fault)?;
    let context = Source::generated("beforeAll", context.raw())?;
    let Some(after) = context.root().get("suite").if_set() else { return Ok(false) };
    let (before, after) =
        (Source::generated("beforeAll", before.raw())?, Source::generated("beforeAll", after.raw())?);
    let has_changed = |key: &str| canonical(before.root().get(key)) != canonical(after.root().get(key));
    if has_changed("prompts") {
        parts.prompts = read_prompts(loader, &after, after.root().get("prompts"));
    }
    if has_changed("derivedMetrics") {
        parts.derived_metrics =
            after.read(|root| DerivedMetrics::read(loader, root.get("derivedMetrics")))?;
    }
    if !["tests", "defaultTest", "scenarios"].into_iter().any(has_changed) {
        return Ok(false);
    }
    let tests = TestReader { loader, registry: &mut parts.registry }.read(&after, &after).await;
    parts.tests = after.read(|_| tests)?;
    Ok(true)
}

fn assemble(loader: &mut Loader, source: &Source, parts: Parts, cases: Vec<Case>) -> Loaded<Suite> {
    let Parts { settings, mut registry, prompts, providers, hooks, derived_metrics, .. } = parts;
    let (root, options) = (source.root(), loader.options);
    let columns = columns(loader, &mut registry, root, providers, &prompts)?;
    let (infos, cases): (Vec<_>, Vec<_>) = chosen(loader, cases).into_iter().unzip();
    // A program that may not run yet could be what gives the variables and assertions.
    if loader.found.programs.is_empty() {
        warn_of_gaps(loader, &prompts, &cases);
    }
    let repeat = options.repeat.or(settings.repeat).unwrap_or(1).max(1);
    let (pairs, cells) = pairs_to_run(root, &cases, &columns, repeat)?;
    let mut warnings: Vec<_> = loader.found.warnings.drain(..).collect();
    for warning in &mut warnings {
        loader.secrets.strike(warning);
    }
    let plan = Plan {
        description: root.get("description").if_set().map(text_of),
        columns: describe(loader, &columns),
        cases: infos,
        repeat,
        cells,
        approvals: loader.approvals(),
        programs: loader.found.programs.iter().cloned().collect(),
        missing_keys: std::mem::take(&mut loader.found.missing_keys),
        warnings,
    };
    let uses_conversation = loader.used_variables.contains(CONVERSATION);
    // A cell may then read what any earlier one gave.
    let is_in_order = uses_conversation || cases.iter().any(|case| case.settings.store_output_as.is_some());
    let concurrency = options.concurrency.or(settings.concurrency).unwrap_or(DEFAULT_CONCURRENCY);
    let uses_cache = settings.uses_cache != Some(false) && loader.around.cache.is_some();
    Ok(Suite {
        plan,
        columns,
        cases,
        pairs,
        concurrency: if is_in_order { 1 } else { concurrency.clamp(1, limits::EVAL_CONCURRENCY) },
        delay_ms: settings.delay_ms.unwrap_or(0),
        uses_cache,
        uses_conversation,
        hooks,
        derived_metrics,
        common: Common {
            env: loader.env_json(),
            code_digest: if uses_cache { code_digest(loader) } else { String::new() },
            api_keys: options.api_keys.clone(),
            timeout_ms: settings.timeout_ms.filter(|ms| *ms > 0),
            filters: loader.filters.clone(),
            secrets: std::mem::take(&mut loader.secrets),
            in_content: std::mem::take(&mut loader.in_content),
        },
        models: std::mem::take(&mut loader.found.models),
    })
}

/// Of the providers' own files, and of the code in the suite's folder that they may import. Scripts that the
/// suite names for other uses are left out, so that editing an assertion keeps the answers.
fn code_digest(loader: &Loader) -> String {
    let (files, found) = (&loader.around.files, &loader.found);
    if found.provider_files.is_empty() {
        return String::new();
    }
    let may_be_imported = |path: &String| {
        (is_script_file(path) || extension_of(path) == "sh")
            && !path.contains("site-packages/")
            && !found.script_files.contains(path)
    };
    let mut paths: Vec<_> =
        files.list("", CODE_DEPTH).into_iter().flatten().filter(may_be_imported).collect();
    paths.extend(found.provider_files.iter().cloned());
    paths.sort();
    let digests: Vec<_> =
        paths.iter().filter_map(|path| Some(digest([path.as_bytes(), &files.read(path).ok()??]))).collect();
    digest(digests.iter().map(String::as_bytes))
}
