//! What one hop of a refusal chain passes to the next: Anthropic's credit for the refused request's input.

use std::cell::Cell;
use std::rc::Rc;

use crate::catalog::Offering;
use crate::govern::CREDIT_LIFETIME_MS;
use crate::json::{Json, Text};
use crate::select::Target;
use crate::wire::Credit;

/// Where in its refusal chain a run is.
#[derive(Default)]
pub(super) struct Hop {
    /// Without a chain, no credit is asked for.
    pub has_chain: bool,
    pub is_fallback: bool,
    pub token: Option<CreditToken>,
}

pub(super) struct CreditToken {
    pub value: Text,
    pub issuer: Target,
    pub issued_at: u64,
    /// The refused answer that came with the token.
    pub continuable: Option<Json>,
    /// The offering that the refused body was first written for. A credit needs that same body.
    pub written_for: Rc<Offering>,
    pub was_rejected: Cell<bool>,
}

impl Hop {
    /// A token goes only to the vendor and key that it came from, while it is fresh.
    pub fn credit_at(&self, target: &Target, now_ms: u64) -> Credit {
        match &self.token {
            Some(token)
                if !token.was_rejected.get()
                    && now_ms < token.issued_at + CREDIT_LIFETIME_MS
                    && token.issuer.offering().vendor.name == target.offering().vendor.name
                    && token.issuer.credential == target.credential =>
            {
                Credit::redeem(token.value.clone(), token.written_for.clone(), token.continuable.as_ref())
            }
            _ if self.has_chain => Credit::Ask,
            _ => Credit::Off,
        }
    }

    /// The provider rejected the token, so it is not sent again.
    pub fn reject_token(&self) {
        if let Some(token) = &self.token {
            token.was_rejected.set(true);
        }
    }
}
