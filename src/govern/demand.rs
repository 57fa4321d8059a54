//! What a call asks of a budget.

use super::{Estimate, WorstCase};
use crate::catalog::Offering;
use crate::chat::Usage;
use crate::wire::{DEFAULT_MAX_TOKENS, Exposure};

/// Each error says why such a budget cannot cover the call.
pub struct Demand {
    /// What a budget reserves by default.
    pub estimate: Result<Estimate, String>,
    /// What a strict budget reserves.
    pub worst_case: Result<WorstCase, String>,
}

impl Demand {
    /// `max_tokens` is the limit that is sent, if any.
    pub fn of_chat(exposure: Exposure, offering: &Offering, max_tokens: Option<u64>) -> Self {
        let estimate = if exposure.in_background {
            Err("a background response is billed after the call has ended".into())
        } else {
            Ok(Estimate::of_chat(&exposure, offering, max_tokens))
        };
        let worst_case = WorstCase::of_chat(exposure, offering, max_tokens.unwrap_or(DEFAULT_MAX_TOKENS));
        Self { estimate, worst_case }
    }

    /// For a call whose size is known before it is made, such as an embedding.
    pub fn fixed(likely: Usage, most: Usage) -> Self {
        let worst_case = WorstCase { usage: most, ..WorstCase::default() };
        Self { estimate: Ok(Estimate::fixed(likely)), worst_case: Ok(worst_case) }
    }
}
