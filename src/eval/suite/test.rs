//! One test as it was written, and how it takes defaults.

use std::rc::Rc;

use super::vars::{Vars, read_vars};
use crate::eval::assertions::{Assertion, Graders, read_assertions, read_rubric_prompt};
use crate::eval::providers::{Config, Provider, Registry};
use crate::eval::read::{Loaded, Loader, Source, refuse_misspelling};
use crate::eval::script::{Language, Script, Signature, read_script};
use crate::eval::template::Template;
use crate::eval::values::{Members, json_of, members, text_of};
use crate::json::{Fields, Json, Node};

pub const TRANSFORM_VARS: Signature = Signature::new(&["vars", "context"], Some("get_transform"));
const SCORING: Signature = Signature::new(&["namedScores", "context"], None);
/// Any other option is a setting of the request, as in promptfoo.
const OPTIONS: [&str; 16] = [
    "prefix",
    "suffix",
    "transform",
    "postprocess",
    "transformVars",
    "provider",
    "providers",
    "rubricPrompt",
    "factuality",
    "repeat",
    "storeOutputAs",
    "runSerially",
    "literalVars",
    "disableVarExpansion",
    "disableDefaultAsserts",
    "disableConversationVar",
];

#[derive(Clone, Default)]
pub struct Test {
    pub vars: Vars,
    pub settings: TestSettings,
}

#[derive(Clone, Default)]
pub struct TestSettings {
    pub description: Option<String>,
    pub assertions: Vec<Rc<Assertion>>,
    pub threshold: Option<f64>,
    pub scoring: Option<Script>,
    /// What a decision should answer, by question.
    pub answers: Members,
    /// Graded in place of a provider's answer.
    pub output: Option<Json>,
    /// Asked in place of each column's provider.
    pub provider: Option<Rc<Provider>>,
    pub providers: Option<Vec<String>>,
    pub prompts: Option<Vec<String>>,
    pub repeat: Option<usize>,
    pub prefix: Option<Template>,
    pub suffix: Option<Template>,
    pub transform: Option<Script>,
    pub transform_vars: Option<Script>,
    pub graders: Graders,
    pub config: Config,
    pub store_output_as: Option<String>,
    pub runs_serially: Option<bool>,
    pub has_literal_vars: Option<bool>,
    pub keeps_lists: Option<bool>,
    pub skips_default_assertions: Option<bool>,
    pub skips_conversation: Option<bool>,
    /// Its keys but `vars` and `assert`, for scripts.
    pub written: Members,
}

impl Test {
    /// Takes from `lower` whatever is not set here. Its assertions come first.
    pub fn over(self, lower: &Self) -> Self {
        let (own, under) = (self.settings, lower.settings.clone());
        let inherited =
            if own.skips_default_assertions == Some(true) { Vec::new() } else { under.assertions };
        let settings = TestSettings {
            description: own.description.or(under.description),
            assertions: inherited.into_iter().chain(own.assertions).collect(),
            threshold: own.threshold.or(under.threshold),
            scoring: own.scoring.or(under.scoring),
            answers: under.answers.into_iter().chain(own.answers).collect(),
            output: own.output.or(under.output),
            provider: own.provider.or(under.provider),
            providers: own.providers.or(under.providers),
            prompts: own.prompts.or(under.prompts),
            repeat: own.repeat.or(under.repeat),
            prefix: own.prefix.or(under.prefix),
            suffix: own.suffix.or(under.suffix),
            transform: own.transform.or(under.transform),
            transform_vars: own.transform_vars.or(under.transform_vars),
            graders: Graders {
                text: own.graders.text.or(under.graders.text),
                embedding: own.graders.embedding.or(under.graders.embedding),
                rubric_prompt: own.graders.rubric_prompt.or(under.graders.rubric_prompt),
            },
            config: own.config.over(&under.config),
            store_output_as: own.store_output_as.or(under.store_output_as),
            runs_serially: own.runs_serially.or(under.runs_serially),
            has_literal_vars: own.has_literal_vars.or(under.has_literal_vars),
            keeps_lists: own.keeps_lists.or(under.keeps_lists),
            skips_default_assertions: own.skips_default_assertions.or(under.skips_default_assertions),
            skips_conversation: own.skips_conversation.or(under.skips_conversation),
            written: join_written(under.written, own.written),
        };
        Self { vars: self.vars.over(&lower.vars), settings }
    }
}

impl TestSettings {
    /// The whole test, as hooks see it.
    pub fn json(&self, vars: &Members) -> Json {
        let mut test = self.written.clone();
        let assertions: Vec<_> = self.assertions.iter().map(|assertion| &assertion.written).collect();
        test.insert("vars".into(), json_of(vars));
        test.insert("assert".into(), json_of(&assertions));
        json_of(&test)
    }
}

