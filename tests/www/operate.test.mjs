import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import {
  assertNoMarkupRan,
  button,
  everythingStored,
  fact,
  field,
  goTo,
  hasRows,
  MARKUP,
  rows,
  sees,
  sendTraffic,
  signIn,
  startWorkbench,
} from "./workbench.mjs";

const { gateway, visit } = await startWorkbench();
await sendTraffic(gateway, [...Array(50).fill("steady"), "broken", "guarded", "chat"], MARKUP);

async function open(t, section) {
  const page = await visit(t, `operate/${section}`);
  await signIn(page, gateway.adminKey);
  return page;
}

test("refuses a wrong key, and keeps the right one only until a reload", async (t) => {
  const page = await visit(t, "operate");
  await signIn(page, gateway.key);
  await sees(page.getByRole("alert"), /key/i);
  await signIn(page, gateway.adminKey);
  await sees(page, "By model");
  assert.ok(!(await everythingStored(page)).includes(gateway.adminKey));
  await page.reload();
  assert.equal(await field(page, "Admin key").inputValue(), "");
});

test("shows the gateway's own totals and budget", async (t) => {
  const page = await open(t, "overview");
  const { spentUsd } = await gateway.admin("/budgets/team");
  const spent = `$${spentUsd.toFixed(2)}`;
  const figures = await Promise.all(
    ["Runs", "Failovers", "Refusals", "Spend"].map((name) => fact(page, name)),
  );
  assert.deepEqual(figures, ["53", "1", "1", spent]);
  await sees(rows(page, "By client"), "test");
  await goTo(page, "Budgets");
  await button(page, "team").click();
  assert.equal(await fact(page.getByRole("dialog", { name: "team" }), "Spent"), spent);
});

test("pages and filters runs, and shows a run's attempts and its text as text", async (t) => {
  const page = await open(t, "runs");
  await hasRows(page, "Runs", 50);
  await button(page, "Show more").click();
  await hasRows(page, "Runs", 53);
  await field(page, "Status").selectOption("failed");
  await hasRows(page, "Runs", 1);
  await field(page, "Route or prompt").fill("chat");
  await page.keyboard.press("Enter");
  await sees(page, "No runs");
  await field(page, "Status").selectOption("");
  await rows(page, "Runs").getByRole("button").click();
  await sees(page.getByRole("dialog"), MARKUP);
  const [outage, answer] = await page.getByRole("dialog").getByRole("listitem").allInnerTexts();
  assert.match(outage, /503 unavailable/);
  assert.match(answer, /answered/);
  await assertNoMarkupRan(page);
});

test("lists refusals and the audit log", async (t) => {
  const page = await open(t, "refusals");
  assert.equal(await fact(page, "general_harms"), "1");
  await rows(page, "Events").getByRole("button").click();
  await sees(page.getByRole("dialog"), "refused: general harms");
  await page.keyboard.press("Escape");
  await goTo(page, "Audit");
  await field(page, "Event").selectOption("model.error");
  await hasRows(page, "Events", 2);
});

test("issues a key that works, shows it once, and revokes it", async (t) => {
  const page = await open(t, "keys");
  await sees(page, "No keys issued");
  await button(page, "Issue a key").click();
  await field(page, "Client name").fill("mobile");
  await field(page, "Allowed routes").fill("nowhere");
  await button(page, "Issue").click();
  await sees(page.getByRole("alert"), "nowhere");
  await field(page, "Allowed routes").fill("chat, guarded");
  await button(page, "Issue").click();
  const key = await page.getByRole("alertdialog").locator("pre").innerText();
  await button(page, "Done").click();
  await sees(rows(page, "Keys"), "chat, guarded");
  assert.ok(!(await page.content()).includes(key) && !(await everythingStored(page)).includes(key));

  const status = async () => (await gateway.post("/v1/models", undefined, { key, method: "GET" })).status;
  assert.equal(await status(), 200);
  await button(page, "Revoke mobile").click();
  await button(page, "Revoke").click();
  await sees(rows(page, "Keys"), "revoked");
  await eventually(async () => assert.equal(await status(), 401));
});

test("a new key stays until it is dismissed, and a past expiry is refused", async (t) => {
  const page = await open(t, "keys");
  await button(page, "Issue a key").click();
  await field(page, "Client name").fill("tablet");
  await field(page, "Expires (00:00 UTC)").fill("2020-01-01");
  await button(page, "Issue").click();
  await sees(page.getByRole("alert"), "past");
  await field(page, "Expires (00:00 UTC)").fill("");
  await button(page, "Issue").dblclick({ delay: 150 });
  const secret = page.getByRole("alertdialog").locator("pre");
  const key = await secret.innerText();
  await page.mouse.click(5, 500);
  await page.keyboard.press("Escape");
  assert.equal(await secret.innerText(), key);
  assert.equal((await gateway.admin("/keys?name=tablet")).data.length, 1);
  await button(page, "Done").click();
  await goTo(page, "Audit");
  await sees(rows(page, "Events").first(), "key.issued");
});

test("finds a run by its id or by any name on show, and Back keeps the run and the filters", async (t) => {
  const page = await open(t, "runs");
  await field(page, "Model").fill("scripted/echo");
  await field(page, "Route or prompt").fill(" CHAT");
  await page.keyboard.press("Enter");
  await hasRows(page, "Runs", 1);
  const [{ id }] = (await gateway.admin("/runs?prompt=broken")).data;
  await field(page, "Run id").fill(id);
  await page.keyboard.press("Enter");
  await sees(page.getByRole("dialog", { name: id }), "503 unavailable");
  await page.keyboard.press("Escape");
  await goTo(page, "Refusals");
  await field(page, "Category").fill("general harms");
  await page.keyboard.press("Enter");
  await eventually(async () => assert.match(page.url(), /general_harms/));
  await hasRows(page, "Events", 1);

  for (let step = 0; step < 2; step++) await page.goBack();
  assert.equal(await field(page, "Route or prompt").inputValue(), "chat");
  await page.goBack();
  await sees(page.getByRole("dialog", { name: id }), /\d\d:\d\d:\d\d UTC/);
});

test("resets a budget after asking, and says so when the gateway has gone", async (t) => {
  const page = await open(t, "budgets?budget=team");
  await button(page, "Reset").click();
  await button(page.getByRole("alertdialog"), "Reset").click();
  await sees(page, /^0% used/);
  await eventually(async () => assert.equal((await gateway.admin("/budgets/team")).spentUsd, 0));
  await button(page, "Close").click();
  await gateway.kill();
  await button(page, "Refresh").click();
  await sees(page.getByRole("alert"), "did not answer");
});
