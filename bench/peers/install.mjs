// Installs the peers: Python ones in the user's cache, and npm ones beside this file.

import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const PYTHON = {
  tensorzero: ["tensorzero", "2026.6.0"],
  litellm: ["litellm[proxy]", "1.108.22"],
  smg: ["smg", "1.13.0"],
};
const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "fairlead/bench");

const succeeds = (command, ...args) => spawnSync(command, args, { stdio: ["ignore", 2, 2] }).status === 0;

function installPython(name, offline) {
  const [requirement, version] = PYTHON[name];
  const folder = join(cache, `${name}-${version}`);
  const [bin, stamp] = [join(folder, "bin"), join(folder, ".installed")];
  if (!existsSync(stamp) && !offline) {
    console.error(`Installing ${name} in ${folder}`);
    const pip = [join(bin, "pip"), "install", "--quiet", `${requirement}==${version}`];
    if (succeeds("python3", "-m", "venv", folder) && succeeds(...pip)) writeFileSync(stamp, "");
  }
  return existsSync(stamp) ? { bin } : { missing: "pip could not install it" };
}

function installPackages(offline) {
  const folder = import.meta.dirname;
  if (!offline) succeeds(join(folder, "../../scripts/install-packages"), folder);
  return existsSync(join(folder, "node_modules/.installed")) ? {} : { missing: "npm could not install them" };
}

/** By name, where each peer is, or why it is `missing`. */
export function install(names, { skipped, offline }) {
  const one = (name) => (name in PYTHON ? installPython(name, offline) : installPackages(offline));
  return Object.fromEntries(
    names.map((name) => [name, skipped.includes(name) ? { missing: "as asked" } : one(name)]),
  );
}
