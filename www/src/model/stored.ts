// The GGUF files that this browser keeps. Nothing is downloaded until the user asks.

import { get } from "idb-keyval";
import { create } from "zustand";
import { BROWSER } from "../connections/drivers.ts";
import { database, onWrittenElsewhere, reportStorageFault, valuesUnder, write } from "../storage/database.ts";
import { messageOf } from "../ui/format.ts";

export interface StoredModel {
  name: string;
  bytes: number;
  /** Tells it from an earlier file of the same name. */
  storedAt: number;
}

interface Models {
  models: StoredModel[];
  /** `total` is absent when the server does not give it, and while the file is being stored. */
  transfer?: { name: string; received: number; total?: number; cancel?(): void };
  failure?: string;
}

export const useModels = create<Models>(() => ({ models: [] }));

const LISTED = "model/";
const fileKey = (name: string) => `model-file/${name}`;

async function readList() {
  useModels.setState({ models: await valuesUnder<StoredModel>(LISTED) });
}

await readList().catch(reportStorageFault);
onWrittenElsewhere(LISTED, readList);

export const storedFile = (name: string) => get<Blob>(fileKey(name), database);

export async function removeModel(name: string) {
  await write({ [LISTED + name]: undefined, [fileKey(name)]: undefined });
  await readList();
}

function nameOf(fileName: string): string {
  if (/-\d{5}-of-\d{5}\.gguf$/i.test(fileName)) {
    throw new Error("This is one piece of a split model. Choose a model that is a single file.");
  }
  const wanted = fileName
    .toLowerCase()
    .replace(/\.gguf$/, "")
    .replace(/[^\w.-]+/g, "-");
  if (useModels.getState().models.some(({ name }) => name === wanted)) {
    throw new Error(`This browser already has ${BROWSER}/${wanted}. Remove it to load it afresh.`);
  }
  return wanted;
}

async function keep(name: string, file: Blob) {
  if ((await file.slice(0, 4).text()) !== "GGUF") throw new Error(`${name} is not a GGUF file.`);
  useModels.setState({ transfer: { name, received: file.size } });
  await write({
    [LISTED + name]: { name, bytes: file.size, storedAt: Date.now() },
    [fileKey(name)]: file,
  }).catch((error) => {
    throw new Error(`The browser could not store the model; it may be short of space. ${messageOf(error)}`);
  });
  await readList();
  // A browser that runs short of space clears the largest sites first, and would take the workspace too.
  navigator.storage.persist();
}

/** Shows how `work` ends. It goes on when the dialog is closed. */
async function transferring(work: () => Promise<void>) {
  if (useModels.getState().transfer) return;
  useModels.setState({ failure: undefined });
  const failure = await work().then(
    () => undefined,
    (error) => (error?.name === "AbortError" ? undefined : messageOf(error)),
  );
  useModels.setState({ transfer: undefined, failure });
}

/** A stored `File` would only point at the disk, where it may be moved, so its bytes are copied. */
async function copied(
  name: string,
  body: ReadableStream<Uint8Array>,
  total: number | undefined,
  stopper: AbortController,
) {
  let received = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      received += chunk.length;
      useModels.setState({ transfer: { name, received, total, cancel: () => stopper.abort() } });
      output.enqueue(chunk);
    },
  });
  return new Response(body.pipeThrough(counter, { signal: stopper.signal })).blob().catch(() => {
    stopper.signal.throwIfAborted();
    throw new Error(`The transfer of ${name} broke off. Try again.`);
  });
}

export const addFromDisk = (file: File) =>
  transferring(async () => {
    const name = nameOf(file.name);
    await keep(name, await copied(name, file.stream(), file.size, new AbortController()));
  });

/** Takes a file's URL, the URL of its page on Hugging Face, or `owner/repository/file.gguf` there. */
export function urlOf(typed: string): URL {
  const [, repository, file] = typed.match(/^([\w.-]+\/[\w.-]+)\/([^:]+\.gguf)$/i) ?? [];
  const url = URL.parse(repository ? `https://huggingface.co/${repository}/resolve/main/${file}` : typed);
  if (!url || !/^https?:$/.test(url.protocol) || !/\.gguf$/i.test(url.pathname)) {
    throw new Error("Give the URL of a .gguf file, or owner/repository/file.gguf for one on Hugging Face.");
  }
  url.pathname = url.pathname.replace(/^(\/[^/]+\/[^/]+)\/blob\//, "$1/resolve/");
  return url;
}

export const addFromHub = (typed: string) =>
  transferring(async () => {
    const url = urlOf(typed.trim());
    const name = nameOf(url.pathname.slice(url.pathname.lastIndexOf("/") + 1));
    const stopper = new AbortController();
    useModels.setState({ transfer: { name, received: 0, cancel: () => stopper.abort() } });
    const response = await fetch(url, { signal: stopper.signal, cache: "no-store" }).catch(() => {
      stopper.signal.throwIfAborted();
      throw new Error(`${url.host} did not answer, or does not allow this page's origin (CORS).`);
    });
    if (!response.ok || !response.body) {
      const advice = "Check the name. If the model needs a sign-in, download it and load it from disk.";
      throw new Error(`${url.host} answered HTTP ${response.status}. ${advice}`);
    }
    const total = Number(response.headers.get("content-length")) || undefined;
    await keep(name, await copied(name, response.body, total, stopper));
  });
