mod builtin;
mod faults;
mod files;
mod loading;
mod names;
mod rules;
#[cfg(feature = "declarations")]
mod schema;
mod yaml;

use fairlead::catalog::files::{SourceFile, bundle, yaml_to_json};
use fairlead::catalog::{Catalog, CatalogError, Presets};
use fairlead::chat::Money;

const LAB: &str = "vendors: { lab: { baseUrl: 'http://127.0.0.1:1/v1' } }\n";

fn file(name: &str, text: &str) -> SourceFile {
    SourceFile { name: name.into(), text: text.into() }
}

fn load_files(yaml: &str, prompts: &[(&str, &str)]) -> Result<Catalog, CatalogError> {
    let prompts = prompts.iter().map(|(name, text)| file(name, text)).collect();
    Catalog::load(&bundle(Some(file("fairlead.yaml", yaml)), prompts)?, Presets::All)
}

fn load(yaml: &str) -> Catalog {
    load_files(yaml, &[]).unwrap_or_else(|error| panic!("{error}"))
}

fn fault(yaml: &str) -> CatalogError {
    load_files(yaml, &[]).err().unwrap_or_else(|| panic!("loaded: {yaml}"))
}

fn json(yaml: &str) -> String {
    yaml_to_json(&file("a.yaml", yaml)).unwrap_or_else(|error| panic!("{error}"))
}

fn usd(dollars: f64) -> Option<Money> {
    Money::from_usd(dollars)
}
