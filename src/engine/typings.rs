//! The TypeScript declarations of a catalog's prompts, which `fairlead types` writes.

use super::instance::Engine;
use crate::catalog::{OutputType, ResolvedSettings, RunFacts, ValidationBehavior};
use crate::json::Problem;
use crate::output::Contract;
use crate::output::typescript::{TypeScript, doc_comment, property_key};
use crate::prompt::{Needs, NeedsFinder};

const HEADER: &str =
    "// Written by `fairlead types` from the catalog's prompts. Run it again when they change.\n";
/// Of `data` and `value`.
const INDENT: usize = 6;

impl Engine {
    /// Adds each prompt to `FairleadPrompts`, which `js/types/prompts.ts` reads.
    pub fn typings(&self) -> Result<String, Problem> {
        let mut prompts: Vec<_> =
            self.catalog.prompts.values().filter(|prompt| !prompt.is_pattern()).collect();
        prompts.sort_by(|a, b| a.name.cmp(&b.name));
        let mut finder = NeedsFinder::new(&self.templates, &self.catalog);
        let mut members = String::new();
        let mut aliases = String::new();
        for (index, prompt) in prompts.into_iter().enumerate() {
            let settings = prompt.options.settings.clone().over(&self.catalog.defaults.settings);
            let settings = settings.resolve(RunFacts::default());
            let data = data_type(&finder.of(prompt, settings.undefined));
            let value = value_type(&settings, &format!("Prompt{}Part", index + 1))?;
            if let Some(description) = &prompt.description {
                members.push_str(&doc_comment(description, 4));
            }
            members.push_str(&format!(
                "    {}: {{\n      data: {data};\n      value: {};\n    }};\n",
                property_key(&prompt.name),
                value.expression
            ));
            aliases.extend(value.aliases.iter().map(|alias| format!("{alias}\n\n")));
        }
        Ok(format!(
            "{HEADER}\n{aliases}declare global {{\n  interface FairleadPrompts {{\n{members}  }}\n}}\n\nexport {{}};\n"
        ))
    }
}

fn data_type(needs: &Needs) -> String {
    let mut members = String::new();
    for (name, is_required) in &needs.variables {
        let rest = if *is_required { ": NonNullable<unknown> | null" } else { "?: unknown" };
        members.push_str(&format!("        {}{rest};\n", property_key(name)));
    }
    if needs.is_open {
        members.push_str("        [name: string]: unknown;\n");
    }
    if members.is_empty() { "Record<string, never>".into() } else { format!("{{\n{members}{:INDENT$}}}", "") }
}

fn value_type(settings: &ResolvedSettings, alias_prefix: &str) -> Result<TypeScript, Problem> {
    let plain = |name: &str| Ok(TypeScript { expression: name.into(), aliases: Vec::new() });
    let contract = Contract::compile(settings)?;
    if contract.is_plain() {
        return plain("string");
    }
    // Any other behaviour lets a run succeed with a value that has failed its check.
    if settings.validation() != ValidationBehavior::Strict {
        return plain("unknown");
    }
    match (contract.json_schema(), contract.output_type()) {
        (Some(schema), _) => Ok(TypeScript::of(schema.document()?.root(), alias_prefix, INDENT)),
        (None, OutputType::String | OutputType::Date) => plain("string"),
        (None, OutputType::Number) => plain("number"),
        (None, OutputType::Boolean) => plain("boolean"),
        (None, OutputType::Object) => plain("unknown"),
    }
}
