//! Why a setting that nothing took is not carried.

/// The first entry with a word that the setting's name holds gives the reason.
const REASONS: [(&[&str], &str); 17] = [
    (
        &["drop_params", "modify_params", "allowed_openai_params"],
        "not needed: what a provider cannot take is dropped and reported",
    ),
    (&["api_version"], "not needed: Azure's `/openai/v1` takes no version"),
    (
        &["redis", "database", "_db", "proxy_batch", "rescheduler"],
        "not needed: the gateway keeps its own state",
    ),
    (&["pre_call_checks"], "not needed: a candidate that cannot take a request is passed over"),
    (&["health_check"], "not needed: circuits learn an offering's health from its calls"),
    (&["telemetry"], "not needed: nothing is reported to anyone"),
    (
        &["verbose", "debug", "json_logs", "log_level"],
        "logs have one form; `verbose` logs each step of a run",
    ),
    (&["supports_"], "capabilities are built in for known models, and can be set on an offering"),
    (&["cost_per", "token_cost"], "a `price` has no such rate, or this is a wildcard, which has no `price`"),
    (&["pricing"], "give the offering a `price`, per million tokens"),
    (&["cors", "allowed_origins"], "list the origins in `gateway.corsOrigins`"),
    (&["safety_settings"], "a vendor's own fields go in the route's `vendorOptions`"),
    (&["thinking"], "set `thinking` or `thinkingMode` on the route"),
    (
        &["budget", "team", "key_generate", "max_parallel_requests"],
        "budgets and limits belong to clients and keys: list them in the catalog, or make them at `/admin`",
    ),
    (&["alert"], "only budgets raise alerts: give one `alertAt`, and set `gateway.alertWebhookEnv`"),
    (&["guardrail", "prompt_injection"], "there are no guardrails, so requests are no longer screened"),
    (
        &["custom_auth", "jwt", "allowed_ips", "allowed_routes", "access_groups", "tags", "tag_filtering"],
        "this no longer restricts anything: a client is known by its key, and limited by its `routes`",
    ),
];

pub fn reason_for(key: &str) -> &'static str {
    let found = REASONS.iter().find(|(words, _)| words.iter().any(|word| key.contains(word)));
    match key {
        "include" => "other files are not read; paste their settings into this one",
        "max_tokens" => "give the offering `maxInputTokens` or `maxOutputTokens`, whichever this means",
        "max_budget" => "list a budget in the catalog, and name it in `defaults.budget` or on a client",
        "id" => "not needed: an offering goes by its vendor and `apiName`",
        _ => found.map_or("Fairlead has no such setting", |(_, reason)| reason),
    }
}
