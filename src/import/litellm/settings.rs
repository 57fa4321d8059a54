//! `router_settings`, `litellm_settings` and `general_settings`.

use serde_json::{Map, Value, json};

use super::endpoint::variable_in;
use super::reasons::reason_for;
use crate::catalog::{Period, RunFacts, host_of};
use crate::import::section::{Section, text_of, tidy};
use crate::limits;

/// How long LiteLLM keeps an answer in Redis when it is not told.
const USUAL_CACHE_SECONDS: f64 = 60.0;
const BUDGET: &str = "gateway";

type Object = Map<String, Value>;

pub struct Settings<'n> {
    pub router: Section<'n>,
    pub litellm: Section<'n>,
    general: Section<'n>,
    environment: Section<'n>,
    defaults: Object,
    budgets: Object,
    clients: Object,
    records: Object,
    gateway: Object,
}

impl<'n> Settings<'n> {
    pub fn take_from(root: &mut Section<'n>) -> Self {
        Self {
            router: root.section("router_settings"),
            litellm: root.section("litellm_settings"),
            general: root.section("general_settings"),
            environment: root.section("environment_variables"),
            defaults: Object::new(),
            budgets: Object::new(),
            clients: Object::new(),
            records: Object::new(),
            gateway: Object::new(),
        }
    }

    /// What holds for each deployment at Vertex AI that does not say otherwise.
    pub fn take_vertex_defaults(&mut self) -> Object {
        let take = |key: &str| Some((key.to_owned(), self.litellm.take(key)?));
        ["vertex_project", "vertex_location"].into_iter().filter_map(take).collect()
    }

    /// The catalog's sections that these settings fill.
    pub fn into_sections(mut self) -> [(&'static str, Object); 5] {
        self.carry_failover();
        self.carry_cache();
        self.carry_budget();
        self.carry_master_key();
        self.carry_records();
        self.carry_callbacks();
        for section in [self.router, self.litellm, self.general] {
            section.finish(reason_for);
        }
        self.environment.finish(|_| "a catalog sets no variables; put those that you need in `.env`");
        [
            ("defaults", self.defaults),
            ("budgets", self.budgets),
            ("clients", self.clients),
            ("records", self.records),
            ("gateway", self.gateway),
        ]
    }

    /// The router's setting wins over the module's.
    fn number(&mut self, key: &str) -> Option<f64> {
        let of_module = self.litellm.number(key);
        self.router.number(key).or(of_module)
    }

    fn set_default(&mut self, key: &str, number: Option<f64>) {
        self.defaults.extend(number.map(|number| (key.into(), tidy(number.round()))));
    }

    fn carry_failover(&mut self) {
        self.defaults.extend(take_time_limits(&mut self.litellm, "request_timeout"));
        self.defaults.extend(take_time_limits(&mut self.router, "timeout"));
        let retries = self.number("num_retries");
        self.set_default("transientRetries", retries);
        let retry_after = self.number("retry_after").filter(|seconds| *seconds > 0.0);
        self.set_default("retryDelayMs", retry_after.map(|seconds| seconds * 1000.0));
        // LiteLLM cools a deployment down at the failure after those that it allows.
        let allowed_fails = self.number("allowed_fails");
        self.set_default("circuitFailures", allowed_fails.map(|allowed| allowed + 1.0));
        let cooldown = self.number("cooldown_time");
        self.set_default("circuitOpenMs", cooldown.map(|seconds| seconds * 1000.0));
        if self.router.flag("disable_cooldowns") == Some(true) {
            self.set_default("circuitFailures", Some(0.0));
        }
        if self.router.text("routing_strategy").is_some_and(|strategy| strategy != "simple-shuffle") {
            let why = "traffic is shared by weight, and each conversation stays where its prompt cache is";
            self.router.leave("routing_strategy", why);
        }
    }

    fn carry_cache(&mut self) {
        let mut params = self.litellm.section("cache_params");
        let is_on = [self.litellm.flag("cache"), self.router.flag("cache_responses")].contains(&Some(true));
        let in_redis = params.number("default_in_redis_ttl");
        let seconds = params.number("ttl").or(in_redis).unwrap_or(USUAL_CACHE_SECONDS);
        // An empty list is how LiteLLM is told to use Redis for other things than answers.
        let keeps_none = params.peek("supported_call_types").is_some_and(|types| *types == json!([]));
        if params.text("type").is_some_and(|kind| kind.contains("semantic")) {
            params.leave("type", "the cache serves only the very same request");
        }
        if params.text("mode").as_deref() == Some("default_off") {
            params
                .leave("mode", "a request cannot turn the cache on; give `cache` to the routes that want it");
        } else if is_on && !keeps_none {
            self.defaults.insert("cache".into(), json!({ "ttlSeconds": seconds.ceil() as u32 }));
        }
        params.finish(|key| match key {
            "supported_call_types" => "the cache is turned on by route, and not by the kind of call",
            _ => "not needed: the cache is kept in the gateway's own state",
        });
    }

    fn carry_budget(&mut self) {
        let Some(ceiling) = self.litellm.number("max_budget").filter(|ceiling| *ceiling > 0.0) else {
            return;
        };
        let period = match self.litellm.text("budget_duration").as_deref() {
            None => Period::Total,
            Some("1d" | "24h" | "daily") => Period::Day,
            Some("30d" | "31d" | "1mo" | "monthly") => Period::Month,
            Some(_) => {
                return self.litellm.leave("max_budget", "a budget's `period` is a day, a month or all time");
            }
        };
        let mut budget =
            Object::from_iter([("ceilingUsd".into(), tidy(ceiling)), ("period".into(), json!(period))]);
        if let Some(variable) = self.take_alert_variable() {
            budget.insert("alertAt".into(), json!([0.85, 0.95, 1]));
            self.gateway.insert("alertWebhookEnv".into(), variable.into());
        }
        self.budgets.insert(BUDGET.into(), budget.into());
        self.defaults.insert("budget".into(), BUDGET.into());
        let what = "a budget refuses a model without a price; `fairlead check` shows which need one";
        self.litellm.remark("max_budget", what);
    }

    /// The variable in which LiteLLM finds the address for its alerts.
    fn take_alert_variable(&mut self) -> Option<&'static str> {
        let mut found = None;
        for (place, channel) in self.general.list("alerting") {
            match channel.as_str() {
                Some("slack") if found.is_none() => found = Some("SLACK_WEBHOOK_URL"),
                Some("webhook") if found.is_none() => found = Some("WEBHOOK_URL"),
                _ => self.general.notes.left.add(&place, "alerts go to one webhook"),
            }
        }
        found.inspect(|_| self.general.remark("alerting", "only budgets raise alerts"))
    }

