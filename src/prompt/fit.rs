//! Fits a conversation to one candidate: its media, the request's files, and the prefill.

use std::rc::Rc;

use super::attachment::Attachment;
use super::media::Reader;
use crate::catalog::{Offering, PrefillFallbackMode};
use crate::chat::{Content, Conversation, Media, Message, Part, Protocol, Role};
use crate::json::TextBuilder;

const PREFILL_INSTRUCTION: &str = "Begin your reply with exactly this text, nothing before it: {{prefill}}";

pub struct FitInput<'a> {
    pub files: &'a [Attachment],
    pub prefill: Option<&'a str>,
    pub prefill_fallback_mode: PrefillFallbackMode,
    /// Whether the candidate's protocol can carry a piece of media.
    pub carries: &'a dyn Fn(&Media) -> bool,
}

pub struct Fitted {
    /// The one that was given, when nothing had to change.
    pub conversation: Rc<Conversation>,
    /// The prefill as it is sent, when the model takes one.
    pub native_prefill: Option<String>,
    /// A prompt's stop sequences are written for the text after its prefill, so without it they could
    /// cut the answer at its start. A request's own are always sent.
    pub withholds_prompt_stops: bool,
    pub warnings: Vec<String>,
}

pub fn fit(conversation: &Rc<Conversation>, offering: &Offering, input: &FitInput) -> Fitted {
    let mut fitted = Fitted {
        conversation: conversation.clone(),
        native_prefill: None,
        withholds_prompt_stops: false,
        warnings: Vec::new(),
    };
    let reader = Reader { offering, carries: input.carries };
    for (index, message) in conversation.messages.iter().enumerate() {
        if let Some(content) = reader.adapt(&message.content, message.role, &mut fitted.warnings)
            && let Some(message) = fitted.messages().get_mut(index)
        {
            message.content = content;
        }
    }
    if !input.files.is_empty() {
        fitted.attach(input.files, &reader);
    }
    if let Some(prefill) = input.prefill.filter(|prefill| !prefill.is_empty()) {
        fitted.prefill(prefill, offering, input.prefill_fallback_mode);
    }
    fitted
}

impl Fitted {
    fn messages(&mut self) -> &mut Vec<Message> {
        &mut Rc::make_mut(&mut self.conversation).messages
    }

    fn attach(&mut self, files: &[Attachment], reader: &Reader) {
        let Offering { capabilities, model, .. } = reader.offering;
        let parts = self.conversation.messages.iter().flat_map(|message| &message.content);
        let present = parts.filter(|part| matches!(part.content, Content::Media(_))).count();
        let room = capabilities.max_files.map_or(usize::MAX, |most| (most as usize).saturating_sub(present));
        let (mut native, mut inlined) = (Vec::new(), Vec::new());
        for (index, file) in files.iter().enumerate() {
            let obstacle = match file.media.as_ref().filter(|media| reader.reads(media)) {
                None => "cannot read its type",
                Some(_) if capabilities.max_file_bytes.is_some_and(|most| file.bytes() > Some(most)) => {
                    "takes no file that large"
                }
                Some(_) if native.len() >= room => "takes no more files",
                Some(media) => {
                    native.push(Content::Media(media.clone()).into());
                    continue;
                }
            };
            match file.inlined() {
                Some(part) => inlined.push(part),
                None => {
                    let name = file.name.clone().unwrap_or_else(|| format!("files[{index}]"));
                    self.warnings
                        .push(format!("`{name}` was left out: {model} {obstacle}, and it has no `text`"));
                }
            }
        }
        native.append(&mut inlined);
        if !native.is_empty() {
            self.add_to_last_user_message(native);
        }
    }

    fn add_to_last_user_message(&mut self, parts: Vec<Part>) {
        let messages = self.messages();
        if let Some(message) = messages.iter_mut().rfind(|message| message.role == Role::User) {
            // Providers want tool results first.
            let results =
                message.content.iter().take_while(|part| matches!(part.content, Content::ToolResult { .. }));
            let at = results.count();
            message.content.splice(at..at, parts);
        } else {
            let at = messages.iter().take_while(|message| message.role == Role::System).count();
            messages.insert(at, Message { role: Role::User, content: parts });
        }
    }

    fn prefill(&mut self, prefill: &str, offering: &Offering, mode: PrefillFallbackMode) {
        // Claude refuses a final assistant turn that ends in white space.
        let trims = matches!(offering.vendor.protocol, Protocol::Anthropic | Protocol::Bedrock);
        let sent = if trims { prefill.trim_end() } else { prefill };
        if offering.capabilities.supports_prefill == Some(true) && !sent.is_empty() {
            self.messages().push(Message::text(Role::Assistant, sent));
            self.native_prefill = Some(sent.into());
            return;
        }
        self.withholds_prompt_stops = true;
        if mode == PrefillFallbackMode::SystemInstruction {
            let wording =
                offering.capabilities.prefill_fallback_text.as_deref().unwrap_or(PREFILL_INSTRUCTION);
            self.instruct(&wording.replace("{{prefill}}", prefill));
        }
    }

    fn instruct(&mut self, instruction: &str) {
        let messages = self.messages();
        let Some(system) = messages.iter_mut().find(|message| message.role == Role::System) else {
            return messages.insert(0, Message::text(Role::System, instruction));
        };
        match system.content.last_mut() {
            // Text up to a cache marker stays as it is, so that the cache still serves it.
            Some(Part { content: Content::Text { text }, cache: None, .. }) => {
                let mut joined = TextBuilder::default();
                joined.push(text);
                joined.push_str(&format!("\n\n{instruction}"));
                *text = joined.finish();
            }
            _ => system.content.push(Part::text(format!("\n\n{instruction}"))),
        }
    }
}
