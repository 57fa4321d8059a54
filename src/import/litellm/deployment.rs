//! One entry of `model_list`.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::endpoint::{Endpoint, Key, could_hold_key};
use super::providers::Provider;
use super::reasons::reason_for;
use super::settings::take_time_limits;
use super::vendors::{Vendors, needs_insecure_http, variable_for};
use crate::catalog::{Catalog, Presets, built_in_price, is_pattern};
use crate::chat::ModelKind;
use crate::import::section::{Section, tidy};

const PARAMETERS: [(&str, &str); 11] = [
    ("temperature", "temperature"),
    ("top_p", "topP"),
    ("top_k", "topK"),
    ("min_p", "minP"),
    ("frequency_penalty", "frequencyPenalty"),
    ("presence_penalty", "presencePenalty"),
    ("seed", "seed"),
    ("max_tokens", "maxTokens"),
    ("max_completion_tokens", "maxTokens"),
    ("reasoning_effort", "effort"),
    ("stop", "stopSequences"),
];

/// Each with the number of LiteLLM's units in ours.
const RATES: [(&str, &str, f64); 7] = [
    ("input_cost_per_token", "input", 1e6),
    ("output_cost_per_token", "output", 1e6),
    ("cache_read_input_token_cost", "cacheRead", 1e6),
    ("cache_creation_input_token_cost", "cacheWrite", 1e6),
    ("input_cost_per_character", "characters", 1e6),
    ("output_cost_per_image", "image", 1.0),
    ("input_cost_per_query", "search", 1.0),
];

/// Each kind's `mode`, and the words that give it away in a name.
const KINDS: [(ModelKind, &str, &[&str]); 5] = [
    (ModelKind::Rerank, "rerank", &["rerank"]),
    (ModelKind::Embedding, "embedding", &["embed", "bge-", "minilm"]),
    (ModelKind::Transcription, "audio_transcription", &["whisper", "transcribe"]),
    (ModelKind::Speech, "audio_speech", &["tts"]),
    (ModelKind::Image, "image_generation", &["dall-e", "gpt-image", "imagen"]),
];

pub struct Deployment {
    pub place: String,
    /// Its `model_name`.
    pub group: String,
    pub vendor: String,
    pub api_name: String,
    /// None for chat.
    pub kind: Option<ModelKind>,
    /// Its `weight`, `rpm` and `tpm`. The first of these that a group uses shares its traffic.
    pub measures: [Option<f64>; 3],
    pub tokens_per_minute: Option<f64>,
    /// Lowest first.
    pub order: Option<f64>,
    /// More keys for its offering.
    pub facts: Map<String, Value>,
    pub parameters: Map<String, Value>,
    pub extra_body: Option<Value>,
    /// Keys for its route. Each is a number, of which more is more lenient.
    pub limits: Map<String, Value>,
}

