// The sandbox's thread. The build turns it, with QuickJS, into the text that `#sandbox` exports.
// Only strings cross into QuickJS, which is given no function of the host's.

import { parentPort } from "node:worker_threads";
import variant from "@jitl/quickjs-wasmfile-release-sync";
import wasmBase64 from "@jitl/quickjs-wasmfile-release-sync/wasm";
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSSyncVariant,
  Scope,
} from "quickjs-emscripten-core";
import type { SandboxJob } from "../../generated/types.ts";
import type { Outcome } from "./index.ts";

const MEMORY_MB = 256;
const PAGES_PER_MB = 16;
const STACK_BYTES = 256 * 1024;
/** Scripts often log, and nothing is listening. */
const PRELUDE = "globalThis.console = { log() {}, info() {}, warn() {}, error() {}, debug() {} };";

function evaluate(context: QuickJSContext, script: string): Outcome {
  return Scope.withScope((scope) => {
    const program = `${PRELUDE}(async () => ${script})().then(String, (error) => { throw String(error) })`;
    const started = context.evalCode(program);
    if (started.error) {
      scope.manage(started.error);
      return { error: "the script could not be run" };
    }
    const promise = scope.manage(started.value);
    context.runtime.executePendingJobs().dispose();
    const state = context.getPromiseState(promise);
    if (state.type === "fulfilled") return { text: context.getString(scope.manage(state.value)) };
    if (state.type === "rejected") return { error: context.getString(scope.manage(state.error)) };
    return { error: "the script waits for something that never comes; it has no timers, modules or network" };
  });
}

async function serve(port: NonNullable<typeof parentPort>): Promise<void> {
  // QuickJS's own limit does not count what it has allocated under Emscripten, so the memory itself is bounded.
  const wasmMemory = new WebAssembly.Memory({
    initial: 16 * PAGES_PER_MB,
    maximum: MEMORY_MB * PAGES_PER_MB,
  });
  const wasmBinary = new Uint8Array(Buffer.from(wasmBase64, "base64")).buffer;
  const quickJs = await newQuickJSWASMModuleFromVariant(
    newVariant(variant as unknown as QuickJSSyncVariant, { wasmMemory, wasmBinary }),
  );
  const runtime = quickJs.newRuntime({ maxStackSizeBytes: STACK_BYTES });
  const shared = runtime.newContext();
  port.on("message", ({ script, trusted }: SandboxJob) => {
    let outcome: Outcome;
    try {
      // A realm for each script, so that none sees what another did.
      const context = trusted ? shared : runtime.newContext();
      outcome = evaluate(context, script);
      if (!trusted) context.dispose();
    } catch {
      outcome = { error: "it ran out of memory or stack", isBroken: true };
    }
    const isFull = "text" in outcome && /^\{"thrown":"out of memory"/.test(outcome.text);
    port.postMessage(
      isFull ? { error: `it used more than ${MEMORY_MB} MB of memory`, isBroken: true } : outcome,
    );
  });
  port.postMessage("ready");
}

if (parentPort) void serve(parentPort);
