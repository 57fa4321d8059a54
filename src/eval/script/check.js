// Answers with the syntax error of each snippet, as JSON text.
// biome-ignore lint/correctness/noUnusedVariables: the engine wraps this file in a call
function check(snippets, compileInline, compileFile) {
  const errorIn = (snippet) => {
    try {
      if ("pattern" in snippet) new RegExp(snippet.pattern);
      else (snippet.parameters ? compileInline : compileFile)(snippet);
    } catch (error) {
      return error.message;
    }
  };
  return JSON.stringify({ value: snippets.map(errorIn) });
}
