// A database file on Node's SQLite, which other processes may have open too.

import type { DatabaseSync } from "node:sqlite";
import type { SqlStorage } from "../host/database.ts";

type Sqlite = typeof import("node:sqlite");

/** How long to wait for another process's transaction, which usually takes a millisecond or so. */
const BUSY_TIMEOUT_MS = 10_000;
const SQLITE_BUSY = 5;

/** It is not imported, so that `fairlead/node` still loads where it is missing. */
export function loadSqlite(): Sqlite {
  const sqlite = process.getBuiltinModule?.("node:sqlite");
  if (typeof sqlite?.StatementSync.prototype.setReturnArrays === "function") return sqlite;
  throw new Error(
    `openState needs node:sqlite, which comes with Node 22.16 and later; this is Node ${process.versions.node}. ` +
      "Upgrade Node, or give createEngine a `ledger` and a `store` of your own",
  );
}

export class SqliteFile implements SqlStorage {
  readonly #database: DatabaseSync;

  constructor({ DatabaseSync }: Sqlite, path: string) {
    this.#database = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS });
    try {
      this.#useWriteAheadLog();
    } catch (error) {
      this.close();
      throw error;
    }
  }

  readonly sql: SqlStorage["sql"] = {
    exec: (statement, ...parameters) => {
      // `prepare` would run only the first of a migration's statements.
      if (parameters.length === 0 && statement.includes(";")) {
        this.#database.exec(statement);
        return { raw: () => [] };
      }
      const prepared = this.#database.prepare(statement);
      prepared.setReturnArrays(true);
      const rows = prepared.all(...parameters);
      return { raw: () => rows };
    },
  };

  transactionSync(work: () => void): void {
    // The lock comes first, so that no other process writes between what `work` reads and what it writes.
    this.#database.exec("BEGIN IMMEDIATE");
    try {
      work();
      this.#database.exec("COMMIT");
    } finally {
      if (this.#database.isTransaction) this.#database.exec("ROLLBACK");
    }
  }

  close(): void {
    this.#database.close();
  }

  /** When two processes make this change at once, SQLite fails one of them without waiting. */
  #useWriteAheadLog(): void {
    const until = Date.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      try {
        this.#database.exec("PRAGMA journal_mode = WAL");
        return;
      } catch (error) {
        if ((error as { errcode?: number }).errcode !== SQLITE_BUSY || Date.now() > until) throw error;
      }
    }
  }
}
