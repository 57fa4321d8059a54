//! What a run has to get done, and for whom. This is the one place that tells a gateway client's request
//! from the library's; later stages go by what it decides.

use std::rc::Rc;

use super::request::Input;
use crate::chat::Protocol;
use crate::prompt::Attachment;
use crate::wire::kinds::Form;
use crate::wire::{ChatInput, ClientRequest, stored};

#[derive(Clone)]
pub enum Job {
    Chat(ChatJob),
    /// Counts a conversation's input tokens.
    Count(ChatInput),
    /// `for_client`: the reply goes to an OpenAI client as a body, not to the library as a value.
    Kind {
        form: Rc<Form>,
        for_client: bool,
    },
}

#[derive(Clone)]
pub struct ChatJob {
    pub input: ChatInput,
    pub recipient: Recipient,
}

#[derive(Clone)]
pub enum Recipient {
    /// Gets a result and neutral events. Its conversation is fitted to each model, with these files.
    Library { files: Rc<Vec<Attachment>> },
    /// Gets a body or a stream in its own protocol. Its conversation is sent as it is.
    Client(Rc<ClientRequest>),
}

/// How a chat's answer travels from the provider to the recipient.
#[derive(Clone, Copy)]
pub struct Delivery {
    /// The provider is asked for a stream.
    pub asks_for_stream: bool,
    /// Events are passed on as they arrive. Otherwise a stream is written once the answer is final.
    pub is_live: bool,
    /// The reply is kept for the result. A stream that is only relayed must not grow with its length.
    pub keeps_reply: bool,
    /// The result offers tool calls to be run, so those that are unsafe to run are taken out.
    pub vets_tool_calls: bool,
    /// The recipient reads only the reply's text, so a value that was repaired must take its place.
    pub value_replaces_text: bool,
}

impl From<Input> for Job {
    fn from(input: Input) -> Self {
        match input {
            Input::Chat { conversation, files } => Self::Chat(ChatJob {
                input: ChatInput::Neutral(conversation),
                recipient: Recipient::Library { files },
            }),
            Input::Proxied(client) => Self::Chat(ChatJob {
                input: ChatInput::Proxied(client.clone()),
                recipient: Recipient::Client(client),
            }),
            Input::Count(client) => Self::Count(ChatInput::Proxied(client)),
            Input::Kind { form, for_client } => Self::Kind { form, for_client },
        }
    }
}

impl Job {
    /// The protocol of the client that is waiting for a chat's answer.
    pub fn client_protocol(&self) -> Option<Protocol> {
        match self {
            Self::Chat(ChatJob { recipient: Recipient::Client(client), .. }) => Some(client.protocol),
            _ => None,
        }
    }

    pub fn is_for_client(&self) -> bool {
        match self {
            Self::Chat(_) => self.client_protocol().is_some(),
            Self::Count(_) => true,
            Self::Kind { for_client, .. } => *for_client,
        }
    }

    /// The first thing in the request that refers to state in a provider's account, such as a file's id.
    pub fn stored_reference(&self) -> Option<String> {
        match self {
            Self::Chat(ChatJob { input, .. }) | Self::Count(input) => match input {
                ChatInput::Neutral(conversation) => stored::in_conversation(conversation),
                ChatInput::Proxied(client) => stored::in_body(client.body()),
            },
            Self::Kind { form, .. } => stored::in_body(form.fields()),
        }
    }
}

impl Recipient {
    /// `checks_output`: the answer may be rejected and asked for again.
    pub fn delivery(&self, has_stream: bool, checks_output: bool) -> Delivery {
        match self {
            Self::Library { .. } => Delivery {
                asks_for_stream: has_stream,
                is_live: has_stream,
                keeps_reply: true,
                vets_tool_calls: true,
                value_replaces_text: false,
            },
            Self::Client(client) => {
                // A client cannot be told to discard an answer, so it gets only one that has passed.
                let is_live = has_stream && !checks_output;
                Delivery {
                    asks_for_stream: client.stream,
                    is_live,
                    keeps_reply: !is_live,
                    vets_tool_calls: false,
                    value_replaces_text: true,
                }
            }
        }
    }
}
