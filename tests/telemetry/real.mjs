// A real Prometheus scrapes the gateway, and a real Arize Phoenix receives its traces: `make test-telemetry`.
// It runs in a network namespace of its own, where every port is free and nothing else is in reach.
import assert from "node:assert/strict";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { launch } from "../gateway/commands.mjs";
import { CHAT, hello, rig } from "../gateway/support.mjs";
import { eventually } from "../support/gateway.mjs";
import { root, scratch } from "../support/process.mjs";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "run this with `make test-telemetry`");

const PROMETHEUS = "http://127.0.0.1:9090";
const PHOENIX = "http://127.0.0.1:6006";
const program = (name) => join(root, "target/telemetry/bin", name);
const json = async (url) => (await fetch(url)).json();
const usage = { input: 100, output: 10 };

/** A gateway whose route has a cache, and whose first model is down. */
async function failingOver(t, catalog) {
  const route = { models: ["spare", "m"], cache: { ttlSeconds: 60 } };
  const { gateway, provider } = await rig(t, { route, catalog });
  provider.play(({ body }) => (body.model === "api-spare" ? { status: 503 } : { text: "Paris", usage }));
  return gateway;
}

test("Prometheus scrapes /metrics", async (t) => {
  const awkward = 'é "quoted" \\ {a="b"}';
  const gateway = await failingOver(t, { clients: { [awkward]: { keyEnv: "TEST_CLIENT_KEY" } } });
  for (const seed of [1, 2, 3, 4, 5, 6, 7, 8, 1, 1]) {
    await (await gateway.post(CHAT, hello({ seed, stream: true }))).text();
  }

  const job = {
    job_name: "fairlead",
    scrape_interval: "1s",
    authorization: { credentials_file: "admin-key" },
    static_configs: [{ targets: [new URL(gateway.url).host] }],
  };
  const cwd = scratch({
    "prometheus.yml": JSON.stringify({ scrape_configs: [job] }),
    "admin-key": gateway.adminKey,
  });
  launch(t, ["--web.listen-address=127.0.0.1:9090"], { command: program("prometheus"), cwd });
  const query = async (text) =>
    (await json(`${PROMETHEUS}/api/v1/query?query=${encodeURIComponent(text)}`)).data.result;
  await eventually(async () => assert.equal((await query("up"))[0].value[1], "1"), 120_000);

  for (const [text, expected] of Object.entries({
    'sum(fairlead_requests_total{status="completed"})': 10,
    "sum(fairlead_cache_hits_total)": 2,
    'sum(fairlead_tokens_total{type="output"})': 80,
    "sum(fairlead_spend_usd_total)": 0.0024,
    'sum(fairlead_failovers_total{model="spare"})': 8,
    'sum(fairlead_open_circuits{model="spare"})': 1,
    "sum(fairlead_request_duration_seconds_count)": 10,
    "sum(fairlead_time_to_first_content_seconds_count)": 8,
    "histogram_quantile(0.95, sum by (le) (fairlead_request_duration_seconds_bucket)) > bool 0": 1,
  })) {
    const [{ value }] = await query(text);
    t.diagnostic(`${text} = ${value[1]}`);
    assert.equal(Number(value[1]), expected, text);
  }
  assert.equal((await query("fairlead_cache_hits_total"))[0].metric.client, awkward);
});

test("Phoenix shows a trace", async (t) => {
  const cwd = scratch();
  const env = {
    PHOENIX_HOST: "127.0.0.1",
    PHOENIX_WORKING_DIR: cwd,
    PHOENIX_TELEMETRY_ENABLED: "false",
    PHOENIX_ALLOW_EXTERNAL_RESOURCES: "false",
  };
  const phoenix = launch(t, ["serve"], { command: program("phoenix"), cwd, env });
  await phoenix.prints(/startup complete/);
  await eventually(async () => assert.ok((await fetch(`${PHOENIX}/healthz`)).ok));
  const gateway = await failingOver(t, { gateway: { otlp: { endpoint: PHOENIX } } });
  const traceId = "0af7651916cd43dd8448eb211c80319c";
  const headers = { traceparent: `00-${traceId}-b7ad6b7169203331-01` };
  assert.equal((await gateway.post(CHAT, hello({ temperature: 0.5 }), { headers })).status, 200);

  const spans = await eventually(async () => {
    const { data } = await json(`${PHOENIX}/v1/projects/default/spans`);
    assert.equal(data.length, 3, gateway.log);
    return data;
  }, 120_000);
  for (const span of spans) t.diagnostic(JSON.stringify(span));
  const [request, failed, served] = [`POST ${CHAT}`, "chat api-spare", "chat api-m"].map((name) =>
    spans.find((span) => span.name === name),
  );
  assert.ok(spans.every((span) => span.context.trace_id === traceId));
  assert.equal(request.parent_id, "b7ad6b7169203331");
  assert.deepEqual([failed.parent_id, served.parent_id], Array(2).fill(request.context.span_id));
  assert.deepEqual([failed.status_code, failed.attributes["error.type"]], ["ERROR", "unavailable"]);
  // Phoenix has understood the GenAI attributes, and not merely stored them.
  assert.equal(served.span_kind, "LLM");
  for (const [name, expected] of Object.entries({
    "llm.token_count.prompt": 100,
    "llm.token_count.completion": 10,
    "gen_ai.request.temperature": 0.5,
    "gen_ai.response.finish_reasons": ["end_turn"],
    "fairlead.cost_usd": 0.0003,
    "fairlead.is_fallback": false,
  })) {
    assert.deepEqual(served.attributes[name], expected, name);
  }
});
