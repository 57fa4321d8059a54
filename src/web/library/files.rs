//! Catalog files, for `loadCatalog` and the page.

use wasm_bindgen::prelude::*;

use crate::catalog::{Catalog, CatalogError, Presets, files};
use crate::engine::Engine;
use crate::json::{decode_str, encode};

/// Joins a catalog file, or null, and a list of prompt files into a catalog object. All are JSON text.
#[wasm_bindgen(js_name = bundleCatalog)]
pub fn bundle_catalog(catalog: &str, prompts: &str) -> Result<String, String> {
    let bundled =
        || -> Result<String, CatalogError> { files::bundle(decode_str(catalog)?, decode_str(prompts)?) };
    bundled().map_err(super::thrown)
}

/// Fails where the gateway would, which serves only the vendors that the catalog lists.
#[wasm_bindgen(js_name = checkForGateway)]
pub fn check_for_gateway(catalog: &str) -> Result<(), String> {
    Catalog::load(catalog, Presets::Listed).and_then(Engine::new).map(drop).map_err(super::thrown)
}

/// Turns a LiteLLM configuration, which is a source file as JSON, into an `ImportedCatalog`.
#[wasm_bindgen(js_name = importLitellm)]
pub fn import_litellm(file: &str) -> Result<String, String> {
    let import =
        || -> Result<String, CatalogError> { Ok(encode(&crate::import::litellm(&decode_str(file)?)?)) };
    import().map_err(super::thrown)
}

/// The text of `fairlead.d.ts` for a catalog, which is JSON.
#[wasm_bindgen]
pub fn typings(catalog: &str) -> Result<String, String> {
    let write = || -> Result<String, CatalogError> {
        Ok(Engine::new(Catalog::load(catalog, Presets::All)?)?.typings()?)
    };
    write().map_err(super::thrown)
}
