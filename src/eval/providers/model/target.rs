//! What a provider's id names.

use std::rc::Rc;

use crate::catalog::{Catalog, Offering, Vendor};
use crate::chat::Protocol;
use crate::eval::read::{Loader, extension_of};
use crate::json::{Document, Node, Writer, suggestion};

/// promptfoo's name for a vendor, and the preset's.
const VENDOR_NAMES: [(&str, &str); 6] = [
    ("google", "gemini"),
    ("azureopenai", "azure"),
    ("togetherai", "together"),
    ("cloudflare-ai", "cloudflare"),
    ("llama", "llamacpp"),
    ("alibaba", "dashscope"),
];
/// Vendors without a preset that speak Chat Completions: promptfoo's name, the base URL and the key's variable.
const COMPATIBLE_VENDORS: [(&str, &str, &str); 8] = [
    ("aimlapi", "https://api.aimlapi.com/v1", "AIML_API_KEY"),
    ("cometapi", "https://api.cometapi.com/v1", "COMETAPI_KEY"),
    ("hyperbolic", "https://api.hyperbolic.xyz/v1", "HYPERBOLIC_API_KEY"),
    ("litellm", "http://127.0.0.1:4000", "LITELLM_API_KEY"),
    ("llamaapi", "https://api.llama.com/compat/v1", "LLAMA_API_KEY"),
    ("nscale", "https://inference.api.nscale.com/v1", "NSCALE_SERVICE_TOKEN"),
    ("truefoundry", "https://llm-gateway.truefoundry.com", "TRUEFOUNDRY_API_KEY"),
    ("voyage", "https://api.voyageai.com/v1", "VOYAGE_API_KEY"),
];
const MODES: [&str; 6] = ["chat", "messages", "converse", "responses", "embedding", "embeddings"];
const UNSUPPORTED_MODES: &str = "agents assistant audio chatkit claude-agent-sdk claude-code codex codex-app-server \
    codex-sdk completion foundry-agent image kb live moderation realtime speech transcription tts video voice";
/// Providers whose whole id is their kind.
const UNSUPPORTED_IDS: [&str; 11] =
    ["a2a", "browser", "mcp", "n8n", "openclaw", "opencode", "sequence", "slack", "websocket", "ws", "wss"];

pub enum Target {
    /// A route or model of the catalog, or of the gateway's.
    Listed(String),
    At {
        vendor: Rc<Vendor>,
        api_name: String,
        protocol: Option<Protocol>,
    },
}

/// promptfoo writes `vendor:model`, and the catalog `vendor/model`.
pub fn is_promptfoo_id(id: &str) -> bool {
    id == "llama" || id.split('/').next().is_some_and(|vendor| vendor.contains(':'))
}

pub fn find_target(loader: &Loader, id: &str, config: Node) -> Result<Target, String> {
    let catalog = loader.catalog;
    if catalog.models.contains_key(id) || catalog.route(id).is_some() {
        return Ok(Target::Listed(id.into()));
    }
    if let Some(path) = id.strip_prefix("file://") {
        let extension = extension_of(path);
        return Err(format!("`.{extension}` providers are not supported; run the program with `exec:`"));
    }
    let (prefix, rest) = id.split_once([':', '/']).unwrap_or((id, ""));
    let is_promptfoo_id = is_promptfoo_id(id);
    let Some(vendor) = find_vendor(catalog, prefix, is_promptfoo_id)? else {
        if is_promptfoo_id || UNSUPPORTED_IDS.contains(&id) {
            let hint = suggestion(prefix, catalog.vendors.keys().map(String::as_str));
            return Err(format!("`{prefix}` providers are not supported{hint}"));
        }
        return match catalog.model(id) {
            Err(unknown) if loader.options.gateway.is_none() => Err(unknown),
            _ => Ok(Target::Listed(id.into())),
        };
    };
    let (mode, model) = rest.split_once(':').unwrap_or((rest, ""));
    // Ollama's completion mode applies the model's chat template too.
    let has_mode = is_promptfoo_id && (MODES.contains(&mode) || (prefix, mode) == ("ollama", "completion"));
    // Hugging Face's other modes are tasks of an API of its own.
    let is_unsupported =
        UNSUPPORTED_MODES.split(' ').any(|it| it == mode) || (prefix == "huggingface" && mode != "chat");
    if is_promptfoo_id && !has_mode && is_unsupported {
        return Err(format!("`{prefix}:{mode}` providers are not supported"));
    }
    let api_name = match if has_mode { model } else { rest } {
        "" if config.get("model").is_set() => {
            config.get("model").optional().map_err(|it| it.into_message())?
        }
        // llama.cpp's server has one model, and takes any name for it.
        "" => (prefix == "llama").then(|| "default".to_owned()),
        name => Some(name.to_owned()),
    };
    let api_name = api_name.ok_or_else(|| format!("name the model too, as in `{prefix}:MODEL`"))?;
    if catalog.vendors.contains_key(&vendor.name) {
        catalog.model(&format!("{}/{api_name}", vendor.name))?;
    }
    let protocol = (has_mode && mode == "responses").then_some(Protocol::OpenAiResponses);
    Ok(Target::At { vendor, api_name, protocol })
}

fn find_vendor(catalog: &Catalog, prefix: &str, is_promptfoo_id: bool) -> Result<Option<Rc<Vendor>>, String> {
    let preset = VENDOR_NAMES.iter().find(|(theirs, _)| *theirs == prefix).map(|(_, ours)| *ours);
    if let Some(vendor) = catalog.vendors.get(prefix).or_else(|| catalog.vendors.get(preset?)) {
        return Ok(Some(vendor.clone()));
    }
    let Some((name, url, variable)) = COMPATIBLE_VENDORS.iter().find(|it| is_promptfoo_id && it.0 == prefix)
    else {
        return Ok(None);
    };
    let mut spec = Writer::default();
    spec.object().field("baseUrl", url).field("apiKeyEnv", variable).field("legacyMaxTokens", true);
    read_vendor(name, spec.end_object()).map(|vendor| Some(Rc::new(vendor)))
}

/// Whether the variable holds the key of a vendor other than `own`.
pub fn is_another_vendors_key(catalog: &Catalog, own: &Vendor, variable: &String) -> bool {
    !own.api_key_env.contains(variable)
        && (catalog.vendors.values().any(|vendor| vendor.api_key_env.contains(variable))
            || COMPATIBLE_VENDORS.iter().any(|(.., known)| known == variable))
}

pub fn offering_at(catalog: &Catalog, vendor: &Vendor, api_name: &str) -> Option<Rc<Offering>> {
    catalog.model(&format!("{}/{api_name}", vendor.name)).ok()?.offerings.first().cloned()
}

pub fn read_vendor(name: &str, spec: &mut Writer) -> Result<Vendor, String> {
    let document = Document::parse(spec.take()).map_err(|why| why.to_string())?;
    Vendor::read(name, document.root()).map_err(|problem| problem.into_message())
}
