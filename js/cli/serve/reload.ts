// The catalog and the environment that `fairlead serve` runs with, and reading them again while it runs.

import { isatty } from "node:tty";
import { loadCatalog } from "../../node.ts";
import { checkForGateway } from "../../tools.ts";
import { isFile, loadEnv, type Project, type ProjectOptions, projectPaths } from "../project.ts";
import { ADMIN_KEY, newKey } from "./keys.ts";
import { Watcher } from "./watch.ts";

export interface Served extends Project {
  /** The catalog as JSON. */
  text: string;
  /** The keys in `env` that were made up, by their variables. */
  generated: Record<string, string>;
}

export class ProjectSource {
  readonly #options: ProjectOptions & { "generate-keys"?: boolean };
  readonly #watcher: Watcher;
  readonly #hadTerminal = isatty(2);
  /** Standard input or a pipe can be read only once. */
  readonly #pipedEnv?: Project["env"];
  #hangUp = new AbortController();

  constructor(options: ProjectOptions & { "generate-keys"?: boolean }) {
    this.#options = options;
    this.#watcher = new Watcher(projectPaths(options));
    if (options.dotenv && !isFile(options.dotenv)) this.#pipedEnv = loadEnv(options);
    process.on("SIGHUP", () => this.#hangUp.abort());
  }

  /** Rejects unless a gateway could run it. The keys in `earlier` are used instead of making up others. */
  async read(earlier: Served["generated"] = {}): Promise<Served> {
    await this.#watcher.markSeen();
    const catalog = await loadCatalog(this.#options.catalog);
    const text = await checkForGateway(catalog);
    const env = this.#pipedEnv ?? loadEnv(this.#options);
    const names = [ADMIN_KEY, ...Object.values(catalog.clients ?? {}).map((client) => client?.keyEnv ?? "")];
    const unset = names.filter((name) => this.#options["generate-keys"] && name && !env[name]?.trim());
    const generated = Object.fromEntries(unset.map((name) => [name, earlier[name] ?? newKey()]));
    return { catalog, text, env: { ...env, ...generated }, generated };
  }

  /** Resolves when a file has changed or SIGHUP has come. The SIGHUP of a terminal that closes means stop. */
  async next(): Promise<"reload" | "stop"> {
    // It rejects only on SIGHUP.
    await this.#watcher.changed(this.#hangUp.signal).catch(() => {});
    this.#hangUp = new AbortController();
    return this.#hadTerminal && !isatty(2) ? "stop" : "reload";
  }
}
