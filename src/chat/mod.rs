//! Provider-neutral messages, replies, usage and errors.

mod error;
mod message;
mod money;
mod parameters;
mod read;
mod reply;
mod signature;
mod tool;
mod usage;

pub use error::{Bound, Error, ErrorClass, ErrorDetails};
pub use message::{CacheTtl, Content, Conversation, Media, MediaKind, Message, Part, Role, Source, ToolCall};
pub use money::Money;
pub use parameters::{Effort, EffortSetting, Parameters, ResponseFormat, StopSequences};
pub use reply::{Delta, Finish, Refusal, Reply, ReplyBuilder, StopReason};
pub use signature::{Issuer, Signature};
pub use tool::{Tool, ToolChoice};
pub use usage::{Iteration, MediumTokens, Metering, Terms, Usage, estimate_tokens};

words! {
    /// A wire format. Vendors that share one differ by data, never by a second codec.
    pub enum Protocol {
        OpenAiChat = "openai-chat",
        OpenAiResponses = "openai-responses",
        Anthropic = "anthropic",
        Gemini = "gemini",
        Bedrock = "bedrock",
    }
}

words! {
    /// What a model does.
    #[derive(Default)]
    pub enum ModelKind {
        #[default]
        Chat = "chat",
        Embedding = "embedding",
        Image = "image",
        Speech = "speech",
        Transcription = "transcription",
        Rerank = "rerank",
        Decision = "decision",
    }
}
