//! Turns another gateway's configuration into a catalog.

mod litellm;
mod section;
mod yaml;

use serde::Serialize;

pub use litellm::litellm;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "ImportedCatalog"))]
pub struct Imported {
    /// The text of a `fairlead.yaml` that a gateway can load. It holds no key.
    pub catalog: String,
    /// The settings that the catalog does without.
    pub left: Vec<Note>,
    /// What was carried, but needs a step of yours or behaves differently.
    pub changed: Vec<Note>,
}

/// It never quotes a value that could be a key.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS), ts(rename = "ImportNote"))]
pub struct Note {
    pub message: String,
    /// The settings that it is about, such as `model_list[2].litellm_params.rpm`.
    pub places: Vec<String>,
}
