// Reads a running isolate's heaps through V8's inspector, in workerd or in Node.

import { once } from "node:events";

const LARGEST_MEMORY = "function () { return Math.max(...this.map(({ buffer }) => buffer.byteLength)); }";

async function connect(port) {
  const [{ webSocketDebuggerUrl }] = await (await fetch(`http://127.0.0.1:${port}/json`)).json();
  const [socket, waiting, session] = [new WebSocket(webSocketDebuggerUrl), [], {}];
  socket.onmessage = ({ data }) => {
    const { id, method, params, error, result } = JSON.parse(data);
    if (method === "Runtime.executionContextCreated") session.contextId ??= params.context.id;
    if (error) waiting[id].reject(new Error(error.message));
    else waiting[id]?.resolve(result);
  };
  session.ask = (method, params) =>
    new Promise((resolve, reject) => {
      socket.send(JSON.stringify({ id: waiting.push({ resolve, reject }) - 1, method, params }));
    });
  await once(socket, "open");
  await session.ask("Runtime.enable");
  return session;
}

/** Resolves to a function that collects garbage and gives `{ wasm, js }` in megabytes. */
export async function watchHeaps(port) {
  const { ask, contextId } = await connect(port);
  const prototype = await ask("Runtime.evaluate", { expression: "WebAssembly.Memory.prototype", contextId });
  return async () => {
    // This query collects garbage first.
    const { objects } = await ask("Runtime.queryObjects", { prototypeObjectId: prototype.result.objectId });
    const { objectId } = objects;
    const { result } = await ask("Runtime.callFunctionOn", { objectId, functionDeclaration: LARGEST_MEMORY });
    const { usedSize, embedderHeapUsedSize, backingStorageSize } = await ask("Runtime.getHeapUsage");
    return { wasm: result.value / 1e6, js: (usedSize + embedderHeapUsedSize + backingStorageSize) / 1e6 };
  };
}