impl Deployment {
    /// An error says why it cannot be carried at all.
    pub fn read(
        mut entry: Section,
        credentials: &IndexMap<String, Map<String, Value>>,
        vertex_defaults: &Map<String, Value>,
        vendors: &mut Vendors,
    ) -> Result<Self, String> {
        let group = entry.text("model_name").ok_or("it has no `model_name`")?;
        let mut params = entry.section("litellm_params");
        let mut info = entry.section("model_info");
        if let Some(name) = params.text("litellm_credential_name") {
            params.fill_from(credentials.get(&name).ok_or("its credential is not in `credential_list`")?);
        }
        let model = params.text("model").ok_or("it has no `litellm_params.model`")?;
        if [&model, &group].iter().any(|name| name.contains("os.environ/") || name.contains("${")) {
            return Err("a catalog cannot take a model's name from the environment".into());
        }
        let (provider, api_name) = Provider::of(&model, params.text("custom_llm_provider").as_deref())?;
        if is_pattern(&api_name) && !is_pattern(&group) {
            return Err("its `model` has a `*`, and its `model_name` has none".into());
        }
        if provider.preset_name() == "vertex" {
            params.fill_from(vertex_defaults);
        }
        let vendor = vendors.draft(&provider, Endpoint::read(&provider, &mut params)?);

        let mut take_measure = |key| {
            let beside = entry.number(key);
            params.number(key).or(beside)
        };
        let measures @ [_, requests_per_minute, tokens_per_minute] =
            ["weight", "rpm", "tpm"].map(&mut take_measure);
        let mut deployment = Self {
            place: entry.place.clone(),
            kind: read_kind(&mut info, [&api_name, &group])?,
            vendor: vendor.name.clone(),
            measures,
            tokens_per_minute: tokens_per_minute.map(f64::round).filter(|limit| *limit > 0.0),
            order: params.number("order").map(f64::round),
            facts: Map::new(),
            parameters: take_parameters(&mut params),
            extra_body: take_extra_body(&mut params),
            limits: take_time_limits(&mut params, "timeout"),
            group,
            api_name,
        };
        if let Some(retries) = params.number("num_retries").or_else(|| params.number("max_retries")) {
            deployment.limits.insert("transientRetries".into(), tidy(retries.round()));
        }
        if !is_pattern(&deployment.group) {
            deployment.facts = take_facts(&provider, &deployment.api_name, &mut params, &mut info);
        } else if deployment.tokens_per_minute.is_some() {
            entry
                .notes
                .left
                .add(&entry.place, "its `tpm` is no limit here, since a wildcard has no offering");
        }
        deployment.check(&vendor.spec)?;

        if requests_per_minute.is_some() {
            let what = "`rpm` is no limit here, and only weighs a deployment against its group; a 429 moves its traffic";
            entry.notes.changed.add(&entry.place, what);
        }
        if matches!(vendor.endpoint.key, Key::Written(_)) {
            params.remark(
                "api_key",
                &format!("the key is not copied; put it in {}", variable_for(&vendor.name)),
            );
        }
        if needs_insecure_http(&provider, &vendor.endpoint) {
            params
                .remark("api_base", "its key travels unencrypted, as it did, so it has `allowInsecureHttp`");
        }
        vendors.keep(vendor);
        for section in [params, info, entry] {
            section.finish(reason_for);
        }
        Ok(deployment)
    }

    pub fn is_same_offering(&self, other: &Self) -> bool {
        self.vendor == other.vendor && self.api_name == other.api_name
    }

    pub fn offering(&self) -> Map<String, Value> {
        let mut offering = Map::new();
        offering.insert("vendor".into(), json!(self.vendor));
        if self.api_name != self.group {
            offering.insert("apiName".into(), json!(self.api_name));
        }
        offering.extend(self.tokens_per_minute.map(|limit| ("tokensPerMinute".into(), tidy(limit))));
        offering.extend(self.facts.clone());
        offering
    }

    /// Loads it as a catalog of its own, so that one bad value costs one deployment and not the whole import.
    fn check(&self, vendor: &Value) -> Result<(), String> {
        let mut parameters = self.parameters.clone();
        parameters.insert(
            "vendorOptions".into(),
            json!(self.extra_body.as_ref().map(|body| json!({ &self.vendor: body }))),
        );
        let mut route = self.limits.clone();
        let target = format!("{}/{}", self.vendor, self.api_name);
        route.insert("model".into(), json!({ "model": target, "modelParameters": parameters }));
        let mut catalog = Map::new();
        catalog.insert("vendors".into(), json!({ &self.vendor: vendor }));
        if !is_pattern(&self.group) {
            catalog.insert("models".into(), json!({ &self.group: self.offering() }));
        }
        catalog.insert("routes".into(), json!({ &self.group: route }));
        Catalog::load(&Value::from(catalog).to_string(), Presets::Listed).map(drop).map_err(|error| {
            format!("{}: {}", error.path.rsplit('.').next().unwrap_or_default(), error.message)
        })
    }
}

