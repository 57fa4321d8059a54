//! What the server prints once it is listening.

use std::io::Write;

use fairlead::catalog::{Catalog, is_pattern, permits};
use fairlead::host::Environment;
use serde_json::json;

use crate::generated_keys::{ADMIN_KEY, Keys, listing};
use crate::platform::Variables;
use crate::workbench;

/// Only keys that were made for this run are shown.
pub fn welcome(url: &str, state: &str, catalog: &Catalog, variables: &Variables, generated: &Keys) -> String {
    let mut lines = vec![format!("Fairlead is listening on {url}")];
    if workbench::is_included() {
        lines.push(format!("The workbench is at {url}/"));
    }
    lines.push(format!("Its state is in {state}"));
    lines.extend(listing(generated));
    let Some(client) = catalog.clients.values().find(|client| variables.filled(&client.key_env).is_some())
    else {
        let remedy =
            if variables.filled(ADMIN_KEY).is_some() { "issue one at /admin/keys, or list" } else { "list" };
        lines
            .push(format!("\nNo client has a key: {remedy} `clients` in the catalog and set each `keyEnv`."));
        return lines.join("\n");
    };

    let routes = catalog.prompts.iter().filter(|(_, prompt)| prompt.is_route).map(|(name, _)| name);
    let is_allowed = |name: &str| client.routes.as_ref().is_none_or(|routes| permits(routes, name));
    let model = routes.chain(catalog.models.keys()).find(|name| !is_pattern(name) && is_allowed(name));
    let request = model.map_or("models".into(), |model| {
        let body = json!({ "model": model, "messages": [{ "role": "user", "content": "Say hello." }] });
        let quoted = body.to_string().replace('\'', r"'\''");
        format!("chat/completions -H 'content-type: application/json' -d '{quoted}'")
    });
    let name = &client.key_env;
    let key = generated.get(name).cloned().unwrap_or_else(|| format!("${name}"));
    lines.push(if generated.contains_key(name) {
        "\nTry it:".into()
    } else {
        format!("\nTry it, with {name} exported:")
    });
    lines.push(format!("  curl {url}/v1/{request} -H \"authorization: Bearer {key}\""));
    lines.join("\n")
}

/// Unlike `println!`, it does not panic when nobody reads the output any more.
pub fn print(text: &str) {
    writeln!(std::io::stdout(), "{text}").ok();
}
