//! The three groups of settings that share one object wherever a user writes them.

use super::{Millis, Settings};
use crate::chat::Parameters;
use crate::json::{Fields, Json, Problem};

layered! {
    /// How a provider is spoken to. These may also be set on a vendor: request > prompt > vendor > defaults.
    pub struct ProviderSettings {
        /// The longest silence on a connection; 0 disables. Default: 600000.
        pub idle_timeout_ms: Option<Millis>,
        /// Bounds the whole run, retries and waits included. Default: off.
        pub deadline_ms: Option<Millis>,
        /// Sends `max_tokens` instead of `max_completion_tokens`.
        pub legacy_max_tokens: Option<bool>,
        /// Lets a key travel over plain HTTP to another machine.
        pub allow_insecure_http: Option<bool>,
        /// Lets the gateway's clients refer to the responses, files and containers in a provider's account.
        pub share_stored_state: Option<bool>,
        /// Whether a client's conversation that is translated for Claude gets cache markers. Default: `auto`.
        pub prompt_caching: Option<PromptCaching>,
        pub expose_error_body: Option<bool>,
        pub expose_malformed_args: Option<bool>,
        /// Sent verbatim as the provider's thinking field. Null suppresses a lower level's.
        #[serde(default, deserialize_with = "crate::declare::nullable", skip_serializing_if = "Option::is_none")]
        pub thinking: Option<Option<Json>>,
        /// Turns thinking on or off, however the provider spells that. Null suppresses a lower level's.
        #[serde(default, deserialize_with = "crate::declare::nullable", skip_serializing_if = "Option::is_none")]
        pub thinking_mode: Option<Option<ThinkingMode>>,
    }
}

impl ProviderSettings {
    /// None if a connection may be silent for ever.
    pub fn idle_limit_ms(&self) -> Option<u64> {
        self.idle_timeout_ms.map_or(Some(600_000), Millis::as_limit)
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        match (&self.thinking, self.thinking_mode) {
            (Some(Some(_)), Some(Some(_))) => Err("give `thinking` or `thinkingMode`, not both"),
            _ => Ok(()),
        }
    }
}

words! {
    pub enum ThinkingMode { On = "on", Off = "off" }
}

words! {
    pub enum PromptCaching { Auto = "auto", Off = "off" }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub settings: Settings,
    pub parameters: Parameters,
    pub provider: ProviderSettings,
}

impl Options {
    pub fn take(fields: &mut Fields) -> Result<Self, Problem> {
        if fields.is_empty() {
            return Ok(Self::default());
        }
        Ok(Self { settings: fields.take()?, parameters: fields.take()?, provider: fields.take()? })
    }
}
