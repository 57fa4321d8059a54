//! What an attempt cost.

use std::rc::Rc;

use super::run::Run;
use crate::catalog::{Offering, Price, undated};
use crate::chat::{Finish, Metering, Money, Protocol, Terms, Usage};
use crate::govern::{cost_of, cost_under, is_premium, is_unbilled};

/// What a call showed, however it ended.
#[derive(Default)]
pub struct Observed {
    pub metering: Metering,
    pub finish: Option<Finish>,
    pub reported_model: Option<String>,
    pub saw_output: bool,
    pub is_fallback: bool,
}

pub struct Bill {
    pub usage: Option<Usage>,
    pub cost: Option<Money>,
    pub terms: Terms,
}

impl Bill {
    pub const NOTHING: Self = Self {
        usage: None,
        cost: Some(Money::ZERO),
        terms: Terms { service_tier: None, inference_geo: None },
    };

    /// `estimate` stands in for whatever usage the provider did not report.
    pub fn of(run: &Run, offering: &Offering, observed: &Observed, estimate: &dyn Fn() -> Usage) -> Self {
        let metering = &observed.metering;
        let terms = Terms {
            service_tier: metering.service_tier.clone(),
            inference_geo: metering.inference_geo.clone(),
        };
        let follows_anthropic = offering.vendor.protocol == Protocol::Anthropic;
        let price = |model: Option<&str>, usage: &Usage, refused_at_once: Option<Option<&str>>| {
            if refused_at_once
                .is_some_and(|category| is_unbilled(&run.plan.settings, category, follows_anthropic))
            {
                return Some(Money::ZERO);
            }
            let card = price_at(run, offering, model)?;
            match card.tier_at(run.now()) {
                Some(off_peak) if !is_premium(&terms) => cost_of(usage, &card, Some(off_peak)),
                _ => cost_under(usage, &card, &terms),
            }
        };
        let refusal = observed.finish.as_ref().and_then(|finish| finish.refusal.as_ref());
        let refused_at_once =
            if observed.saw_output { None } else { refusal.map(|refusal| refusal.category.as_deref()) };

        let Some((last, earlier)) = metering.iterations.split_last() else {
            let usage = match metering.usage {
                Some(usage) if !metering.output_pending => usage,
                Some(usage) => {
                    let output_tokens = usage.output_tokens.max(estimate().output_tokens);
                    Usage { output_tokens, estimated: true, ..usage }
                }
                None => estimate(),
            };
            let cost =
                metering.cost.or_else(|| price(observed.reported_model.as_deref(), &usage, refused_at_once));
            return Self { usage: Some(usage), cost, terms };
        };
        let mut usage = last.usage;
        let mut cost = price(last.model.as_deref(), &last.usage, refused_at_once);
        for step in earlier {
            usage += step.usage;
            let refused = if step.usage.output_tokens == 0 {
                step.refused.as_ref().map(Option::as_deref)
            } else {
                None
            };
            cost = cost.zip(price(step.model.as_deref(), &step.usage, refused)).map(|(sum, more)| sum + more);
        }
        Self { usage: Some(usage), cost: metering.cost.or(cost), terms }
    }
}

/// The answering model's rates, else the requested one's, else the default.
pub fn price_at(run: &Run, offering: &Offering, answering: Option<&str>) -> Option<Rc<Price>> {
    // A dated snapshot of the requested model is that model, at whatever price the catalog gave it.
    let is_requested =
        |name: &&str| offering.price.is_some() && [*name, undated(name)].contains(&&*offering.api_name);
    let other = answering.filter(|name| !is_requested(name));
    other
        .and_then(|name| run.engine.catalog.price_of(&offering.vendor, name))
        .or_else(|| offering.price.clone())
        .or_else(|| run.plan.settings.default_pricing.clone())
}
