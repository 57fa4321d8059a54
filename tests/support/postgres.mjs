// A real Postgres of its own, on a free port. `scripts/install-postgres` installs the programs.
//
//   const postgres = await startPostgres();
//   const state = await postgres.createDatabase();   // a URL for `--state`
//   await postgres.stop();
//
// It is set up as a managed one is: the role has a password and is no superuser, and text is sorted as in a
// dictionary.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execute, onPath, output } from "./process.mjs";

/** It holds the characters that a URL must escape. */
export const PASSWORD = "s3cr3t@p/w?d";
const DEBIAN = "/usr/lib/postgresql";

// Postgres refuses to run as root, so root runs it as `nobody`. The benchmark's namespace has no user but
// root, so there it takes one more namespace, in which root has that name.
const isRoot = process.getuid() === 0;
const isOnlyUser = isRoot && / 1\n$/.test(readFileSync("/proc/self/uid_map", "utf8"));
const account = isRoot && !isOnlyUser ? { uid: 65534, gid: 65534 } : {};

function asOwner(name, args) {
  if (!isOnlyUser) return [program(name), args];
  return ["unshare", ["--map-user=65534", "--map-group=65534", program(name), ...args]];
}

function program(name) {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
  const [initdb] = [...onPath("initdb"), ...versions.map((it) => join(DEBIAN, it, "bin/initdb"))].filter(
    existsSync,
  );
  assert(initdb, "Postgres is not installed: run scripts/install-postgres");
  return join(dirname(realpathSync(initdb)), name);
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** `settings` are those of postgresql.conf, and `files` are written to the data folder. */
export async function startPostgres({ settings = {}, files = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "fairlead-postgres-"));
  const own = (path) => account.uid && chownSync(path, account.uid, account.gid);
  own(folder);
  const options = { ...account, cwd: folder };
  const locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"];
  const access = ["--username=admin", "--auth-local=trust", "--auth-host=scram-sha-256"];
  await output(...asOwner("initdb", ["--no-sync", ...locale, ...access, folder]), options);
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(folder, name), content, { mode: 0o600 });
    own(join(folder, name));
  }

  const port = await freePort();
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: folder, ...settings };
  const flags = Object.entries(all).map(([name, value]) => `--${name}=${value}`);
  const asAdmin = ["-h", folder, "-p", String(port), "-U", "admin"];
  let server;
  let exited;
  let databases = 0;
  const cleanUp = () => {
    server.kill("SIGQUIT");
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  };

  const postgres = {
    port,
    /** Everything that the server has printed. */
    log: "",
    async start() {
      server = spawn(...asOwner("postgres", ["-D", folder, ...flags]), {
        ...options,
        stdio: ["ignore", "ignore", "pipe"],
      });
      exited = once(server, "exit");
      postgres.pid = server.pid;
      server.stderr.on("data", (text) => {
        postgres.log += text;
      });
      while ((await execute(program("pg_isready"), [...asAdmin, "-d", "postgres"])).code !== 0) {
        assert.equal(server.exitCode, null, postgres.log);
        await sleep(50);
      }
    },
    /** Ends it with no checkpoint, so that the next start recovers from its log. */
    async crash() {
      server.kill("SIGQUIT");
      await exited;
    },
    /** Runs statements as the superuser in the database of `url`, and returns the lines that they print. */
    async sql(url, statements) {
      const database = new URL(url).pathname.slice(1);
      const args = [...asAdmin, "-d", database, "-XqAt", "-v", "ON_ERROR_STOP=1"];
      return (await output(program("psql"), args, { input: statements })).split("\n").slice(0, -1);
    },
    async createDatabase() {
      const name = `gateway_${++databases}`;
      await postgres.sql("postgres:///postgres", `CREATE DATABASE ${name} OWNER gateway`);
      return `postgres://gateway:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/${name}`;
    },
    async stop() {
      await postgres.crash();
      process.off("exit", cleanUp);
      cleanUp();
    },
  };
  process.once("exit", cleanUp);
  await postgres.start();
  await postgres.sql("postgres:///postgres", `CREATE ROLE gateway LOGIN PASSWORD '${PASSWORD}'`);
  return postgres;
}
