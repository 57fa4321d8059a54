//! Sampling and format parameters. What is unset is never sent.

use indexmap::IndexMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::json::{Json, decode};

layered! {
    #[derive(PartialEq, Serialize)]
    #[cfg_attr(feature = "declarations", ts(rename = "ModelParameters"))]
    pub struct Parameters {
        #[serde(skip_serializing_if = "Option::is_none")]
        pub temperature: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub top_p: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub top_k: Option<i64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub min_p: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub frequency_penalty: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub presence_penalty: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub seed: Option<i64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub logprobs: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub top_logprobs: Option<u32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub max_tokens: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub effort: Option<EffortSetting>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub response_format: Option<ResponseFormat>,
        /// Sent verbatim as the provider's format field when `responseFormat` is `model_specific`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub model_specific_response_format: Option<Json>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub stop_sequences: Option<StopSequences>,
        /// Sent as the provider's `metadata`, where it has one.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub metadata: Option<Json>,
        /// More fields for the request body, by vendor name. Each object goes only to its vendor.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub vendor_options: Option<IndexMap<String, Json>>,
    }
}

impl Parameters {
    pub fn effort_level(&self) -> Option<Effort> {
        self.effort.map(|effort| effort.0)
    }

    /// None for an empty list too, which some providers reject.
    pub fn stops(&self) -> Option<&[String]> {
        self.stop_sequences.as_ref().map(|stops| stops.0.as_slice()).filter(|stops| !stops.is_empty())
    }
}

words! {
    /// How hard a model thinks, least first.
    pub enum Effort {
        None = "none",
        Minimal = "minimal",
        Low = "low",
        Medium = "medium",
        High = "high",
        XHigh = "xhigh",
        Max = "max",
    }
}

words! {
    pub enum ResponseFormat {
        Any = "any",
        Text = "text",
        Markdown = "markdown",
        Json = "json",
        ModelSpecific = "model_specific",
    }
}

/// A level, or a number: 1 to 33 is `low`, 34 to 66 `medium`, 67 to 100 `high`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
pub struct EffortSetting(
    #[cfg_attr(
        feature = "declarations",
        ts(as = "Either<Effort, u8>", inline),
        schemars(with = "Either<Effort, u8>")
    )]
    pub Effort,
);

/// A list, or one string with commas between the sequences.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
pub struct StopSequences(
    #[cfg_attr(
        feature = "declarations",
        ts(type = "string | Array<string>"),
        schemars(with = "Either<String, Vec<String>>")
    )]
    pub Vec<String>,
);

#[cfg(feature = "declarations")]
#[derive(ts_rs::TS, schemars::JsonSchema)]
#[ts(untagged)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only describes a shape")]
enum Either<A, B> {
    First(A),
    Second(B),
}

impl<'de> Deserialize<'de> for EffortSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let document = Json::deserialize(deserializer)?.document().map_err(D::Error::custom)?;
        Ok(Self(match document.root().as_f64().map(f64::round) {
            None => decode(document.root()).map_err(D::Error::custom)?,
            Some(1.0..=33.0) => Effort::Low,
            Some(34.0..=66.0) => Effort::Medium,
            Some(67.0..=100.0) => Effort::High,
            Some(_) => return Err(D::Error::custom("a numeric effort is from 1 to 100")),
        }))
    }
}

impl<'de> Deserialize<'de> for StopSequences {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let document = Json::deserialize(deserializer)?.document().map_err(D::Error::custom)?;
        let Some(joined) = document.root().as_str() else {
            return decode(document.root()).map(Self).map_err(D::Error::custom);
        };
        // A line break is a common stop sequence, so only spaces and tabs are trimmed.
        let sequences = joined.split(',').map(|sequence| sequence.trim_matches([' ', '\t']));
        Ok(Self(sequences.filter(|sequence| !sequence.is_empty()).map(str::to_owned).collect()))
    }
}
