// An SQLite database, as src/web/database.rs uses it.

import { messageOf } from "../errors.ts";

/** A Durable Object's storage has this shape, and js/state/sqlite.ts gives it to a file. */
export interface SqlStorage {
  sql: { exec(statement: string, ...parameters: (string | number | null)[]): { raw(): Iterable<unknown> } };
  /** Rolls back if `work` throws. */
  transactionSync(work: () => void): void;
}

const ROLL_BACK = new Error("the transaction's work failed");

export class Database {
  readonly #storage: SqlStorage;
  readonly #instance: { trap: Error | undefined };

  constructor(storage: SqlStorage, instance: { trap: Error | undefined }) {
    this.#storage = storage;
    this.#instance = instance;
  }

  query(statement: string, parameters: string): string {
    return JSON.stringify([...this.#storage.sql.exec(statement, ...JSON.parse(parameters)).raw()]);
  }

  execute(statement: string, parameters: string): void {
    this.#storage.sql.exec(statement, ...JSON.parse(parameters));
  }

  /** Commits if `work` returns true. Returns the reason if the database could not. */
  transaction(work: () => boolean): string | undefined {
    try {
      this.#storage.transactionSync(() => {
        if (!work() || this.#instance.trap) throw ROLL_BACK;
      });
    } catch (error) {
      // `work` ran in wasm, and so does our caller, which must not go on after a trap.
      if (this.#instance.trap) throw this.#instance.trap;
      if (error !== ROLL_BACK) return messageOf(error);
    }
    return undefined;
  }
}
