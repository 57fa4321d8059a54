// What only the real host does for AWS's identities: reading a token file, and a GET.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { createEngine } from "fairlead";
import { scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";

for (const [transport, options] of Object.entries({ default: {}, fetch: { fetch } })) {
  test(`a container's keys are fetched with its token file, through the ${transport} transport`, async (t) => {
    const agent = createServer((request, response) => {
      if (request.method !== "GET" || request.headers.authorization !== "pod-token")
        response.statusCode = 401;
      const Expiration = new Date(Date.now() + 3_600_000).toISOString();
      response.end(
        JSON.stringify({
          AccessKeyId: "ASIAMADEUP",
          SecretAccessKey: "made-up",
          Token: "session",
          Expiration,
        }),
      );
    }).listen(0, "127.0.0.1");
    await once(agent, "listening");
    const provider = await startProvider({ text: "hello" });
    t.after(() => Promise.all([provider.close(), agent.close().closeAllConnections()]));
    const engine = await createEngine({
      ...options,
      catalog: { vendors: { bedrock: provider.vendor("bedrock", { keyless: false }) } },
      env: {
        AWS_REGION: "eu-west-1",
        AWS_CONTAINER_CREDENTIALS_FULL_URI: `http://127.0.0.1:${agent.address().port}/v1/credentials`,
        AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: join(scratch({ token: "pod-token\n" }), "token"),
      },
    });
    const result = await engine.run({ model: "bedrock/amazon.nova-lite-v1:0", template: "hi" });
    assert.equal(result.text, "hello", result.error?.message);
    assert.match(
      provider.requests[0].headers.authorization,
      /Credential=ASIAMADEUP\/\d+\/eu-west-1\/bedrock/,
    );
  });
}
