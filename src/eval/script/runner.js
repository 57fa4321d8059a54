// Runs one of a suite's scripts, or checks the syntax of many, and answers with JSON text.
// biome-ignore lint/correctness/noUnusedVariables: the engine wraps this file in a call of it
async function run(job) {
  // One line is an expression, perhaps after declarations. Several lines are a function's body.
  const inline = ({ code, parameters, isExpression }) => {
    const compiles = (body) => {
      try {
        return new Function(...parameters, body);
      } catch {}
    };
    const line = code.trim().replace(/;+$/, "");
    const isOneLine = !code.trimEnd().includes("\n");
    let compiled = isOneLine || isExpression ? compiles(`return (${line}\n)`) : undefined;
    let at = isOneLine ? line.lastIndexOf(";") : 0;
    for (; !compiled && at > 0; at = line.lastIndexOf(";", at - 1)) {
      compiled =
        compiles(line.slice(0, at)) && compiles(`${line.slice(0, at + 1)} return ${line.slice(at + 1)}`);
    }
    return compiled ?? new Function(...parameters, code);
  };

  const file = ({ code }) => {
    const declared = /^export\s+((?:async\s+)?function|const|let)\s+(\w+)/gm;
    const names = [...code.matchAll(declared)].map((match) => match[2]);
    const body = code.replace(declared, "$1 $2").replace(/^export\s+default\b/m, "exports.default =");
    return new Function("module", "exports", `${body}\n;Object.assign(exports, { ${names} });`);
  };

  const exported = () => {
    const module = { exports: {} };
    file(job)(module, module.exports);
    const found = job.name ? module.exports[job.name] : (module.exports.default ?? module.exports);
    if (typeof found !== "function") throw new SyntaxError(`the file exports no function ${job.name ?? ""}`);
    return found;
  };

  const errorIn = (snippet) => {
    try {
      if ("pattern" in snippet) new RegExp(snippet.pattern);
      else (snippet.parameters ? inline : file)(snippet);
    } catch (error) {
      return error.message;
    }
  };
  if (job.check) return JSON.stringify({ value: job.check.map(errorIn) });

  let script;
  try {
    script = job.parameters ? inline(job) : exported();
    const value = await script(...job.values);
    const isFunction = job.isExpression && typeof value === "function";
    return JSON.stringify({ value: isFunction ? await value(...job.values) : value });
  } catch (error) {
    const message = String(error?.message ?? error);
    const withheld =
      /\b(require|process|fetch|Buffer|setTimeout|URL|Intl|Text(En|De)coder|structuredClone|atob|btoa|crypto)\b.* not (defined|a function)|dynamic import|load module/;
    if (typeof process === "undefined" && withheld.test(message)) {
      const advice =
        "scripts have no modules, files or network, unless `fairlead eval --allow-scripts` runs them";
      return JSON.stringify({ unusable: `${message}: ${advice}` });
    }
    return JSON.stringify(script ? { thrown: message } : { unusable: message });
  }
}
