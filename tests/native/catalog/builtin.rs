use std::rc::Rc;

use fairlead::catalog::{NeedsResponses, Offering};
use fairlead::chat::{Effort, ModelKind};

use super::{LAB, load, usd};

fn offering(name: &str) -> Rc<Offering> {
    load(LAB).model(name).unwrap().offerings[0].clone()
}

/// Each name of a table, with the first preset of its section.
fn names(table: &str) -> Vec<String> {
    let (mut preset, mut names) = ("", Vec::new());
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        match line.split_once('\t') {
            Some((row, _)) => names.extend(row.split(' ').map(|name| format!("{preset}/{name}"))),
            None => preset = line[1..].split([' ', ']']).next().unwrap(),
        }
    }
    names
}

#[test]
fn every_row_of_both_tables_is_readable_and_no_model_is_free() {
    let catalog = load("");
    let priced = names(include_str!("../../../data/prices.tsv"));
    assert!(priced.len() > 1000);
    for name in priced {
        let price = catalog.model(&name).unwrap().offerings[0].price.clone().expect(&name);
        assert!(price.input.or(price.minute).or(price.characters) > usd(0.0), "{name}");
    }
    for name in names(include_str!("../../../data/capabilities.tsv")) {
        let known = &catalog.model(&name).unwrap().offerings[0].capabilities;
        let switches = [known.thinking_switchable, known.supports_structured_output, known.supports_sampling];
        assert!(known.efforts.is_some() || switches.iter().any(Option::is_some), "{name}");
    }
}

#[test]
fn cache_rates_are_each_models_own() {
    for (model, input, read) in [("fable-5", 10.0, 1.0), ("fable-5-1", 10.0, 0.25), ("opus-5-5", 4.0, 0.2)] {
        let price = offering(&format!("anthropic/claude-{model}")).price.clone().unwrap();
        assert_eq!((price.input, price.cache_read), (usd(input), usd(read)));
    }
}

#[test]
fn only_models_that_bill_cache_writes_have_a_rate_for_them() {
    let write = |name| offering(name).price.as_ref().unwrap().cache_write;
    assert_eq!((write("openai/gpt-5.6-sol"), write("openai/gpt-5.4")), (usd(5.0), None));
}

#[test]
fn long_context_and_service_tiers_are_kept() {
    let price = offering("openai/gpt-5.4").price.clone().unwrap();
    let long = &price.tiers.as_ref().unwrap()[0];
    assert_eq!((long.above_input_tokens, long.output), (Some(272_000), usd(22.5)));
    let flex = &price.service_tiers.as_ref().unwrap()["flex"];
    assert_eq!((flex.input, flex.tiers.as_ref().unwrap()[0].input), (usd(1.25), usd(2.5)));
}

#[test]
fn a_dated_id_has_its_own_price_or_its_models() {
    let input = |name| offering(name).price.as_ref().and_then(|price| price.input);
    assert_eq!(input("openai/gpt-4o-2024-08-06"), usd(2.5));
    assert_eq!(input("openai/gpt-4o-2024-05-13"), usd(5.0));
    assert_eq!(input("anthropic/claude-haiku-4-5-20251001"), usd(1.0));
    assert_eq!(input("vertex/claude-haiku-4-5@20251001"), usd(1.0));
}

#[test]
fn an_unknown_model_has_no_price_however_close_its_name() {
    for name in [
        "openai/gpt-5.4-ultra",
        "anthropic/claude-fable-5-9",
        "openai/gpt",
        "lab/gpt-4o",
        "ollama/gpt-oss-20b",
    ] {
        assert_eq!(offering(name).price, None, "{name}");
    }
    assert_eq!(offering("scripted/anything").price.as_ref().unwrap().output, usd(0.0));
}

#[test]
fn other_kinds_are_priced_in_their_own_units() {
    let priced = |name| (offering(name).kind, offering(name).price.clone().unwrap());
    assert!(
        matches!(priced("openai/whisper-1"), (ModelKind::Transcription, price) if price.minute == usd(0.006))
    );
    assert!(matches!(priced("openai/tts-1"), (ModelKind::Speech, price) if price.characters == usd(15.0)));
    assert!(
        matches!(priced("openai/gpt-image-1.5"), (ModelKind::Image, price) if price.image_tokens.unwrap().output == usd(32.0))
    );
    assert!(
        matches!(priced("gemini/gemini-embedding-001"), (ModelKind::Embedding, price) if price.input == usd(0.15))
    );
}

#[test]
fn a_model_has_its_makers_capabilities_wherever_it_is_served() {
    for name in [
        "anthropic/claude-opus-4-5",
        "bedrock/us.anthropic.claude-opus-4-5-20251101-v1:0",
        "vertex/claude-opus-4-5@20251101",
        "azure/claude-opus-4-5",
        "lab/claude-opus-4-5",
    ] {
        let known = &offering(name).capabilities;
        assert_eq!(
            known.efforts.as_deref(),
            Some(&[Effort::Low, Effort::Medium, Effort::High][..]),
            "{name}"
        );
        assert_eq!((known.supports_prefill, known.max_output_tokens), (Some(true), Some(64_000)), "{name}");
    }
    let sonnet = &offering("anthropic/claude-sonnet-5-5").capabilities;
    assert_eq!(sonnet.thinking_types.as_deref().unwrap(), ["adaptive", "between_tools"]);
    let refused = [sonnet.supports_prefill, sonnet.supports_sampling, sonnet.supports_forced_tools];
    assert_eq!(refused, [Some(false); 3]);
}

#[test]
fn openai_models_say_when_they_need_responses_and_whether_thinking_stops() {
    for (model, needs, switchable) in [
        ("gpt-4o", NeedsResponses::Never, None),
        ("gpt-5.4-2026-03-05", NeedsResponses::ToolsWithReasoning, Some(true)),
        ("gpt-6-astra", NeedsResponses::Tools, Some(false)),
        ("gpt-5.4-pro", NeedsResponses::Always, Some(false)),
        // Priced models that no source describes take after their families.
        ("gpt-5.5-pro", NeedsResponses::Always, Some(false)),
        ("o3-pro", NeedsResponses::Always, Some(false)),
        ("gpt-6-astra-healthcare", NeedsResponses::Tools, Some(false)),
        ("gpt-5-4-mini", NeedsResponses::ToolsWithReasoning, Some(true)),
    ] {
        let known = &offering(&format!("openai/{model}")).capabilities;
        assert_eq!((known.needs_responses, known.thinking_switchable), (Some(needs), switchable), "{model}");
    }
}
