// Runs one of a suite's scripts inside the sandbox, and answers with JSON text.
// biome-ignore lint/correctness/noUnusedVariables: the engine wraps this file in a call of it
async function run({ code, exported, output, context }) {
  const compiles = (body) => {
    try {
      return new Function("output", "context", body);
    } catch {
      return undefined;
    }
  };

  // One line is an expression, perhaps after declarations. Several lines are a function's body.
  const written = () => {
    if (code.trimEnd().includes("\n")) return new Function("output", "context", code);
    const line = code.trim().replace(/;+$/, "");
    let compiled = compiles(`return ${line}`);
    for (let at = line.lastIndexOf(";"); !compiled && at > 0; at = line.lastIndexOf(";", at - 1)) {
      const candidate = `${line.slice(0, at + 1)} return ${line.slice(at + 1)}`;
      compiled = compiles(line.slice(0, at)) && compiles(candidate);
    }
    return compiled ?? new Function("output", "context", line);
  };

  const fromFile = () => {
    const module = { exports: {} };
    const declared = /^export\s+((?:async\s+)?function|const|let)\s+(\w+)/gm;
    const names = [...code.matchAll(declared)].map((match) => match[2]);
    const body = code.replace(declared, "$1 $2").replace(/^export\s+default\b/m, "exports.default =");
    new Function("module", "exports", `${body}\n;Object.assign(exports, { ${names} });`)(
      module,
      module.exports,
    );
    const found = exported ? module.exports[exported] : (module.exports.default ?? module.exports);
    if (typeof found !== "function") throw new SyntaxError(`the file exports no function ${exported}`);
    return found;
  };

  let script;
  try {
    script = exported === null ? written() : fromFile();
    return JSON.stringify({ value: await script(output, context) });
  } catch (error) {
    const message = String(error?.message ?? error);
    const isWithheld = /\b(require|process|fetch|Buffer)\b.* not (defined|a function)|dynamic import/.test(
      message,
    );
    if (isWithheld)
      return JSON.stringify({ unusable: `${message}: scripts have no modules, files or network` });
    return JSON.stringify(script ? { thrown: message } : { unusable: message });
  }
}