fn join_written(mut lower: Members, own: Members) -> Members {
    for (name, value) in own {
        let joined = match lower.get(&name) {
            Some(under) if name == "metadata" || name == "options" => {
                let documents = [under, &value].map(Json::document);
                json_of(&documents.iter().flatten().flat_map(|it| members(it.root())).collect::<Members>())
            }
            _ => value,
        };
        lower.insert(name, joined);
    }
    lower
}

/// Where a test was written.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub source: &'a Source,
    /// Of its file, from the suite's.
    pub folder: &'a str,
    /// Whether `defaultTest` has `literalVars`.
    pub has_literal_vars: bool,
}

pub fn read_test(loader: &mut Loader, registry: &mut Registry, origin: Origin, entry: Node) -> Loaded<Test> {
    let mut fields = Fields::new(entry)?;
    let [description, vars, assert, threshold, answers, scoring, _] = fields.nodes(&[
        "description",
        "vars",
        "assert",
        "threshold",
        "answers",
        "assertScoringFunction",
        "metadata",
    ]);
    let [output, provider, providers, prompts, options] =
        fields.nodes(&["providerOutput", "provider", "providers", "prompts", "options"]);
    fields.finish().map_err(|mut problem| {
        problem.message.push_str(if vars.is_set() { "" } else { "; a test's variables go under `vars`" });
        problem
    })?;
    let mut written = members(entry);
    written.retain(|name, _| name != "vars" && name != "assert");
    let settings = TestSettings {
        description: description.if_set().map(text_of),
        assertions: read_assertions(loader, registry, origin.source, assert, 0)?,
        threshold: threshold.optional()?,
        scoring: read_script(loader, scoring, Language::JavaScript, SCORING)?,
        answers: members(answers),
        output: output.if_set().and_then(Node::as_json),
        provider: provider.if_set().map(|entry| registry.one(loader, entry)).transpose()?,
        providers: providers.optional()?,
        prompts: prompts.optional()?,
        written,
        ..read_options(loader, registry, options)?
    };
    let is_literal = settings.has_literal_vars.unwrap_or(origin.has_literal_vars);
    let vars = if is_literal { vars } else { origin.source.resolve(vars)? };
    Ok(Test { vars: read_vars(loader, vars, origin.folder, is_literal)?, settings })
}

fn read_options(loader: &mut Loader, registry: &mut Registry, options: Node) -> Loaded<TestSettings> {
    if !options.is_set() {
        return Ok(TestSettings::default());
    }
    for (key, _) in options.members() {
        refuse_misspelling(key, OPTIONS)?;
    }
    if options.get("providers").is_set() {
        loader.warn("`providers` has no effect under a test's `options`; a grader goes under `provider`");
    }
    let mut affix = |key| {
        let text = options.get(key).if_set().filter(|text| !text.is(""));
        text.map(|text| loader.template_at(&text_of(text), text)).transpose()
    };
    let (prefix, suffix) = (affix("prefix")?, affix("suffix")?);
    let provider = options.get("provider");
    // A lone provider serves `similar` only if it embeds.
    let embeds = |it: &Rc<Provider>| it.id.contains("embed");
    let is_by_use = provider.get("text").or(provider.get("embedding")).is_set();
    let transform = options.get("transform").or(options.get("postprocess"));
    Ok(TestSettings {
        prefix,
        suffix,
        transform: read_script(loader, transform, Language::JavaScript, Signature::TRANSFORM)?,
        transform_vars: read_script(
            loader,
            options.get("transformVars"),
            Language::JavaScript,
            TRANSFORM_VARS,
        )?,
        graders: Graders {
            text: registry.grader(loader, provider, false)?.filter(|it| is_by_use || !embeds(it)),
            embedding: registry.grader(loader, provider, true)?.filter(|it| is_by_use || embeds(it)),
            rubric_prompt: read_rubric_prompt(loader, options.get("rubricPrompt"))?,
        },
        config: Config::read(loader, options, &|name| !OPTIONS.contains(&name))?,
        repeat: options.get("repeat").optional::<usize>()?.map(|repeat| repeat.max(1)),
        store_output_as: options.get("storeOutputAs").optional()?,
        runs_serially: options.get("runSerially").optional()?,
        has_literal_vars: options.get("literalVars").optional()?,
        keeps_lists: options.get("disableVarExpansion").optional()?,
        skips_default_assertions: options.get("disableDefaultAsserts").optional()?,
        skips_conversation: options.get("disableConversationVar").optional()?,
        ..TestSettings::default()
    })
}
