//! Leaves out or lowers the sampling parameters that a model is known to reject.

use crate::catalog::Offering;
use crate::chat::{Effort, EffortSetting, Parameters, Protocol};
use crate::wire::Dropped;
use crate::wire::families::Family;

const SAMPLING: [&str; 3] = ["temperature", "top_p", "top_k"];

/// What about a request bears on the parameters that it may have.
pub struct Circumstances {
    pub protocol: Protocol,
    pub thinks: bool,
    /// The reply is to be stored at the provider.
    pub is_stored: bool,
}

/// Returns why `temperature` was left out, if it was.
pub fn fit(
    parameters: &mut Parameters,
    offering: &Offering,
    request: &Circumstances,
    dropped: &mut Dropped,
) -> Option<&'static str> {
    let capabilities = &offering.capabilities;
    let mut rejected: Vec<(&str, &'static str)> = Vec::new();
    if capabilities.supports_sampling == Some(false) {
        rejected.extend(SAMPLING.map(|name| (name, "the model takes no sampling parameters")));
    }
    rejected.extend(
        capabilities.rejects.iter().flatten().map(|name| (name.as_str(), "the model does not take it")),
    );
    if request.thinks {
        // A temperature of 1 is the default, which a thinking model does take.
        let is_default = |name: &str| name == "temperature" && parameters.temperature == Some(1.0);
        let names = capabilities.rejects_while_thinking.iter().flatten().filter(|name| !is_default(name));
        rejected.extend(names.map(|name| (name.as_str(), "the model does not take it while thinking")));
    }
    if request.protocol == Protocol::OpenAiChat
        && capabilities.metadata_needs_store == Some(true)
        && !request.is_stored
    {
        rejected.push(("metadata", "the reply is not stored"));
    }
    let is_high = parameters.effort_level() >= Some(Effort::High);
    if is_high && request.protocol == Protocol::Bedrock && Family::of(offering) == Family::Nova {
        // Nova takes no limit at high effort, and a budget relies on the limit.
        if parameters.max_tokens.is_some() {
            parameters.effort = Some(EffortSetting(Effort::Medium));
            dropped.add("effort (lowered)");
        } else {
            rejected.extend(SAMPLING.map(|name| (name, "the model does not take it at high effort")));
        }
    }

    let mut temperature_dropped = None;
    for (name, why) in rejected {
        if unset(parameters, name) == Some(true) {
            dropped.add(name);
            if name == "temperature" {
                temperature_dropped = Some(why);
            }
        }
    }
    if let Some(temperature) = &mut parameters.temperature {
        // No provider goes above 2, so a higher value is the caller's mistake, and is sent as it is.
        if let Some(highest) = capabilities.max_temperature
            && (highest..=2.0).contains(temperature)
            && *temperature != highest
        {
            *temperature = highest;
            dropped.add("temperature (lowered)");
        }
        if capabilities.temperature_excludes_top_p == Some(true) && parameters.top_p.take().is_some() {
            dropped.add("top_p");
        }
    }
    temperature_dropped
}

/// Whether `name` is one of the parameters that every protocol's request is read into.
pub fn is_known(name: &str) -> bool {
    unset(&mut Parameters::default(), name).is_some()
}

/// Whether the parameter had any effect. None if there is no such parameter.
fn unset(parameters: &mut Parameters, name: &str) -> Option<bool> {
    Some(match name {
        "temperature" => parameters.temperature.take().is_some(),
        "top_p" => parameters.top_p.take().is_some(),
        "top_k" => parameters.top_k.take().is_some(),
        "min_p" => parameters.min_p.take().is_some(),
        "frequency_penalty" => parameters.frequency_penalty.take().is_some_and(|penalty| penalty != 0.0),
        "presence_penalty" => parameters.presence_penalty.take().is_some_and(|penalty| penalty != 0.0),
        "seed" => parameters.seed.take().is_some(),
        "logprobs" => parameters.logprobs.take().is_some(),
        "top_logprobs" => parameters.top_logprobs.take().is_some(),
        "stop" => parameters.stop_sequences.take().is_some(),
        "metadata" => parameters.metadata.take().is_some(),
        _ => return None,
    })
}
