// Runs one of a suite's scripts, and answers with JSON text.
// biome-ignore lint/correctness/noUnusedVariables: the engine wraps this file in a call
async function call(job, compile) {
  let script;
  try {
    script = job.parameters ? compile(job) : compile(job)();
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