    /// A gateway without a client is closed.
    fn carry_master_key(&mut self) {
        let given = self.general.text("master_key");
        let variable = given.as_deref().and_then(variable_in).unwrap_or("LITELLM_MASTER_KEY");
        self.clients.insert("master".into(), json!({ "keyEnv": variable }));
        let first = match &given {
            None => "every caller needs a key here, so make one up: ",
            Some(given) if variable_in(given).is_none() => "it is not copied, so set it: ",
            Some(_) => "",
        };
        let what = format!(
            "{first}the key in {variable} calls models, as the client `master`; the admin routes take FAIRLEAD_ADMIN_KEY"
        );
        self.general.remark("master_key", &what);
    }

    fn carry_records(&mut self) {
        if self.general.flag("disable_spend_logs") == Some(true) {
            self.records.insert("enabled".into(), false.into());
        }
        if self.general.flag("store_prompts_in_spend_logs") == Some(true) {
            self.records.insert("content".into(), true.into());
        }
        const RETENTION: &str = "maximum_spend_logs_retention_period";
        if let Some(period) = self.general.text(RETENTION) {
            match period.strip_suffix('d').and_then(|days| days.parse::<u16>().ok()).filter(|days| *days > 0)
            {
                Some(days) => self.records.extend([("retentionDays".into(), days.into())]),
                None => self.general.leave(RETENTION, "`records.retentionDays` counts whole days"),
            }
        }
        match self.general.number("max_request_size_mb").map(|megabytes| (megabytes * 1048576.0) as usize) {
            Some(bytes @ 1..=limits::REQUEST_BYTES) => {
                self.gateway.extend([("maxRequestBytes".into(), bytes.into())])
            }
            Some(_) => {
                let why = format!("a request may have at most {} MB", limits::REQUEST_BYTES >> 20);
                self.general.leave("max_request_size_mb", &why);
            }
            None => {}
        }
    }

    fn carry_callbacks(&mut self) {
        for key in ["callbacks", "success_callback", "failure_callback", "service_callback"] {
            for (place, callback) in self.litellm.list(key) {
                let why = match callback.as_str() {
                    Some("otel") if self.carry_otlp() => continue,
                    Some("otel") => "write the collector's address as `gateway.otlp.endpoint`",
                    Some("prometheus" | "prometheus_system") => {
                        "not needed: `/metrics` is served, with the admin key"
                    }
                    _ => "there are no callbacks; traces go to any OTLP collector, with `gateway.otlp`",
                };
                self.litellm.notes.left.add(&place, why);
            }
        }
    }

    /// Whether the file says where traces go.
    fn carry_otlp(&mut self) -> bool {
        for variable in ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_ENDPOINT"] {
            let url = self.environment.peek(variable).and_then(text_of);
            if let Some(url) = url.filter(|url| host_of(url).is_some() && !url.contains('?')) {
                self.environment.take(variable);
                self.gateway.insert("otlp".into(), json!({ "endpoint": url }));
            }
        }
        self.gateway.contains_key("otlp")
    }
}

/// LiteLLM hands its timeout to its HTTP client, where it bounds each silence and not a whole stream.
pub fn take_time_limits(section: &mut Section, timeout_key: &str) -> Object {
    let mut take_ms = |key| section.number(key).map(|seconds| (seconds * 1000.0).ceil());
    let mut limits = Object::new();
    if let Some(ms) = take_ms(timeout_key) {
        limits.insert("idleTimeoutMs".into(), tidy(ms));
        if ms > crate::catalog::Settings::default().resolve(RunFacts::default()).timeout_ms.0 as f64 {
            limits.insert("timeoutMs".into(), tidy(ms));
        }
    }
    limits.extend(take_ms("stream_timeout").map(|ms| ("firstContentTimeoutMs".into(), tidy(ms))));
    limits
}
