// AWS keys and Google service accounts, checked with AWS's own signer and with Node's RSA.
import assert from "node:assert/strict";
import { createHash, createHmac, generateKeyPairSync, verify } from "node:crypto";
import { after, describe, test } from "node:test";
import { SignatureV4 } from "@smithy/signature-v4";
import { createEngine } from "fairlead";
import { startProvider } from "../support/provider.mjs";
import { AWS_KEYS, KEY } from "./vendor-sdks.mjs";

const provider = await startProvider();
const tokens = await startProvider();
after(() => Promise.all([provider.close(), tokens.close()]));

const messages = [{ role: "user", content: "héllo 😀" }];

class Sha256 {
  constructor(secret) {
    this.hash = secret ? createHmac("sha256", secret) : createHash("sha256");
  }
  update(data) {
    this.hash.update(data);
  }
  async digest() {
    return this.hash.digest();
  }
}

/** What AWS's signer makes of a request that arrived. */
async function awsAuthorization({ path, headers, text }, credentials, region) {
  const url = new URL(path, provider.url);
  const signer = new SignatureV4({
    credentials,
    region,
    service: "bedrock",
    sha256: Sha256,
    applyChecksum: false,
  });
  const own = Object.entries(headers).filter(([name]) => /^(host|content-type|x-amzn-.*)$/.test(name));
  const signingDate = new Date(headers["x-amz-date"].replace(/(....)(..)(..T..)(..)/, "$1-$2-$3:$4:"));
  assert.ok(Math.abs(signingDate - Date.now()) < 60_000);
  const request = {
    method: "POST",
    path: url.pathname,
    query: Object.fromEntries(url.searchParams),
    body: text,
  };
  return (await signer.sign({ ...request, headers: Object.fromEntries(own) }, { signingDate })).headers
    .authorization;
}

describe("Bedrock", () => {
  const { sessionToken, ...lasting } = AWS_KEYS;
  const arn = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-test-v1:0";

  for (const [name, credentials, model, vendor] of [
    ["lasting keys", lasting, "meta.llama-test", {}],
    ["a session token and an ARN", AWS_KEYS, arn, {}],
    [
      "a query and an AWS header",
      AWS_KEYS,
      "m:0",
      { baseUrl: `${provider.url}/a%20b?z=1&a=b%2Fc`, headers: { "X-Amzn-Test": "a  b" } },
    ],
  ]) {
    test(`a request with ${name} is signed as AWS signs it`, async () => {
      const env = {
        AWS_REGION: "eu-west-1",
        AWS_ACCESS_KEY_ID: credentials.accessKeyId,
        AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
        AWS_SESSION_TOKEN: credentials.sessionToken,
      };
      const engine = await createEngine({
        catalog: { vendors: { bedrock: { baseUrl: provider.url, ...vendor } } },
        env,
      });
      provider.play();
      const result = await engine.chat({ model: `bedrock/${model}`, messages });
      assert.equal(result.text, "ok", result.error?.message);
      const [request] = provider.requests;
      assert.equal(request.headers.authorization, await awsAuthorization(request, credentials, "eu-west-1"));
      assert.equal(request.headers["x-amz-security-token"], credentials.sessionToken);
      assert.ok(request.path.includes(`/model/${encodeURIComponent(model)}/converse`));
    });
  }

  test("an API key goes as a bearer token", async () => {
    const catalog = { vendors: { bedrock: { baseUrl: provider.url } } };
    const engine = await createEngine({ catalog, env: { AWS_BEARER_TOKEN_BEDROCK: KEY } });
    provider.play();
    await engine.chat({ model: "bedrock/m", messages });
    assert.equal(provider.requests[0].headers.authorization, `Bearer ${KEY}`);
  });
});

describe("Vertex with a service account", () => {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const account = {
    client_email: "robot@example.test",
    private_key: privateKey.export({ type: "pkcs8", format: "pem" }),
  };
  const tokenUrl = `${tokens.url}/token`;
  const vertex = (given = account) =>
    createEngine({
      catalog: { vendors: { vertex: { baseUrl: `${provider.url}/v1beta1/publishers/google`, tokenUrl } } },
      env: { GOOGLE_SERVICE_ACCOUNT_JSON: JSON.stringify(given) },
    });
  const ask = (engine) => engine.chat({ model: "vertex/gemini-3-test", messages });

  test("a signed assertion is exchanged once, and its token is sent", async () => {
    tokens.play({ raw: JSON.stringify({ access_token: "FAKE-token", expires_in: 3599 }) });
    provider.play();
    const engine = await vertex();
    for (const result of [await ask(engine), await ask(engine)])
      assert.equal(result.text, "ok", result.error?.message);
    const sent = provider.requests.map(({ headers }) => [headers.authorization, headers["x-goog-api-key"]]);
    assert.deepEqual(sent, Array(2).fill(["Bearer FAKE-token", undefined]));
    assert.equal(tokens.requests.length, 1);

    const form = new URLSearchParams(tokens.requests[0].text);
    assert.equal(form.get("grant_type"), "urn:ietf:params:oauth:grant-type:jwt-bearer");
    const [header, claims, signature] = form.get("assertion").split(".");
    assert.ok(
      verify("sha256", Buffer.from(`${header}.${claims}`), publicKey, Buffer.from(signature, "base64url")),
    );
    const [{ alg }, { iat, exp, ...named }] = [header, claims].map((part) =>
      JSON.parse(Buffer.from(part, "base64url")),
    );
    const scope = "https://www.googleapis.com/auth/cloud-platform";
    assert.deepEqual(
      [alg, exp - iat, named],
      ["RS256", 3600, { iss: account.client_email, scope, aud: tokenUrl }],
    );
    assert.ok(Math.abs(iat - Date.now() / 1000) < 60);
  });

  test("a rejected assertion is an authentication error that repeats no secret", async () => {
    tokens.play(({ text }) => ({
      status: 400,
      raw: JSON.stringify({ error_description: `bad grant ${text}` }),
    }));
    provider.play();
    const result = await ask(await vertex());
    assert.deepEqual([result.error.class, provider.requests.length], ["authentication", 0]);
    assert.match(result.error.message, /bad grant/);
    assert.ok(!JSON.stringify(result).includes(tokens.requests[0].text.split(".").at(-1)));
  });

  test("a damaged private key is named, and nothing is sent", async () => {
    tokens.play();
    const result = await ask(
      await vertex({ ...account, private_key: account.private_key.replace(/\n.{8}/, "\n") }),
    );
    assert.match(result.error.message, /`private_key` of service account robot@example.test/);
    assert.equal(tokens.requests.length, 0);
  });
});
