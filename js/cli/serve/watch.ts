// Notices when a project's files change. It polls, since file events miss an editor's rename, the links that
// Kubernetes swaps, and many mounted folders.

import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 1000;
/** A change must stand this long, so that a file is not read while it is being written. */
const SETTLE_MS = 200;

export class Watcher {
  readonly #files: string[];
  readonly #prompts: string;
  #seen = "";

  /** The files and the folder of prompts need not exist. */
  constructor({ files, prompts }: { files: string[]; prompts: string }) {
    this.#files = files;
    this.#prompts = prompts;
  }

  /** Call it just before reading the files, so that no later change is missed. */
  async markSeen(): Promise<void> {
    this.#seen = await this.#look();
  }

  /** Resolves when the files are not as they were last seen. Rejects when `signal` aborts. */
  async changed(signal: AbortSignal): Promise<void> {
    for (let last = this.#seen; ; ) {
      await sleep(last === this.#seen ? POLL_MS : SETTLE_MS, undefined, { signal, ref: false });
      const now = await this.#look();
      if (now === last && now !== this.#seen) return;
      last = now;
    }
  }

  async #look(): Promise<string> {
    const files = [...this.#files, ...(await promptFilesIn(this.#prompts)).sort()];
    return (await Promise.all(files.map(versionOf))).join("\n");
  }
}

async function promptFilesIn(folder: string): Promise<string[]> {
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  return names.filter((name) => /\.md$/i.test(name)).map((name) => join(folder, name));
}

async function versionOf(path: string): Promise<string> {
  const file = await stat(path).catch(() => undefined);
  return file?.isFile() ? [path, file.ino, file.size, file.mtimeMs, file.ctimeMs].join(" ") : "";
}
