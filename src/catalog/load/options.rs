//! Checking settings: that the names in them exist, and that they do not contradict one another.

use super::inside;
use crate::catalog::index::unknown;
use crate::catalog::{Catalog, Options, OutputType, ParallelMode, Price, RunFacts, Vendor, pattern};
use crate::chat::{Parameters, ResponseFormat};
use crate::json::{Node, Problem, Step};

fn at(key: &str, message: impl Into<String>) -> Problem {
    Problem::new(vec![Step::Key(key.into())], message)
}

fn deeper(mut problem: Problem, step: Step) -> Problem {
    problem.path.push(step);
    problem
}

pub(super) fn require(holds: bool, key: &str, message: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(at(key, message)) }
}

impl Catalog {
    /// Checks one level of settings, such as a request's. Paths start at the object that holds them.
    pub fn check_options(&self, options: &Options) -> Result<(), Problem> {
        let settings = &options.settings;
        for (key, name) in [
            ("modelSelectionPrompt", &settings.model_selection_prompt),
            ("jsonRepairPrompt", &settings.json_repair_prompt),
            ("resultSelectorPrompt", &settings.result_selector_prompt),
        ] {
            name.iter().try_for_each(|name| self.check_prompt_name(name)).map_err(|why| at(key, why))?;
        }
        for (key, count) in [
            ("maxCalls", settings.max_calls),
            ("maxSteps", settings.max_steps),
            ("parallelCount", settings.parallel_count),
            ("maxParallelArms", settings.max_parallel_arms),
            ("maxConcurrency", settings.max_concurrency),
        ] {
            require(count != Some(0), key, "expected 1 or more")?;
        }
        self.check_budget(settings.budget.as_deref()).map_err(|why| at("budget", why))?;
        for (index, name) in settings.refusal_fallbacks.iter().flatten().enumerate() {
            self.check_route_or_model(name)
                .map_err(|why| deeper(at("refusalFallbacks", why), Step::Index(index)))?;
        }
        for (primary, allowed) in settings.allowed_fallbacks.iter().flatten() {
            let mut names = [primary].into_iter().chain(allowed);
            let checked = names.try_for_each(|name| self.check_route_or_model(name));
            checked.map_err(|why| deeper(at("allowedFallbacks", why), Step::Key(primary.clone())))?;
        }
        settings
            .default_pricing
            .as_deref()
            .map_or(Ok(()), check_price)
            .map_err(|why| at("defaultPricing", why))?;
        self.check_vendor_options(&options.parameters)?;
        options.provider.check().map_err(|why| at("thinkingMode", why))
    }

    /// The checks for what the catalog itself says, where a setting's companion cannot come from a request.
    pub(super) fn check_written_options(&self, options: &Options, node: Node) -> Result<(), Problem> {
        let checked = self.check_options(options).and_then(|()| check_ranges(&options.parameters));
        checked
            .and_then(|()| check_companions(options, &self.defaults))
            .map_err(|problem| inside(node, problem))
    }

    pub(super) fn check_vendor_options(&self, parameters: &Parameters) -> Result<(), Problem> {
        for (vendor, fields) in parameters.vendor_options.iter().flatten() {
            let problem = |why| deeper(at("vendorOptions", why), Step::Key(vendor.clone()));
            if !self.vendors.contains_key(vendor) && !Vendor::is_preset(vendor) {
                return Err(problem(self.unknown_vendor(vendor)));
            }
            if !fields.raw().starts_with('{') {
                return Err(problem("expected an object of fields for the request body".into()));
            }
        }
        Ok(())
    }

    pub(super) fn check_prompt_name(&self, name: &str) -> Result<(), String> {
        if self.prompts.contains_key(name) {
            Ok(())
        } else {
            Err(unknown("prompt", name, &mut self.prompts.keys()))
        }
    }

