//! A suite's top level: which keys it may have, and how it is to be run.

use crate::eval::read::{Fault, Loaded, Loader, refuse_keys, refuse_misspelling};
use crate::eval::script::read_filters;
use crate::eval::values::text_of;
use crate::json::{Fields, Node};

const UNSUPPORTED: [&str; 3] = ["redteam", "tracing", "basePath"];
const KEYS: [&str; 13] = [
    "description",
    "prompts",
    "providers",
    "targets",
    "tests",
    "defaultTest",
    "scenarios",
    "env",
    "extensions",
    "derivedMetrics",
    "nunjucksFilters",
    "evaluateOptions",
    "commandLineOptions",
];
/// They change no verdict.
const IGNORED: [&str; 8] = [
    "$schema",
    "tags",
    "metadata",
    "sharing",
    "writeLatestResults",
    "assertionTemplates",
    "definitions",
    "author",
];
const IGNORED_OPTIONS: [&str; 7] =
    ["showProgressBar", "progressBar", "table", "share", "write", "verbose", "tableCellMaxLength"];

#[derive(Default)]
pub struct RunSettings {
    pub concurrency: Option<usize>,
    pub repeat: Option<usize>,
    pub delay_ms: Option<u64>,
    pub timeout_ms: Option<u64>,
    pub grader: Option<String>,
    pub uses_cache: Option<bool>,
}

/// Also gives the loader the suite's `env` and filters, which every template needs.
pub fn read_top_level(loader: &mut Loader, root: Node) -> Loaded<RunSettings> {
    let mut settings = RunSettings::default();
    if !root.is_set() {
        return Ok(settings);
    }
    Fields::new(root)?;
    refuse_keys(root, &UNSUPPORTED)?;
    for (key, _) in root.members() {
        match text_of(key).as_str() {
            // As in Compose files, `x-` keys are a home for anchors.
            name if KEYS.contains(&name) || IGNORED.contains(&name) || name.starts_with("x-") => {}
            "outputPath" => loader.warn("`outputPath` is not written: a suite cannot choose files to write"),
            // Too short to be taken for a slip, and without it the suite would check nothing.
            name @ ("test" | "assert" | "vars") => {
                let message = format!("unknown key `{name}`; did you mean `tests` or `defaultTest`?");
                return Err(Fault::at(key, message));
            }
            name => {
                refuse_misspelling(key, KEYS)?;
                loader.warn(format!("`{name}` is not a key of a suite, and has no effect"));
            }
        }
    }
    loader.read_env(root.get("env"))?;
    loader.filters = read_filters(loader, root.get("nunjucksFilters"))?;
    for options in
        ["evaluateOptions", "commandLineOptions"].into_iter().filter_map(|key| root.get(key).if_set())
    {
        let mut fields = Fields::new(options)?;
        fields.nodes(&IGNORED_OPTIONS);
        let [concurrency, repeat, delay, timeout, grader, cache] =
            fields.nodes(&["maxConcurrency", "repeat", "delay", "timeoutMs", "grader", "cache"]);
        fields.finish()?;
        settings = RunSettings {
            concurrency: concurrency.optional()?.or(settings.concurrency),
            repeat: repeat.optional()?.or(settings.repeat),
            delay_ms: delay.optional()?.or(settings.delay_ms),
            timeout_ms: timeout.optional()?.or(settings.timeout_ms),
            grader: grader.optional()?.or(settings.grader),
            uses_cache: cache.optional()?.or(settings.uses_cache),
        };
    }
    Ok(settings)
}
