//! The catalog's shape for TypeScript and for editors, put together from the structs that `load` reads.

use indexmap::IndexMap;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use ts_rs::TS;

use super::bindings::BindingSpec;
use super::credentials::CredentialSpec;
use super::models::{ModelFields, OfferingFields, Serving};
use super::prompts::{ChildSpec, MessageSpec, RouteFields};
use super::sections::{ConfigurationSpec, GatewaySpec, RecordsSpec};
use crate::catalog::{BudgetSpec, Capabilities, Client, ProviderSettings, Settings, VendorSpec};
use crate::chat::Parameters;

/// Declares an object with keys of its own, and all those of each `..part`.
macro_rules! shape {
    ($(#[$meta:meta])* $name:ident { $($(#[$key_meta:meta])* $key:ident: $kind:ty,)* $(..$part:ident: $shared:ty,)* }) => {
        $(#[$meta])*
        #[derive(TS, JsonSchema)]
        #[ts(optional_fields, rename_all = "camelCase")]
        #[schemars(rename_all = "camelCase")]
        pub struct $name {
            $($(#[$key_meta])* pub $key: Option<$kind>,)*
            $(#[ts(flatten)] #[schemars(flatten)] pub $part: $shared,)*
        }
    };
}

shape! {
    /// What `fairlead.yaml` holds. Every key is optional.
    CatalogSpec {
        /// Settings for every run; a prompt's and a request's own win.
        defaults: DefaultsSpec,
        vendors: IndexMap<String, Option<VendorSpec>>,
        models: IndexMap<String, ModelSpec>,
        /// A route is a prompt without a template.
        routes: IndexMap<String, RouteSpec>,
        prompts: IndexMap<String, PromptSpec>,
        configurations: IndexMap<String, Option<ConfigurationSpec>>,
        credentials: IndexMap<String, Option<CredentialSpec>>,
        budgets: IndexMap<String, BudgetSpec>,
        /// Who may call the gateway.
        clients: IndexMap<String, Client>,
        records: RecordsSpec,
        gateway: GatewaySpec,
    }
}

shape! {
    DefaultsSpec {
        /// The instruction that stands in for a prefill, for models that have none of their own.
        prefill_fallback_text: String,
        ..settings: Settings,
        ..parameters: Parameters,
        ..provider: ProviderSettings,
    }
}

shape! {
    ModelSpec {
        offerings: Vec<OfferingSpec>,
        ..own: ModelFields,
        ..serving: Serving,
        ..capabilities: Capabilities,
    }
}

shape! {
    /// A model at one vendor.
    OfferingSpec {
        ..own: OfferingFields,
        ..serving: Serving,
        ..capabilities: Capabilities,
    }
}

shape! {
    RouteSpec {
        /// In order of preference.
        models: Vec<BindingEntry>,
        /// Short for a `models` list of one.
        model: BindingEntry,
        ..own: RouteFields,
        ..settings: Settings,
        ..parameters: Parameters,
        ..provider: ProviderSettings,
    }
}

shape! {
    PromptSpec {
        template: String,
        /// Instead of `template`: a template for each message.
        messages: Vec<MessageSpec>,
        children: ChildrenSpec,
        ..route: RouteSpec,
    }
}

/// A route, a model of the catalog, `vendor/apiName`, or one of those with settings.
#[derive(TS, JsonSchema)]
#[ts(untagged)]
#[schemars(untagged)]
pub enum BindingEntry {
    Name(String),
    Settings(Box<BindingSpec>),
}

/// Prompts that are rendered into this one's variables: by variable, or as a list.
#[derive(TS, JsonSchema)]
#[ts(untagged)]
#[schemars(untagged)]
pub enum ChildrenSpec {
    ByPlaceholder(IndexMap<String, ChildEntry>),
    List(Vec<ChildEntry>),
}

#[derive(TS, JsonSchema)]
#[ts(untagged)]
#[schemars(untagged)]
pub enum ChildEntry {
    Name(String),
    Settings(ChildSpec),
}

/// A JSON Schema of the catalog, for editors.
pub fn json_schema() -> String {
    let close = RecursiveTransform(|schema: &mut Schema| {
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    let settings = schemars::generate::SchemaSettings::draft07().with_transform(close);
    let mut schema = settings.into_generator().into_root_schema_for::<CatalogSpec>();
    schema.insert("title".into(), "Fairlead catalog".into());
    schema.insert("patternProperties".into(), serde_json::json!({ "^(x-|\\$schema$)": true }));
    format!("{:#}\n", schema.as_value())
}