/// A catalog's model is for chat unless it says otherwise, while LiteLLM lets any model serve any route.
fn read_kind(info: &mut Section, names: [&str; 2]) -> Result<Option<ModelKind>, String> {
    let found = match info.text("mode").as_deref() {
        Some("chat" | "completion" | "responses") => None,
        Some(mode) => {
            let unserved = || format!("the mode `{mode:.40}` is not served");
            Some(KINDS.iter().find(|(_, known, _)| *known == mode).ok_or_else(unserved)?)
        }
        None => {
            let names = names.join(" ").to_ascii_lowercase();
            KINDS.iter().find(|(.., words)| words.iter().any(|word| names.contains(word)))
        }
    };
    Ok(found.map(|(kind, ..)| *kind))
}

fn take_extra_body(params: &mut Section) -> Option<Value> {
    let body = params.take("extra_body")?;
    if could_hold_key("extra_body", &body) {
        params.leave("extra_body", "`vendorOptions` are plain text, and this could hold a key");
        return None;
    }
    Some(body)
}

fn take_parameters(params: &mut Section) -> Map<String, Value> {
    let mut parameters = Map::new();
    for (theirs, ours) in PARAMETERS {
        let value = match params.take(theirs) {
            // Here a lone string would be split at its commas.
            Some(stop @ Value::String(_)) if theirs == "stop" => json!([stop]),
            Some(value) => value,
            None => continue,
        };
        parameters.insert(ours.into(), value);
    }
    parameters
}

fn take_facts(
    provider: &Provider,
    api_name: &str,
    params: &mut Section,
    info: &mut Section,
) -> Map<String, Value> {
    let mut facts = Map::new();
    for (theirs, ours) in [("max_input_tokens", "maxInputTokens"), ("max_output_tokens", "maxOutputTokens")] {
        facts.extend(
            info.number(theirs).filter(|size| *size >= 1.0).map(|size| (ours.into(), tidy(size.round()))),
        );
    }
    let mut price = Map::new();
    for (theirs, ours, units) in RATES {
        let described = info.number(theirs);
        price.extend(params.number(theirs).or(described).map(|rate| (ours.into(), tidy(rate * units))));
    }
    let base_model = info.text("base_model").or_else(|| params.text("base_model"));
    if !price.is_empty() {
        if let Some(list_price) = price_of(provider, base_model.as_deref().unwrap_or(api_name)) {
            add_cache_rate(&mut price, &list_price);
        }
        facts.insert("price".into(), price.into());
    } else if let Some(base_model) = base_model {
        match price_of(provider, &base_model) {
            Some(price) => facts.extend([("price".into(), price)]),
            None => {
                info.leave("base_model", "no price is built in for this model; give the offering a `price`")
            }
        }
    }
    facts
}

/// A price without `cacheRead` charges cached tokens in full, so it gets the discount of the model's list price.
fn add_cache_rate(price: &mut Map<String, Value>, list_price: &Value) {
    let listed = |name: &str| list_price.get(name)?.as_f64().filter(|rate| *rate > 0.0);
    if let Some(input) = price.get("input").and_then(Value::as_f64)
        && let (Some(listed_input), Some(listed_read)) = (listed("input"), listed("cacheRead"))
    {
        price.entry("cacheRead").or_insert(tidy(input * listed_read / listed_input));
    }
}

/// The built-in price of the model behind a deployment that has a name of its own.
fn price_of(provider: &Provider, base_model: &str) -> Option<Value> {
    let by_own_provider = || {
        let (provider, name) = Provider::of(base_model, None).ok()?;
        built_in_price(provider.preset.as_ref()?, &name)
    };
    let card = provider.preset.as_ref().and_then(|preset| built_in_price(preset, base_model));
    serde_json::from_str(card.or_else(by_own_provider)?).ok()
}
