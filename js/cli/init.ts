import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { readText } from "../files.ts";
import { defineCommand, UsageError } from "./command.ts";
import { CLIENT_KEY, projectFiles } from "./init/files.ts";
import { ADMIN_KEY, newKey } from "./serve/keys.ts";

export default defineCommand({
  positionals: ["[FOLDER]"],
  options: {},
  async run(_, [folder = "."]) {
    const name = workerName(folder);
    const files = Object.entries(projectFiles(name)).map(
      ([path, text]) => [join(folder, path), text] as const,
    );
    const isOurs = (path: string) => /(wrangler\.toml|worker\.js|fairlead\.yaml)$/.test(path);
    const taken = files.map(([path]) => path).find((path) => isOurs(path) && existsSync(path));
    if (taken)
      throw new UsageError(`${taken} already exists; name a new folder, as in \`fairlead init gateway\``);
    const manifest = withOurPackages(join(folder, "package.json"), name);
    for (const [path, text] of files) {
      mkdirSync(dirname(path), { recursive: true });
      if (!existsSync(path)) writeFileSync(path, text);
    }
    writeFileSync(join(folder, "package.json"), manifest);
    addLines(join(folder, ".gitignore"), ["node_modules/", ".wrangler/", ".fairlead/", ".env"]);
    addLines(join(folder, ".env"), [`${ADMIN_KEY}=${newKey()}`, `${CLIENT_KEY}=${newKey()}`], 0o600);
    console.log(`Wrote a gateway in ${resolve(folder)}. Its keys are in .env; add your providers' there too.

  npm install
  npx wrangler dev                 # or: npx fairlead serve
  npx wrangler deploy              # needs the Workers Paid plan
  npx wrangler secret bulk .env    # until then, the deployed gateway is closed`);
    return 0;
  },
});

/** A Worker's name is a DNS label. */
function workerName(folder: string): string {
  const words = basename(resolve(folder))
    .toLowerCase()
    .slice(0, 54)
    .match(/[a-z0-9]+/g);
  return words?.join("-") ?? "fairlead-gateway";
}

/** What an existing package.json says is kept. */
function withOurPackages(path: string, name: string): string {
  const own = createRequire(import.meta.url)("fairlead/package.json");
  const manifest = existsSync(path) ? JSON.parse(readText(path)) : { name, private: true, type: "module" };
  const add = (section: string, dependency: string, version: string) => {
    if (manifest.dependencies?.[dependency] || manifest.devDependencies?.[dependency]) return;
    manifest[section] = { ...manifest[section], [dependency]: version };
  };
  add("dependencies", "fairlead", `^${own.version}`);
  add("devDependencies", "wrangler", own.devDependencies.wrangler);
  return `${JSON.stringify(manifest, null, 2)}\n`;
}

/** Appends each line whose start, up to any `=`, the file does not have yet. */
function addLines(path: string, lines: string[], mode?: number): void {
  const text = existsSync(path) ? readText(path) : "";
  const start = (line: string) =>
    line
      .replace(/^\s*export\s/, "")
      .split("=")[0]
      ?.trim();
  const present = text.split("\n").map(start);
  const added = lines.filter((line) => !present.includes(start(line))).map((line) => `${line}\n`);
  writeFileSync(path, (text === "" || text.endsWith("\n") ? text : `${text}\n`) + added.join(""), { mode });
}
