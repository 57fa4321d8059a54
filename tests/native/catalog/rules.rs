//! Capabilities that follow from a model's name.

use fairlead::catalog::{Capabilities, ModelFamily, Vendor};
use fairlead::chat::Effort;
use fairlead::json::decode_str;

fn known(name: &str) -> Capabilities {
    let (preset, api_name) = name.split_once('/').unwrap();
    Capabilities::built_in(&Vendor::preset(preset).unwrap(), api_name)
}

#[test]
fn every_rule_is_readable() {
    for table in [include_str!("../../../data/families.tsv"), include_str!("../../../data/vendor-rules.tsv")]
    {
        for line in table.lines().filter(|line| !line.starts_with(['#', '['])) {
            let (_, json) = line.split_once('\t').expect(line);
            assert!(!decode_str::<Capabilities>(json).expect(line).is_empty(), "{line}");
        }
    }
}

#[test]
fn versions_compare_part_by_part() {
    let takes = |model| known(&format!("openai/{model}")).supports_cache_breakpoints == Some(true);
    assert_eq!(["gpt-5.6", "gpt-5.10", "gpt-5-10-mini", "gpt-12"].map(takes), [true; 4]);
    assert_eq!(["gpt-5.1", "gpt-5-2025-08-07", "gpt-35-turbo", "gpt-4o"].map(takes), [false; 4]);
    let excludes = |model| known(model).temperature_excludes_top_p == Some(true);
    assert!(excludes("bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0"));
    assert!(!excludes("anthropic/claude-3-5-sonnet-20241022"));
}

#[test]
fn a_vendors_rule_outranks_the_models_row_and_that_its_familys() {
    let native = |model| known(model).supports_structured_output;
    assert_eq!(native("anthropic/claude-opus-4-8"), Some(true));
    assert_eq!(native("bedrock/global.anthropic.claude-opus-4-8"), Some(false));
    assert_eq!(known("openai/gpt-5.1").efforts.unwrap().last(), Some(&Effort::High));
    assert_eq!(known("openai/gpt-5.10").efforts.unwrap().last(), Some(&Effort::Max));
    assert_eq!(
        known("bedrock/anthropic.claude-3-haiku-20240307-v1:0").supports_cache_breakpoints,
        Some(false)
    );
    assert_eq!(known("bedrock/openai.gpt-oss-120b-1:0").family, Some(ModelFamily::GptOss));
}
