import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join, matchesGlob } from "node:path";
import { test } from "node:test";
import { root } from "../support/process.mjs";
import { pages, tokensOf } from "./pages.mjs";

/** As GitHub makes it. */
const anchorOf = ({ text }) =>
  text
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, "")
    .replaceAll(" ", "-");

function linksOf(page) {
  const relative = tokensOf(page, "link", "image").filter(({ href }) => !URL.canParse(href));
  return relative.map(({ href }) => {
    const [path, anchor] = href.split("#");
    return { href, anchor, file: path ? join(dirname(page), path) : page };
  });
}

const resolves = ({ file, anchor }) =>
  existsSync(join(root, file)) && (!anchor || tokensOf(file, "heading").map(anchorOf).includes(anchor));

test("every relative link leads to a file, and to a heading in it", () => {
  const broken = pages.flatMap((page) =>
    linksOf(page)
      .filter((link) => !resolves(link))
      .map(({ href }) => `${page}: ${href}`),
  );
  assert.deepEqual(broken, []);
});

test("every link in the package leads to a file that is in the package", () => {
  const { files } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  // npm adds the README by itself.
  const patterns = ["README.md", ...files].flatMap((entry) => [entry, `${entry}/**`]);
  const isPacked = (file) => patterns.some((pattern) => matchesGlob(file, pattern));
  const dangling = pages.filter(isPacked).flatMap((page) =>
    linksOf(page)
      .filter(({ file }) => !isPacked(file))
      .map(({ href }) => `${page}: ${href}`),
  );
  assert.deepEqual(dangling, []);
});

test("the README links to every page of the manual", () => {
  const linked = linksOf("README.md").map(({ file }) => file);
  const unlisted = pages.filter((page) => page.startsWith("docs") && !linked.includes(page));
  assert.deepEqual(unlisted, []);
});
