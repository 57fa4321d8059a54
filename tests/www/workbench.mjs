// The built page in Chromium, served by a real gateway. Build first: make build PROFILE=debug
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after } from "node:test";
import { launchChromium } from "../support/chromium.mjs";
import { eventually, startGateway } from "../support/gateway.mjs";

const catalog = {
  vendors: { scripted: {} },
  models: {
    steady: { vendor: "scripted", apiName: "echo", price: { input: 1000, output: 2000 } },
  },
  routes: {
    chat: { models: ["scripted/outage", "steady"] },
    guarded: { models: ["scripted/refusal"], refusalFallbacks: ["steady"] },
    broken: { models: ["scripted/outage"], transientRetries: 0 },
  },
  budgets: { team: { ceilingUsd: 50, period: "month" } },
  clients: { test: { keyEnv: "TEST_CLIENT_KEY", budget: "team" } },
  records: { content: true },
};

/** Both last until the test file ends. */
export async function startWorkbench(more) {
  const [gateway, browser] = await Promise.all([
    startGateway({ catalog: { ...catalog, ...more } }),
    launchChromium(),
  ]);
  after(() => Promise.all([browser.close(), gateway.close()]));

  /** A first visit. The test fails if the page throws, breaks its own policy or asks for another host. */
  async function visit(t, path = "", { origin = gateway.url, prepare, ...options } = {}) {
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
    context.setDefaultTimeout(60_000);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      const isOwn = message.location().url.startsWith(`${origin}/assets`);
      if (isOwn && /Content Security Policy/.test(message.text())) faults.push(message.text());
    });
    context.on("request", (request) => {
      if (!/^(blob:|http:\/\/127\.0\.0\.1:)/.test(request.url())) faults.push(request.url());
    });
    t.after(async () => {
      await context.close();
      assert.deepEqual(faults, []);
    });
    await prepare?.(page);
    await page.goto(`${origin}/#/${path}`, { waitUntil: "commit" });
    return page;
  }
  return { gateway, visit };
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const field = (within, name) => within.getByLabel(name, { exact: true });
export const column = (page, number) => page.getByRole("region", { name: `Column ${number}` });
export const sees = (within, text) => within.getByText(text).first().waitFor();
export const goTo = (page, name) => page.getByRole("link", { name, exact: true }).click();

export async function choose(page, opener, item) {
  await opener.click();
  await page.getByRole("menuitem", { name: item }).click();
}

export async function write(page, editor, text) {
  await page.getByRole("textbox", { name: editor, exact: true }).focus();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
}

export async function pickModel(page, number, model) {
  await column(page, number).getByRole("combobox", { name: "Model" }).fill(model);
  await page.keyboard.press("Tab");
}

export async function startBlank(page, template, model) {
  await choose(page, button(page, "New"), "Blank prompt");
  await write(page, "Message 1", template);
  await pickModel(page, 1, model);
}

export async function inConnections(page, act) {
  await page.getByRole("button", { name: /^Connections/ }).click();
  const dialog = page.getByRole("dialog", { name: "Connections" });
  await dialog.waitFor();
  await act(dialog);
  await button(dialog, "Done").click();
}

export async function signIn(page, key) {
  await field(page, "Admin key").fill(key);
  await button(page, "Sign in").click();
}

/** Waits until the page is not running and shows a run. */
export const evaluated = (page) => field(page, "Saved runs").waitFor();

export async function addFiles(page, files) {
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Add files").click();
  const list = Object.entries(files).map(([name, text]) => ({
    name,
    mimeType: "",
    buffer: Buffer.from(text),
  }));
  await (await chooser).setFiles(list);
  await page.getByRole("tab", { name: list.at(-1).name }).waitFor();
}

/** Runs the suite, and waits for a run other than the one on show. */
export async function runSuite(page, whileRunning) {
  const before = await field(page, "Saved runs").inputValue();
  await page.keyboard.press("ControlOrMeta+Enter");
  await whileRunning?.();
  const isNew = (before) => (document.querySelector(".toolbar select")?.value ?? before) !== before;
  await page.waitForFunction(isNew, before, { timeout: 120_000, polling: 100 });
}

export async function exported(page, format) {
  const download = page.waitForEvent("download");
  await choose(page, button(page, "Export"), format);
  return readFileSync(await (await download).path(), "utf8");
}

/** Everything that the page has written down, and its address, as one text. */
export const everythingStored = async (page) =>
  page.url() +
  JSON.stringify(await page.context().storageState({ indexedDB: true })) +
  (await page.evaluate(() => JSON.stringify(sessionStorage)));

export const MARKUP = `<img src=x onerror="window.injected=1"><script>window.injected=1</script>`;

export async function assertNoMarkupRan(page) {
  assert.equal(await page.locator("main img, main script, .overlay img, .overlay script").count(), 0);
  assert.equal(await page.evaluate(() => window.injected), undefined);
}

/** Calls each of `models` in turn, and waits until the gateway has recorded them all. */
export async function sendTraffic(gateway, models, content) {
  for (const model of models) {
    const body = { model, messages: [{ role: "user", content }], max_tokens: 100 };
    await (await gateway.post("/v1/chat/completions", body)).text();
  }
  await eventually(async () => assert.equal((await gateway.admin("/stats")).total.runs, models.length));
}
