//! What billing needs to know of a request, beside the usage that its provider reports.

use super::ChatExchange;
use crate::chat::Protocol;

/// The members of a request that make its prompt, in the order in which a model reads them.
const PROMPT_MEMBERS: [&str; 5] = ["tools", "system", "instructions", "messages", "input"];

impl ChatExchange {
    /// Shows the prompt piece by piece. Two calls that share a prefix in the provider's cache begin with
    /// the same pieces.
    pub fn read_prompt(&self, see: &mut dyn FnMut(&str)) {
        match self.request.call.input.request() {
            Some(request) if self.request.forwards => {
                for member in PROMPT_MEMBERS {
                    see(request.body().get(member).raw());
                }
            }
            _ => self.request.call.input.read_prompt(see),
        }
    }

    /// How many answers are asked for.
    pub fn choices(&self) -> u64 {
        self.request.call.input.request().map_or(1, |request| request.choices.into())
    }

    /// Chat Completions searches once for such a request, and does not count that in its usage.
    pub fn searches_uncounted(&self) -> bool {
        let asks =
            self.request.call.input.request().is_some_and(|it| it.body().get("web_search_options").is_set());
        self.protocol() == Protocol::OpenAiChat && self.request.forwards && asks
    }
}
