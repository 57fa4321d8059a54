// Runs a command with FAIRLEAD_TEST_POSTGRES set to an empty database, in a Postgres that ends with it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { startPostgres } from "../support/postgres.mjs";

const [command, ...args] = process.argv.slice(2);
const postgres = await startPostgres({ settings: { fsync: "off" } });
const env = { ...process.env, FAIRLEAD_TEST_POSTGRES: await postgres.createDatabase() };
const [code] = await once(spawn(command, args, { env, stdio: "inherit" }), "exit");
await postgres.stop();
process.exitCode = code ?? 1;
