// The built page in Chromium, served by a real gateway. Build first: make build PROFILE=debug
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { after } from "node:test";
import { firefox } from "playwright-core";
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

/** With FIREFOX set to the path of an ordinary Firefox, the tests drive that instead, over WebDriver BiDi. */
export const inFirefox = Boolean(process.env.FIREFOX);

/**
 * For a test that needs Chromium's own protocol or APIs, or what Playwright cannot do in Firefox: choose a
 * folder, set the colour scheme, rewrite a request's URL, or keep the focus when Tab passes the page's end.
 */
export const chromiumOnly = { skip: inFirefox };

async function launchFirefox() {
  const browser = await firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX });
  // Playwright sets each context's colour scheme with a command that Firefox ESR does not have yet.
  const session = browser._connection.toImpl(browser)._browserSession;
  const send = session.send.bind(session);
  session.send = async (method, parameters) =>
    method === "emulation.setMediaFeaturesOverride" ? {} : send(method, parameters);
  // And it ignores a download that has no id, which Firefox ESR does not give one.
  const transport = session.connection._transport;
  const receive = transport.onmessage;
  transport.onmessage = (message) => {
    if (message.method?.startsWith("browsingContext.download"))
      message.params.download ??= message.params.url;
    receive(message);
  };
  return browser;
}

/** Playwright types in Firefox by setting a field's value, which React takes for its own doing. */
function typeAsUsersDo() {
  const insert = (text) => void document.execCommand("insertText", false, text);
  Object.defineProperty(window, "__pw_bidiInsertText", { get: () => insert, set() {} });
}

/** Firefox reports a request that failed, or that the sandbox's policy blocked, as an error of the page. */
const FAILED_REQUEST =
  /^(The Same Origin Policy|Firefox can’t establish|failed to start download)|(default-src 'none'|'unsafe-eval')”$/;

/** Both last until the test file ends. */
export async function startWorkbench(more) {
  const [gateway, browser] = await Promise.all([
    startGateway({ catalog: { ...catalog, ...more } }),
    inFirefox ? launchFirefox() : launchChromium(),
  ]);
  after(() => Promise.all([browser.close(), gateway.close()]));

  /** A first visit. The test fails if the page throws, breaks its own policy or asks for another host. */
  async function visit(t, path = "", { origin = gateway.url, prepare, ...options } = {}) {
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
    context.setDefaultTimeout(60_000);
    if (inFirefox) await context.addInitScript(typeAsUsersDo);
    const faults = [];
    context.on("page", (page) => {
      page.on("pageerror", ({ message }) => {
        if (!FAILED_REQUEST.test(message)) faults.push(message);
      });
      page.on("console", (message) => {
        const isOwn = message.location().url.startsWith(`${origin}/assets`);
        if (isOwn && /Content Security Policy/.test(message.text())) faults.push(message.text());
      });
    });
    const page = await context.newPage();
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

/** Another tab of the same browser. */
export async function newTab(page, path = "") {
  const tab = await page.context().newPage();
  await tab.goto(`${page.url().split("#")[0]}#/${path}`);
  return tab;
}

/** An address for the gateway that can go down, and come back on the same port. */
export async function startRelay(t, gateway) {
  const sockets = new Set();
  let isUp = true;
  const server = createServer((socket) => {
    if (!isUp) return socket.destroy();
    const onward = connect(new URL(gateway.url).port, "127.0.0.1");
    for (const end of [socket, onward]) sockets.add(end.on("error", () => {}));
    socket.pipe(onward).pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  function setUp(up) {
    isUp = up;
    for (const socket of sockets) socket.destroy();
  }
  t.after(() => server.close() && setUp(false));
  return { url: `http://127.0.0.1:${server.address().port}`, setUp };
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const field = (within, name) => within.getByLabel(name, { exact: true });
export const column = (page, number) => page.getByRole("region", { name: `Column ${number}` });
export const sees = (within, text) => within.getByText(text).first().waitFor();
export const goTo = (page, name) => page.getByRole("link", { name, exact: true }).click();

export async function choose(page, opener, item) {
  await opener.click();
  await page.getByRole("menuitem", { name: item, exact: true }).click();
}

export async function write(page, name, text) {
  await editor(page, name).focus();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
}

export const editor = (page, name) => page.getByRole("textbox", { name, exact: true });

export const rows = (page, name) => page.getByRole("table", { name, exact: true }).locator("tbody tr");
export const hasRows = (page, name, count) =>
  eventually(async () => assert.equal(await rows(page, name).count(), count));
export const fact = (within, name) => within.locator(`dt:text-is("${name}") + dd`).innerText();

/** Playwright's `allTextContents` can crash Firefox ESR's tab. */
export const optionsOf = (page, name) =>
  field(page, name).evaluate(({ options }) => [...options].map(({ textContent }) => textContent));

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
  await dialog.waitFor({ state: "detached" });
}

export async function signIn(page, key) {
  await field(page, "Admin key").fill(key);
  await button(page, "Sign in").click();
}

/** Waits until the page is not running and shows a run. */
export const evaluated = (page) => field(page, "Saved runs").waitFor();

export async function addFiles(page, files) {
  const list = Object.entries(files).map(([name, text]) => ({
    name,
    mimeType: "",
    buffer: Buffer.from(text),
  }));
  await pick(page, () => button(page, "Add files").click(), list);
  await page.getByRole("tab", { name: list.at(-1).name }).waitFor();
}

/** Answers the file chooser that `open` brings up. */
export async function pick(page, open, files) {
  const chooser = page.waitForEvent("filechooser");
  await open();
  await (await chooser).setFiles(files);
}

/** Drops files at a point, as from the desktop. */
export async function drop(page, files, point) {
  const session = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", {
      type,
      ...point,
      data: { items: [], files, dragOperationsMask: 1 },
    });
  }
}

/** Runs the suite, and waits for a run other than the one on show. */
export async function runSuite(page, whileRunning) {
  await page.locator(".toolbar button:not(:disabled)", { hasText: /^Run/ }).waitFor();
  const before = await page.evaluate(
    () => document.querySelector(".toolbar:not(.library) select")?.value ?? "",
  );
  await page.keyboard.press("ControlOrMeta+Enter");
  await whileRunning?.();
  const isNew = (before) =>
    (document.querySelector(".toolbar:not(.library) select")?.value ?? before) !== before;
  await page.waitForFunction(isNew, before, { timeout: 120_000, polling: 100 });
}

/** The text of the file that `act` downloads. */
export async function downloaded(page, act) {
  const download = page.waitForEvent("download");
  await act();
  return readFileSync(await (await download).path(), "utf8");
}

export const exported = (page, format) =>
  downloaded(page, () => choose(page, button(page, "Export"), format));

/** Everything that the page has written down, and its address, as one text. */
export const everythingStored = async (page) =>
  page.url() +
  JSON.stringify(await page.context().storageState({ indexedDB: true })) +
  (await page.evaluate(() => JSON.stringify(sessionStorage)));

export const MARKUP = `<img src=x onerror="window.injected=1"><script>window.injected=1</script>`;

export async function assertNoMarkupRan(page) {
  assert.equal(
    await page.locator("main img:not(.cm-widgetBuffer), main script, .overlay img, .overlay script").count(),
    0,
  );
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
