//! From a provider's counts to a price, and from a request to the most that it can cost.

use fairlead::catalog::{Catalog, Presets, Price};
use fairlead::chat::{MediaKind, MediumTokens, Money, Protocol, Usage};
use fairlead::govern::{WorstCase, cost_of};
use fairlead::json::Document;
use fairlead::wire::{ChatCall, ChatInput, Exposure, openai};

use super::harness::*;

fn card(model: &str) -> Price {
    let catalog = Catalog::load("{}", Presets::All).unwrap();
    Price::clone(catalog.model(model).unwrap().offerings[0].price.as_ref().unwrap())
}

fn counted(counts: Value) -> Usage {
    openai::read_usage(Document::parse(counts.to_string()).unwrap().root(), &Default::default()).unwrap()
}

fn exposed(protocol: Protocol, body: impl ToString) -> Exposure {
    ChatInput::Proxied(client(protocol, body).unwrap()).exposure()
}

#[test]
fn each_medium_is_priced_at_its_own_rate() {
    let heard = json!({"prompt_tokens": 1000, "prompt_tokens_details": {"audio_tokens": 600},
        "completion_tokens": 300, "completion_tokens_details": {"audio_tokens": 200}});
    let drawn = json!({"input_tokens": 1000, "input_tokens_details": {"text_tokens": 400, "image_tokens": 600}, "output_tokens": 300});
    let mut explained = drawn.clone();
    explained["output_tokens_details"] = json!({"image_tokens": 200, "text_tokens": 100});
    let transcribed = json!({"type": "tokens", "input_tokens": 1000, "output_tokens": 300});
    let mut prompted = transcribed.clone();
    prompted["input_token_details"] = json!({"text_tokens": 400, "audio_tokens": 600});
    for (model, counts, millionths) in [
        ("gpt-audio", heard, 1000 + 600 * 32 + 100 * 10 + 200 * 64),
        ("gpt-image-1.5", drawn, 400 * 5 + 600 * 8 + 300 * 32),
        ("gpt-image-1.5", explained, 400 * 5 + 600 * 8 + 100 * 10 + 200 * 32),
        ("gpt-4o-transcribe", transcribed, 1000 * 6 + 300 * 10),
        ("gpt-4o-transcribe", prompted, 1000 + 600 * 6 + 300 * 10),
    ] {
        let cost = cost_of(&counted(counts), &card(&format!("openai/{model}")), None);
        assert_eq!(cost, Some(Money(millionths * 1_000_000)), "{model}");
    }
}

#[test]
fn a_medium_without_a_rate_is_priced_as_text_and_never_beyond_the_total() {
    let audio_tokens = MediumTokens { input: u64::MAX, cache_read: 5, output: 1 };
    let usage = Usage { audio_tokens, ..Usage::tokens(10, 10) };
    let cost = |card| cost_of(&usage, &decoded(card), None);
    assert_eq!(cost(json!({"input": 1, "output": 2})), Money::from_usd(30e-6));
    assert_eq!(cost(json!({"input": 1, "output": 2, "audioTokens": {"input": 5}})), Money::from_usd(70e-6));
}

#[test]
fn a_web_search_without_a_rate_makes_the_cost_unknown() {
    let searched = |output| Usage { searches: 2, ..Usage::tokens(1_000_000, output) };
    let tokens_only = decoded(json!({"input": 1, "output": 0}));
    assert_eq!(cost_of(&searched(5), &tokens_only, None), None);
    assert_eq!(cost_of(&searched(0), &tokens_only, None), Money::from_usd(1.0));
    assert_eq!(card("anthropic/claude-opus-5-6").search, Money::from_usd(0.01));
}

#[test]
fn deepseek_costs_half_outside_its_peak_hours() {
    let price = card("deepseek/deepseek-v4-pro");
    let at =
        |hour: u64| cost_of(&Usage::tokens(1_000_000, 0), &price, price.tier_at((48 + hour) * 3_600_000));
    assert_eq!([0, 1, 4, 9].map(at), [0.66, 1.32, 0.66, 1.32].map(Money::from_usd));
    assert_eq!(card("openai/gpt-5").tier_at(0), None);
}

