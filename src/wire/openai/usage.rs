//! Token counts in OpenAI's form, where the input total includes what was cached.

use crate::catalog::Dialect;
use crate::chat::{MediumTokens, Metering, Money, Usage};
use crate::json::{Node, Writer};

fn output_count(usage: Node) -> Option<u64> {
    usage.get("completion_tokens").or(usage.get("output_tokens")).or(usage.get("outputTokens")).as_u64()
}

/// Reads the counts of Chat Completions or of Responses. None if there are none, or only zeros.
pub fn read_usage(usage: Node, dialect: &Dialect) -> Option<Usage> {
    let total =
        usage.get("prompt_tokens").or(usage.get("input_tokens")).or(usage.get("inputTokens")).as_u64()?;
    let input = usage.get("prompt_tokens_details").or(usage.get("input_tokens_details"));
    let input = input.or(usage.get("input_token_details"));
    let output = usage.get("completion_tokens_details").or(usage.get("output_tokens_details"));
    let cached =
        input.get("cached_tokens").or(usage.get("prompt_cache_hit_tokens")).or(usage.get("cached_tokens"));
    let cache_read_tokens = cached.as_u64().unwrap_or(0);
    let cache_write_tokens = input.get("cache_write_tokens").as_u64().unwrap_or(0);
    let long_writes = input.get("cache_write_tokens_details").get("ttl_12h_tokens").as_u64().unwrap_or(0);
    let reasoning_tokens = output.get("reasoning_tokens").as_u64();
    let excluded = dialect.output_excludes_reasoning == Some(true) && usage.get("completion_tokens").exists();
    let medium = |key| {
        let [prompt, cached, output] = [input, input.get("cached_tokens_details"), output]
            .map(|counts| counts.get(key).as_u64().unwrap_or(0));
        MediumTokens::reported(prompt, cached, output)
    };
    let mut read = Usage {
        input_tokens: total.saturating_sub(cache_read_tokens).saturating_sub(cache_write_tokens),
        output_tokens: (output_count(usage).unwrap_or(0))
            .saturating_add(reasoning_tokens.filter(|_| excluded).unwrap_or(0)),
        cache_read_tokens,
        cache_write_tokens,
        long_cache_write_tokens: long_writes.min(cache_write_tokens),
        reasoning_tokens,
        audio_tokens: medium("audio_tokens"),
        image_tokens: medium("image_tokens"),
        seconds: usage.get("prompt_audio_seconds").as_f64().unwrap_or(0.0).max(0.0),
        ..Usage::default()
    };
    // A transcript's counts and an image's need not say what their own medium took.
    if usage.get("type").is("tokens") {
        read.audio_tokens.input = total.saturating_sub(input.get("text_tokens").as_u64().unwrap_or(0));
    } else if usage.get("input_tokens_details").get("text_tokens").exists() && !output.is_set() {
        read.image_tokens.output = read.output_tokens;
    }
    (read.prompt_tokens() > 0 || read.output_tokens > 0).then_some(read)
}

pub fn read_cost(usage: Node, dialect: &Dialect) -> Option<Money> {
    let dollars = |amount: Node| amount.as_f64().and_then(Money::from_usd);
    // With the user's own provider key, `cost` is only the router's fee.
    let upstream = usage.get("cost_details").get("upstream_inference_cost");
    let upstream = dollars(upstream).filter(|_| usage.get("is_byok").as_bool() == Some(true));
    let cost = dollars(usage.get("cost")).filter(|_| dialect.reports_cost == Some(true));
    cost.map(|cost| cost + upstream.unwrap_or_default())
}

pub fn read_metering(body: Node, usage: Node, dialect: &Dialect) -> Metering {
    let counts = read_usage(usage, dialect);
    Metering {
        output_pending: counts.is_some() && output_count(usage).is_none(),
        usage: counts,
        cost: read_cost(usage, dialect),
        service_tier: body.get("service_tier").as_string(),
        ..Metering::default()
    }
}

pub fn write_usage(usage: &Usage, out: &mut Writer) {
    out.key("usage").object().field("prompt_tokens", usage.prompt_tokens());
    out.field("completion_tokens", usage.output_tokens);
    out.field("total_tokens", usage.total_tokens());
    out.key("prompt_tokens_details").object().field("cached_tokens", usage.cache_read_tokens);
    let counted = |count: u64| Some(count).filter(|count| *count > 0);
    let [audio, images] = [usage.audio_tokens, usage.image_tokens];
    out.optional("cache_write_tokens", counted(usage.cache_write_tokens));
    out.optional("audio_tokens", counted(audio.input.saturating_add(audio.cache_read)));
    out.optional("image_tokens", counted(images.input.saturating_add(images.cache_read))).end_object();
    if usage.reasoning_tokens.is_some() || audio.output > 0 {
        out.key("completion_tokens_details").object().optional("reasoning_tokens", usage.reasoning_tokens);
        out.optional("audio_tokens", counted(audio.output)).end_object();
    }
    out.end_object();
}
