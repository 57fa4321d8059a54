// Runs a suite's code where there are no keys and no network: see public/sandbox.html.

import type { Sandbox } from "fairlead/eval";

const START_LIMIT_MS = 15_000;

function nextMessage<Data>(port: MessagePort, limitMs: number, complaint: string) {
  return new Promise<Data>((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(complaint)), limitMs);
    port.onmessage = ({ data }) => {
      clearTimeout(timer);
      resolve(data);
    };
  });
}

function openFrame() {
  const { port1: port, port2 } = new MessageChannel();
  const frame = Object.assign(document.createElement("iframe"), { hidden: true, src: "./sandbox.html" });
  // Without `allow-same-origin` its origin is opaque, so the page and its storage are out of reach.
  frame.sandbox.add("allow-scripts");
  frame.addEventListener("load", () => frame.contentWindow?.postMessage(null, "*", [port2]), { once: true });
  document.body.append(frame);
  const ready = nextMessage(
    port,
    START_LIMIT_MS,
    "the sandbox did not start; check that the page's server is running, and has sandbox.html",
  );
  return { frame, port, ready };
}

/** For one run. Trusted jobs have a frame of their own, where the suite's code cannot change the built-ins. */
export function createSandbox(): { run: Sandbox; close(): void } {
  const frames = new Map<boolean, ReturnType<typeof openFrame>>();
  function discard(trusted: boolean) {
    frames.get(trusted)?.frame.remove();
    frames.delete(trusted);
  }
  const run: Sandbox = async ({ script, timeoutMs, trusted }) => {
    const opened = frames.get(trusted) ?? openFrame();
    frames.set(trusted, opened);
    await opened.ready;
    const { port1: reply, port2 } = new MessageChannel();
    opened.port.postMessage(script, [port2]);
    const complaint = `it did not finish within ${timeoutMs} ms`;
    const answer = await nextMessage<{ value?: string; error?: string } | null>(reply, timeoutMs, complaint)
      .catch((error) => {
        // Removing the frame ends its worker, even in an endless loop.
        discard(trusted);
        throw error;
      })
      .finally(() => reply.close());
    if (typeof answer?.value !== "string") throw new Error(String(answer?.error));
    return answer.value;
  };
  return { run, close: () => [...frames.keys()].forEach(discard) };
}
