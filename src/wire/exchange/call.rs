//! What one candidate is asked.

use std::rc::Rc;

use super::credit::Credit;
use crate::catalog::{Offering, ProviderSettings};
use crate::chat::{Parameters, ToolChoice};
use crate::json::{Json, Kind};
use crate::wire::ChatInput;

#[derive(Clone)]
pub struct ChatCall {
    pub offering: Rc<Offering>,
    pub input: ChatInput,
    /// Final. For a proxied request: the client's, filled from the route's and clamped.
    pub parameters: Parameters,
    pub provider: ProviderSettings,
    pub schema: Option<Json>,
    pub stream: bool,
    /// The model is the one first selected, so signatures without an issuer are presumed its own.
    /// When a credit is redeemed, this is said of the model that refused.
    pub is_primary: bool,
    pub is_primary_vendor: bool,
    pub credit: Credit,
}

impl ChatCall {
    /// The offering that the request is written for. A fallback credit holds only for the refused body.
    pub(super) fn addressee(&self) -> &Rc<Offering> {
        self.credit.refused().unwrap_or(&self.offering)
    }

    /// Whether the model must call a tool. A client's request need not be translated to tell.
    pub(super) fn forces_tool(&self) -> bool {
        match &self.input {
            ChatInput::Neutral(conversation) => {
                !conversation.tools.is_empty()
                    && conversation.tool_choice.as_ref().is_some_and(ToolChoice::is_forced)
            }
            ChatInput::Proxied(request) => {
                let choice = request.body().get("tool_choice");
                let mode = match choice.kind() {
                    Kind::Object => {
                        choice.get("allowed_tools").get("mode").or(choice.get("mode")).or(choice.get("type"))
                    }
                    _ => choice,
                };
                mode.is_set() && !mode.is("auto") && !mode.is("none") && request.has_tools()
            }
        }
    }
}
