// The peer gateways, with nothing stored and no telemetry. They serve the models `chat` and `anthropic`.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { KEY, MODEL } from "../harness/cases.mjs";
import { freePort, start } from "../harness/processes.mjs";

const TENSORZERO = `import os, signal, sys
from tensorzero.tensorzero import _start_http_gateway
gateway = _start_http_gateway(
    config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False
)
os.write(3, gateway.base_url.encode())
signal.pause()`;

export async function startTensorZero({ peers, folder, provider }) {
  const model = (name, type) => `[models.${name}]
routing = ["only"]
[models.${name}.providers.only]
type = "${type}"
model_name = "${MODEL}"
api_base = "${provider.url}/v1/"
api_key_location = "env::KEY"`;
  const gateway = "[gateway]\ndisable_pseudonymous_usage_analytics = true\nobservability.enabled = false";
  const config = join(folder, "tensorzero.toml");
  writeFileSync(config, [gateway, model("chat", "openai"), model("anthropic", "anthropic")].join("\n"));
  const env = { KEY, TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS: "1" };
  const child = start(join(peers.tensorzero.bin, "python"), ["-c", TENSORZERO, config], {
    env,
    channel: "pipe",
  });
  const [url] = await Promise.race([once(child.stdio[3], "data"), child.failed]);
  return { pid: child.pid, base: String(url).replace(/\/$/, ""), prefix: "tensorzero::model_name::" };
}

export async function startLiteLlm({ peers, folder, provider }) {
  const model = (name, type, api_base) => ({
    model_name: name,
    litellm_params: { model: `${type}/${MODEL}`, api_base, api_key: KEY },
  });
  const model_list = [
    model("chat", "openai", `${provider.url}/v1`),
    model("anthropic", "anthropic", provider.url),
  ];
  const config = join(folder, "litellm.yaml");
  writeFileSync(config, JSON.stringify({ model_list, litellm_settings: { telemetry: false } }));
  const port = await freePort();
  const args = ["--config", config, "--host", "127.0.0.1", "--port", String(port)];
  const env = { LITELLM_LOCAL_MODEL_COST_MAP: "True", LITELLM_MASTER_KEY: KEY, LITELLM_LOG: "ERROR" };
  const child = start(join(peers.litellm.bin, "litellm"), args, { env, channel: "ignore" });
  const url = `http://127.0.0.1:${port}`;
  const isUp = () => fetch(`${url}/health/liveliness`).then(Boolean, () => false);
  while (!(await isUp())) await Promise.race([sleep(250), child.failed]);
  return { pid: child.pid, base: `${url}/v1` };
}

/** It routes to inference servers, so it checks no client key, prices nothing and has only `chat`. */
export async function startSmg({ peers, provider }) {
  const port = await freePort();
  const args = `launch --backend openai --worker-urls ${provider.url} --host 127.0.0.1 --port ${port}
    --history-backend none --disable-health-check --log-level error
    --prometheus-host 127.0.0.1 --prometheus-port ${await freePort()}`;
  const child = start(join(peers.smg.bin, "smg"), args.split(/\s+/), { channel: "ignore" });
  const url = `http://127.0.0.1:${port}`;
  const isReady = () =>
    fetch(`${url}/readiness`).then(
      (reply) => reply.ok,
      () => false,
    );
  while (!(await isReady())) await Promise.race([sleep(20), child.failed]);
  return { pid: child.pid, base: `${url}/v1` };
}
