//! `/v1/models`, in the shape that each SDK expects.

use super::access::Permissions;
use super::error_response::ErrorResponse;
use crate::catalog::{Catalog, PromptStatus, is_pattern};
use crate::json::Writer;

pub(super) struct Listing<'a> {
    pub catalog: &'a Catalog,
    pub permissions: &'a dyn Permissions,
    pub for_anthropic: bool,
}

impl Listing<'_> {
    pub fn all(&self) -> String {
        let names = self.names();
        let mut out = Writer::default();
        out.object().key("data").array();
        for name in &names {
            self.write(name, &mut out);
        }
        out.end_array();
        if self.for_anthropic {
            out.field("has_more", false).field("first_id", names.first()).field("last_id", names.last());
        } else {
            out.field("object", "list");
        }
        out.end_object().take()
    }

    pub fn one(&self, name: &str) -> Result<String, ErrorResponse> {
        self.permissions.check_name(name)?;
        if self.catalog.route(name).is_none() {
            self.catalog
                .model(name)
                .map_err(|message| ErrorResponse::new(404, "model_not_found", message))?;
        }
        let mut out = Writer::default();
        self.write(name, &mut out);
        Ok(out.take())
    }

    /// Routes, then the catalog's models, then any `vendor/apiName` that a route names. A pattern is left
    /// out, since a client would offer it as a model.
    fn names(&self) -> Vec<&str> {
        let catalog = self.catalog;
        let routes = catalog
            .prompts
            .values()
            .filter(|it| it.templates.is_empty() && it.status == PromptStatus::Active);
        let bound = routes.clone().flat_map(|route| &route.bindings).map(|binding| &binding.model);
        let named = routes.map(|route| &route.name).chain(catalog.models.keys()).chain(bound);
        let mut names = indexmap::IndexSet::new();
        names.extend(
            named.map(String::as_str).filter(|name| !is_pattern(name) && self.permissions.may_name(name)),
        );
        names.into_iter().collect()
    }

    /// Both shapes require a date, and a route has none.
    fn write(&self, name: &str, out: &mut Writer) {
        out.object().field("id", name);
        if self.for_anthropic {
            out.field("type", "model")
                .field("display_name", name)
                .field("created_at", "1970-01-01T00:00:00Z");
        } else {
            out.field("object", "model").field("created", 0u32).field("owned_by", "fairlead");
        }
        out.end_object();
    }
}
