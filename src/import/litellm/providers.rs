//! LiteLLM's providers, and which preset each one is.

use crate::catalog::{Vendor, built_in_models};

/// Those whose preset has another name.
const RENAMED: [(&str, &str); 12] = [
    ("azure_ai", "azure"),
    ("bedrock_converse", "bedrock"),
    ("fireworks_ai", "fireworks"),
    ("hosted_vllm", "vllm"),
    ("llamafile", "llamacpp"),
    ("lm_studio", "lmstudio"),
    ("nvidia_nim", "nvidia"),
    ("ollama_chat", "ollama"),
    ("together_ai", "together"),
    ("vercel_ai_gateway", "vercel"),
    ("vertex_ai", "vertex"),
    ("vertex_ai_beta", "vertex"),
];

/// Those that need no preset, as they speak OpenAI's protocol, each with its address if it has one.
const COMPATIBLE: [(&str, Option<&str>); 10] = [
    ("cohere", Some("https://api.cohere.ai/compatibility/v1")),
    ("cohere_chat", Some("https://api.cohere.ai/compatibility/v1")),
    ("custom_openai", None),
    ("docker_model_runner", None),
    ("infinity", None),
    ("jina_ai", Some("https://api.jina.ai/v1")),
    ("litellm_proxy", None),
    ("openai_like", None),
    ("voyage", Some("https://api.voyageai.com/v1")),
    ("xinference", None),
];
const COHERE_RERANK_URL: &str = "https://api.cohere.com/v2";

/// Where LiteLLM looks for a key that a deployment does not name, if the preset does not look there.
const KEY_VARIABLES: [(&str, &str); 11] = [
    ("azure_ai", "AZURE_AI_API_KEY"),
    ("cohere", "COHERE_API_KEY"),
    ("cohere_chat", "COHERE_API_KEY"),
    ("fireworks_ai", "FIREWORKS_AI_API_KEY"),
    ("hosted_vllm", "HOSTED_VLLM_API_KEY"),
    ("huggingface", "HUGGINGFACE_API_KEY"),
    ("jina_ai", "JINA_AI_API_KEY"),
    ("litellm_proxy", "LITELLM_PROXY_API_KEY"),
    ("openai_like", "OPENAI_LIKE_API_KEY"),
    ("together_ai", "TOGETHERAI_API_KEY"),
    ("voyage", "VOYAGE_API_KEY"),
];

/// How the names start that LiteLLM takes without a provider.
const BARE_NAMES: [(&str, &[&str]); 4] = [
    (
        "openai",
        &["gpt-", "chatgpt-", "ft:", "o1", "o3", "o4", "text-embedding-", "dall-e", "whisper", "tts-"],
    ),
    ("anthropic", &["claude-"]),
    ("vertex_ai", &["gemini-"]),
    ("bedrock", &["anthropic.", "amazon.", "meta.", "mistral.", "cohere.", "us.", "eu.", "apac.", "global."]),
];

/// What may stand before a model's name to choose among a provider's APIs. The engine chooses by itself.
const API_PREFIXES: [(&str, &[&str]); 3] = [
    ("bedrock", &["converse/", "invoke/"]),
    ("openai", &["responses/", "chat_completions/"]),
    ("azure", &["responses/", "o_series/", "gpt5_series/"]),
];

pub struct Provider {
    /// LiteLLM's name for it.
    pub name: String,
    pub preset: Option<Vendor>,
    /// The address of one that has no preset.
    pub usual_url: Option<&'static str>,
}

impl Provider {
    /// The provider of `model`, and its own name for the model. `named` is the `custom_llm_provider`.
    pub fn of(model: &str, named: Option<&str>) -> Result<(Self, String), String> {
        let (name, api_name) = match (named, model.split_once('/')) {
            (Some(name), Some((prefix, rest))) if prefix == name => (name, rest),
            (Some(name), _) => (name, model),
            (None, Some(split)) => split,
            (None, None) => {
                (provider_of_bare(model).ok_or("its `model` does not say which provider serves it")?, model)
            }
        };
        if name == "auto_router" {
            return Err("there is no routing by a prompt's content".into());
        }
        let preset_name = RENAMED.iter().find(|(theirs, _)| *theirs == name).map_or(name, |(_, ours)| ours);
        let preset = Vendor::preset(preset_name).filter(|preset| preset.script.is_none());
        let compatible = COMPATIBLE.iter().find(|(known, _)| *known == name);
        if preset.is_none() && compatible.is_none() {
            return Err(format!(
                "there is no preset for the provider `{name:.40}`; if it speaks OpenAI's protocol, add it as a \
                 vendor with a `baseUrl`"
            ));
        }
        let mut prefixes = API_PREFIXES.iter().filter(|(of, _)| *of == preset_name).flat_map(|(_, all)| *all);
        let api_name = prefixes.find_map(|prefix| api_name.strip_prefix(prefix)).unwrap_or(api_name);
        let is_coheres_rerank = name == "cohere" && api_name.starts_with("rerank");
        let usual_url =
            if is_coheres_rerank { Some(COHERE_RERANK_URL) } else { compatible.and_then(|(_, url)| *url) };
        Ok((Self { name: name.into(), preset, usual_url }, api_name.into()))
    }

    pub fn preset_name(&self) -> &str {
        self.preset.as_ref().map_or("", |preset| &preset.name)
    }

    /// Where the key is when a deployment names none.
    pub fn key_variables(&self) -> Vec<String> {
        let own =
            KEY_VARIABLES.iter().filter(|(name, _)| *name == self.name).map(|(_, key)| (*key).to_owned());
        own.chain(self.preset.iter().flat_map(|preset| preset.api_key_env.clone())).collect()
    }
}

fn provider_of_bare(model: &str) -> Option<&'static str> {
    let by_start = BARE_NAMES.iter().find(|(_, starts)| starts.iter().any(|start| model.starts_with(start)));
    let is_openais =
        || built_in_models().iter().any(|known| (known.vendor, known.api_name) == ("openai", model));
    by_start.map(|(provider, _)| *provider).or_else(|| is_openais().then_some("openai"))
}
