// Reads a running isolate's heaps through V8's inspector, in workerd or in Node.

import { once } from "node:events";

/** Resolves to a function that collects garbage and gives `{ wasm, js }` in megabytes. */
export async function watchHeaps(port) {
  const [{ webSocketDebuggerUrl }] = await (await fetch(`http://127.0.0.1:${port}/json`)).json();
  const socket = new WebSocket(webSocketDebuggerUrl);
  await once(socket, "open");
  let id = 0;
  const ask = async (method, params) => {
    socket.send(JSON.stringify({ id: ++id, method, params }));
    for (;;) {
      const reply = JSON.parse((await once(socket, "message"))[0].data);
      if (reply.error) throw new Error(`${method}: ${reply.error.message}`);
      if (reply.id === id) return reply.result;
    }
  };
  return async () => {
    const { result: prototype } = await ask("Runtime.evaluate", {
      expression: "WebAssembly.Memory.prototype",
    });
    // This query collects garbage first.
    const { objects } = await ask("Runtime.queryObjects", { prototypeObjectId: prototype.objectId });
    const functionDeclaration =
      "function () { return Math.max(...this.map(({ buffer }) => buffer.byteLength)); }";
    const { result } = await ask("Runtime.callFunctionOn", {
      objectId: objects.objectId,
      functionDeclaration,
    });
    const { usedSize, embedderHeapUsedSize, backingStorageSize } = await ask("Runtime.getHeapUsage");
    return { wasm: result.value / 1e6, js: (usedSize + embedderHeapUsedSize + backingStorageSize) / 1e6 };
  };
}
