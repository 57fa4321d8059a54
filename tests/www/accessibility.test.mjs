// Goes through each view and its states, in both themes and at two widths. With SCREENSHOTS set to a
// folder, it also saves a picture of each.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../support/process.mjs";
import {
  button,
  choose,
  chromiumOnly,
  column,
  evaluated,
  field,
  goTo,
  inConnections,
  pickModel,
  sees,
  sendTraffic,
  signIn,
  startWorkbench,
  write,
} from "./workbench.mjs";

const { gateway, visit } = await startWorkbench();
await sendTraffic(
  gateway,
  ["steady", "chat", "guarded", "steady", "broken", "chat", "steady"],
  "What is the capital of France?",
);

const axe = readFileSync(join(root, "www/node_modules/axe-core/axe.min.js"), "utf8");
const sizes = { wide: { width: 1440, height: 900 }, narrow: { width: 390, height: 844 } };

/** Returns a function that checks the screen as it is now. Its findings fail the test when that ends. */
function inspector(t, page) {
  const findings = [];
  t.after(() => assert.deepEqual(findings, []));
  return async (name) => {
    await page.evaluate(axe);
    for (const [size, viewport] of Object.entries(sizes).reverse()) {
      await page.setViewportSize(viewport);
      for (const colorScheme of ["dark", "light"]) {
        await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
        // A narrow screen shows one pane at a time, so each theme takes one.
        const pane = page
          .locator("body:not(:has(.overlay)) .pane-switch .segments button")
          .nth(colorScheme === "dark" ? 0 : 1);
        if (await pane.isVisible()) await pane.click();
        const where = `${name}-${size}-${colorScheme}`;
        const { violations } = await page.evaluate(() =>
          axe.run({ resultTypes: ["violations"], preload: false }),
        );
        for (const { id, impact, nodes } of violations) {
          if (["serious", "critical"].includes(impact)) findings.push(`${where}: ${id}: ${nodes[0].html}`);
        }
        const overflows = (element) => element.scrollWidth > element.clientWidth;
        for (const part of ["html", "main"]) {
          if (await page.locator(part).evaluate(overflows))
            findings.push(`${where}: ${part} scrolls sideways`);
        }
        if (process.env.SCREENSHOTS)
          await page.screenshot({ path: join(process.env.SCREENSHOTS, `${where}.png`) });
      }
    }
  };
}

