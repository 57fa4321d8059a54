//! How a run behaves. Each setting may be given on a request, a prompt or route, or under `defaults`.

use indexmap::IndexMap;
use serde::Deserialize;

use super::Price;
use crate::chat::{Effort, EffortSetting};
use crate::json::Json;

layered! {
    pub struct Settings {
        /// Default: `specific` when the prompt lists models, else `default`.
        pub selection_strategy: Option<SelectionStrategy>,
        /// Selects with another prompt's models and selection settings.
        pub model_selection_prompt: Option<String>,
        /// When off, the kind's other models follow the listed ones. Default: on.
        pub require_specific_models: Option<bool>,
        pub min_power_rank: Option<i32>,
        pub power_preference: Option<PowerPreference>,
        /// Looks for every candidate's key, not only until one has it.
        pub force_full_evaluation: Option<bool>,
        pub credential_scope: Option<CredentialScope>,

        pub failover_strategy: Option<FailoverStrategy>,
        pub failover_model_strategy: Option<FailoverModelStrategy>,
        /// Switches to another candidate. Default: 3.
        pub failover_max_attempts: Option<u32>,
        pub failover_delay_seconds: Option<Seconds>,
        pub failover_error_scope: Option<FailoverErrorScope>,
        /// Default: 0 while another candidate remains, 3 on the last.
        pub rate_limit_retries: Option<u32>,
        /// Retries of network and server errors on the last candidate. Default: 2.
        pub transient_retries: Option<u32>,
        /// Provider calls in one run or arm, whatever their cause. Default: 12.
        pub max_calls: Option<u32>,
        pub retry_strategy: Option<RetryStrategy>,
        /// Default: 500.
        pub retry_delay_ms: Option<Millis>,

        /// Bounds each attempt; 0 disables. Default: 600000, and 60000 for decisions.
        pub timeout_ms: Option<Millis>,
        /// Bounds a stream's wait for its first content. Default: off.
        pub first_content_timeout_ms: Option<Millis>,

        pub template_role: Option<TemplateRole>,
        /// What printing an undefined variable does. Default: `strict`, which fails.
        pub undefined: Option<Undefined>,
        /// An IANA name, for the time placeholders. Default: UTC.
        pub timezone: Option<String>,
        /// Text that the answer must begin with.
        pub assistant_prefill: Option<String>,
        pub prefill_fallback_mode: Option<PrefillFallbackMode>,

        /// Default: `object` when there is a schema or an example, else `string`.
        pub output_type: Option<OutputType>,
        /// A JSON Schema.
        pub output_schema: Option<Json>,
        /// An example value whose keys may carry rules, such as `"tags:[1+]"`.
        pub output_example: Option<Json>,
        pub json_repair: Option<JsonRepair>,
        /// The prompt that `jsonRepair: model` runs, instead of the built-in one.
        pub json_repair_prompt: Option<String>,
        /// Strips rule markers from every key of the output.
        pub clean_validation_syntax: Option<bool>,
        pub validation_behavior: Option<ValidationBehavior>,
        pub skip_validation: Option<bool>,
        /// Reruns after invalid output. Default: 2.
        pub max_retries: Option<u32>,

        pub parallel_mode: Option<ParallelMode>,
        pub parallel_count: Option<u32>,
        /// The configuration parameter that holds the count.
        pub parallel_config_param: Option<String>,
        /// Default: 32.
        pub max_parallel_arms: Option<u32>,
        /// Arms running at once. Default: 5.
        pub max_concurrency: Option<u32>,
        /// Skips later execution groups after a failure.
        pub fail_fast: Option<bool>,
        pub result_selection: Option<ResultSelection>,
        /// The prompt that judges the arms' answers.
        pub result_selector_prompt: Option<String>,

        /// Models to ask, in order, when the selected one refuses.
        pub refusal_fallbacks: Option<Vec<String>>,
        /// For each primary model, the only fallbacks that it may have.
        pub allowed_fallbacks: Option<IndexMap<String, Vec<String>>>,
        pub max_fallbacks: Option<u32>,
        /// Categories whose refusals cost nothing before any output; `unspecified` stands for none.
        pub unbilled_refusals: Option<Vec<String>>,
        pub default_effort: Option<EffortSetting>,
        pub effort_policy: Option<EffortPolicy>,
        /// The price of models that have none.
        pub default_pricing: Option<std::rc::Rc<Price>>,
        /// The budget that pays.
        pub budget: Option<String>,

        /// Logs each step of a run, and adds detail to failures.
        pub verbose: Option<bool>,
        /// Cuts logged messages to this many characters.
        pub max_error_length: Option<u32>,
    }
}

