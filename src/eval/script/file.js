// Compiles a file that imports nothing. What it returns runs the file, and gives the export that is wanted.
// biome-ignore lint/correctness/noUnusedVariables: the engine wraps this file in a call
function compileFile({ code, name }) {
  const declared = /^export\s+((?:async\s+)?function|const|let)\s+(\w+)/gm;
  const names = [...code.matchAll(declared)].map((match) => match[2]);
  const body = code.replace(declared, "$1 $2").replace(/^export\s+default\b/m, "exports.default =");
  const run = new Function("module", "exports", `${body}\n;Object.assign(exports, { ${names} });`);
  return () => {
    const module = { exports: {} };
    run(module, module.exports);
    const found = name ? module.exports[name] : (module.exports.default ?? module.exports);
    if (typeof found !== "function") throw new SyntaxError(`the file exports no function ${name ?? ""}`);
    return found;
  };
}
