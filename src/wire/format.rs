//! The form of answer that a call asks for, which each protocol then spells in its own way.

use crate::chat::{Parameters, ResponseFormat};
use crate::json::Json;

pub enum Format<'a> {
    Any,
    Text,
    Json,
    Schema(&'a Json),
    /// The value of the protocol's own field.
    Verbatim(&'a Json),
}

impl<'a> Format<'a> {
    /// `schema` has already been narrowed to what the model takes.
    pub fn of(parameters: &'a Parameters, schema: Option<&'a Json>) -> Self {
        match (parameters.response_format, schema) {
            (Some(ResponseFormat::ModelSpecific), _) => {
                parameters.model_specific_response_format.as_ref().map_or(Self::Any, Self::Verbatim)
            }
            (_, Some(schema)) => Self::Schema(schema),
            (Some(ResponseFormat::Json), None) => Self::Json,
            (Some(ResponseFormat::Text | ResponseFormat::Markdown), None) => Self::Text,
            (Some(ResponseFormat::Any) | None, None) => Self::Any,
        }
    }
}
