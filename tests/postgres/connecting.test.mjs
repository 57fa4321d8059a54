// The URL, TLS and the role's rights.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch } from "../gateway/commands.mjs";
import { startGateway } from "../support/gateway.mjs";
import { SERVER } from "../support/host.mjs";
import { PASSWORD, startPostgres } from "../support/postgres.mjs";
import { output, scratch } from "../support/process.mjs";

const folder = scratch();
const pem = (name) => join(folder, `${name}.pem`);

function certify(name, ...more) {
  const key = [
    "-newkey",
    "ec",
    "-pkeyopt",
    "ec_paramgen_curve:P-256",
    "-nodes",
    "-keyout",
    pem(`${name}-key`),
  ];
  return output("openssl", ["req", "-x509", ...key, "-subj", `/CN=${name}`, "-out", pem(name), ...more]);
}

await certify("authority");
await certify("stranger");
const signed = [
  "-CA",
  pem("authority"),
  "-CAkey",
  pem("authority-key"),
  "-addext",
  "basicConstraints=CA:FALSE",
];
await certify("server", ...signed, "-addext", "subjectAltName=DNS:localhost");
await certify("gateway", ...signed);

const postgres = await startPostgres({
  settings: { ssl: "on", ssl_ca_file: "authority.crt" },
  files: {
    "authority.crt": readFileSync(pem("authority")),
    "server.crt": readFileSync(pem("server")),
    "server.key": readFileSync(pem("server-key")),
    "pg_hba.conf":
      "local all all trust\nhostssl by_certificate all all cert\nhostssl all all all scram-sha-256\n",
  },
});
after(() => postgres.stop());
const url = await postgres.createDatabase();
const byName = url.replace("127.0.0.1", "localhost");

/** "works", or what the gateway said as it refused to start. */
async function outcome(state, env) {
  const said = await startGateway({ host: "native", catalog: {}, state, env }).then(
    async (gateway) => {
      await gateway.admin("/keys", { method: "POST", body: { name: "app" } }).finally(gateway.close);
      return `works ${gateway.log}`;
    },
    (error) => error.message,
  );
  assert.doesNotMatch(said, /s3cr3t/);
  return said;
}

test("sslmode means what it does to psql", async () => {
  for (const [state, expected, env] of [
    [url, /^works/],
    [`${url}?sslmode=disable`, /no encryption/],
    [`${url}?sslmode=require&channel_binding=require`, /^works/],
    [`${url}?sslmode=require&sslrootcert=${pem("stranger")}`, /UnknownIssuer/],
    [`${url}?sslmode=verify-ca&sslrootcert=${pem("authority")}`, /^works/],
    [`${url}?sslmode=verify-full&sslrootcert=${pem("authority")}`, /not valid for name/],
    [`${byName}?sslmode=verify-full&sslrootcert=${pem("authority")}`, /^works/],
    [`${byName}?sslmode=verify-full`, /^works/, { SSL_CERT_FILE: pem("authority") }],
    [`${byName}?sslmode=verify-full`, /UnknownIssuer/, { SSL_CERT_FILE: pem("stranger") }],
    [`${url}?sslrootcert=system`, /not valid for name/, { SSL_CERT_FILE: pem("authority") }],
    [`${url}?sslmode=strict`, /sslmode must be/],
  ]) {
    assert.match(await outcome(state, env), expected, state);
  }
});

test("a client certificate may stand in for the password", async () => {
  await postgres.sql(url, "CREATE DATABASE by_certificate OWNER gateway");
  const state = `postgres://gateway@127.0.0.1:${postgres.port}/by_certificate`;
  assert.match(await outcome(state), /requires a valid client certificate/);
  assert.match(await outcome(`${state}?sslcert=${pem("gateway")}&sslkey=${pem("gateway-key")}`), /^works/);
});

test("a URL as people write it works or is explained, and its password is never shown", async () => {
  const place = url.split("@")[1];
  await postgres.sql(url, "CREATE ROLE plain LOGIN PASSWORD 'a@s3cr3t/#:s3cr3t' IN ROLE gateway");
  for (const [state, expected, env] of [
    [url.replace("postgres:", "postgresql:"), /^works/],
    [`postgres://plain:a@s3cr3t/#:s3cr3t@${place}`, /^works/],
    [`postgres://gateway@${place}`, /^works/, { PGPASSWORD: PASSWORD }],
    [`postgres://gateway@${place}?password=${encodeURIComponent(PASSWORD)}`, /^works/],
    [`postgres://${place}?user=gateway&password=a@s3cr3t`, /%40/],
    [`postgres://gateway:${PASSWORD}@${place}`, /%3F/],
    [`postgres://gateway:wrong-s3cr3t@${place}`, /Postgres at 127.0.0.1.*password authentication failed/],
    ["postgres://gateway:s3cr3t", /invalid value for option `port`/],
    [`${url}?schema=public`, /unknown option `schema`/],
    [`${url}?connection_limit=1`, /from 3 to 100/],
    [`${url}_absent`, /does not exist/],
    [url.replace("postgres:", "mysql:"), /postgres:\/\//],
    [url.replace("://", ":/"), /postgres:\/\//],
    ["host=127.0.0.1 user=gateway password=s3cr3t", /postgres:\/\//],
  ]) {
    assert.match(await outcome(state, env), expected, state);
  }
});

test("the URL may be in .env", async (t) => {
  const cwd = scratch({ "fairlead.yaml": "{}", ".env": `FAIRLEAD_STATE='${url}'\n` });
  const server = launch(t, ["--port=0"], { cwd, command: SERVER });
  await server.prints(/Its state is in Postgres at 127.0.0.1/);
  assert.doesNotMatch(server.output, /s3cr3t/);
  await server.stop();
});

test("a role that may not create schemas is told what it needs, and then needs no more", async () => {
  const state = url.replace(/\w+$/, "not_ours");
  await postgres.sql(url, "CREATE DATABASE not_ours");
  assert.match(await outcome(state), /own a schema named `fairlead`.*permission denied/);
  await postgres.sql(state, "CREATE SCHEMA fairlead AUTHORIZATION gateway");
  assert.match(await outcome(state), /^works/);
});

test("a database that cannot hold all text is refused", async () => {
  const latin = "TEMPLATE template0 ENCODING 'LATIN1' LOCALE_PROVIDER libc";
  await postgres.sql(url, `CREATE DATABASE latin OWNER gateway ${latin}`);
  assert.match(await outcome(url.replace(/\w+$/, "latin")), /LATIN1, and must be UTF8/);
});
