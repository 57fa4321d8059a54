// Prompts and suites outlast reloads, other tabs and upgrades, and move to and from a project's folder.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { loadCatalog } from "fairlead/node";
import { strFromU8, unzipSync } from "../../www/node_modules/fflate/esm/index.mjs";
import { eventually } from "../support/gateway.mjs";
import { output, root, scratch } from "../support/process.mjs";
import {
  button,
  choose,
  chromiumOnly,
  column,
  editor,
  evaluated,
  exported,
  field,
  goTo,
  inConnections,
  newTab,
  optionsOf,
  pick,
  runSuite,
  sees,
  startWorkbench,
  write,
} from "./workbench.mjs";

const { gateway, visit } = await startWorkbench();

const hasOptions = (page, name, options) =>
  eventually(async () => assert.deepEqual(await optionsOf(page, name), options));
const openTab = (page, name) => page.getByRole("tab", { name }).click();

/** The files that "Save to a folder" gives as an archive. */
async function saved(page, menu, item) {
  await choose(page, button(page, menu), item);
  const download = page.waitForEvent("download");
  await button(page, "Download as ZIP").click();
  const files = unzipSync(readFileSync(await (await download).path()));
  await page.keyboard.press("Escape");
  return Object.fromEntries(Object.entries(files).map(([path, bytes]) => [path, strFromU8(bytes)]));
}

test("a new prompt or suite is added beside the others, and all outlast a reload", async (t) => {
  const page = await visit(t);
  await write(page, "Message 2", "Prompt A");
  await choose(page, button(page, "New"), "Blank prompt");
  await write(page, "Message 1", "Prompt B");
  await page.reload();
  await sees(editor(page, "Message 1"), "Prompt B");
  await field(page, "Open prompt").selectOption("triage");
  await sees(editor(page, "Message 2"), "Prompt A");

  await goTo(page, "Evaluate");
  await write(page, "suite.yaml", "description: my own");
  await goTo(page, "Playground");
  await button(page, "Make a suite").click();
  await hasOptions(page, "Open suite", ["ticket-triage", "triage"]);
  await field(page, "Open suite").selectOption("ticket-triage");
  await sees(editor(page, "suite.yaml"), "my own");
});

test("undoes, restores a version after a reload, and brings back what was deleted", async (t) => {
  const page = await visit(t);
  await write(page, "Message 2", "Worth keeping");
  await button(page, "Remove message 2").click();
  await button(page, "Undo").click();
  await sees(editor(page, "Message 2"), "Worth keeping");
  await button(page, "Redo").click();
  await page.reload();
  await choose(page, button(page, "Prompt actions"), "History");
  const versions = await eventually(async () => {
    const all = await optionsOf(page, "Version");
    assert.equal(all.length, 3);
    return all;
  });
  await field(page, "Version").selectOption(
    versions.find((text) => text.endsWith("before removing a message")),
  );
  await button(page, "Restore").click();
  await sees(editor(page, "Message 2"), "Worth keeping");

  await choose(page, button(page, "Prompt actions"), "Rename");
  await field(page, "Name").fill("mine");
  await page.keyboard.press("Enter");
  await choose(page, button(page, "Prompt actions"), "Delete this prompt");
  await hasOptions(page, "Open prompt", ["triage"]);
  await page.reload();
  await choose(page, button(page, "Prompt actions"), "Deleted prompts");
  await button(page, "Restore mine").click();
  await sees(editor(page, "Message 2"), "Worth keeping");
});

test("two tabs see each other's edits, and neither writes back what it read earlier", async (t) => {
  const older = await visit(t, "evaluate");
  await evaluated(older);
  const newer = await newTab(older, "evaluate");
  await write(newer, "suite.yaml", "description: from the newer tab");
  await openTab(older, "triage.txt");
  await write(older, "triage.txt", "From the older tab");
  for (const [page, name] of [
    [newer, "one"],
    [older, "two"],
  ]) {
    await inConnections(page, async (dialog) => {
      await field(dialog, "Name").fill(name);
      await field(dialog, "Base URL").fill(`${gateway.url}/v1`);
    });
  }
  await openTab(older, "suite.yaml");
  await sees(editor(older, "suite.yaml"), "from the newer tab");

  await newer.reload();
  await sees(editor(newer, "suite.yaml"), "from the newer tab");
  await openTab(newer, "triage.txt");
  await sees(editor(newer, "triage.txt"), "From the older tab");
  await inConnections(newer, (dialog) =>
    Promise.all(["one key", "two key"].map((name) => field(dialog, name).waitFor())),
  );

  await write(newer, "triage.txt", "Overwritten");
  await openTab(older, "triage.txt");
  await sees(editor(older, "triage.txt"), "Overwritten");
  await choose(older, button(older, "Suite actions"), "History");
  await sees(older.getByRole("dialog"), "From the older tab");
});

test("a run that another tab ends or deletes does not stay on show as it was", async (t) => {
  const running = await visit(t, "evaluate");
  await evaluated(running);
  await write(running, "suite.yaml", "prompts: [hi]\nproviders: [echo, scripted/hang]\ntests: [{}]");
  await sees(running, "2 cells");
  await button(running, "Run").click();
  await sees(running, "1 of 2");
  const watching = await newTab(running, "evaluate");
  const caveat = watching.getByText("still running in another tab");
  await caveat.waitFor();
  await button(running, "Stop").click();
  await caveat.waitFor({ state: "detached" });
  await button(running, "Delete this run").click();
  await button(running, "Delete").click();
  await sees(watching, "Run completed: 38 passed");
});

