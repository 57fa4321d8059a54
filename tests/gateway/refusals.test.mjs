import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { CHAT, hello, rig } from "./support.mjs";

const refusal = (more) => ({ refusal: { category: "bio", ...more }, usage: { input: 40, output: 0 } });
const answer = { text: "the answer" };
const rejection = { status: 400, error: { message: "fallback_credit_token: not valid" } };
const withToken = refusal({ fallback_credit_token: "CREDIT-7" });

test("a refusal chain", async (t) => {
  const { provider, gateway } = await rig(t, {
    protocol: "anthropic",
    route: { refusalFallbacks: ["spare"], budget: "team" },
    catalog: { budgets: { team: { ceilingUsd: 1 } } },
  });
  const cases = [
    ["without a credit token", [refusal(), answer], [undefined]],
    ["with a credit token", [withToken, answer], ["CREDIT-7"]],
    ["with a rejected credit token", [withToken, rejection, answer], ["CREDIT-7", undefined]],
  ];
  for (const [name, script, tokens] of cases) {
    for (const [path, stream] of [CHAT, "/v1/messages"].flatMap((path) => [
      [path, false],
      [path, true],
    ])) {
      await t.test(`serves the fallback ${name}, at ${path}${stream ? ", streamed" : ""}`, async () => {
        provider.play(...script);
        await gateway.admin("/budgets/team/reset", { method: "POST" });
        const response = await gateway.post(path, hello({ max_tokens: 100, stream }));
        const text = await response.text();
        assert.match(text, /answer/);
        assert.doesNotMatch(text, /CREDIT-7|"refusal"[,}]|content_filter/);
        assert.equal(response.headers.get("x-fairlead-model"), "spare");
        assert.equal(response.headers.get("x-fairlead-served-by-fallback"), "true");
        const retries = provider.requests
          .slice(1)
          .map(({ body }) => [body.model, body.fallback_credit_token?.token]);
        assert.deepEqual(
          retries,
          tokens.map((token) => ["api-spare", token]),
        );

        const id = response.headers.get("x-fairlead-run-id");
        await eventually(async () => {
          const [audit, run] = [
            await gateway.admin(`/audit?runId=${id}`),
            await gateway.admin(`/runs/${id}`),
          ];
          assert.deepEqual(
            [audit.data[0]?.type, audit.data.at(-1)?.type],
            ["model.attempt", "model.refusal"],
          );
          assert.doesNotMatch(JSON.stringify([audit, run]), /CREDIT-7/);
          assert.equal(run.totalCostUsd, 0.00015);
          assert.equal((await gateway.admin("/budgets/team")).spentUsd, 0.00015);
        });
      });
    }
  }

  await t.test("is not walked for a model named directly, whose refusal the client sees", async () => {
    provider.play(refusal(), answer);
    const response = await gateway.post(CHAT, hello({ model: "m" }));
    assert.equal((await response.json()).choices[0].finish_reason, "content_filter");
    assert.equal(provider.requests.length, 1);
  });

  await t.test("shows in the stats as refusals and not as errors", () =>
    eventually(async () => {
      const { data } = await gateway.admin("/stats?groupBy=model");
      const rows = data.map(({ model, refusals, servedByFallback, errors }) => [
        model,
        refusals,
        servedByFallback,
        errors,
      ]);
      assert.deepEqual(rows, [
        ["m", 13, 0, 0],
        ["spare", 0, 12, 0],
      ]);
    }),
  );
});
