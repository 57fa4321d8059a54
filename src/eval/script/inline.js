// Compiles code that is written in a suite.
// biome-ignore lint/correctness/noUnusedVariables: the engine wraps this file in a call
function compileInline({ code, parameters, isExpression }) {
  const compiles = (body) => {
    try {
      return new Function(...parameters, body);
    } catch {}
  };
  // One line is an expression, perhaps after declarations. Several lines are a function's body.
  const line = code.trim().replace(/;+$/, "");
  const isOneLine = !code.trimEnd().includes("\n");
  let compiled = isOneLine || isExpression ? compiles(`return (${line}\n)`) : undefined;
  let at = isOneLine ? line.lastIndexOf(";") : 0;
  for (; !compiled && at > 0; at = line.lastIndexOf(";", at - 1)) {
    compiled =
      compiles(line.slice(0, at)) && compiles(`${line.slice(0, at + 1)} return ${line.slice(at + 1)}`);
  }
  return compiled ?? new Function(...parameters, code);
}
