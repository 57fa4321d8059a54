//! A model at a vendor: what selection picks and an attempt calls.

use std::rc::Rc;

use super::{Price, ThinkingSwitch, Vendor, Weight};
use crate::chat::{Effort, ModelKind};
use crate::digest::QuickHash;

#[derive(Debug)]
pub struct Model {
    pub name: String,
    pub kind: ModelKind,
    /// False for a `vendor/apiName` that nothing describes, which may then serve any kind.
    pub kind_is_known: bool,
    pub power_rank: i32,
    /// The usable ones only, by priority descending; none when the model is not active.
    pub offerings: Vec<Rc<Offering>>,
}

#[derive(Debug)]
pub struct Offering {
    /// The catalog's name for the model, or `vendor/apiName` when it was named that way.
    pub model: String,
    pub kind: ModelKind,
    pub power_rank: i32,
    pub vendor: Rc<Vendor>,
    pub api_name: String,
    pub priority: i32,
    pub weight: Option<Weight>,
    pub tokens_per_minute: Option<u64>,
    /// The catalog's credentials attached to this offering, by id.
    pub credentials: Vec<String>,
    /// Offering > model > built-in table.
    pub price: Option<Rc<Price>>,
    /// Offering > model > built-in table.
    pub capabilities: Capabilities,
    /// For a decision or rerank model that a chat prompt plays: that prompt or route, or a chat model.
    pub backing_prompt: Option<String>,
}

impl Offering {
    /// Stands for the model at its vendor, by whichever of the catalog's names it is reached.
    pub fn deployment(&self) -> u64 {
        deployment_id(&self.vendor.name, &self.api_name)
    }

    /// A model goes by the catalog's name, or by the provider's, which `vendor/apiName` candidates share.
    pub fn is_same_model_as(&self, other: &Self) -> bool {
        self.model == other.model || self.api_name == other.api_name
    }
}

pub fn deployment_id(vendor: &str, api_name: &str) -> u64 {
    QuickHash::of(&[vendor, api_name]).finish()
}

layered! {
    /// What a model can do. Unset means unknown.
    pub struct Capabilities {
        pub max_input_tokens: Option<u64>,
        pub max_output_tokens: Option<u64>,
        /// The effort levels that it takes. Empty means none; when unknown, effort is sent as asked.
        pub efforts: Option<Vec<Effort>>,
        pub supports_prefill: Option<bool>,
        /// Replaces the instruction that stands in for a prefill; `{{prefill}}` marks the place.
        pub prefill_fallback_text: Option<String>,
        /// The media that it reads, such as `image/*`.
        pub mime_types: Option<Vec<String>>,
        pub max_file_bytes: Option<u64>,
        pub max_files: Option<u32>,
        /// The tokens that an image usually counts as, for budgets. Default: 1600.
        pub tokens_per_image: Option<u64>,
        /// False for a model that takes no JSON Schema as its output format.
        pub supports_structured_output: Option<bool>,
        /// False for a model that rejects `strict` on a tool. Default: as `supportsStructuredOutput`.
        pub supports_strict_tools: Option<bool>,
        /// True for a model that enforces a schema only in OpenAI's strict mode.
        pub strict_output: Option<bool>,
        /// The most optional keys that a schema may have for the model to enforce it.
        pub max_optional_keys: Option<u32>,
        /// When an output format may be set in a request that has tools. Default: `always`.
        pub format_with_tools: Option<FormatWithTools>,
        /// The parameters that it rejects, by OpenAI's names. They are left out and reported.
        pub rejects: Option<Vec<String>>,
        /// Those that it rejects only while it thinks.
        pub rejects_while_thinking: Option<Vec<String>>,
        /// A higher temperature is lowered to this one.
        pub max_temperature: Option<f64>,
        /// True for a model that rejects `topP` beside `temperature`.
        pub temperature_excludes_top_p: Option<bool>,
        /// True where Chat Completions takes `metadata` only with `store`.
        pub metadata_needs_store: Option<bool>,
        /// False for a model that rejects `temperature`, `topP` and `topK`.
        pub supports_sampling: Option<bool>,
        /// False for a model that rejects a required or named tool choice.
        pub supports_forced_tools: Option<bool>,
        /// True for a Claude model that takes system messages in the middle of a conversation.
        pub supports_system_turns: Option<bool>,
        /// False for a model whose thinking cannot be turned off.
        pub thinking_switchable: Option<bool>,
        /// The values of Anthropic's `thinking.type` that it takes.
        pub thinking_types: Option<Vec<String>>,
        /// How thinking is switched over Chat Completions. The vendor's dialect outranks it.
        pub thinking_switch: Option<ThinkingSwitch>,
        /// True for a model that thinks unless it is told not to.
        pub thinks_by_default: Option<bool>,
        /// True for a Gemini model that takes a thinking budget, not a level.
        pub thinks_by_budget: Option<bool>,
        /// True for a Claude model that shows its thinking only when asked for a summary.
        pub summary_on_request: Option<bool>,
        /// False for a Gemini model that takes earlier tool calls without a signature.
        pub requires_signatures: Option<bool>,
        /// False for a Gemini model that takes no media inside a tool result.
        pub supports_tool_result_media: Option<bool>,
        /// Whether it takes OpenAI's `prompt_cache_breakpoint`, or Bedrock's cache points.
        pub supports_cache_breakpoints: Option<bool>,
        /// Whose request fields it takes on Bedrock.
        pub family: Option<ModelFamily>,
        /// When an OpenAI model must be called through Responses instead of Chat Completions.
        pub needs_responses: Option<NeedsResponses>,
        pub max_choice_options: Option<u32>,
        pub max_score_levels: Option<u32>,
        pub max_state_tokens: Option<u64>,
        pub max_questions_per_call: Option<u32>,
        /// The form in which Bedrock or Vertex AI takes this embedding model's requests.
        pub embedding_api: Option<EmbeddingApi>,
    }
}

words! {
    pub enum NeedsResponses {
        Never = "never",
        /// For tools, unless reasoning is turned off.
        ToolsWithReasoning = "tools_with_reasoning",
        Tools = "tools",
        Always = "always",
    }
}

words! {
    pub enum FormatWithTools {
        Always = "always",
        /// Unless a tool call is required.
        Unforced = "unforced",
        Never = "never",
    }
}

words! {
    /// Bedrock's Converse is one format, but each maker's models take different parts of it.
    pub enum ModelFamily {
        Claude = "claude",
        Nova = "nova",
        GptOss = "gpt_oss",
        Gpt = "gpt",
        Mistral = "mistral",
        Other = "other",
    }
}

words! {
    pub enum EmbeddingApi {
        /// Bedrock's default.
        Titan = "titan",
        Cohere = "cohere",
        Nova = "nova",
        /// Vertex AI's default.
        Predict = "predict",
        /// `predict`, with one text in each call.
        PredictOne = "predict_one",
        EmbedContent = "embed_content",
    }
}