test("what version 0.1.0 stored opens whole", async (t) => {
  const stored = readFileSync(join(import.meta.dirname, "stored-by-0.1.0.json"), "utf8");
  const dump = stored.replaceAll("http://127.0.0.1:9", `${gateway.url}/earlier`);
  async function store(dump) {
    const entries = JSON.parse(dump, (_, value) => (value?.bytes ? Uint8Array.from(value.bytes) : value));
    const opening = indexedDB.open("fairlead");
    opening.onupgradeneeded = () => {
      const store = opening.result.createObjectStore("workbench");
      for (const [key, value] of Object.entries(entries)) store.put(value, key);
    };
    await new Promise((resolve) => opening.addEventListener("success", resolve));
  }
  const prepare = (page) => page.goto(`${gateway.url}/sandbox.html`).then(() => page.evaluate(store, dump));
  const page = await visit(t, "", { prepare });
  await sees(page.locator(".messages"), "Written before the upgrade: I was charged twice");
  await page.reload();
  await hasOptions(page, "Open prompt", ["triage"]);
  await page.getByRole("button", { name: "Connections" }).click();
  await sees(page, JSON.parse(dump).places.endpoints[0].baseUrl);
  assert.equal(await field(page, "Gateway URL").inputValue(), JSON.parse(dump).places.gatewayUrl);
  await button(page, "Done").click();

  await goTo(page, "Evaluate");
  await sees(page, "reloaded before this run ended");
  const runs = await optionsOf(page, "Saved runs");
  assert.deepEqual(
    runs.map((text) => text.split(" · ")[0]),
    ["unfinished", "stopped", "100%"],
  );
  assert.equal(JSON.parse(await exported(page, "JSON")).cells[0].output, "Hello Ada");
  assert.equal(await field(page, "Calls at once").inputValue(), "2");
  const files = await saved(page, "Suite actions", "Save to a folder");
  assert.deepEqual(files, { ...JSON.parse(dump).workspace.files, "logo.png": "\ufffdPNG\ufffd" });

  await write(page, "greetings.yaml", files["greetings.yaml"].replace(", scripted/hang", ""));
  await runSuite(page);
  await openTab(page, "Compare");
  assert.match(await field(page, "Baseline").locator("option:checked").textContent(), /^100%/);
});

test(
  "a project's prompts are imported, run on its models, and saved again with nothing lost",
  chromiumOnly,
  async (t) => {
    const catalog = "vendors: { scripted: {} }\nmodels: { house: { vendor: scripted, apiName: echo } }";
    const folder = scratch({
      "fairlead.yaml": catalog,
      "prompts/triage.md":
        "---\nmodels: [{ model: house, priority: 2 }]\ntopP: 0.5\nmaxTokens: 9\n---\nSort {{ ticket }}",
      "prompts/team/greet.md":
        "---\nmodels: [house]\noutputType: boolean\n---\n<!-- system -->\nBe brief\n<!-- user -->\nHi",
    });
    const page = await visit(t);
    await pick(page, () => choose(page, button(page, "New"), "From a project's folder"), folder);
    await button(page, "Replace").click();
    await hasOptions(page, "Open prompt", ["team/greet", "triage"]);
    await field(page, "Open prompt").selectOption("triage");
    await sees(page.locator(".messages"), "Sort I was charged twice");
    await button(page, "Run").click();
    await sees(column(page, 1), "[scripted] Sort I was");

    const files = await saved(page, "Prompt actions", "Save all prompts");
    const promptsIn = async (folder) =>
      Object.entries((await loadCatalog(folder)).prompts).map(([name, { origin, ...prompt }]) => [
        name,
        prompt,
      ]);
    assert.deepEqual(
      await promptsIn(scratch({ ...files, "fairlead.yaml": catalog })),
      await promptsIn(folder),
    );
  },
);

test("a suite that was made in the page gives the same verdicts on the command line", async (t) => {
  const page = await visit(t);
  await choose(page, button(column(page, 2), "Column actions"), "Remove this column");
  await button(page, "Make a suite").click();
  await sees(page, "1 case, 2 columns");
  await runSuite(page);
  const verdicts = (json) => JSON.parse(json).cells.map(({ status, output }) => [status, output]);
  const cwd = scratch(await saved(page, "Suite actions", "Save to a folder"));
  const printed = await output(process.execPath, [join(root, "dist/cli.js"), "eval", "--json"], { cwd });
  assert.deepEqual(verdicts(printed), verdicts(await exported(page, "JSON")));
});

test("saving to a folder replaces only the files that were ticked", chromiumOnly, async (t) => {
  const page = await visit(t, "evaluate");
  await evaluated(page);
  // No test can answer the system's dialog, so the origin's own folder stands in for the user's.
  await page.evaluate(async () => {
    const folder = await navigator.storage.getDirectory();
    window.showDirectoryPicker = async () => folder;
    window.textOf = async (name) => (await (await folder.getFileHandle(name)).getFile()).text();
    for (const name of ["suite.yaml", "triage.txt"]) {
      const stream = await (await folder.getFileHandle(name, { create: true })).createWritable();
      await stream.write("theirs");
      await stream.close();
    }
  });
  await choose(page, button(page, "Suite actions"), "Save to a folder");
  await button(page, "Choose the folder").click();
  await page.getByRole("checkbox", { name: /suite\.yaml/ }).check();
  await button(page, "Save 2 files").click();
  await sees(page, "Saved 2 files");
  const texts = await page.evaluate(() =>
    Promise.all(["suite.yaml", "cases.csv", "triage.txt"].map(window.textOf)),
  );
  assert.deepEqual(
    texts.map((text) => text.slice(0, 6)),
    ["descri", "ticket", "theirs"],
  );
});