impl Settings {
    pub const DEFAULT_PARALLEL_ARMS: u32 = 32;

    pub fn implied_output_type(&self) -> OutputType {
        let has_shape = self.output_schema.is_some() || self.output_example.is_some();
        self.output_type.unwrap_or(if has_shape { OutputType::Object } else { OutputType::String })
    }

    pub fn validation(&self) -> ValidationBehavior {
        match self.skip_validation {
            Some(true) => ValidationBehavior::None,
            _ => self.validation_behavior.unwrap_or_default(),
        }
    }
}

spec! {
    #[derive(Clone, Debug)]
    pub struct EffortPolicy {
        /// Default: `high`.
        pub default: Option<Effort>,
        pub ceiling: Option<Effort>,
        /// By agent id, or by a prefix that ends in `*`.
        pub agent_ceilings: Option<IndexMap<String, Effort>>,
        /// From this level up, a request needs an `effortJustification`.
        pub require_justification_at: Option<Effort>,
    }
}

/// A length of time in milliseconds. As a limit, 0 means none.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub struct Millis(pub u64);

/// A length of time in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub struct Seconds(pub f64);

impl Millis {
    pub fn as_limit(self) -> Option<u64> {
        (self.0 > 0).then_some(self.0)
    }
}

impl TryFrom<f64> for Millis {
    type Error = &'static str;

    fn try_from(ms: f64) -> Result<Self, Self::Error> {
        Seconds::try_from(ms).map(|_| Self(ms.ceil() as u64))
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        if seconds >= 0.0 { Ok(Self(seconds)) } else { Err("a length of time cannot be negative") }
    }
}

words! {
    pub enum SelectionStrategy { Default = "default", Specific = "specific", ByPower = "by_power" }
}

words! {
    #[derive(Default)]
    pub enum PowerPreference { #[default] Highest = "highest", Lowest = "lowest", Balanced = "balanced" }
}

words! {
    #[derive(Default)]
    pub enum CredentialScope { #[default] Any = "any", RuntimeOnly = "runtime_only" }
}

words! {
    #[derive(Default)]
    pub enum FailoverStrategy {
        None = "none",
        SameModelDifferentVendor = "same_model_different_vendor",
        #[default]
        NextBestModel = "next_best_model",
        PowerRank = "power_rank",
    }
}

words! {
    #[derive(Default)]
    pub enum FailoverModelStrategy {
        #[default]
        PreferSameModel = "prefer_same_model",
        PreferDifferentModel = "prefer_different_model",
        RequireSameModel = "require_same_model",
    }
}

words! {
    #[derive(Default)]
    pub enum FailoverErrorScope {
        #[default]
        All = "all",
        NetworkOnly = "network_only",
        RateLimitOnly = "rate_limit_only",
        ServiceErrorOnly = "service_error_only",
    }
}

words! {
    #[derive(Default)]
    pub enum RetryStrategy { Fixed = "fixed", Linear = "linear", #[default] Exponential = "exponential" }
}

words! {
    #[derive(Default)]
    pub enum TemplateRole { #[default] System = "system", User = "user", None = "none" }
}

words! {
    #[derive(Default)]
    #[cfg_attr(feature = "declarations", ts(rename = "UndefinedBehavior"))]
    pub enum Undefined { #[default] Strict = "strict", Lenient = "lenient" }
}

words! {
    #[derive(Default)]
    pub enum PrefillFallbackMode {
        #[default]
        Ignore = "ignore",
        None = "none",
        SystemInstruction = "system_instruction",
    }
}

words! {
    #[derive(Default)]
    pub enum OutputType {
        #[default]
        String = "string",
        Number = "number",
        Boolean = "boolean",
        Date = "date",
        Object = "object",
    }
}

words! {
    #[derive(Default)]
    pub enum JsonRepair { Off = "off", #[default] Local = "local", Model = "model" }
}

words! {
    #[derive(Default)]
    pub enum ValidationBehavior { #[default] Strict = "strict", Warn = "warn", None = "none" }
}

words! {
    #[derive(Default)]
    pub enum ParallelMode {
        #[default]
        None = "none",
        StaticCount = "static_count",
        ConfigParam = "config_param",
        ModelSpecific = "model_specific",
    }
}

words! {
    pub enum ResultSelection { First = "first", Random = "random", Consensus = "consensus", Judge = "judge" }
}
