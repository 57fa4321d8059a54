import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { marked } from "marked";
import { root } from "../support/process.mjs";

export const pages = globSync(["README.md", "docs/*.md", "data/README.md"], { cwd: root });

/** A page's Markdown tokens of these types, at any depth. */
export function tokensOf(page, ...types) {
  const found = [];
  marked.walkTokens(marked.lexer(readFileSync(join(root, page), "utf8")), (token) => {
    if (types.includes(token.type)) found.push(token);
  });
  return found;
}

export const codeOf = (page, language) =>
  tokensOf(page, "code")
    .filter(({ lang }) => lang === language)
    .map(({ text }) => text);
