import { join } from "node:path";
import { test } from "node:test";
import { followWalkthrough } from "../docs/walkthrough.mjs";
import { button, evaluated, pick, runSuite, sees, startWorkbench } from "./workbench.mjs";

const { visit } = await startWorkbench();

test("the page's steps in the walk-through of evaluation work as written", async (t) => {
  const { folder, port } = await followWalkthrough(t, "docs/start-evaluation.md");
  const page = await visit(t, "evaluate", { origin: `http://127.0.0.1:${port}` });
  await evaluated(page);
  const files = ["fairlead.yaml", "fairlead.eval.yaml", "tickets.csv"].map((name) => join(folder, name));
  await pick(page, () => button(page, "Add files").click(), files);
  await sees(page, "3 cases, 2 columns");
  await runSuite(page);
  await sees(page, "Run completed: 5 passed, 1 failed");
  await page.locator("[data-status=fail]").click();
  await sees(page.getByRole("dialog"), 'Expected the output to contain "engineering"');
});
