//! One item of a response's `output`, as it grows.

use crate::chat::ToolCall;
use crate::json::{Json, Text, TextBuilder, Writer};
use crate::wire::sse;
use crate::wire::tools::{CallForm, ClientTool, InputStream};

pub enum Body {
    Text,
    Refusal,
    Reasoning {
        encrypted_content: Option<Text>,
    },
    Call(ToolCallItem),
    Image {
        data: Text,
        format: String,
    },
    /// An item that a Responses provider wrote.
    Native(Json),
}

/// A tool call in the client's terms.
pub struct ToolCallItem {
    id: String,
    tool: ClientTool,
    /// Set for a free-form tool, until its call is closed.
    pub input: Option<InputStream>,
}

impl ToolCallItem {
    pub fn new(id: &str, tool: ClientTool) -> Self {
        Self { id: id.into(), input: (tool.form == CallForm::FreeForm).then(InputStream::default), tool }
    }

    fn write(&self, text: &Text, status: &str, out: &mut Writer) {
        let kind = match self.tool.form {
            CallForm::Function => "function_call",
            CallForm::FreeForm => "custom_tool_call",
            CallForm::Search => "tool_search_call",
        };
        out.field("type", kind).field("status", status).field("call_id", &self.id);
        if self.tool.form == CallForm::Search {
            let arguments = sse::on_one_line(ToolCall::arguments_from(text).raw());
            out.field("execution", "client").key("arguments").raw(&arguments);
            return;
        }
        out.field("name", &self.tool.name).optional("namespace", self.tool.namespace.as_ref());
        out.field(if self.tool.form == CallForm::FreeForm { "input" } else { "arguments" }, text);
        // Without this, Codex would pass the plain text on as if it were encrypted.
        if self.tool.wanted_encryption {
            out.key("encrypted_function_args").raw("[]");
        }
    }
}

/// What the events that fill an item are called.
pub struct EventNames {
    /// The events that open and close its one part, if it has parts.
    pub part: Option<(&'static str, &'static str)>,
    /// The key that numbers that part.
    pub part_index: Option<&'static str>,
    pub delta: &'static str,
    pub done: &'static str,
    /// The key of the whole text in the `done` event.
    pub text_key: &'static str,
}

const CONTENT_PART: (&str, &str) = ("response.content_part.added", "response.content_part.done");
const TEXT: EventNames = EventNames {
    part: Some(CONTENT_PART),
    part_index: Some("content_index"),
    delta: "response.output_text.delta",
    done: "response.output_text.done",
    text_key: "text",
};
const REFUSAL: EventNames = EventNames {
    delta: "response.refusal.delta",
    done: "response.refusal.done",
    text_key: "refusal",
    ..TEXT
};
const REASONING: EventNames = EventNames {
    part: Some(("response.reasoning_summary_part.added", "response.reasoning_summary_part.done")),
    part_index: Some("summary_index"),
    delta: "response.reasoning_summary_text.delta",
    done: "response.reasoning_summary_text.done",
    text_key: "text",
};
const CALL: EventNames = EventNames {
    part: None,
    part_index: None,
    delta: "response.function_call_arguments.delta",
    done: "response.function_call_arguments.done",
    text_key: "arguments",
};
const FREE_FORM_CALL: EventNames = EventNames {
    delta: "response.custom_tool_call_input.delta",
    done: "response.custom_tool_call_input.done",
    text_key: "input",
    ..CALL
};

impl Body {
    /// A search's arguments have no events, and come with the finished item.
    pub fn has_text_events(&self) -> bool {
        !matches!(self, Self::Call(call) if call.tool.form == CallForm::Search)
    }

    pub fn id_prefix(&self) -> &'static str {
        match self {
            Self::Text | Self::Refusal => "msg",
            Self::Reasoning { .. } => "rs",
            Self::Call(call) => match call.tool.form {
                CallForm::Function => "fc",
                CallForm::FreeForm => "ctc",
                CallForm::Search => "tsc",
            },
            Self::Image { .. } | Self::Native(_) => "ig",
        }
    }

    pub fn event_names(&self) -> &'static EventNames {
        match self {
            Self::Text | Self::Image { .. } | Self::Native(_) => &TEXT,
            Self::Refusal => &REFUSAL,
            Self::Reasoning { .. } => &REASONING,
            Self::Call(call) if call.tool.form == CallForm::FreeForm => &FREE_FORM_CALL,
            Self::Call(_) => &CALL,
        }
    }

    pub fn write_part(&self, text: &Text, out: &mut Writer) {
        match self {
            Self::Reasoning { .. } => out.object().field("type", "summary_text").field("text", text),
            Self::Refusal => out.object().field("type", "refusal").field("refusal", text),
            _ => {
                out.object().field("type", "output_text").field("text", text);
                out.key("annotations").raw("[]").key("logprobs").raw("[]")
            }
        }
        .end_object();
    }
}

pub struct Item {
    pub id: String,
    pub body: Body,
    /// The text or arguments so far. Once the item is closed they are in `text`.
    pub growing: TextBuilder,
    pub text: Text,
    pub status: &'static str,
}

impl Item {
    pub const OPEN: &str = "in_progress";

    pub fn write(&self, out: &mut Writer) {
        if let Body::Native(item) = &self.body {
            out.raw(&sse::on_one_line(item.raw()));
            return;
        }
        out.object().field("id", &self.id);
        let write_parts = |key, out: &mut Writer| {
            out.key(key).array();
            if !self.text.is_empty() {
                self.body.write_part(&self.text, out);
            }
            out.end_array();
        };
        match &self.body {
            Body::Reasoning { encrypted_content } => {
                out.field("type", "reasoning").optional("encrypted_content", encrypted_content.as_ref());
                write_parts("summary", out);
            }
            Body::Call(call) => call.write(&self.text, self.status, out),
            Body::Image { data, format } => {
                out.field("type", "image_generation_call").field("status", self.status);
                out.field("output_format", format)
                    .field("result", (self.status != Self::OPEN).then_some(data));
            }
            _ => write_parts(
                "content",
                out.field("type", "message").field("status", self.status).field("role", "assistant"),
            ),
        }
        out.end_object();
    }
}
