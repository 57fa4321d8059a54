// What the user must allow before a suite runs: hosts, programs and files outside the project.

import type { SuiteError } from "../../eval/error.ts";
import type { EvaluateOptions } from "../../eval/types.ts";
import type { ProjectFiles } from "./files.ts";
import { confirm, say } from "./screen.ts";

/**
 * Asks for whatever kept the suite from starting, and adds each yes to `options` or `files`. True if it is worth
 * starting again. Otherwise the reason has been printed.
 */
export async function askForPermissions(
  error: SuiteError,
  options: EvaluateOptions,
  files: ProjectFiles,
): Promise<boolean> {
  if (!error.plan) {
    const paths = [...files.refused];
    files.refused.clear();
    say(error.message);
    if (paths.length === 0 || !(await confirm(`Let the suite read ${paths.join(", ")}?`))) return false;
    for (const path of paths) files.allow(path);
    return true;
  }
  const { programs, approvals } = error.plan;
  if (programs.length > 0) {
    say(`the suite would run its own programs, with your rights and your keys: ${programs.join(", ")}`);
    if (!(await isAllowed("--allow-scripts"))) return false;
    options.allowScripts = true;
  }
  for (const { host, secrets } of approvals.filter((approval) => approval.required)) {
    say(`the suite would send ${secrets.join(", ")} to ${host}`);
    if (!(await isAllowed(`--allow-host ${host}`))) return false;
    options.approvedHosts?.push(host);
  }
  return true;
}

async function isAllowed(flag: string): Promise<boolean> {
  if (await confirm("Allow it?")) return true;
  say(`nothing was sent; to allow it, add ${flag}`);
  return false;
}
