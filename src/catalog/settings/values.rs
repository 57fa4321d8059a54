//! The types of the settings' values.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::chat::Effort;

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct EffortPolicy {
    /// Default: `high`.
    pub default: Option<Effort>,
    pub ceiling: Option<Effort>,
    /// By agent id, or by a prefix that ends in `*`.
    pub agent_ceilings: Option<IndexMap<String, Effort>>,
    /// From this level up, a request needs an `effortJustification`.
    pub require_justification_at: Option<Effort>,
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

/// A part of a whole, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub struct Fraction(pub f64);

/// How often a rate-limited call is repeated. A number that the user gives serves for both.
#[derive(Clone, Copy, Debug)]
pub struct RateLimitRetries {
    pub before_switching: u32,
    pub on_last_candidate: u32,
}

impl From<u32> for RateLimitRetries {
    fn from(retries: u32) -> Self {
        Self { before_switching: retries, on_last_candidate: retries }
    }
}

/// How long a call may be silent before it is raced. A whole reply is silent until it is complete, so it
/// gets longer by default. A number that the user gives serves for both.
#[derive(Clone, Copy, Debug)]
pub struct RaceAfter {
    pub streamed: Millis,
    pub whole: Millis,
}

impl From<Millis> for RaceAfter {
    fn from(length: Millis) -> Self {
        Self { streamed: length, whole: length }
    }
}

impl Millis {
    pub const OFF: Self = Self(0);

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

impl TryFrom<f64> for Fraction {
    type Error = &'static str;

    fn try_from(part: f64) -> Result<Self, Self::Error> {
        if (0.0..=1.0).contains(&part) { Ok(Self(part)) } else { Err("expected a number from 0 to 1") }
    }
}

words! {
    pub enum SelectionStrategy { Default = "default", Specific = "specific", ByPower = "by_power" }
}

words! {
    pub enum PowerPreference { Highest = "highest", Lowest = "lowest", Balanced = "balanced" }
}

words! {
    pub enum CredentialScope { Any = "any", RuntimeOnly = "runtime_only" }
}

words! {
    pub enum FailoverStrategy {
        None = "none",
        SameModelDifferentVendor = "same_model_different_vendor",
        NextBestModel = "next_best_model",
        PowerRank = "power_rank",
    }
}

words! {
    pub enum FailoverModelStrategy {
        PreferSameModel = "prefer_same_model",
        PreferDifferentModel = "prefer_different_model",
        RequireSameModel = "require_same_model",
    }
}

words! {
    pub enum FailoverErrorScope {
        All = "all",
        NetworkOnly = "network_only",
        RateLimitOnly = "rate_limit_only",
        ServiceErrorOnly = "service_error_only",
    }
}

words! {
    pub enum RetryStrategy { Fixed = "fixed", Linear = "linear", Exponential = "exponential" }
}

words! {
    pub enum TemplateRole { Auto = "auto", System = "system", User = "user", None = "none" }
}

impl TemplateRole {
    /// A template that stands alone is the user's turn. Ahead of a conversation, it is the instructions.
    pub fn before(self, conversation_length: usize) -> Self {
        match self {
            Self::Auto if conversation_length == 0 => Self::User,
            Self::Auto => Self::System,
            chosen => chosen,
        }
    }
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
    pub enum JsonRepair { Off = "off", Local = "local", Model = "model" }
}

words! {
    pub enum ValidationBehavior { Strict = "strict", Warn = "warn", None = "none" }
}

words! {
    pub enum ParallelMode {
        None = "none",
        StaticCount = "static_count",
        ConfigParam = "config_param",
        ModelSpecific = "model_specific",
    }
}

words! {
    pub enum ResultSelection { First = "first", Random = "random", Consensus = "consensus", Judge = "judge" }
}