    fn check_route_or_model(&self, name: &str) -> Result<(), String> {
        if pattern::is_pattern(name) {
            return Err("a pattern cannot stand here; name a route or a model".into());
        }
        if self.route_named(name).is_some() { Ok(()) } else { self.model(name).map(drop) }
    }
}

pub(super) fn check_ranges(parameters: &Parameters) -> Result<(), Problem> {
    require(parameters.temperature.is_none_or(|value| value >= 0.0), "temperature", "expected 0 or more")?;
    for (key, share) in [("topP", parameters.top_p), ("minP", parameters.min_p)] {
        require(
            share.is_none_or(|share| (0.0..=1.0).contains(&share)),
            key,
            "expected a number from 0 to 1",
        )?;
    }
    Ok(())
}

fn check_companions(options: &Options, defaults: &Options) -> Result<(), Problem> {
    let (own, lower) = (&options.settings, &defaults.settings);
    if let Some(count) = own.parallel_count {
        let most_arms = own.clone().over(lower).resolve(RunFacts::default()).max_parallel_arms;
        let message = format!("more than {most_arms} arms; lower it, or raise `maxParallelArms`");
        require(count <= most_arms, "parallelCount", &message)?;
    }
    let has_parameter = own.parallel_config_param.is_some() || lower.parallel_config_param.is_some();
    require(
        own.parallel_mode != Some(ParallelMode::ConfigParam) || has_parameter,
        "parallelMode",
        "`config_param` needs `parallelConfigParam`, the parameter that holds the count",
    )?;
    let has_format =
        [options, defaults].iter().any(|level| level.parameters.model_specific_response_format.is_some());
    require(
        options.parameters.response_format != Some(ResponseFormat::ModelSpecific) || has_format,
        "responseFormat",
        "`model_specific` needs `modelSpecificResponseFormat`, the JSON to send",
    )?;
    if let (Some(output_type), Some(schema)) = (own.output_type, &own.output_schema)
        && output_type != OutputType::Object
    {
        let schema = schema.document()?;
        let wants_object = ["object", "array"].iter().any(|kind| schema.root().get("type").is(kind));
        require(!wants_object, "outputType", "`outputSchema` describes an object or array; write `object`")?;
    }
    Ok(())
}

pub(super) fn check_price(price: &Price) -> Result<(), &'static str> {
    if *price == Price::default() {
        return Err("a price needs at least one rate, such as `input`; write 0 for what is free");
    }
    let services = || price.service_tiers.iter().flat_map(|tiers| tiers.values());
    if services().any(|card| card.service_tiers.is_some()) {
        return Err("a service tier cannot have `serviceTiers` of its own");
    }
    if !price.inference_geos.iter().flatten().all(|(_, multiple)| (0.0..=100.0).contains(multiple)) {
        return Err("each of `inferenceGeos` is a multiple of the rates, from 0 to 100");
    }
    if let Some(spans) = &price.peak_hours {
        if !spans.iter().all(|[from, to]| 0.0 <= *from && from < to && *to <= 24.0) {
            return Err("each span of `peakHours` runs from an hour to a later one, within 0 to 24");
        }
        if !price.service_tiers.iter().any(|tiers| tiers.contains_key(Price::OFF_PEAK)) {
            return Err("`peakHours` needs the other hours' rates, as the service tier `off_peak`");
        }
    }
    for card in [price].into_iter().chain(services()) {
        if card.above_input_tokens.is_some() {
            return Err("`aboveInputTokens` belongs in an entry of `tiers`");
        }
        let mut lower = None;
        for tier in card.tiers.iter().flatten() {
            if tier.above_input_tokens <= lower {
                return Err(
                    "each entry of `tiers` needs an `aboveInputTokens`, higher than the one before it",
                );
            }
            if tier.tiers.is_some() || tier.service_tiers.is_some() {
                return Err(
                    "an entry of `tiers` holds only rates; put its `tiers` under `serviceTiers` instead",
                );
            }
            lower = tier.above_input_tokens;
        }
    }
    Ok(())
}
