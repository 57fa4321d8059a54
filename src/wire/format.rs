//! The form of answer that a call asks for, which each protocol then spells in its own way.

use super::Dropped;
use crate::catalog::Offering;
use crate::chat::{Parameters, ResponseFormat};
use crate::json::Json;

pub enum Format<'a> {
    Any,
    Text,
    Json,
    Schema(Json),
    /// The value of the protocol's own field.
    Verbatim(&'a Json),
}

impl<'a> Format<'a> {
    /// A schema that the offering does not take, or that `fit` cannot adapt, is reported and left out.
    pub fn of(
        offering: &Offering,
        parameters: &'a Parameters,
        schema: Option<&Json>,
        dropped: &mut Dropped,
        fit: &dyn Fn(&Json) -> Option<Json>,
    ) -> Self {
        let plain = match parameters.response_format {
            Some(ResponseFormat::ModelSpecific) => {
                return parameters.model_specific_response_format.as_ref().map_or(Self::Any, Self::Verbatim);
            }
            Some(ResponseFormat::Json) => Self::Json,
            Some(ResponseFormat::Text | ResponseFormat::Markdown) => Self::Text,
            Some(ResponseFormat::Any) | None => Self::Any,
        };
        let Some(schema) = schema else { return plain };
        let is_taken = offering.capabilities.supports_structured_output != Some(false);
        if let Some(fitted) = is_taken.then(|| fit(schema)).flatten() {
            return Self::Schema(fitted);
        }
        dropped.add("schema");
        plain
    }
}
