//! The usage of a chat call that its provider leaves unreported, above all when the call is cut.

use crate::catalog::Offering;
use crate::chat::{Error, ErrorClass, Metering, Usage};
use crate::engine::run::Run;
use crate::govern::{Fingerprint, OutputMeter};
use crate::wire::ChatExchange;

/// What is noted of a request before it is sent, since its text is freed while the reply still streams.
#[derive(Default)]
pub struct RequestNotes {
    /// Empty where cached input is no cheaper.
    prompt: Fingerprint,
    /// For each choice.
    max_tokens: Option<u64>,
    more_choices: u64,
    may_think: bool,
    has_uncounted_search: bool,
}

impl RequestNotes {
    pub fn of(exchange: &ChatExchange, offering: &Offering) -> Self {
        let price = offering.price.as_deref();
        let mut prompt = Fingerprint::default();
        if price.is_some_and(|price| price.cache_read.is_some()) {
            prompt = Fingerprint::at(offering);
            exchange.read_prompt(&mut |piece| prompt.add(piece));
        }
        Self {
            prompt,
            max_tokens: exchange.max_tokens().or(offering.capabilities.max_output_tokens),
            more_choices: exchange.choices() - 1,
            may_think: offering.capabilities.efforts.as_ref().is_some_and(|levels| !levels.is_empty()),
            has_uncounted_search: exchange.searches_uncounted()
                && price.is_some_and(|it| it.search.is_some()),
        }
    }

    /// Learns from the usage that was reported, and adds what it is known to leave out.
    pub fn review(&self, run: &Run, offering: &Offering, metering: &mut Metering) {
        let Some(usage) = &mut metering.usage else { return };
        run.engine.state.prompt_caches.remember(&self.prompt, offering.vendor.protocol, usage, run.now());
        if self.has_uncounted_search {
            usage.searches = usage.searches.max(1);
        }
    }

    /// Improves `counted`, which goes by the characters sent and seen alone. `error` is how the call ended.
    pub fn estimate(&self, run: &Run, counted: Usage, output: &OutputMeter, error: Option<&Error>) -> Usage {
        let mut usage = run.engine.state.prompt_caches.discount(&self.prompt, counted, run.now());
        let with_hidden = match error {
            // Other calls were refused on the strength of this count, so it is what the budget is charged.
            Some(error) if error.class == ErrorClass::BudgetExceeded => output.tokens(run.now()),
            Some(_) if self.may_think => counted.output_tokens + output.hidden_thinking(),
            _ => 0,
        };
        let each_choice = counted.output_tokens.max(with_hidden.min(self.max_tokens.unwrap_or(u64::MAX)));
        // Only the first choice is read, and the others are taken to keep pace with it.
        usage.output_tokens = each_choice.saturating_mul(1 + self.more_choices);
        usage.searches += u64::from(self.has_uncounted_search);
        usage
    }
}
