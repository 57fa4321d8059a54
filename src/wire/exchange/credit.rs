//! Anthropic's fallback credit: a refused request's cached input, honoured by the next model asked.

use std::rc::Rc;

use crate::catalog::Offering;

use crate::json::{Document, Text, Writer};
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
    },
}

impl Credit {
    pub(super) fn refused(&self) -> Option<&Rc<Offering>> {
        if let Self::Redeem { refused, .. } = self { Some(refused) } else { None }
    }

    /// A redemption was written for the refused model, so that the two bodies match; this names `target`.
    pub(super) fn attach(&self, target: &Offering, encoded: &mut Encoded) {
        if matches!(self, Self::Off) {
            return;
        }
        match encoded.headers.iter_mut().find(|(name, _)| *name == "anthropic-beta") {
            Some((_, betas)) if betas.contains(BETA) => {}
            Some((_, betas)) => betas.extend([",", BETA]),
            None => encoded.headers.push(("anthropic-beta", BETA.into())),
        }
        let Self::Redeem { token, .. } = self else { return };
        let body = Document::parse_to_depth(std::mem::take(&mut encoded.body), 1).unwrap_or_default();
        let mut edits = Edits::default();
        edits.set("model", &target.api_name);
        // A token beside the provider's own fallbacks always fails.
        if !body.root().get("fallbacks").is_set() {
            let mut redemption = Writer::default();
            redemption.object().field("token", token).field("mode", "best_effort").end_object();
            edits.set(FIELD, redemption.take_json());
        }
        encoded.body = edits.apply(body.root());
    }

    /// Whether to send again after a redemption was rejected with `message`.
    pub(super) fn recover(&mut self, message: &str, input: &ChatInput, retried: &mut bool) -> bool {
        if message.contains("temporarily unavailable") && !std::mem::replace(retried, true) {
            return true;
        }
        // Without the token, server tools that have already run would run and be billed again.
        let has_server_tools = input.has_tools() && input.exposure().unbounded.is_some();
        if message.starts_with(FIELD) && has_server_tools {
            return false;
        }
        *self = Self::Ask;
        true
    }
}
