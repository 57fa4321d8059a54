import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { output, root } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import { ANSWER, assertJobDone, install } from "./install.mjs";

test("installed from a git URL, the last commit builds itself and does its job", async (t) => {
  const provider = await startProvider(ANSWER);
  t.after(() => provider.close());
  // A debug build on the checkout's compiled dependencies takes the same steps in far less time.
  const quickly = { PROFILE: "debug", CARGO_TARGET_DIR: join(root, "target") };
  const app = await install(`git+${pathToFileURL(root)}`, quickly);
  assertJobDone(await output(process.execPath, ["main.mjs", `${provider.url}/v1`], { cwd: app }));
});
