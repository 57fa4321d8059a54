import assert from "node:assert/strict";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { scratch, writeFiles } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import { launchGateway } from "./commands.mjs";
import { CHAT, hello, times } from "./support.mjs";

const OUTCOME = /(reloaded the catalog|the reload failed)/;

async function project(t, args = []) {
  const provider = await startProvider();
  t.after(() => provider.close());
  const catalog = (model, more) =>
    JSON.stringify({
      vendors: { lab: provider.vendor("openai-chat", { apiKeyEnv: "LAB_KEY" }) },
      defaults: { defaultPricing: { input: 2, output: 10 } },
      routes: { chat: { models: [`lab/${model}`] } },
      budgets: { team: { ceilingUsd: 1000 } },
      clients: { app: { keyEnv: "APP_KEY", budget: "team" } },
      ...more,
    });
  const env = (lab, app = "app") => `LAB_KEY=${lab}\nAPP_KEY=${app}\nFAIRLEAD_ADMIN_KEY=admin\n`;
  const folder = scratch({ "fairlead.yaml": catalog("m0"), ".env": env("SECRET-0") });
  const server = launchGateway(t, args, { cwd: folder });
  const [, url] = await server.prints(/listening on (\S+)\n/);
  return {
    provider,
    catalog,
    env,
    folder,
    server,
    ask: (path, body, key = "app") =>
      fetch(url + path, {
        method: body ? "POST" : "GET",
        headers: { authorization: `Bearer ${key}` },
        body: JSON.stringify(body),
      }),
    /** Resolves to what the gateway printed because of `change`. */
    async reloadBy(change) {
      const before = server.output.length;
      change();
      await server.prints(new RegExp(`^[^]{${before}}[^]*${OUTCOME.source}.*\n`));
      return server.output.slice(before);
    },
  };
}

test("the catalog, prompt files and .env are reloaded when they change", async (t) => {
  const { provider, catalog, env, folder, server, ask, reloadBy } = await project(t);
  const change = (files) => reloadBy(() => writeFiles(folder, files));
  const sent = async (key) => {
    assert.equal((await ask(CHAT, hello(), key)).status, 200);
    const { body, headers } = provider.requests.at(-1);
    return [body.model, headers.authorization];
  };
  assert.deepEqual(await sent(), ["m0", "Bearer SECRET-0"]);

  await t.test("a catalog that an editor renames into place", async () => {
    writeFileSync(join(folder, ".swap"), catalog("m1"));
    await reloadBy(() => renameSync(join(folder, ".swap"), join(folder, "fairlead.yaml")));
    assert.deepEqual(await sent(), ["m1", "Bearer SECRET-0"]);
  });

  await t.test("a bad catalog leaves the old one, and its keys, and says why", async () => {
    const said = await change({
      "fairlead.yaml": "routes:\n  chat: { modles: [] }\n",
      ".env": env("SECRET-1"),
    });
    assert.match(said, /the reload failed, so the old catalog stays: .*fairlead\.yaml:2.*modles/s);
    assert.deepEqual(await sent(), ["m1", "Bearer SECRET-0"]);
  });

  await t.test("so does an empty one, as a shell's `>` leaves it", async () => {
    assert.match(await change({ "fairlead.yaml": "" }), /the reload failed.*the catalog is empty/);
    assert.deepEqual(await sent(), ["m1", "Bearer SECRET-0"]);
  });

  await t.test("rotated keys take effect at once, and a new prompt runs", async () => {
    const prompt = "---\nmodels: [chat]\n---\nGreet {{ name }}";
    await change({
      "fairlead.yaml": catalog("m2"),
      ".env": env("SECRET-2", "new"),
      "prompts/a/greet.md": prompt,
    });
    assert.deepEqual(await sent("new"), ["m2", "Bearer SECRET-2"]);
    assert.equal((await ask(CHAT, hello(), "app")).status, 401);
    const greet = () => ask("/v1/prompts/a%2Fgreet/run", { data: { name: "you" } }, "new");
    assert.equal((await greet()).status, 200);
    await reloadBy(() => rmSync(join(folder, "prompts"), { recursive: true }));
    assert.equal((await greet()).status, 404);
  });
  assert.doesNotMatch(server.output, /SECRET/);
});

test("reloads under load fail no request, and a stream that spans them all ends whole", async (t) => {
  const { provider, catalog, env, folder, server, ask, reloadBy } = await project(t);
  const finishing = Promise.withResolvers();
  provider.play(({ body }) => ({
    text: ["one ", "two"],
    usage: { input: 100, output: 10 },
    paceMs: 2,
    onPiece: () => body.seed && finishing.promise,
  }));
  const spanning = await ask(CHAT, hello({ stream: true, seed: 1 }));

  let [isLoading, answered] = [true, 0];
  const load = times(8, async (worker) => {
    for (; isLoading; answered++) {
      const response = await ask(CHAT, hello({ stream: worker % 2 === 0 }));
      assert.match(`${response.status} ${await response.text()}`, /^200 .*one .*two/s);
    }
  });
  const reloads = Number(process.env.RELOADS ?? 6);
  for (let version = 1; version <= reloads; version++) {
    await Promise.race([load, provider.received(provider.requests.length + 16)]);
    const text = version % 3 === 2 ? "routes: [" : catalog(`m${version}`);
    await reloadBy(() => {
      writeFiles(folder, { "fairlead.yaml": text, ".env": env(`m${version}`) });
      server.child.kill("SIGHUP");
    });
  }
  isLoading = false;
  await load;
  finishing.resolve();
  assert.match(await spanning.text(), /one .*two.*\[DONE\]/s);

  // No request had one version's catalog and another's keys.
  const pairs = new Set(
    provider.requests.map(({ body, headers }) => `${body.model} ${headers.authorization}`),
  );
  assert.ok(pairs.size > reloads / 2);
  for (const pair of pairs) assert.match(pair, /^m0 Bearer SECRET-0$|^(m\d+) Bearer \1$/);
  await eventually(async () => {
    const [budget, { total }] = await times(2, async (index) =>
      (await ask(["/admin/budgets/team", "/admin/stats"][index], undefined, "admin")).json(),
    );
    assert.deepEqual([total.runs, total.errors], [answered + 1, 0]);
    assert.equal(Math.round(budget.spentUsd / 0.0003), answered + 1);
  });
  t.diagnostic(`${answered + 1} requests over ${reloads} reloads`);
});

test("keys that were made up outlast a reload", async (t) => {
  const { catalog, folder, server, ask, reloadBy } = await project(t, ["--generate-keys"]);
  const clients = { extra: { keyEnv: "EXTRA_KEY" } };
  await reloadBy(() => writeFiles(folder, { "fairlead.yaml": catalog("m1", { clients }) }));
  const [, key] = await server.prints(/EXTRA_KEY=(\S+)\n/);
  await reloadBy(() => server.child.kill("SIGHUP"));
  assert.equal((await ask(CHAT, hello(), key)).status, 200);
});
