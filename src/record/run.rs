//! The record of one run.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Serialize, Serializer};

use super::{Step, Summary};
use crate::chat::{Conversation, ModelKind, Parameters, ToolCall};
use crate::json::{Json, Text};
use crate::prompt::User;

words! {
    #[derive(Default)]
    pub enum RunType {
        #[default]
        Single = "single",
        ParallelParent = "parallel_parent",
        ParallelChild = "parallel_child",
        ResultSelector = "result_selector",
    }
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    #[serde(flatten)]
    pub summary: Rc<Summary>,
    pub kind: ModelKind,
    pub run_type: RunType,
    /// The prompt or route.
    pub prompt: Option<String>,
    pub first_child_prompt: Option<String>,
    pub agent_id: Option<String>,
    pub user: Option<User>,
    /// From a gateway client's `x-fairlead-tags`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "declarations", ts(as = "Option<BTreeMap<String, String>>", optional))]
    pub tags: BTreeMap<String, String>,
    pub configuration_id: Option<String>,
    pub budget: Option<String>,
    pub parent_id: Option<String>,
    /// The run that this one repeats, as the caller said.
    pub rerun_of: Option<String>,
    /// What selection chose, before any failover or fallback.
    pub original_model: Option<String>,
    pub original_vendor: Option<String>,
    /// Milliseconds since the Unix epoch.
    pub started_at: u64,
    pub ended_at: Option<u64>,
    /// As sent in the last attempt.
    pub parameters: Option<Parameters>,
    pub validation_summary: Option<String>,
    pub commonest_validation_error: Option<String>,
    /// For a parallel arm, whether its answer was the one returned.
    pub was_selected: Option<bool>,
    /// Sizes and counts of a run that is not a chat, such as how many texts were embedded.
    pub sizes: Option<Json>,
    /// Of a run that was given tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "declarations", ts(as = "Option<Vec<Step>>", optional))]
    pub steps: Vec<Step>,
    #[serde(flatten)]
    pub content: RunContent,
}

/// What was said. All of it is null when `records.content` is off.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct RunContent {
    /// As sent in the last attempt.
    #[serde(serialize_with = "messages_of")]
    #[cfg_attr(feature = "declarations", ts(as = "Option<Vec<crate::chat::Message>>"))]
    pub messages: Option<Rc<Conversation>>,
    /// A decision's state and questions.
    pub input: Option<Json>,
    pub text: Option<Text>,
    pub value: Option<Json>,
    pub tool_calls: Option<Vec<ToolCall>>,
}

fn messages_of<S: Serializer>(
    conversation: &Option<Rc<Conversation>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    conversation.as_ref().map(|conversation| &conversation.messages).serialize(serializer)
}
