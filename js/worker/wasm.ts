import { initSync } from "../generated/worker/worker.js";
import module from "../generated/worker/worker_bg.wasm";

initSync({ module });

export { Gateway, StoredObject } from "../generated/worker/worker.js";