#[test]
fn no_mix_of_media_costs_more_than_was_reserved() {
    let audio = json!({"type": "input_audio", "input_audio": {"format": "wav", "data": "A".repeat(64_000)}});
    let body =
        asking(json!({"audio": {"voice": "alloy"}, "messages": [{"role": "user", "content": [audio]}]}));
    let demand = WorstCase::of_chat(exposed(CHAT, body), &offering("lab/m", json!({})), 100).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut rate = || random.u32(..50);
        let price = decoded(json!({"input": rate(), "output": rate(), "cacheWrite": rate(),
            "imageTokens": {"output": rate()}, "audioTokens": {"input": rate(), "output": rate()}}));
        let (heard, spoken) = (random.choice([0, 3000]).unwrap(), random.choice([0, 40, 100]).unwrap());
        let written = random.choice([0, demand.usage.input_tokens - heard]).unwrap();
        let usage = Usage {
            audio_tokens: MediumTokens { input: heard, cache_read: 0, output: spoken },
            image_tokens: MediumTokens { output: 100 - spoken, ..MediumTokens::default() },
            cache_write_tokens: written,
            ..Usage::tokens(demand.usage.input_tokens - written, 100)
        };
        assert!(cost_of(&usage, &price, None).unwrap() <= demand.cost(&price).unwrap());
    }
}

#[test]
fn text_is_not_reserved_at_the_audio_rate() {
    let demand =
        WorstCase::of_chat(exposed(CHAT, asking(json!({}))), &offering("lab/m", json!({})), 10).unwrap();
    let price = card("gemini/gemini-2.5-flash");
    assert!(price.audio_tokens.is_some());
    assert_eq!(demand.cost(&price), demand.cost(&Price { audio_tokens: None, ..price }));
}

#[test]
fn no_field_lifts_the_token_limit_unnoticed() {
    for protocol in [CHAT, MESSAGES, RESPONSES] {
        assert_eq!(exposed(protocol, asking(json!({}))).unbounded, None);
        let foreign = if protocol == CHAT { "max_output_tokens" } else { "max_completion_tokens" };
        for key in [foreign, "n_predict", "N_Predict", "max_new_tokens", "extra_body"] {
            assert!(exposed(protocol, asking(json!({key: 99}))).unbounded.is_some(), "{key}");
        }
    }
    let unlimited = |model| WorstCase::of_chat(Exposure::default(), &offering(model, json!({})), 0).is_err();
    assert!(unlimited("lab/m") && !unlimited("anthropic/m"));
    for options in [json!({"generationConfig": null}), json!({"generationConfig": {"candidateCount": 8}})] {
        let parameters = decoded(json!({"maxTokens": 5, "vendorOptions": {"gemini": options}}));
        assert!(
            refusal_of(ChatCall { parameters, ..neutral("gemini/m", json!({})) })
                .message
                .contains("cannot set")
        );
    }
}

#[test]
fn neither_an_escape_nor_a_wrong_label_hides_what_a_request_can_cost() {
    let saying = |block| asking(json!({"messages": [{"role": "user", "content": [block]}]})).to_string();
    let referring = saying(json!({"type": "container_upload", "file_id": "f"}));
    assert!(exposed(MESSAGES, referring.replace("file_id", r"file_\u0069d")).held_context);
    let compacting = asking(json!({"context_management": {"edits": [{"type": "compact_1"}]}})).to_string();
    assert!(exposed(MESSAGES, compacting.replace("compact", r"comp\u0061ct")).unbounded.is_some());
    let pdf = saying(json!({"type": "image_url", "image_url": {"url": "data:application/pdf;base64,AAAA"}}));
    assert_eq!(exposed(CHAT, pdf).media, [(MediaKind::File, Some(3))]);
    let cached =
        json!({"tools": [{"type": "bash_20250124", "name": "bash", "cache_control": {"ttl": "1h"}}]});
    assert!(exposed(MESSAGES, asking(cached)).writes_cache.is_some());
}

#[test]
fn gemini_counts_each_medium_apart_from_what_was_cached() {
    let of = |modality, count| json!([{"modality": modality, "tokenCount": count}]);
    let usage = |counts: &Value| {
        let image = json!({"inlineData": {"mimeType": "image/png", "data": "AA=="}});
        let candidate = json!({"content": {"parts": [image]}, "finishReason": "STOP"});
        reply("gemini/m", json!({"candidates": [candidate], "usageMetadata": counts}))
            .unwrap()
            .metering
            .usage
            .unwrap()
    };
    let mut counts = json!({"promptTokenCount": 100, "cachedContentTokenCount": 30, "candidatesTokenCount": 50,
        "promptTokensDetails": of("AUDIO", 80), "cacheTokensDetails": of("AUDIO", 20)});
    assert_eq!(usage(&counts).audio_tokens, MediumTokens { input: 60, cache_read: 20, output: 0 });
    assert_eq!(usage(&counts).image_tokens.output, 50);
    counts["candidatesTokensDetails"] = of("IMAGE", 40);
    assert_eq!(usage(&counts).image_tokens.output, 40);
}