async function tabTo(page, target) {
  for (let presses = 0; presses < 80; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab never reached ${target}`);
}

test("the playground has no serious fault", chromiumOnly, async (t) => {
  const page = await visit(t);
  const inspect = inspector(t, page);
  for (const number of [1, 2, 3]) await sees(column(page, number), "completed");
  await inspect("playground");
  await button(page, "Copy as").click();
  await inspect("copy-as");
  await page.keyboard.press("Escape");
  await inConnections(page, () => inspect("connections"));
  await pickModel(page, 1, "anthropic/claude-haiku-4-5");
  await pickModel(page, 2, "scripted/hang");
  await pickModel(page, 3, "scripted/refusal");
  await button(page, "Run").click();
  await sees(column(page, 3), "refused");
  await write(page, "Message 2", "Ticket: {{ tiket }}");
  await sees(page, "is undefined");
  await inspect("playground-failed");
  await choose(page, button(page, "New"), "Blank prompt");
  await sees(page, "Choose a model.");
  await inspect("playground-empty");
  await write(page, "Message 1", "Hello");
  await choose(page, button(page, "Prompt actions"), "History");
  await sees(page, "Then");
  await inspect("history");
});

test("evaluation has no serious fault", chromiumOnly, async (t) => {
  const page = await visit(t, "evaluate");
  const inspect = inspector(t, page);
  await evaluated(page);
  await inspect("evaluate");
  await page.locator("[data-status=fail]").first().click();
  await inspect("cell");
  await page.keyboard.press("Escape");
  await page.getByRole("tab", { name: "Compare" }).click();
  await sees(page, "Regressions");
  await inspect("compare");
  await page.getByRole("tab", { name: "Cost and latency" }).click();
  await sees(page, "Median latency");
  await inspect("charts");
  await button(page, "Delete this run").click();
  await inspect("confirm");
  await button(page, "Delete").click();
  await sees(page, "No runs yet");
  await write(
    page,
    "suite.yaml",
    "prompts: [hi]\nproviders: [echo]\ntests:\n  - assert:\n      - type: python",
  );
  await page.getByRole("alert").waitFor();
  await inspect("evaluate-empty-failed");
  await write(
    page,
    "suite.yaml",
    "prompts: [hi]\nproviders: [echo, scripted/refusal, scripted/hang]\ntests: file://cases.csv",
  );
  await page.keyboard.press("ControlOrMeta+Enter");
  await page.locator("[data-status=pass]").first().waitFor();
  await inspect("evaluate-running");
});

test("operating has no serious fault", chromiumOnly, async (t) => {
  const page = await visit(t, "operate");
  const inspect = inspector(t, page);
  await signIn(page, "wrong");
  await page.getByRole("alert").waitFor();
  await inspect("sign-in-failed");
  await signIn(page, gateway.adminKey);
  const sections = {
    Overview: "By client",
    Spend: "Export CSV",
    Budgets: "% used",
    Offerings: "Health",
    Refusals: "By category",
    Audit: "end turn",
    Keys: "No keys issued",
    Runs: "by a fallback",
  };
  for (const [section, text] of Object.entries(sections)) {
    await goTo(page, section);
    await sees(page, text);
    await inspect(section.toLowerCase());
  }
  await page.locator("tbody button").nth(1).click();
  await sees(page, "The whole record");
  await inspect("run");
  await page.keyboard.press("Escape");
  await goTo(page, "Keys");
  await button(page, "Issue a key").click();
  await page.getByRole("checkbox").check();
  await inspect("issue-key");
  await page.keyboard.press("Escape");
  await goTo(page, "Budgets");
  await button(page, "team").click();
  await sees(page, "Period (UTC)");
  await inspect("budget");
});

test("an engine that is slow to load, and then fails to, is explained", chromiumOnly, async (t) => {
  const held = Promise.withResolvers();
  const page = await visit(t, "", {
    prepare: (page) => page.route("**/*.wasm", (route) => held.promise.then(() => route.abort())),
  });
  const inspect = inspector(t, page);
  await sees(page, "Starting the engine");
  await inspect("loading");
  held.resolve();
  await sees(page.getByRole("alert"), "could not start");
  await inspect("load-failed");
});

test("all three views work from the keyboard alone", chromiumOnly, async (t) => {
  const page = await visit(t);
  const { keyboard } = page;
  const activate = (target) => tabTo(page, target).then(() => keyboard.press("Enter"));
  const retype = async (target, text) => {
    await tabTo(page, target);
    await keyboard.press("ControlOrMeta+a");
    await keyboard.type(text);
  };
  await sees(column(page, 1), "completed");
  await retype(page.getByRole("textbox", { name: "Value of ticket" }), "Typed by hand");
  await retype(column(page, 1).getByRole("combobox"), "scripted ech");
  await keyboard.press("ArrowDown");
  await keyboard.press("Enter");
  await keyboard.press("ControlOrMeta+Enter");
  await sees(column(page, 1), /scripted\/echo/);

  await activate(page.getByRole("link", { name: "Evaluate" }));
  await evaluated(page);
  await tabTo(page, page.getByRole("grid"));
  for (const key of ["ArrowDown", "ArrowRight", "Enter"]) await keyboard.press(key);
  await page.getByRole("dialog", { name: "Case 2 · scripted/medium" }).waitFor();
  await keyboard.press("Escape");
  await page.locator("[role=grid]:focus").waitFor();

  await activate(page.getByRole("link", { name: "Operate" }));
  await retype(field(page, "Admin key"), gateway.adminKey);
  await keyboard.press("Enter");
  await activate(page.getByRole("link", { name: "Runs" }));
  await activate(page.locator("tbody button").first());
  await sees(page.getByRole("dialog"), "answered");
});

test("a chosen theme outlasts a reload", async (t) => {
  const page = await visit(t, "operate", { colorScheme: "light" });
  const background = () => page.locator("body").evaluate((body) => getComputedStyle(body).backgroundColor);
  await button(page, "Theme").click();
  const light = await background();
  await page.getByRole("menuitemradio", { name: "Dark" }).click();
  await page.reload();
  await button(page, "Theme").waitFor();
  assert.notEqual(await background(), light);
});
