//! How a run behaves: every setting, with its type, its default and its [`Group`].

mod cache;
mod table;
mod values;

use std::rc::Rc;

pub use cache::CacheSettings;
use indexmap::IndexMap;
use table::settings;
pub use table::{Group, RunFacts};
pub use values::*;

use super::Price;
use crate::chat::{EffortSetting, ModelKind};
use crate::json::Json;

settings! {
    /// Each setting may be given on a request, a prompt or route, or under `defaults`.
    pub struct Settings;
    /// What a run goes by. A setting is optional here only where having none is a meaning of its own.
    pub struct ResolvedSettings from |given, run|;

    Account {
        /// Default: `any`.
        credential_scope: CredentialScope = CredentialScope::Any,
        /// The budget that pays.
        budget: String,
    }

    Inherited {
        /// Bounds each attempt; 0 disables. Default: 600000, and 60000 for decisions.
        timeout_ms: Millis = Millis(if run.kind == ModelKind::Decision { 60_000 } else { 600_000 }),
        effort_policy: EffortPolicy,
        /// The price of models that have none.
        default_pricing: Rc<Price>,
    }

    Output {
        /// Default: `object` when there is a schema or an example, else `string`.
        output_type: OutputType = given.implied_output_type(),
        /// A JSON Schema.
        output_schema: Json,
        /// An example value whose keys may carry rules, such as `"tags:[1+]"`.
        output_example: Json,
        /// Default: `local`.
        json_repair: JsonRepair = JsonRepair::Local,
        /// Strips rule markers from every key of the output.
        clean_validation_syntax: bool = false,
        /// Default: `strict`.
        validation_behavior: ValidationBehavior = ValidationBehavior::Strict,
        skip_validation: bool = false,
    }

    Question {
        /// Default: `auto`, which is `user` when the request has no messages and `system` when it has some.
        template_role: TemplateRole = TemplateRole::Auto,
        /// Text that the answer must begin with.
        assistant_prefill: String,
        /// Has a deployed gateway serve a client's repeated request from its store. Default: off.
        cache: CacheSettings,
        /// Default: `none`.
        parallel_mode: ParallelMode = ParallelMode::None,
    }

    Selection {
        /// Default: `specific` when the prompt lists models, else `default`.
        selection_strategy: SelectionStrategy =
            if run.lists_models { SelectionStrategy::Specific } else { SelectionStrategy::Default },
        /// When off, the kind's other models follow the listed ones. Default: on.
        require_specific_models: bool = true,
        min_power_rank: i32 = 0,
        /// Default: `highest`.
        power_preference: PowerPreference = PowerPreference::Highest,
    }

    General {
        /// Selects with another prompt's models and selection settings.
        model_selection_prompt: String,
        /// Looks for every candidate's key, not only until one has it.
        force_full_evaluation: bool = false,

        /// Default: `next_best_model`.
        failover_strategy: FailoverStrategy = FailoverStrategy::NextBestModel,
        /// Default: `prefer_same_model`.
        failover_model_strategy: FailoverModelStrategy = FailoverModelStrategy::PreferSameModel,
        /// Switches to another candidate. Default: 3.
        failover_max_attempts: u32 = 3,
        failover_delay_seconds: Seconds = Seconds(0.0),
        /// Default: `all`.
        failover_error_scope: FailoverErrorScope = FailoverErrorScope::All,
        /// Default: 0 while another candidate remains, 3 on the last.
        rate_limit_retries: u32 => RateLimitRetries =
            RateLimitRetries { before_switching: 0, on_last_candidate: 3 },
        /// Retries of network and server errors on the last candidate. Default: 2.
        transient_retries: u32 = 2,
        /// Attempts in one run, arm or step of a tool loop, whatever their cause. Default: 12.
        max_calls: u32 = 12,
        /// Default: `exponential`.
        retry_strategy: RetryStrategy = RetryStrategy::Exponential,
        /// Default: 500.
        retry_delay_ms: Millis = Millis(500),
        /// Bounds a stream's wait for its first content. Default: off.
        first_content_timeout_ms: Millis = Millis::OFF,
        /// How long a call may be silent before the next candidate is called alongside it; 0 disables.
        /// Default: 25000 for a stream, unless `firstContentTimeoutMs` is set, and 120000 for a whole reply.
        race_after_ms: Millis => RaceAfter = RaceAfter {
            streamed: if given.first_content_timeout_ms.is_some() { Millis::OFF } else { Millis(25_000) },
            whole: Millis(120_000),
        },
        /// How long a call may take to give content before the next candidate is called alongside it. Default: off.
        hedge_after_ms: Millis = Millis::OFF,
        /// The most hedges, as a part of the route's calls in the last minute. Default: 0.1.
        max_hedge_share: Fraction = Fraction(0.1),
        /// The failures in a row that open a candidate's circuit; 0 disables. Default: 3.
        circuit_failures: u32 = 3,
        /// How long an open circuit keeps runs away; 0 disables. Default: 30000.
        circuit_open_ms: Millis = Millis(30_000),

        /// What printing an undefined variable does. Default: `strict`, which fails.
        undefined: Undefined = Undefined::Strict,
        /// An IANA name, for the time placeholders. Default: UTC.
        timezone: String = "UTC".into(),
        /// Default: `ignore`.
        prefill_fallback_mode: PrefillFallbackMode = PrefillFallbackMode::Ignore,

        /// The prompt that `jsonRepair: model` runs, instead of the built-in one.
        json_repair_prompt: String,
        /// Reruns after invalid output. Default: 2.
        max_retries: u32 = 2,

        /// The most replies that a run with tools asks for. Default: 20.
        max_steps: u32 = 20,
        /// When off, calls of tools without `execute` are returned as the model made them. Default: on.
        check_tool_calls: bool = true,

        parallel_count: u32 = 1,
        /// The configuration parameter that holds the count.
        parallel_config_param: String,
        /// Default: 32.
        max_parallel_arms: u32 = 32,
        /// Arms running at once. Default: 5.
        max_concurrency: u32 = 5,
        /// Skips later execution groups after a failure.
        fail_fast: bool = false,
        /// Default: `judge` when there is a `resultSelectorPrompt`, else `first`.
        result_selection: ResultSelection =
            if given.result_selector_prompt.is_some() { ResultSelection::Judge } else { ResultSelection::First },
        /// The prompt that judges the arms' answers.
        result_selector_prompt: String,

        /// Models to ask, in order, when the selected one refuses.
        refusal_fallbacks: Vec<String> = Vec::new(),
        /// For each primary model, the only fallbacks that it may have.
        allowed_fallbacks: IndexMap<String, Vec<String>> = IndexMap::new(),
        max_fallbacks: u32 = u32::MAX,
        /// Categories whose refusals cost nothing before any output; `unspecified` stands for none.
        unbilled_refusals: Vec<String>,
        default_effort: EffortSetting,

        /// Logs each step of a run, and adds detail to failures.
        verbose: bool = false,
        /// Cuts logged messages to this many characters.
        max_error_length: u32 = u32::MAX,
    }
}

impl Settings {
    pub fn implied_output_type(&self) -> OutputType {
        let has_shape = self.output_schema.is_some() || self.output_example.is_some();
        self.output_type.unwrap_or(if has_shape { OutputType::Object } else { OutputType::String })
    }

    /// These settings over a lower level's. A type, a schema and an example describe one value, so a level
    /// that describes it afresh inherits none of the three.
    pub fn over(mut self, lower: &Self) -> Self {
        let describes_output = self.output_schema.is_some()
            || self.output_example.is_some()
            || self.output_type.is_some_and(|kind| kind != OutputType::Object);
        if describes_output {
            self.fill_from(&Self {
                output_type: None,
                output_schema: None,
                output_example: None,
                ..lower.clone()
            });
        } else {
            self.fill_from(lower);
        }
        self
    }
}

impl ResolvedSettings {
    pub fn has_circuits(&self) -> bool {
        self.circuit_failures > 0 && self.circuit_open_ms != Millis::OFF
    }

    pub fn validation(&self) -> ValidationBehavior {
        if self.skip_validation { ValidationBehavior::None } else { self.validation_behavior }
    }
}
