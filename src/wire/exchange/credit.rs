//! Anthropic's fallback credit: a refused request's cached input, honoured by the next model asked.

use std::rc::Rc;

use indexmap::IndexSet;

use crate::catalog::Offering;
use crate::json::{Document, Json, Kind, Node, Text, Writer};
use crate::wire::forward::Edits;
use crate::wire::{ChatInput, Encoded};

const BETA: &str = "fallback-credit-2026-07-01";
const FIELD: &str = "fallback_credit_token";

#[derive(Clone, Default)]
pub enum Credit {
    #[default]
    Off,
    Ask,
    /// Sends the refused request again, thinking blocks included. `refused` is the offering that the
    /// request was first written for.
    Redeem {
        token: Text,
        refused: Rc<Offering>,
        /// What the refused model had said, which the token may demand be continued.
        partial: Option<Partial>,
    },
}

/// The blocks of a refused answer that another model can go on from.
#[derive(Clone)]
pub struct Partial {
    blocks: Json,
    ran_server_tools: bool,
}

/// What has been tried with one token.
#[derive(Default)]
pub(super) struct Recovery {
    has_repeated: bool,
    appends: bool,
}

impl Partial {
    /// Leaves out calls that have no result, and the whitespace that the answer ends in.
    fn of(content: Node) -> Option<Self> {
        let results: IndexSet<_> =
            content.items().filter_map(|block| block.get("tool_use_id").as_string()).collect();
        let is_kept = |block: &Node| match block.get("type").as_str().as_deref() {
            Some("fallback") | None => false,
            Some(kind) if kind.ends_with("tool_use") => {
                block.get("id").as_string().is_some_and(|id| results.contains(&id))
            }
            Some(_) => true,
        };
        let mut blocks: Vec<_> = content.items().filter(is_kept).collect();
        while blocks
            .pop_if(|last| last.get("text").as_str().is_some_and(|text| text.trim().is_empty()))
            .is_some()
        {}
        let (last, earlier) = blocks.split_last()?;
        let (mut trimmed, text) = (Edits::default(), last.get("text").as_str());
        trimmed.update("text", text.as_deref(), text.as_deref().map(str::trim_end));
        let mut out = Writer::default();
        trimmed.write(*last, earlier.iter().fold(out.array(), |out, block| out.value(block)));
        Some(Self { blocks: out.end_array().take_json(), ran_server_tools: !results.is_empty() })
    }
}

impl Credit {
    /// `continuable` is the refusal's.
    pub fn redeem(token: Text, refused: Rc<Offering>, continuable: Option<&Json>) -> Self {
        let partial = continuable.and_then(|content| Partial::of(content.document().ok()?.root()));
        Self::Redeem { token, refused, partial }
    }

    pub(super) fn refused(&self) -> Option<&Rc<Offering>> {
        if let Self::Redeem { refused, .. } = self { Some(refused) } else { None }
    }

    fn partial(&self) -> Option<&Partial> {
        if let Self::Redeem { partial, .. } = self { partial.as_ref() } else { None }
    }

    /// A redemption was written for the refused model, so that the two bodies match; this names `target`.
    pub(super) fn attach(&self, target: &Offering, recovery: &Recovery, encoded: &mut Encoded) {
        if matches!(self, Self::Off) {
            return;
        }
        match encoded.headers.iter_mut().find(|(name, _)| *name == "anthropic-beta") {
            Some((_, betas)) if betas.contains(BETA) => {}
            Some((_, betas)) => betas.extend([",", BETA]),
            None => encoded.headers.push(("anthropic-beta", BETA.into())),
        }
        let Self::Redeem { token, .. } = self else { return };
        let body = Document::parse_to_depth(std::mem::take(&mut encoded.body), 2).unwrap_or_default();
        let mut edits = Edits::default();
        edits.set("model", &target.api_name);
        if body.root().get("fallbacks").is_set() {
            // A token beside the provider's own fallbacks always fails.
        } else if self.partial().is_some_and(|partial| partial.ran_server_tools || recovery.appends) {
            // Served without its credit, the request would run those tools again and say nothing of it.
            edits.set(FIELD, token);
        } else {
            let mut redemption = Writer::default();
            redemption.object().field("token", token).field("mode", "best_effort").end_object();
            edits.set(FIELD, redemption.take_json());
        }
        if recovery.appends
            && let Some(partial) = self.partial()
        {
            let mut messages = Writer::default();
            body.root().get("messages").items().fold(messages.array(), |out, message| out.value(message));
            messages.object().field("role", "assistant").field("content", &partial.blocks).end_object();
            edits.put("messages", Some(messages.end_array().take_json()));
        }
        encoded.body = edits.apply(body.root());
    }

    /// The reply to an appended request holds only the rest of the answer. This is all of it.
    pub(super) fn joined(&self, recovery: &Recovery, reply: &Document) -> Option<Document> {
        if !recovery.appends {
            return None;
        }
        let start = self.partial()?.blocks.document().ok()?;
        let rest = Some(reply.root().get("content")).filter(|content| content.kind() == Kind::Array)?;
        let (mut content, mut edits) = (Writer::default(), Edits::default());
        start.root().items().chain(rest.items()).fold(content.array(), |out, block| out.value(block));
        edits.put("content", Some(content.end_array().take_json()));
        Document::parse(edits.apply(reply.root())).ok()
    }

    /// Whether to send again after a redemption was rejected with `message`.
    pub(super) fn recover(&mut self, message: &str, input: &ChatInput, recovery: &mut Recovery) -> bool {
        if message.contains("temporarily unavailable") && !std::mem::replace(&mut recovery.has_repeated, true)
        {
            return true;
        }
        let demands_continuation = message.starts_with(FIELD) && message.contains("continu");
        if demands_continuation && self.partial().is_some() && !std::mem::replace(&mut recovery.appends, true)
        {
            return true;
        }
        // Without the token, server tools that have already run would run and be billed again.
        let may_have_run = || message.starts_with(FIELD) && !input.exposure().provider_tools.is_empty();
        if self.partial().map_or_else(may_have_run, |partial| partial.ran_server_tools) {
            return false;
        }
        *self = Self::Ask;
        true
    }
}
