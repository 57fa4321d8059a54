//! Tools that the provider runs, and bills for.

use crate::chat::Protocol;
use crate::json::{Json, Node, Writer};
use crate::wire::shared::given;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProviderToolKind {
    WebSearch,
    WebFetch,
    CodeExecution,
    FileSearch,
    ImageGeneration,
    ToolSearch,
    Mcp,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProviderTool {
    pub kind: ProviderToolKind,
    /// Its type, as the client wrote it.
    pub name: String,
    /// The most times that the request lets it run.
    pub max_uses: Option<u64>,
    /// What Anthropic's `tool_choice` calls it.
    pub(super) choice_name: Option<String>,
    pub(super) is_withdrawn: bool,
    pub(in crate::wire) search: Option<WebSearch>,
}

/// The settings of a web search that more than one provider has.
#[derive(Clone, Debug, PartialEq)]
pub struct WebSearch {
    pub max_uses: Option<u64>,
    pub allowed_domains: Option<Json>,
    pub blocked_domains: Option<Json>,
    /// In the form that Anthropic and Responses share.
    pub location: Option<Json>,
    /// The client lets the provider read only its cached pages.
    pub is_offline: bool,
}

impl ProviderToolKind {
    fn of(name: &str) -> Self {
        let families = [
            ("web_search", Self::WebSearch),
            ("web_fetch", Self::WebFetch),
            ("code_", Self::CodeExecution),
            ("shell", Self::CodeExecution),
            ("file_search", Self::FileSearch),
            ("image_generation", Self::ImageGeneration),
            ("tool_search", Self::ToolSearch),
            ("mcp", Self::Mcp),
        ];
        families
            .into_iter()
            .find(|(family, _)| name.starts_with(family))
            .map_or(Self::Other, |(_, kind)| kind)
    }
}

impl ProviderTool {
    /// `max_calls` is the request's limit for all such tools together.
    pub(super) fn read(name: &str, tool: Node, max_calls: Option<u64>) -> Self {
        let kind = ProviderToolKind::of(name);
        let max_uses = tool.get("max_uses").as_u64().or(max_calls);
        let domains =
            |key| given(tool.get("filters").get(key).or(tool.get(key))).filter(|list| list.raw() != "[]");
        let search = (kind == ProviderToolKind::WebSearch).then(|| WebSearch {
            max_uses,
            allowed_domains: domains("allowed_domains"),
            blocked_domains: domains("blocked_domains"),
            location: read_location(tool.get("user_location")),
            is_offline: tool.get("external_web_access").as_bool() == Some(false),
        });
        Self {
            kind,
            name: format!("{name:.60}"),
            max_uses,
            choice_name: tool.get("name").as_string(),
            is_withdrawn: false,
            search,
        }
    }
}

/// Chat Completions nests the fields one level deeper.
fn read_location(location: Node) -> Option<Json> {
    let fields = location.get("approximate").or(location);
    let keys = ["city", "region", "country", "timezone"];
    if !keys.iter().any(|key| fields.get(key).is_set()) {
        return None;
    }
    let mut out = Writer::default();
    out.object().field("type", "approximate");
    for key in keys {
        out.optional(key, fields.get(key).if_set());
    }
    Some(out.end_object().take_json())
}

impl WebSearch {
    /// Whether `protocol` has a search that keeps within the client's restrictions on what may be read.
    pub fn suits(&self, protocol: Protocol) -> bool {
        match protocol {
            Protocol::Anthropic => !self.is_offline,
            Protocol::OpenAiResponses => self.blocked_domains.is_none(),
            Protocol::Gemini => {
                !self.is_offline && self.allowed_domains.is_none() && self.blocked_domains.is_none()
            }
            Protocol::OpenAiChat | Protocol::Bedrock => false,
        }
    }
}
