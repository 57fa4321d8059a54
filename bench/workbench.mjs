// How smoothly the workbench's grid fills and scrolls at 10,000 cells. docs/workbench.md has the figures.
//
//   make build && node bench/workbench.mjs
import { test } from "node:test";
import { addFiles, evaluated, runSuite, sees, startWorkbench } from "../tests/www/workbench.mjs";

const [CASES, COLUMNS] = [1000, 10];
const SCROLLED_FRAMES = 150;
const { visit } = await startWorkbench();

function watchFrames() {
  const frames = [];
  window.frameTimes = frames;
  const tick = (now) => {
    frames.push(now);
    if (window.frameTimes === frames) requestAnimationFrame(tick);
  };
  requestAnimationFrame(tick);
}

async function scroll([pixels, frames]) {
  const grid = document.querySelector("[role=grid]");
  for (let frame = 0; frame < frames; frame++) {
    grid.scrollTop = (frame * pixels) % (grid.scrollHeight - grid.clientHeight);
    await new Promise(requestAnimationFrame);
  }
}

test("the grid at 10,000 cells", async (t) => {
  const page = await visit(t, "evaluate");
  await evaluated(page);
  const session = await page.context().newCDPSession(page);
  // The thread's own CPU time, which other work on the machine does not inflate as it does frame times.
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const cpuMs = async () =>
    (await session.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value *
    1000;

  const rows = {};
  async function measure(name, work) {
    await page.evaluate(watchFrames);
    const before = await cpuMs();
    await work();
    const cpu = (await cpuMs()) - before;
    const times = await page.evaluate(() => window.frameTimes);
    const gaps = times
      .slice(1)
      .map((time, index) => time - times[index])
      .sort((a, b) => a - b);
    const figures = {
      seconds: (times.at(-1) - times[0]) / 1000,
      "CPU a frame": cpu / gaps.length,
      "frame p50": gaps[Math.floor(gaps.length * 0.5)],
      "frame p95": gaps[Math.floor(gaps.length * 0.95)],
      longest: gaps.at(-1),
    };
    rows[name] = Object.fromEntries(
      Object.entries(figures).map(([key, value]) => [key, Number(value.toFixed(1))]),
    );
  }

  const prompts = Array.from({ length: COLUMNS }, (_, index) => `${index}: {{text}}`);
  const cases = Array.from(
    { length: CASES },
    (_, index) => `case ${index} ${"and some more words ".repeat(20)}`,
  );
  const defaultTest = { assert: [{ type: "not-contains", value: "7" }] };
  await addFiles(page, {
    "cases.csv": `text\n${cases.join("\n")}`,
    "large.json": JSON.stringify({ prompts, providers: ["echo"], defaultTest, tests: "file://cases.csv" }),
  });
  await sees(page, "10,000 cells");
  await measure("filling", () => runSuite(page));
  await measure("scrolling, 40 px a frame", () => page.evaluate(scroll, [40, SCROLLED_FRAMES]));
  await measure("dragging, a new screen each frame", () => page.evaluate(scroll, [1500, SCROLLED_FRAMES]));
  console.table(rows);
});
